"""r(·), the learned space in which neighbors are found."""

from typing import Self

import keras
import tensorflow as tf

from lyn_tf.pretrained.features import Features


class Projection(keras.layers.Layer):
    """A two-layer residual MLP over standardized features, which gives unit vectors.

    Its second layer starts at zero, so it starts out with the cosines of the frozen features.
    """

    def __init__(self, width: int, units: int, seed: int = 0) -> None:
        super().__init__(name="projection", dtype="float32")
        uniform = keras.initializers.GlorotUniform(seed=seed)
        self.mean = self.add_weight((width,), "zeros", name="mean", trainable=False)
        self.deviation = self.add_weight((width,), "ones", name="deviation", trainable=False)
        self.hidden_kernel = self.add_weight((width, units), uniform, name="hidden_kernel")
        self.hidden_bias = self.add_weight((units,), "zeros", name="hidden_bias")
        self.residual_kernel = self.add_weight((units, width), "zeros", name="residual_kernel")
        self.built = True

    @classmethod
    def of(cls, features: Features, units: int, seed: int = 0) -> Self:
        """An untrained one that standardizes as the training set's `features` call for."""
        projection, (mean, deviation) = cls(features.width, units, seed), features.statistics
        projection.mean.assign(mean[0])
        projection.deviation.assign(deviation[0])
        return projection

    def call(self, vectors: tf.Tensor) -> tf.Tensor:
        standard = self._standard(vectors)
        hidden = tf.nn.relu(standard @ self.hidden_kernel + self.hidden_bias)
        return tf.nn.l2_normalize(standard + hidden @ self.residual_kernel, -1)

    def initial(self, vectors: tf.Tensor) -> tf.Tensor:
        """What r(·) gave before training."""
        return tf.nn.l2_normalize(self._standard(vectors), -1)

    def _standard(self, vectors: tf.Tensor) -> tf.Tensor:
        return (tf.cast(vectors, tf.float32) - self.mean) / self.deviation
