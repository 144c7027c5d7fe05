"""A frozen GPT-2 or Llama language model from Hugging Face, in stock ops.

keras-hub has both, but updates its key-value cache with an XLA op, which an export must not
hold. The tests compare the two implementations.

Sequences that begin alike, such as the beams of one prompt, form a group. The cache holds each of
a group's tokens once, and a mask says which of them a sequence has. So attention is one product
for each group and head, and no sequence has a copy of its own.

Shapes: C sequences, T tokens, G groups, N a group's cached tokens, M its new ones, P all the new
tokens, H heads of keys, D a head's width.
"""

import functools
import hashlib
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import ml_dtypes  # noqa: F401  (it teaches NumPy the bfloat16 of published weights)
import numpy as np
import tensorflow as tf
from safetensors.numpy import load_file
from tokenizers import Tokenizer

from lyn_tf.core.errors import LynError
from lyn_tf.core.tensors import move_rows
from lyn_tf.pretrained.hub import model_file, published_json
from lyn_tf.pretrained.language_families import UNADAPTED, Adapters, family_of
from lyn_tf.pretrained.transformer import attention

KeysAndValues = tuple[tf.Tensor, ...]  # each layer's keys and then its values, [G, H, N, D]


class Cache(NamedTuple):
    layers: KeysAndValues
    group: tf.Tensor  # [C], sorted
    has: tf.Tensor  # [C, N], which of its group's tokens a sequence has


