"""A frozen GPT-2 or Llama language model from Hugging Face, in stock ops.

keras-hub has both, but updates its key-value cache with an XLA op, which an export must not
hold. The tests compare the two implementations.

Sequences that begin alike, such as the beams of one prompt, form a group. The cache holds each of
a group's tokens once, and a mask says which of them a sequence has. So attention is one product
for each group and head, and no sequence has a copy of its own.

Shapes: C sequences, T tokens, G groups, N a group's cached tokens, M its new ones, P all the new
tokens, H heads, D a head's width.
"""

import functools
import hashlib
from collections.abc import Callable
from typing import Any, NamedTuple

import ml_dtypes  # noqa: F401  (it teaches NumPy the bfloat16 of published weights)
import numpy as np
import tensorflow as tf
from safetensors.numpy import load_file
from tokenizers import Tokenizer

from lyn_tf.core.errors import LynError
from lyn_tf.core.tensors import move_rows
from lyn_tf.pretrained.hub import model_file, published_json

Layers = tuple[tf.Tensor, ...]  # each layer's keys and then its values, [G, H, N, D]
Adapter = Callable[[int, tf.Tensor], tf.Tensor]  # may change the rows after each layer


class Cache(NamedTuple):
    layers: Layers
    group: tf.Tensor  # [C], sorted
    has: tf.Tensor  # [C, N], which of its group's tokens a sequence has


