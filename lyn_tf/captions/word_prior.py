"""The word prior: how well each word suits an image, according to the encoder's text tower.

t_w is the text vector of word w, less the mean over words, at unit length. z_w(x) is its cosine
with image x, standardized for each word over the training images. A decoder whose output is h adds

    softplus(gate(h)) · s_w · z_w(x)

to the logit of w. The gate is linear, and learns where in a sentence the picture matters. The scale
s_w is linear in t_w, so that it is also known for a word that training never saw.

Shapes: B images, P rows of a decoder, V words.
"""

import keras
import numpy as np
import tensorflow as tf

_SCALE_GAIN = 2.0


class WordPrior(keras.layers.Layer):
    def __init__(self, words: int, width: int, units: int) -> None:
        super().__init__(name="WordPrior", dtype="float32")
        self.vectors = self.add_weight((words, width), "zeros", name="vectors", trainable=False)
        self.mean = self.add_weight((words,), "zeros", name="mean", trainable=False)
        self.deviation = self.add_weight((words,), "ones", name="deviation", trainable=False)
        self.scale_kernel = self.add_weight((width, 1), "zeros", name="scale_kernel")
        self.gate_kernel = self.add_weight((units, 1), "zeros", name="gate_kernel")
        self.gate_bias = self.add_weight((1,), "zeros", name="gate_bias")
        self.built = True

    def adapt(self, texts: np.ndarray, images: np.ndarray) -> None:
        """`texts` has the vectors of the words. The special tokens before them get zeros."""
        specials = self.vectors.shape[0] - len(texts)
        vectors = tf.nn.l2_normalize(texts - texts.mean(0), 1)
        self.vectors.assign(tf.pad(vectors, [[specials, 0], [0, 0]]))
        cosines = self._cosines(images).numpy()
        self.mean.assign(cosines.mean(0))
        self.deviation.assign(np.maximum(cosines.std(0), 1e-3))

    def z(self, images: tf.Tensor) -> tf.Tensor:
        """z_w(x), [B, V]."""
        return (self._cosines(images) - self.mean) / self.deviation

    def scores(self, images: tf.Tensor) -> tf.Tensor:
        """s_w · z_w(x), [B, V]."""
        return self.z(images) * (1 + _SCALE_GAIN * (self.vectors @ self.scale_kernel)[:, 0])

    def gate(self, outputs: tf.Tensor) -> tf.Tensor:
        """The weight of the scores for each row of a decoder's `outputs`, [P, 1]."""
        return tf.nn.softplus(tf.cast(outputs, tf.float32) @ self.gate_kernel + self.gate_bias)

    def _cosines(self, images: tf.Tensor) -> tf.Tensor:
        units = tf.nn.l2_normalize(tf.cast(images, tf.float32), 1)
        return tf.matmul(units, self.vectors.value, transpose_b=True)
