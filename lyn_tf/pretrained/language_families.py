"""GPT-2 and Llama, from Hugging Face's weights. Each maps tokens, [P, width], to their outputs."""

import itertools
from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np
import tensorflow as tf

from lyn_tf.pretrained.quantizing import Arrays, quantized
from lyn_tf.pretrained.transformer import Layers, gelu

Attend = Callable[[tf.Tensor], tf.Tensor]  # takes a layer's queries, keys and values, side by side
OUTPUT = "lm_head"


class Adapters:
    """The places where a learned part may change a frozen model. These change nothing."""

    def after_layer(self, layer: int, rows: tf.Tensor) -> tf.Tensor:
        return rows

    def after_product(self, name: str, inputs: tf.Tensor, outputs: tf.Tensor) -> tf.Tensor:
        """Only a Llama calls it, for each of its `adaptable` kernels."""
        return outputs


UNADAPTED = Adapters()


class GPT2:
    adaptable: ClassVar[dict[str, tuple[int, int]]] = {}

    def __init__(self, config: dict[str, Any], arrays: Arrays, precision: str) -> None:
        self.depth, self.heads = config["n_layer"], config["n_head"]
        self.key_heads, self.head_width = self.heads, config["n_embd"] // self.heads
        self.embeddings = self.output_embeddings = arrays.pop("wte.weight").astype(np.float32)
        arrays.pop(f"{OUTPUT}.weight", None)
        weights = {
            n: a for n, a in arrays.items() if not n.endswith((".attn.bias", ".masked_bias"))
        }
        self.layers = frozen_layers(weights, config["layer_norm_epsilon"], precision)

    def __call__(
        self, x: tf.Tensor, positions: tf.Tensor, attend: Attend, adapters: Adapters
    ) -> tf.Tensor:
        layers = self.layers
        x += tf.gather(layers.weights["wpe.weight"], positions)
        for n in range(self.depth):
            projected = layers.product(layers.layer_norm(x, f"h.{n}.ln_1"), f"h.{n}.attn.c_attn")
            x += layers.dense(attend(projected), f"h.{n}.attn.c_proj")
            normed = layers.layer_norm(x, f"h.{n}.ln_2")
            x += layers.mlp(normed, f"h.{n}.mlp.c_fc", f"h.{n}.mlp.c_proj", _gelu)
            x = adapters.after_layer(n, x)
        return layers.layer_norm(x, "ln_f")


class Llama:
    """The kernels that share an input are joined, so a layer has four products."""

    _JOINED: ClassVar = {
        "attn.in": ("self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj"),
        "attn.out": ("self_attn.o_proj",),
        "mlp.in": ("mlp.gate_proj", "mlp.up_proj"),
        "mlp.out": ("mlp.down_proj",),
    }

    def __init__(
        self, config: dict[str, Any], arrays: Arrays, precision: str, *, is_rounded: bool = False
    ) -> None:
        """If it `is_rounded`, its kernels are kept in 8 bits."""
        self.depth, self.heads = config["num_hidden_layers"], config["num_attention_heads"]
        self.key_heads = config.get("num_key_value_heads") or self.heads
        self.head_width = size = config.get("head_dim") or config["hidden_size"] // self.heads
        self.embeddings = arrays["embed_tokens.weight"].astype(np.float32)
        self.output_embeddings = arrays.get(f"{OUTPUT}.weight", self.embeddings)
        self._rates = _rotary_settings(config).get("rope_theta", 1e4) ** -(
            np.arange(0, size, 2) / size
        )

        weights = {name: array for name, array in arrays.items() if "norm" in name}
        self.adaptable: dict[str, tuple[int, int]] = {}  # each kernel's inputs and outputs
        for n, (name, parts) in itertools.product(range(self.depth), self._JOINED.items()):
            joined = [arrays[f"layers.{n}.{part}.weight"] for part in parts]
            kernel, key = np.concatenate(joined).astype(np.float32), f"{n}.{name}.weight"
            own = quantized(key, kernel) if is_rounded else {key: kernel}
            weights |= own | {key: tf.transpose(own[key])}  # which is quicker for a few rows
            if f"layers.{n}.{parts[0]}.bias" in arrays:
                biases = [arrays[f"layers.{n}.{part}.bias"] for part in parts]
                weights[f"{n}.{name}.bias"] = np.concatenate(biases)
            self.adaptable[f"{n}.{name}"] = kernel.shape[1], kernel.shape[0]
        self.layers = frozen_layers(weights, config["rms_norm_eps"], precision)

    def __call__(
        self, x: tf.Tensor, positions: tf.Tensor, attend: Attend, adapters: Adapters
    ) -> tf.Tensor:
        layers, rotate = self.layers, self._rotation(positions)

        def dense(inputs: tf.Tensor, name: str) -> tf.Tensor:
            return adapters.after_product(name, inputs, layers.dense(inputs, name))

        for n in range(self.depth):
            projected = dense(layers.rms_norm(x, f"layers.{n}.input_layernorm"), f"{n}.attn.in")
            x += dense(attend(rotate(projected)), f"{n}.attn.out")
            normed = layers.rms_norm(x, f"layers.{n}.post_attention_layernorm")
            gate, up = tf.split(dense(normed, f"{n}.mlp.in"), 2, 1)
            x = adapters.after_layer(n, x + dense(gate * tf.sigmoid(gate) * up, f"{n}.mlp.out"))
        return layers.rms_norm(x, "norm")

    def _rotation(self, positions: tf.Tensor) -> Callable[[tf.Tensor], tf.Tensor]:
        """Rotary embeddings, for queries, keys and values side by side. Values turn by no angle."""
        turns = np.arange(self.heads + 2 * self.key_heads) < self.heads + self.key_heads
        rates = turns[:, None, None] * np.stack([-self._rates, self._rates])
        angles = tf.cast(positions, tf.float32)[:, None] * rates.astype(np.float32).ravel()
        cos, sin = tf.cos(angles), tf.sin(angles)

        def rotate(x: tf.Tensor) -> tf.Tensor:
            swapped = tf.reverse(tf.reshape(x, [-1, 2, len(self._rates)]), [1])
            return x * cos + tf.reshape(swapped, [-1, rates.size]) * sin

        return rotate


def family_of(config: dict[str, Any]) -> type[GPT2 | Llama]:
    if (kind := config.get("model_type")) == "gpt2":
        return GPT2
    rotary = _rotary_settings(config)
    is_plain = rotary.get("rope_type", rotary.get("type", "default")) == "default"
    if kind == "llama" and is_plain:
        return Llama
    raise ValueError("it is neither GPT-2 nor a Llama with unscaled positions")


def frozen_layers(arrays: Arrays, epsilon: float, precision: str) -> Layers:
    """Kernels are [inputs, outputs]."""

    def kept(name: str, array: np.ndarray) -> tf.Tensor:
        is_low = ("attn." in name or "mlp." in name) and not name.endswith("scale")
        return (
            array if array.dtype == "int8" else tf.cast(array, precision if is_low else "float32")
        )

    with tf.init_scope():
        weights = {n: tf.Variable(kept(n, a), trainable=False) for n, a in arrays.items()}
    return Layers(weights, epsilon, precision, outputs_first=False)


def _rotary_settings(config: dict[str, Any]) -> dict[str, Any]:
    """Transformers 5 keeps in `rope_parameters` what earlier releases kept in two places."""
    base = {"rope_theta": config["rope_theta"]} if "rope_theta" in config else {}
    return base | (config.get("rope_scaling") or {}) | (config.get("rope_parameters") or {})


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