class LanguageModel:
    """`embeddings` is [tokens, width], for both input and output. It stays out of any graph.

    `precision` is that of products, of their weights and of the cache. All else is float32.
    """

    def __init__(self, name: str, precision: str = "float32") -> None:
        config = published_json(name, "config.json")
        self._gpt2 = config.get("model_type") == "gpt2"
        is_llama = config.get("model_type") == "llama" and not config.get("rope_scaling")
        if not (self._gpt2 or (is_llama and config.get("tie_word_embeddings"))):
            raise ValueError("it is neither GPT-2 nor a Llama with tied embeddings")
        arrays = {
            key.removeprefix("transformer.").removeprefix("model."): array.astype(np.float32)
            for key, array in load_file(model_file(name, "model.safetensors")).items()
            if not key.endswith((".attn.bias", ".masked_bias", "lm_head.weight"))
        }
        self.embeddings = arrays.pop("wte.weight" if self._gpt2 else "embed_tokens.weight")
        self.digest = np.frombuffer(hashlib.sha256(self.embeddings.data).digest(), np.uint8)
        self.width, self.first_token = self.embeddings.shape[1], config["bos_token_id"]
        self.depth = config.get("n_layer") or config["num_hidden_layers"]
        heads = config.get("n_head") or config["num_attention_heads"]
        self._heads = heads, self.width // heads
        self._epsilon = config.get("layer_norm_epsilon") or config["rms_norm_eps"]
        self._base = config.get("rope_theta", 10_000)
        self._tokenizer = Tokenizer.from_file(str(model_file(name, "tokenizer.json"))).compile()
        self._precision, self.weights = tf.as_dtype(precision), {}
        with tf.init_scope():
            for key, array in arrays.items():
                kind = self._precision if "attn." in key or "mlp." in key else tf.float32
                value = tf.cast(array if self._gpt2 else array.T, kind)
                self.weights[key] = tf.Variable(value, trainable=False)

    def tokenize(self, text: str) -> list[int]:
        valid = text.encode(errors="replace").decode()
        return self._tokenizer.encode(valid, add_special_tokens=False).ids

    def start(self, prompts: tf.Tensor) -> Cache:
        """The cache of `prompts`, [G, T, width], each of which begins a group."""
        groups, length = tf.shape(prompts)[0], tf.shape(prompts)[1]
        has = tf.ones([groups, length], tf.bool)
        _, layers = self(prompts, has)
        # A loop, and Grappler, must not take the sizes of the first step for those of all.
        shape = [None, self._heads[0], None, self._heads[1]]
        return Cache(
            tuple(tf.raw_ops.PlaceholderWithDefault(input=x, shape=shape) for x in layers),
            tf.raw_ops.PlaceholderWithDefault(input=tf.range(groups), shape=[None]),
            tf.raw_ops.PlaceholderWithDefault(input=has, shape=[None, None]),
        )

    def __call__(
        self,
        inputs: tf.Tensor,  # [C, T, width]
        mask: tf.Tensor,  # [C, T], false for the padding after a sequence
        before: Layers = (),  # of the tokens that precede each sequence, which is its own group
        adapter: Adapter = lambda layer, rows: rows,
    ) -> tuple[tf.Tensor, Layers]:
        """Gives one row of outputs for each real token, and `before` with `inputs` added."""
        places, length = tf.cast(tf.where(mask), tf.int32), tf.shape(mask)[1]
        cached = tf.shape(before[0])[2] if before else 0
        visible = tf.range(cached + length) <= cached + tf.range(length)[:, None]
        rows = tf.gather_nd(inputs, places)
        return self._layers(rows, cached + places[:, 1], mask, visible[None], before, adapter)

    def step(
        self, inputs: tf.Tensor, parents: tf.Tensor, cache: Cache, adapter: Adapter
    ) -> tuple[tf.Tensor, Cache]:
        """Adds a token, [P, width], to each of the sequences `parents`, whose groups are sorted.

        Gives the outputs and the cache of the P new sequences, without the tokens that none has.
        """
        has = tf.cast(tf.gather(cache.has, parents), tf.int32)
        live, group, counts = tf.unique_with_counts(tf.gather(cache.group, parents))
        needed = tf.math.segment_max(has, group)
        kept = tf.math.top_k(needed, tf.reduce_max(tf.reduce_sum(needed, 1)))[1]
        sources = self._by_head(live, tf.shape(has)[1])[..., None] + kept[:, None]
        before = tuple(tf.gather(self._flat(part), sources) for part in cache.layers)

        filled = tf.sequence_mask(counts)
        places = tf.cast(tf.where(filled), tf.int32)
        itself = tf.one_hot(places[:, 1], tf.shape(filled)[1], dtype=tf.int32)
        grown = tf.concat([tf.gather(has, tf.gather(kept, group), batch_dims=1), itself], 1)
        visible = tf.scatter_nd(places, grown, [*tf.unstack(tf.shape(filled)), tf.shape(grown)[1]])
        positions = tf.reduce_sum(has, 1)
        rows, layers = self._layers(inputs, positions, filled, visible > 0, before, adapter)
        return rows, Cache(layers, group, grown > 0)

    def _layers(
        self,
        rows: tf.Tensor,  # [P, width]
        positions: tf.Tensor,  # [P]
        filled: tf.Tensor,  # [G, M], true at the places of the rows
        visible: tf.Tensor,  # [G or 1, M, N + M], the tokens that each place attends to
        before: Layers,
        adapter: Adapter,
    ) -> tuple[tf.Tensor, Layers]:
        # One gather both pads the rows and sorts them by head, and another one undoes that.
        (heads, size), (groups, most) = self._heads, tf.unstack(tf.shape(filled))
        places = tf.cast(tf.where(filled), tf.int32)
        row = tf.scatter_nd(places, tf.range(tf.shape(places)[0]), [groups, most])
        spread = 3 * heads * row[:, None] + tf.reshape(tf.range(3 * heads), [3, 1, heads, 1])
        real = tf.reshape(tf.broadcast_to(filled[:, None], tf.shape(spread)), [-1])
        spread = tf.reshape(spread, [-1])
        back = tf.reshape(self._by_head(places[:, 0], most) + places[:, 1:], [-1])
        hidden, layers = tf.where(visible[:, None], 0.0, 1e9), list[tf.Tensor]()
        if self._gpt2:
            rows += tf.gather(self.weights["wpe.weight"], positions)
        for layer in range(self.depth):
            parts = move_rows(self._flat(self._project(layer, rows, positions)), spread, real)
            queries, *pair = tf.unstack(tf.reshape(parts, [3, groups, heads, most, size]))
            if before:
                pair = [tf.concat([before[2 * layer + n], pair[n]], 2) for n in (0, 1)]
            layers += pair
            # oneDNN would fuse a product with `*` or `+` after it, into a very slow kernel.
            scores = tf.matmul(queries * size**-0.5, pair[0], transpose_b=True)
            shares = tf.cast(tf.nn.softmax(tf.cast(scores, tf.float32) - hidden), self._precision)
            mixed = move_rows(self._flat(shares @ pair[1]), back, back >= 0)
            rows = adapter(layer, self._finish(layer, rows, tf.reshape(mixed, [-1, self.width])))
        return self._norm("ln_f" if self._gpt2 else "norm", rows), tuple(layers)

    def _by_head(self, groups: tf.Tensor, tokens: tf.Tensor) -> tf.Tensor:
        """Where each head of `groups` begins in a flattened [G, H, tokens]."""
        return (groups[:, None] * self._heads[0] + tf.range(self._heads[0])) * tokens

    def _flat(self, values: tf.Tensor) -> tf.Tensor:
        return tf.reshape(values, [-1, self._heads[1]])

    def _project(self, layer: int, rows: tf.Tensor, positions: tf.Tensor) -> tf.Tensor:
        """Queries, keys and values, side by side."""
        heads, size = self._heads
        if self._gpt2:
            return self._product(f"h.{layer}.attn.c_attn", self._norm(f"h.{layer}.ln_1", rows))
        rows, parts = self._norm(f"layers.{layer}.input_layernorm", rows), []
        rates = (self._base ** (-np.arange(0, size, 2) / size)).astype(np.float32)
        angles = tf.cast(positions, tf.float32)[:, None, None] * rates
        cos, sin = tf.cos(angles), tf.sin(angles)
        for kind in "qkv":
            part = self._dense(f"layers.{layer}.self_attn.{kind}_proj", rows)
            part = tf.reshape(part, [-1, part.shape[1] // size, size])
            if kind != "v":  # rotary positions
                left, right = tf.split(part, 2, -1)
                part = tf.concat([left * cos - right * sin, right * cos + left * sin], -1)
            parts.append(tf.gather(part, np.arange(heads) * part.shape[1] // heads, axis=1))
        return tf.cast(tf.concat(parts, 1), self._precision)

    def _finish(self, layer: int, rows: tf.Tensor, mixed: tf.Tensor) -> tf.Tensor:
        """The rest of a layer after its attention."""
        if self._gpt2:
            rows += self._dense(f"h.{layer}.attn.c_proj", mixed)
            hidden = self._product(f"h.{layer}.mlp.c_fc", self._norm(f"h.{layer}.ln_2", rows))
            return rows + self._dense(f"h.{layer}.mlp.c_proj", _gelu(hidden))
        rows += self._dense(f"layers.{layer}.self_attn.o_proj", mixed)
        normed = self._norm(f"layers.{layer}.post_attention_layernorm", rows)
        gate, up = (self._dense(f"layers.{layer}.mlp.{x}_proj", normed) for x in ("gate", "up"))
        return rows + self._dense(f"layers.{layer}.mlp.down_proj", gate * tf.sigmoid(gate) * up)

    def _dense(self, name: str, rows: tf.Tensor) -> tf.Tensor:
        return tf.cast(self._product(name, rows), tf.float32)

    def _product(self, name: str, rows: tf.Tensor) -> tf.Tensor:
        product = tf.cast(rows, self._precision) @ self.weights[f"{name}.weight"]
        return tf.nn.bias_add(product, self.weights[f"{name}.bias"]) if self._gpt2 else product

    def _norm(self, name: str, rows: tf.Tensor) -> tf.Tensor:
        if self._gpt2:
            rows -= tf.reduce_mean(rows, 1, keepdims=True)
        rows *= tf.math.rsqrt(tf.reduce_mean(tf.square(rows), 1, keepdims=True) + self._epsilon)
        return rows * self.weights[f"{name}.weight"] + self.weights.get(f"{name}.bias", 0.0)


@tf.custom_gradient
def _gelu(rows: tf.Tensor) -> Any:
    """Its gradient is written out in a few ops, and reads none of the values in between."""

    def gradient(d_outputs: tf.Tensor) -> tf.Tensor:
        x, rate = tf.cast(rows, tf.float32), (8 / np.pi) ** 0.5
        cubic = (0.044715 * rate) * tf.square(x)
        share = tf.sigmoid(x * (rate + cubic))
        slope = share + tf.raw_ops.SigmoidGrad(y=share, dy=x * (rate + 3 * cubic))
        return d_outputs * tf.cast(slope, rows.dtype)

    return tf.nn.gelu(rows, approximate=True), gradient


@functools.lru_cache(2)  # a decoder and its running average share one copy
def load_language_model(name: str, precision: str = "float32") -> LanguageModel:
    try:
        return LanguageModel(name, precision)
    except Exception as error:  # the hub and the readers have errors of their own
        cause = (str(error.__cause__ or error).strip() or repr(error)).splitlines()[0][:160]
        raise LynError(
            f"cannot download or load the language model {name!r} ({cause}): check the name and "
            "the network, give --language-model a folder, or choose another --decoder"
        ) from error