class LanguageModel:
    """`embeddings` and `output_embeddings` are [tokens, width]. They stay out of any graph.

    `precision` is that of products, of their weights and of the cache. All else is float32.
    Of a vision-language model, this is the part that reads and writes.
    """

    def __init__(
        self, name: str, precision: str = "float32", revision: str | None = None, **options: bool
    ) -> None:
        """`options` go to the model's family."""
        self._name, config = name, published_json(name, "config.json", revision)
        config = config.get("text_config", config)
        family = family_of(config)
        arrays = {
            re.sub(r"^(transformer\.|model\.(text_model\.)?)", "", key): array
            for key, array in load_file(model_file(name, "model.safetensors", revision)).items()
        }
        self.network = network = family(config, arrays, precision, **options)
        self.embeddings, self.weights = network.embeddings, network.layers.weights
        self.output_embeddings = network.output_embeddings.astype(np.float32, copy=False)
        self.digest = np.frombuffer(hashlib.sha256(self.embeddings.data).digest(), np.uint8)
        self.width, self.first_token = self.embeddings.shape[1], config["bos_token_id"]
        self.depth, self.tokenizer_file = (
            network.depth,
            model_file(name, "tokenizer.json", revision),
        )
        self._tokenizer = Tokenizer.from_file(str(self.tokenizer_file)).compile()

    def require_digest(self, stored: np.ndarray) -> None:
        if not np.array_equal(stored, self.digest):
            raise LynError(
                f"the language model {self._name!r} now has other weights than the run was "
                "trained with: put back that version, or train into a new --out"
            )

    def tokenize(self, text: str) -> list[int]:
        valid = text.encode(errors="replace").decode()
        return self._tokenizer.encode(valid, add_special_tokens=False).ids

    def start(self, prompts: tf.Tensor, before: KeysAndValues = ()) -> Cache:
        """The cache of `prompts`, [G, T, width], each of which begins a group.

        `before` is of one sequence, which precedes them all.
        """
        groups, length = tf.shape(prompts)[0], tf.shape(prompts)[1]
        before = tuple(tf.tile(part, [groups, 1, 1, 1]) for part in before)
        _, layers = self(prompts, tf.ones([groups, length], tf.bool), before)
        has = tf.ones([groups, tf.shape(layers[0])[2]], tf.bool)
        # A loop, and Grappler, must not take the sizes of the first step for those of all.
        shape = [None, self.network.key_heads, None, self.network.head_width]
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
        adapters: Adapters = UNADAPTED,
    ) -> tuple[tf.Tensor, KeysAndValues]:
        """Gives one row of outputs for each real token, and `before` with `inputs` added."""
        places, length = tf.cast(tf.where(mask), tf.int32), tf.shape(mask)[1]
        cached = tf.shape(before[0])[2] if before else 0
        visible = tf.range(cached + length) <= cached + tf.range(length)[:, None]
        rows = tf.gather_nd(inputs, places)
        return self._forward(rows, cached + places[:, 1], mask, visible[None], before, adapters)

    def step(
        self, inputs: tf.Tensor, parents: tf.Tensor, cache: Cache, adapters: Adapters = UNADAPTED
    ) -> tuple[tf.Tensor, Cache]:
        """Adds a token, [P, width], to each of the sequences `parents`, whose groups are sorted.

        Gives the outputs and the cache of the P new sequences, without the tokens that none has.
        """
        has = tf.cast(tf.gather(cache.has, parents), tf.int32)
        live, group, counts = tf.unique_with_counts(tf.gather(cache.group, parents))
        needed = tf.math.segment_max(has, group)
        kept = tf.math.top_k(needed, tf.reduce_max(tf.reduce_sum(needed, 1)))[1]
        sources = (
            _by_head(live, self.network.key_heads, tf.shape(has)[1])[..., None] + kept[:, None]
        )
        before = tuple(tf.gather(self._flat(part), sources) for part in cache.layers)

        is_row = tf.sequence_mask(counts)
        places = tf.cast(tf.where(is_row), tf.int32)
        itself = tf.one_hot(places[:, 1], tf.shape(is_row)[1], dtype=tf.int32)
        grown = tf.concat([tf.gather(has, tf.gather(kept, group), batch_dims=1), itself], 1)
        visible = tf.scatter_nd(places, grown, [*tf.unstack(tf.shape(is_row)), tf.shape(grown)[1]])
        positions = tf.reduce_sum(has, 1)
        rows, layers = self._forward(inputs, positions, is_row, visible > 0, before, adapters)
        return rows, Cache(layers, group, grown > 0)

    def _forward(
        self,
        rows: tf.Tensor,  # [P, width]
        positions: tf.Tensor,  # [P]
        is_row: tf.Tensor,  # [G, M], true at the places of the rows
        visible: tf.Tensor,  # [G or 1, M, N + M], the tokens that each place attends to
        before: KeysAndValues,
        adapters: Adapters,
    ) -> tuple[tf.Tensor, KeysAndValues]:
        # One gather both pads the rows and sorts them by head, and another one undoes that. The
        # queries that share a head of keys are rows of one product.
        network, (groups, most) = self.network, tf.unstack(tf.shape(is_row))
        heads, shared, size = network.heads, network.key_heads, network.head_width
        places = tf.cast(tf.where(is_row), tf.int32)
        row = tf.scatter_nd(places, tf.range(tf.shape(places)[0]), [groups, most])
        sources = (heads + 2 * shared) * row[:, None] + tf.range(heads + 2 * shared)[:, None]

        def by_kind(table: tf.Tensor) -> tf.Tensor:
            kinds = tf.split(table, [heads, shared, shared], 1)
            return tf.concat([tf.reshape(kind, [-1]) for kind in kinds], 0)

        to_heads = by_kind(sources)
        real = by_kind(tf.broadcast_to(is_row[:, None], tf.shape(sources)))
        sizes = groups * most * tf.constant([heads, shared, shared])
        to_rows = tf.reshape(_by_head(places[:, 0], heads, most) + places[:, 1:], [-1])
        penalty = tf.tile(tf.where(visible[:, None], 0.0, 1e9), [1, 1, heads // shared, 1])
        after: list[tf.Tensor] = []

        def attend(projected: tf.Tensor) -> tf.Tensor:
            projected = tf.cast(projected, network.layers.precision)
            parts = tf.split(move_rows(self._flat(projected), to_heads, real), sizes, num=3)
            queries, *pair = (tf.reshape(part, [groups, shared, -1, size]) for part in parts)
            for new in pair:
                after.append(tf.concat([before[len(after)], new], 2) if before else new)
            mixed = self._flat(attention(queries, after[-2], after[-1], penalty))
            return tf.reshape(move_rows(mixed, to_rows, to_rows >= 0), [-1, heads * size])

        return network(rows, positions, attend, adapters), tuple(after)

    def _flat(self, values: tf.Tensor) -> tf.Tensor:
        return tf.reshape(values, [-1, self.network.head_width])


def _by_head(groups: tf.Tensor, heads: int, tokens: tf.Tensor) -> tf.Tensor:
    """Where each head of `groups` begins in a flattened [G, H, tokens]."""
    return (groups[:, None] * heads + tf.range(heads)) * tokens


@functools.lru_cache(2)  # a decoder and its running average share one copy
def load_language_model(
    name: str, precision: str = "float32", revision: str | None = None
) -> LanguageModel:
    with explaining_failure(name):
        return LanguageModel(name, precision, revision)


@contextmanager
def explaining_failure(name: str) -> Iterator[None]:
    """Turns a failure to load the model `name` into an error that says what to do."""
    try:
        yield
    except Exception as error:  # the hub and the readers have errors of their own
        cause = (str(error.__cause__ or error).strip() or repr(error)).splitlines()[0][:160]
        raise LynError(
            f"cannot download or load the language model {name!r} ({cause}): check the name and "
            "the network, give --language-model a folder, or choose another --decoder"
        ) from error
