"""What all the models of images share: seeded, named weights, and standardized features."""

from typing import Any

import keras
import numpy as np
import tensorflow as tf


class ImageModel(keras.Model):
    """A model of `words` labels or tokens, over features that are `width` wide.

    `precision` is that of products, while weights are float32. A subclass makes its weights in
    `__init__`, so that a checkpoint can be restored before the first call. Checkpoints know the
    model, its layers and its weights by the names that they are given, so those never change.
    """

    output_kernel: keras.Variable
    output_bias: keras.Variable

    def __init__(
        self,
        name: str,
        *,
        words: int,
        width: int,
        units: int,
        dropout: float = 0.0,
        precision: str = "float32",
        seed: int = 0,
    ) -> None:
        super().__init__(name=name, dtype="float32")
        self.words, self.width, self.units, self.dropout = words, width, units, dropout
        self.precision, self.seed = tf.as_dtype(precision), seed
        self._rng = np.random.default_rng([seed, 1])
        self.feature_mean = self._weight("feature_mean", np.zeros((2, width)), False)
        self.feature_deviation = self._weight("feature_deviation", np.ones((2, width)), False)

    def adapt(
        self, mean: np.ndarray, deviation: np.ndarray, counts: np.ndarray | None = None
    ) -> None:
        """Standardizes features as in the training set, and starts from its tokens' `counts`."""
        self.feature_mean.assign(mean)
        self.feature_deviation.assign(deviation)
        if counts is not None and hasattr(self, "output_bias"):
            shares = (counts + 0.1) / (counts + 0.1).sum()
            self.output_bias.assign(np.log(shares).astype(np.float32))

    def logits(self, outputs: tf.Tensor, kernel: tf.Tensor | None = None) -> tf.Tensor:
        """In float32. Another `kernel` than the model's own may hold only the first labels."""
        kernel = self.output_kernel.value if kernel is None else kernel
        bias = self.output_bias.value[: kernel.shape[1]]
        return tf.cast(tf.nn.bias_add(outputs @ self._low(kernel), self._low(bias)), tf.float32)

    def _weight(self, name: str, start: np.ndarray, trainable: bool = True) -> keras.Variable:
        variable = self.add_weight(start.shape, "zeros", name=name, trainable=trainable)
        variable.assign(start.astype(np.float32))
        return variable

    def _kernel(self, name: str, inputs: int, outputs: int) -> keras.Variable:
        return self._weight(name, self._rng.uniform(-1, 1, (inputs, outputs)) / np.sqrt(inputs))

    def _embedding(self) -> keras.Variable:
        return self._weight("embedding", self._rng.normal(0, 0.3, (self.words, self.units)))

    def _gru(self) -> keras.layers.GRU:
        first, second = self._rng.integers(2**31, size=2).tolist()
        layer = keras.layers.GRU(
            self.units,
            kernel_initializer=keras.initializers.GlorotUniform(seed=first),
            recurrent_initializer=keras.initializers.Orthogonal(seed=second),
            return_sequences=True,
            use_cudnn=False,  # an export that was traced with its op would not run on a processor
            dtype="float32",
            name="GRU",
        )
        layer.cell.name = "GRUCell"
        layer.build((None, None, self.units))
        return layer

    def standardize(self, features: tf.Tensor, *, regions: bool = False) -> tf.Tensor:
        """Scales vectors of whole images, or else of `regions`, as the training set's were."""
        mean, deviation = (
            v.value[int(regions)] for v in (self.feature_mean, self.feature_deviation)
        )
        return self._low((tf.cast(features, tf.float32) - mean) * (1 / deviation))

    def _dense(self, rows: tf.Tensor, kernel: Any, bias: Any = None) -> tf.Tensor:
        product = rows @ self._low(kernel.value)
        return product if bias is None else tf.nn.bias_add(product, self._low(bias.value))

    def _low(self, values: tf.Tensor) -> tf.Tensor:
        """To the precision of products."""
        return tf.cast(tf.convert_to_tensor(values), self.precision)
