"""The layers that SigLIP, GPT-2 and Llama share, as functions of named weights.

An input is [rows, width] or [sequences, tokens, width].
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import tensorflow as tf

from lyn_tf.core.at_load import at_load, is_exporting

gelu = partial(tf.nn.gelu, approximate=True)


@dataclass(frozen=True)
class Layers:
    """`precision` is that of products. What passes from one layer to the next is float32.

    A kernel `NAME.weight` may have a `NAME.bias`. One of integers has a `NAME.scale` for each
    output, and is widened once.
    """

    weights: Mapping[str, Any]
    epsilon: float
    precision: str = "float32"
    outputs_first: bool = True  # whether a kernel is [outputs, inputs]
    _wide: dict[str, tf.Tensor] = field(default_factory=dict)

    def rms_norm(self, x: tf.Tensor, name: str) -> tf.Tensor:
        x *= tf.math.rsqrt(tf.reduce_mean(tf.square(x), -1, keepdims=True) + self.epsilon)
        return x * self.weights[f"{name}.weight"]

    def layer_norm(self, x: tf.Tensor, name: str) -> tf.Tensor:
        centered = x - tf.reduce_mean(x, -1, keepdims=True)
        # With the bias last, TensorFlow Lite moves it into products that XNNPACK does not take.
        return tf.add(self.weights[f"{name}.bias"], self.rms_norm(centered, name))

    def dense(self, x: tf.Tensor, name: str) -> tf.Tensor:
        return shaped_like(x, self.product(x, name))

    def mlp(self, x: tf.Tensor, up: str, down: str, activation: Callable = gelu) -> tf.Tensor:
        return shaped_like(x, self.product(activation(self.product(x, up)), down))

    def product(self, x: tf.Tensor, name: str) -> tf.Tensor:
        """Gives rows in `precision`. oneDNN runs it as one kernel with the bias and activation."""
        rows = self.rows(x)
        with tf.control_dependencies([rows]):  # or every kernel would be cast at the start
            kernel = tf.cast(self._kernel(name), self.precision)
        rows = tf.matmul(rows, kernel, transpose_b=self.outputs_first)
        bias = self.weights.get(f"{name}.bias")
        return rows if bias is None else tf.nn.bias_add(rows, tf.cast(bias, self.precision))

    def rows(self, x: tf.Tensor) -> tf.Tensor:
        return tf.cast(tf.reshape(x, [-1, x.shape[2]]) if len(x.shape) == 3 else x, self.precision)

    def _kernel(self, name: str) -> tf.Tensor:
        kernel, scale = self.weights[f"{name}.weight"], self.weights.get(f"{name}.scale")
        if scale is None:
            return kernel
        parts = kernel, scale, self.precision, self.outputs_first
        if is_exporting():
            return at_load(_widened, *parts)
        if name not in self._wide:
            with tf.init_scope():
                self._wide[name] = _widened(*parts)
        return self._wide[name]


def attention(
    queries: tf.Tensor, keys: tf.Tensor, values: tf.Tensor, penalty: tf.Tensor | None = None
) -> tf.Tensor:
    """Each is [sequences, heads, tokens, a head's width]. `penalty` is taken from the scores."""
    # oneDNN would fuse a product with `*` or `+` after it, into a very slow kernel.
    scores = tf.matmul(queries * queries.shape[-1] ** -0.5, keys, transpose_b=True)
    if penalty is not None:
        scores = tf.cast(scores, penalty.dtype) - penalty
    return tf.cast(tf.nn.softmax(scores), values.dtype) @ values


def shaped_like(x: tf.Tensor, rows: tf.Tensor) -> tf.Tensor:
    """Undoes `Layers.rows`, for `rows` of any width."""
    rows = tf.reshape(rows, [-1, x.shape[1], rows.shape[1]]) if len(x.shape) == 3 else rows
    return tf.cast(rows, tf.float32)


def _widened(kernel: tf.Tensor, scale: tf.Tensor, precision: str, outputs_first: bool) -> tf.Tensor:
    scale = scale[:, None] if outputs_first else scale
    return tf.cast(tf.cast(kernel, tf.float32) * scale, precision)
