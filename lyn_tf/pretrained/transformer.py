"""A transformer's layers, as functions of weights that have Hugging Face's names and shapes.

Shapes: B images or texts, T tokens, W the width.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import tensorflow as tf

from lyn_tf.core.at_load import at_load


@dataclass(frozen=True)
class Layers:
    """`precision` is that of products. What passes from one layer to the next is float32.

    A kernel `NAME.weight` is [outputs, inputs]. One of integers has a `NAME.scale` for each output.
    """

    weights: Mapping[str, Any]
    heads: int
    epsilon: float
    precision: str = "float32"

    def norm(self, x: tf.Tensor, name: str) -> tf.Tensor:
        mean, variance = tf.nn.moments(x, [-1], keepdims=True)
        standard = (x - mean) * tf.math.rsqrt(variance + self.epsilon)
        # With the bias last, TensorFlow Lite moves it into products that XNNPACK does not take.
        return tf.add(self.weights[f"{name}.bias"], standard * self.weights[f"{name}.weight"])

    def linear(self, x: tf.Tensor, name: str) -> tf.Tensor:
        return self._like(x, self._dense(self._rows(x), name))

    def mlp(self, x: tf.Tensor, name: str) -> tf.Tensor:
        hidden = tf.nn.gelu(self._dense(self._rows(x), f"{name}.fc1"), approximate=True)
        return self._like(x, self._dense(hidden, f"{name}.fc2"))

    def block(self, x: tf.Tensor, name: str, *, last_only: bool = False) -> tf.Tensor:
        """With `last_only`, it gives only the last token."""
        asking = seen = self.norm(x, f"{name}.layer_norm1")
        if last_only:
            x, asking = x[:, -1:], seen[:, -1:]
        x += self.attention(asking, seen, f"{name}.self_attn")
        return x + self.mlp(self.norm(x, f"{name}.layer_norm2"), f"{name}.mlp")

    def attention(self, asking: tf.Tensor, x: tf.Tensor, name: str) -> tf.Tensor:
        width, rows = x.shape[-1], self._rows(x)
        each = width // self.heads

        def by_head(rows: tf.Tensor, tokens: int, part: str) -> tf.Tensor:
            projected = self._dense(rows, f"{name}.{part}_proj")
            return tf.transpose(tf.reshape(projected, [-1, tokens, self.heads, each]), [0, 2, 1, 3])

        query = by_head(rows if asking is x else self._rows(asking), asking.shape[1], "q")
        key, value = (by_head(rows, x.shape[1], part) for part in "kv")
        shares = tf.nn.softmax(tf.matmul(query * each**-0.5, key, transpose_b=True))
        mixed = tf.reshape(tf.transpose(shares @ value, [0, 2, 1, 3]), [-1, width])
        return self._like(asking, self._dense(mixed, f"{name}.out_proj"))

    def _dense(self, rows: tf.Tensor, name: str) -> tf.Tensor:
        """Of matrices, which oneDNN runs as one kernel with the bias and the activation."""
        kernel, scale = self.weights[f"{name}.weight"], self.weights.get(f"{name}.scale")
        with tf.control_dependencies([rows]):  # or every kernel would be widened at the start
            if scale is not None:
                kernel = at_load(_widened, kernel, scale, self.precision)
            kernel = tf.cast(kernel, self.precision)
        product = tf.matmul(rows, kernel, transpose_b=True)
        return tf.nn.bias_add(product, tf.cast(self.weights[f"{name}.bias"], self.precision))

    def _rows(self, x: tf.Tensor) -> tf.Tensor:
        return tf.cast(tf.reshape(x, [-1, x.shape[-1]]), self.precision)

    def _like(self, x: tf.Tensor, rows: tf.Tensor) -> tf.Tensor:
        return tf.cast(tf.reshape(rows, [-1, x.shape[1], rows.shape[-1]]), tf.float32)


def _widened(kernel: tf.Tensor, scale: tf.Tensor, precision: str) -> tf.Tensor:
    return tf.cast(tf.cast(kernel, tf.float32) * scale[:, None], precision)
