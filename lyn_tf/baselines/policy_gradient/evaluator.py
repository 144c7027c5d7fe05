"""The evaluator of Dai et al. 2017, which judges whether a person wrote a caption for an image."""

from typing import Any

import numpy as np
import tensorflow as tf

from lyn_tf.core.tensors import Dropout, pad_rows
from lyn_tf.methods.image_model import ImageModel


class Evaluator(ImageModel):
    """A logit is the product of an image's vector and a GRU's vector for the caption."""

    def __init__(self, **sizes: Any) -> None:
        super().__init__("evaluator", **sizes)
        self.image_kernel = self._kernel("image_kernel", self.width, self.units)
        self.image_bias = self._weight("image_bias", np.ones(self.units))
        self.embedding, self.gru = self._embedding(), self._gru()
        self.built = True

    def call(
        self, vector: tf.Tensor, image: tf.Tensor, captions: tuple[tf.Tensor, tf.Tensor]
    ) -> tf.Tensor:
        """The logit of each caption, given as tokens and mask, for its row `image` of `vector`."""
        return self.match(
            tf.gather(self.embed_images(vector), image), self.embed_captions(captions)
        )

    def embed_images(self, vector: tf.Tensor, seed: tf.Tensor | None = None) -> tf.Tensor:
        seen = Dropout(self.dropout, seed)(self.standardize(vector), tf.range(tf.shape(vector)[0]))
        return self._dense(seen, self.image_kernel, self.image_bias)

    def embed_captions(
        self, captions: tuple[tf.Tensor, tf.Tensor], seed: tf.Tensor | None = None
    ) -> tf.Tensor:
        """The mean of the GRU's states over each caption."""
        tokens, mask = (pad_rows(tf.cast(part, tf.int32), 32) for part in captions)
        words = tf.reshape(tokens, [-1])
        embedded = Dropout(self.dropout, seed)(tf.gather(self.embedding.value, words), words)
        hidden = self.gru(tf.reshape(embedded, [-1, tf.shape(tokens)[1], self.units]))
        weights = tf.cast(mask, tf.float32)[..., None]
        means = tf.reduce_sum(hidden * weights, 1) / tf.maximum(tf.reduce_sum(weights, 1), 1)
        return means[: tf.shape(captions[0])[0]]

    def match(self, pictures: tf.Tensor, texts: tf.Tensor) -> tf.Tensor:
        return 4 * tf.reduce_sum(pictures * texts, 1) / self.units**0.5
