"""Ranks many candidate captions for each image, with a recurrent decoder."""

from collections.abc import Callable, Sequence
from itertools import repeat
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from lyn_tf.captions.decoder import Context, RecurrentDecoder
from lyn_tf.captions.decoding.ranking import Expanded, Prefixes, PrefixTree, Top, run_walks
from lyn_tf.core.tensors import log_sum_exp, pad_rows
from lyn_tf.methods.graph import image_batch, image_specs, in_threads, tensors
from lyn_tf.pretrained.features import Features

COMMON_WORDS = 320  # the first of the vocabulary, which is in order of frequency
IMAGES_AT_ONCE = 8


class Images(NamedTuple):
    """What all rounds of some images' walks share."""

    context: Context
    common: tf.Tensor  # the columns of the context's kernel for the common words
    by_word: tf.Tensor  # [V, units], the output layer again
    word_scores: tf.Tensor  # [B, V]


class CandidateRanker:
    def __init__(self, model: RecurrentDecoder) -> None:
        def traced(function: Callable[..., Any], *specs: Any) -> Any:
            return tf.function(function, autograph=False).get_concrete_function(*specs)

        self._model, ids = model, tf.TensorSpec([None], tf.int32)
        self._encode = traced(self._encoded, self._tables(), *image_specs(model.width))
        outputs = self._encode.structured_outputs
        images, state = tf.nest.map_structure(tf.TensorSpec.from_tensor, outputs)
        prefixes = Prefixes(ids, ids, state, ids, ids, state[0])
        self._expand = traced(self._expanded, images, prefixes, ids, ids)

    def __call__(
        self,
        features: Features,
        captions: Sequence[Sequence[int]],
        k: int,
        given: Sequence[Sequence[int]] | None = None,
    ) -> list[list[int]]:
        """Each image's k best. With `given`, a list is right only in which of its given it has."""
        tree, tables = PrefixTree(captions), self._tables()

        def tops(chunk: range) -> list[Top]:
            own = [None if given is None else given[image] for image in chunk]
            return self._tops(tensors(features, chunk), tree, tables, k, own)

        parts = in_threads("Ranking the candidates", tops, list(features.chunks(IMAGES_AT_ONCE)))
        return [places.tolist() for part in parts for places, _ in part]

    def scores(self, image: Sequence[tf.Tensor], captions: Sequence[Sequence[int]]) -> np.ndarray:
        """The log-probability of every caption, for one image."""
        return self._all(image, PrefixTree(captions), self._tables())

    def table(self, features: Features, captions: Sequence[Sequence[int]]) -> np.ndarray:
        """The same for each image, [images, captions]."""
        tree, tables = PrefixTree(captions), self._tables()

        def row(image: range) -> np.ndarray:
            return self._all(tensors(features, image), tree, tables)

        return np.stack(in_threads("Scoring the candidates", row, list(features.chunks(1))))

    def _all(self, image: Sequence[tf.Tensor], tree: PrefixTree, tables: Any) -> np.ndarray:
        ((places, scores),) = self._tops(image, tree, tables, len(tree), [None])
        return scores[np.argsort(places)]

    def _tops(
        self,
        images: Sequence[tf.Tensor],
        tree: PrefixTree,
        tables: Any,
        k: int,
        given: Sequence[Sequence[int] | None],
    ) -> list[Top]:
        shared, start = self._encode(tables, *images)
        shared, start = tf.nest.flatten(shared), [part.numpy() for part in start]

        def expand(*arrays: Any) -> Expanded:
            """Skips the check of the arguments' types, which takes as long as a small round."""
            inputs = [*shared, *map(tf.constant, tf.nest.flatten(arrays))]
            outputs = self._expand._call_flat(inputs, self._expand.captured_inputs)
            return tf.nest.map_structure(lambda part: part.numpy(), outputs)

        firsts = (tuple(part[image, None] for part in start) for image in range(len(given)))
        return run_walks(list(map(tree.walk, firsts, repeat(k), given)), expand)

    def _tables(self) -> tuple[Any, ...]:
        tables, kernel = self._model.word_tables()
        return tables, tf.cast(kernel, self._model.precision), tf.transpose(kernel)

    def _encoded(self, tables: tuple[Any, ...], *images: tf.Tensor) -> tuple[Images, Any]:
        encoded, state = self._model.encode_images(image_batch(images))
        scores = self._model.word_scores(images[0])
        kernel = self._model.with_word_scores(tables[1], scores)
        context = Context(encoded, tables[0], kernel)
        return Images(context, kernel[:, :COMMON_WORDS], tables[2], scores), state

    def _expanded(
        self, shared: Images, asked: Prefixes, image: tf.Tensor, earlier_image: tf.Tensor
    ) -> Expanded:
        model, count, nexts = self._model, tf.size(image), asked.pair_words
        # Attention pads every image to the most rows, so those whose walks have ended are left out.
        live, place = tf.unique(image)
        images = tf.nest.map_structure(lambda part: tf.gather(part, live), shared.context.images)
        context = shared.context._replace(images=images)
        outputs, state = model.advance(context, place, asked.words, asked.parents, asked.state)
        floors = log_sum_exp(model.word_logits(outputs, shared.common, image))
        rows = tf.cast(tf.gather(outputs, asked.pair_rows), tf.float32)
        logits = tf.reduce_sum(rows * tf.gather(shared.by_word, nexts), 1)
        logits += tf.gather(tf.identity(model.output_bias.value), nexts)
        if model.word_prior:
            places = tf.stack([tf.gather(image, asked.pair_rows), nexts], 1)
            gates = tf.gather(model.word_prior.gate(outputs)[:, 0], asked.pair_rows)
            logits += gates * tf.gather_nd(shared.word_scores, places)
        whole = model.word_logits(pad_rows(asked.earlier, 16), context.kernel, earlier_image)
        normalizers = log_sum_exp(whole)[: tf.size(earlier_image)]
        return Expanded(logits, normalizers, floors[:count], outputs[:count], state)
