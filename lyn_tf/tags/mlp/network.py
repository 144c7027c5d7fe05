"""The tagger: a two-layer MLP over the whole image's features, with a softmax over tags."""

from typing import Any

import numpy as np
import tensorflow as tf

from lyn_tf.core.tensors import NO_DROPOUT, Dropout
from lyn_tf.methods.image_model import ImageModel


class Tagger(ImageModel):
    def __init__(self, **sizes: Any) -> None:
        super().__init__("Tagger", **sizes)
        self.hidden_kernel = self._kernel("hidden_kernel", self.width, self.units)
        self.hidden_bias = self._weight("hidden_bias", np.zeros(self.units))
        self.output_kernel = self._weight("output_kernel", np.zeros((self.units, self.words)))
        self.output_bias = self._weight("output_bias", np.zeros(self.words))
        self.built = True

    def log_probabilities(self, vector: tf.Tensor, drop: Dropout = NO_DROPOUT) -> tf.Tensor:
        seen = drop.by_image(self.standardize(vector))
        hidden = drop.by_image(tf.nn.relu(self._dense(seen, self.hidden_kernel, self.hidden_bias)))
        return tf.nn.log_softmax(self.logits(hidden))

    def call(self, inputs: dict[str, tf.Tensor], training: bool = False) -> dict[str, tf.Tensor]:
        """The loss of each of `labels` [B, G, 1], and the mean loss of all tags."""
        drop = Dropout.of(inputs, self.dropout if training else 0)
        losses = -self.log_probabilities(inputs["vector"], drop)
        loss = tf.gather(losses, inputs["labels"], batch_dims=1)
        uniform = tf.reduce_mean(losses, 1)[:, None, None] + tf.zeros_like(loss)
        return {"loss": loss, "uniform_loss": uniform}
