"""Stage 4: the deep multimodal similarity model, which puts images and captions in one space."""

from typing import Any

import numpy as np
import tensorflow as tf

from lyn_tf.core.tensors import NO_DROPOUT, Dropout
from lyn_tf.data.text import START
from lyn_tf.methods.image_model import ImageModel

SMOOTHING = 10.0  # γ, which scales the cosines in the softmax


class Dmsm(ImageModel):
    """An image goes through an MLP. A caption goes through a convolution over three words, whose
    maximum over the caption is taken, and one more layer.
    """

    def __init__(self, **sizes: Any) -> None:
        super().__init__("dmsm", **sizes)
        words, width, units = self.words, self.width, self.units
        self.hidden_kernel = self._kernel("hidden_kernel", width, units)
        self.hidden_bias = self._weight("hidden_bias", np.zeros(units))
        self.image_kernel = self._kernel("image_kernel", units, units)
        # On one-hot words, a convolution is a table for each place in its window.
        window = self._rng.normal(0, 0.1, (3, words, units)) * [[[0.1]], [[1]], [[0.1]]]
        self.window = self._weight("window", window)
        self.text_kernel = self._kernel("text_kernel", units, units)
        self.built = True
        inputs = tf.TensorSpec([None, width]), tf.TensorSpec([None, None, None], tf.int32)
        self.cosines = tf.function(self._cosines, inputs)

    def images(self, vector: tf.Tensor, drop: Dropout = NO_DROPOUT) -> tf.Tensor:
        """Unit vectors, [B, units]."""
        seen = drop.by_image(self.standardize(vector))
        hidden = drop.by_image(tf.nn.relu(self._dense(seen, self.hidden_kernel, self.hidden_bias)))
        return tf.nn.l2_normalize(self._dense(hidden, self.image_kernel), 1)

    def texts(self, labels: tf.Tensor, drop: Dropout = NO_DROPOUT) -> tf.Tensor:
        """Unit vectors [B, G, units] of padded captions [B, G, T]."""
        shape, places = tf.shape(labels), tf.cast(tf.where(labels > 0), tf.int32)
        padded = tf.pad(labels, [[0, 0], [0, 0], [1, 1]], constant_values=START)
        windows = tf.gather_nd(tf.signal.frame(padded, 3, 1), places)
        rows = tf.reshape(windows + self.window.shape[1] * tf.range(3), [-1])
        table = tf.reshape(self.window.value, [-1, self.units])
        local = tf.sparse.segment_sum(table, rows, tf.range(tf.size(rows)) // 3)
        caption, captions = places[:, 0] * shape[1] + places[:, 1], shape[0] * shape[1]
        pooled = tf.tanh(tf.math.unsorted_segment_max(local, caption, captions))
        pooled = drop.by_image(pooled, tf.range(captions) // shape[1])
        texts = tf.nn.l2_normalize(self._dense(pooled, self.text_kernel), 1)
        return tf.reshape(texts, [shape[0], shape[1], self.units])

    def _cosines(self, vector: tf.Tensor, labels: tf.Tensor) -> tf.Tensor:
        return tf.einsum("bd,bgd->bg", self.images(vector), self.texts(labels))

    def call(self, inputs: dict[str, tf.Tensor], training: bool = False) -> dict[str, tf.Tensor]:
        """A caption's negatives are those of the batch's other images, which are drawn at random.

        Its first token takes its whole loss.
        """
        drop = Dropout.of(inputs, self.dropout if training else 0)
        images, texts = self.images(inputs["vector"], drop), self.texts(inputs["labels"], drop)
        logits = SMOOTHING * tf.einsum("ad,bgd->abg", images, texts)
        own = SMOOTHING * tf.einsum("bd,bgd->bg", images, texts)
        others = (inputs["image"][:, None] != inputs["image"])[..., None]
        negatives = tf.where(others & inputs["label_mask"][..., 0], logits, -1e4)
        loss = tf.nn.softplus(tf.reduce_logsumexp(negatives, [1, 2])[:, None] - own)
        return {"loss": loss[..., None] * tf.one_hot(0, tf.shape(inputs["labels"])[2])}
