"""A trained captioner as a system: it writes, scores and ranks captions."""

from collections.abc import Iterator, Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np
import tensorflow as tf

from lyn_tf.decoding.lists import Decoder
from lyn_tf.decoding.parsing import parse
from lyn_tf.decoding.rendering import render
from lyn_tf.decoding.rules import IMPOSSIBLE
from lyn_tf.models.captioner import Captioner
from lyn_tf.models.gru import GruCaptioner
from lyn_tf.systems.graph import GraphSystem, padded, tensors
from lyn_tf.systems.pools import PoolRanker
from lyn_tf.text import END, Vocabulary
from lyn_tf.vision.features import Features

ROWS_AT_ONCE = 1600
LONGEST_SCORED = 256
_SCORED_AT_ONCE = 256  # labels


class CaptionSystem(GraphSystem):
    def __init__(
        self,
        model: Captioner | GruCaptioner,
        vocabulary: Vocabulary,
        search: Decoder,
        tables: Sequence[tf.Variable] = (),
    ) -> None:
        """`tables` are the variables that `search` reads."""
        super().__init__(model.width, max(1, min(128, ROWS_AT_ONCE // search.rows)))
        self.model: Any = model
        self.vocabulary, self.search, self._tables = vocabulary, search, tables
        labels = tf.TensorSpec([None, None, None], tf.int32)
        self._force = tf.function(self._teacher_forcing, [*self._images, labels])

    @property
    def variables(self) -> list[tf.Variable]:
        return [*(weight.value for weight in self.model.weights), *self._tables]

    def serve(
        self, vector: tf.Tensor, regions: tf.Tensor, region_mask: tf.Tensor
    ) -> dict[str, tf.Tensor]:
        model, context = self.model, self.model.look(vector, regions, region_mask)
        step = partial(model.step, context, model.word_gates())
        tokens, scores = self.search(step, model.start(context), vector)
        outputs = {"captions": render(tokens, self.vocabulary), "scores": scores}
        shape = [None, self.search.size]
        return {name: tf.ensure_shape(value, shape) for name, value in outputs.items()}

    def score(
        self, vector: tf.Tensor, regions: tf.Tensor, region_mask: tf.Tensor, text: tf.Tensor
    ) -> tf.Tensor:
        """A text of over `LONGEST_SCORED` words is impossible: it must not hold up a server."""
        labels = parse(text, self.vocabulary)[:, None, : LONGEST_SCORED + 1]
        losses = self._teacher_forcing(vector, regions, region_mask, labels)["loss"]
        whole = tf.reduce_any(labels == END, [1, 2])
        return tf.where(whole, -tf.reduce_sum(losses, [1, 2]), IMPOSSIBLE)

    def losses(
        self, features: Features, labels: Sequence[Sequence[str]]
    ) -> tuple[np.ndarray, np.ndarray]:
        losses, tokens = [], []
        for ids, outputs in self._each_forced(features, labels):
            losses.append(outputs["loss"].sum(dtype=np.float64))
            tokens.append(sum(map(len, ids)))
        return np.array(losses), np.array(tokens)

    def weigh(
        self, features: Features, labels: Sequence[Sequence[str]]
    ) -> list[list[list[tuple[str, float]]]]:
        forms = self.vocabulary.forms
        return [
            [
                [
                    (forms[word], round(float(a), 2))
                    for word, a in zip(label[:-1], row, strict=False)
                ]
                for label, row in zip(ids, outputs["visual"], strict=False)
            ]
            for ids, outputs in self._each_forced(features, labels)
            if "visual" in outputs
        ]

    def force(
        self, features: Features, images: Sequence[int], labels: Sequence[Sequence[Sequence[int]]]
    ) -> dict[str, np.ndarray]:
        """`loss`, and perhaps `visual` and `attention`, for each token: [B, G, T, …]."""
        outputs = self._force(*tensors(features, images), padded(labels))
        return {name: value.numpy() for name, value in outputs.items()}

    def rank(self, features: Features, pool: Sequence[str], k: int) -> list[list[int]]:
        return self._ranker(features, [self.vocabulary.encode(text) for text in pool], k)

    def score_pool(self, features: Features, pool: Sequence[str]) -> np.ndarray:
        return self._ranker.table(features, [self.vocabulary.encode(text) for text in pool])

    @cached_property
    def _ranker(self) -> PoolRanker:
        return PoolRanker(self.model)

    def _each_forced(
        self, features: Features, labels: Sequence[Sequence[str]]
    ) -> Iterator[tuple[list[list[int]], dict[str, np.ndarray]]]:
        """For each image, its labels' ids and its part of what `force` gives."""
        for chunk in features.chunks(max(1, _SCORED_AT_ONCE // max(map(len, labels)))):
            ids = [[[*self.vocabulary.encode(text), END] for text in labels[i]] for i in chunk]
            outputs = self.force(features, chunk, ids)
            for place, own in enumerate(ids):
                yield own, {name: value[place] for name, value in outputs.items()}

    def _teacher_forcing(
        self, vector: tf.Tensor, regions: tf.Tensor, region_mask: tf.Tensor, labels: tf.Tensor
    ) -> dict[str, tf.Tensor]:
        images = {"vector": vector, "regions": regions, "region_mask": region_mask}
        outputs = self.model(images | {"labels": labels, "label_mask": labels > 0})
        return {name: value for name, value in outputs.items() if name != "uniform_loss"}
