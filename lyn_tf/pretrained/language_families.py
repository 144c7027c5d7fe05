"""GPT-2 and Llama, from Hugging Face's weights. Each maps tokens, [P, width], to their outputs."""

from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

from lyn_tf.pretrained.quantizing import Arrays
from lyn_tf.pretrained.transformer import Layers, gelu

Attend = Callable[[tf.Tensor], tf.Tensor]  # takes a layer's queries, keys and values, side by side
Adapter = Callable[[int, tf.Tensor], tf.Tensor]  # may change the rows after each layer


class GPT2:
    def __init__(self, config: dict[str, Any], arrays: Arrays, precision: str) -> None:
        self.depth, self.heads = config["n_layer"], config["n_head"]
        self.embeddings = arrays.pop("wte.weight")
        self.layers = _frozen_layers(arrays, config["layer_norm_epsilon"], precision)

    def __call__(
        self, x: tf.Tensor, positions: tf.Tensor, attend: Attend, adapter: Adapter
    ) -> tf.Tensor:
        layers = self.layers
        x += tf.gather(layers.weights["wpe.weight"], positions)
        for n in range(self.depth):
            projected = layers.product(layers.layer_norm(x, f"h.{n}.ln_1"), f"h.{n}.attn.c_attn")
            x += layers.dense(attend(projected), f"h.{n}.attn.c_proj")
            normed = layers.layer_norm(x, f"h.{n}.ln_2")
            x = adapter(n, x + layers.mlp(normed, f"h.{n}.mlp.c_fc", f"h.{n}.mlp.c_proj", _gelu))
        return layers.layer_norm(x, "ln_f")


class Llama:
    def __init__(self, config: dict[str, Any], arrays: Arrays, precision: str) -> None:
        self.depth, self.heads = config["num_hidden_layers"], config["num_attention_heads"]
        self.embeddings = arrays.pop("embed_tokens.weight")
        transposed = {name: array.T for name, array in arrays.items()}
        self.layers = _frozen_layers(transposed, config["rms_norm_eps"], precision)
        self._size = size = self.embeddings.shape[1] // self.heads
        self._rates = config.get("rope_theta", 10_000) ** (-np.arange(0, size, 2) / size)

    def __call__(
        self, x: tf.Tensor, positions: tf.Tensor, attend: Attend, adapter: Adapter
    ) -> tf.Tensor:
        angles = tf.cast(positions, tf.float32)[:, None, None] * self._rates.astype(np.float32)
        layers, rotation = self.layers, (tf.cos(angles), tf.sin(angles))
        for n in range(self.depth):
            normed = layers.rms_norm(x, f"layers.{n}.input_layernorm")
            q, k, v = (layers.dense(normed, f"layers.{n}.self_attn.{p}_proj") for p in "qkv")
            heads = [self._heads(q, *rotation), self._heads(k, *rotation), self._heads(v)]
            x += layers.dense(attend(tf.concat(heads, 1)), f"layers.{n}.self_attn.o_proj")
            normed = layers.rms_norm(x, f"layers.{n}.post_attention_layernorm")
            gate, up = (layers.dense(normed, f"layers.{n}.mlp.{p}_proj") for p in ("gate", "up"))
            x += layers.dense(gate * tf.sigmoid(gate) * up, f"layers.{n}.mlp.down_proj")
            x = adapter(n, x)
        return layers.rms_norm(x, "norm")

    def _heads(self, x: tf.Tensor, cos: tf.Tensor = None, sin: tf.Tensor = None) -> tf.Tensor:
        """Splits `x` by head, rotates it, and repeats each head that several queries share."""
        x = tf.reshape(x, [-1, x.shape[1] // self._size, self._size])
        if cos is not None:
            left, right = tf.split(x, 2, -1)
            x = tf.concat([left * cos - right * sin, right * cos + left * sin], -1)
        return tf.gather(x, np.arange(self.heads) * x.shape[1] // self.heads, axis=1)


def family_of(config: dict[str, Any]) -> type[GPT2 | Llama]:
    if (kind := config.get("model_type")) == "gpt2":
        return GPT2
    if kind == "llama" and config.get("tie_word_embeddings") and not config.get("rope_scaling"):
        return Llama
    raise ValueError("it is neither GPT-2 nor a Llama with tied embeddings")


def _frozen_layers(arrays: Arrays, epsilon: float, precision: str) -> Layers:
    kinds = {name: precision if "attn." in name or "mlp." in name else "float32" for name in arrays}
    with tf.init_scope():
        weights = {n: tf.Variable(tf.cast(a, kinds[n]), trainable=False) for n, a in arrays.items()}
    return Layers(weights, epsilon, precision, outputs_first=False)


@tf.custom_gradient
def _gelu(rows: tf.Tensor) -> Any:
    """Its gradient is written out in a few ops, and reads none of the values in between."""

    def gradient(d_outputs: tf.Tensor) -> tf.Tensor:
        x, rate = tf.cast(rows, tf.float32), (8 / np.pi) ** 0.5
        cubic = (0.044715 * rate) * tf.square(x)
        share = tf.sigmoid(x * (rate + cubic))
        slope = share + tf.raw_ops.SigmoidGrad(y=share, dy=x * (rate + 3 * cubic))
        return d_outputs * tf.cast(slope, rows.dtype)

    return gelu(rows), gradient
