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
from typing import NamedTuple

import ml_dtypes  # noqa: F401  (it teaches NumPy the bfloat16 of published weights)
import numpy as np
import tensorflow as tf
from safetensors.numpy import load_file
from tokenizers import Tokenizer

from lyn_tf.core.errors import LynError
from lyn_tf.core.tensors import move_rows
from lyn_tf.pretrained.hub import model_file, published_json
from lyn_tf.pretrained.language_families import Adapter, family_of
from lyn_tf.pretrained.transformer import attention

KeysAndValues = tuple[tf.Tensor, ...]  # each layer's keys and then its values, [G, H, N, D]


class Cache(NamedTuple):
    layers: KeysAndValues
    group: tf.Tensor  # [C], sorted
    has: tf.Tensor  # [C, N], which of its group's tokens a sequence has


class LanguageModel:
    """`embeddings` is [tokens, width], for both input and output. It stays out of any graph.

    `precision` is that of products, of their weights and of the cache. All else is float32.
    """

    def __init__(self, name: str, precision: str = "float32") -> None:
        config = published_json(name, "config.json")
        family = family_of(config)
        arrays = {
            key.removeprefix("transformer.").removeprefix("model."): array.astype(np.float32)
            for key, array in load_file(model_file(name, "model.safetensors")).items()
            if not key.endswith((".attn.bias", ".masked_bias", "lm_head.weight"))
        }
        self._network = network = family(config, arrays, precision)
        self.embeddings, self.weights = network.embeddings, network.layers.weights
        self.digest = np.frombuffer(hashlib.sha256(self.embeddings.data).digest(), np.uint8)
        self.width, self.first_token = self.embeddings.shape[1], config["bos_token_id"]
        self.depth, self._heads = network.depth, (network.heads, self.width // network.heads)
        self._tokenizer = Tokenizer.from_file(str(model_file(name, "tokenizer.json"))).compile()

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
        before: KeysAndValues = (),  # of what precedes each sequence, which is its own group
        adapter: Adapter = lambda layer, rows: rows,
    ) -> tuple[tf.Tensor, KeysAndValues]:
        """Gives one row of outputs for each real token, and `before` with `inputs` added."""
        places, length = tf.cast(tf.where(mask), tf.int32), tf.shape(mask)[1]
        cached = tf.shape(before[0])[2] if before else 0
        visible = tf.range(cached + length) <= cached + tf.range(length)[:, None]
        rows = tf.gather_nd(inputs, places)
        return self._forward(rows, cached + places[:, 1], mask, visible[None], before, adapter)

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

        is_row = tf.sequence_mask(counts)
        places = tf.cast(tf.where(is_row), tf.int32)
        itself = tf.one_hot(places[:, 1], tf.shape(is_row)[1], dtype=tf.int32)
        grown = tf.concat([tf.gather(has, tf.gather(kept, group), batch_dims=1), itself], 1)
        visible = tf.scatter_nd(places, grown, [*tf.unstack(tf.shape(is_row)), tf.shape(grown)[1]])
        positions = tf.reduce_sum(has, 1)
        rows, layers = self._forward(inputs, positions, is_row, visible > 0, before, adapter)
        return rows, Cache(layers, group, grown > 0)

    def _forward(
        self,
        rows: tf.Tensor,  # [P, width]
        positions: tf.Tensor,  # [P]
        is_row: tf.Tensor,  # [G, M], true at the places of the rows
        visible: tf.Tensor,  # [G or 1, M, N + M], the tokens that each place attends to
        before: KeysAndValues,
        adapter: Adapter,
    ) -> tuple[tf.Tensor, KeysAndValues]:
        # One gather both pads the rows and sorts them by head, and another one undoes that.
        (heads, size), (groups, most) = self._heads, tf.unstack(tf.shape(is_row))
        places = tf.cast(tf.where(is_row), tf.int32)
        row = tf.scatter_nd(places, tf.range(tf.shape(places)[0]), [groups, most])
        to_heads = 3 * heads * row[:, None] + tf.reshape(tf.range(3 * heads), [3, 1, heads, 1])
        real = tf.reshape(tf.broadcast_to(is_row[:, None], tf.shape(to_heads)), [-1])
        to_heads = tf.reshape(to_heads, [-1])
        to_rows = tf.reshape(self._by_head(places[:, 0], most) + places[:, 1:], [-1])
        penalty, after = tf.where(visible[:, None], 0.0, 1e9), list[tf.Tensor]()

        def attend(projected: tf.Tensor) -> tf.Tensor:
            projected = tf.cast(projected, self._network.layers.precision)
            parts = move_rows(self._flat(projected), to_heads, real)
            queries, *pair = tf.unstack(tf.reshape(parts, [3, groups, heads, most, size]))
            for new in pair:
                after.append(tf.concat([before[len(after)], new], 2) if before else new)
            mixed = self._flat(attention(queries, after[-2], after[-1], penalty))
            return tf.reshape(move_rows(mixed, to_rows, to_rows >= 0), [-1, self.width])

        return self._network(rows, positions, attend, adapter), tuple(after)

    def _by_head(self, groups: tf.Tensor, tokens: tf.Tensor) -> tf.Tensor:
        """Where each head of `groups` begins in a flattened [G, H, tokens]."""
        return (groups[:, None] * self._heads[0] + tf.range(self._heads[0])) * tokens

    def _flat(self, values: tf.Tensor) -> tf.Tensor:
        return tf.reshape(values, [-1, self._heads[1]])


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
