"""Writes, scores and ranks captions with any decoder."""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np
import tensorflow as tf

from lyn_tf.captions.decoder import Decoder, RecurrentDecoder
from lyn_tf.captions.decoding.hypotheses import Strategy
from lyn_tf.captions.decoding.rules import IMPOSSIBLE
from lyn_tf.captions.ranker import CandidateRanker
from lyn_tf.core.tensors import as_written
from lyn_tf.data.text import END, Vocabulary
from lyn_tf.methods.graph import GraphPredictor, image_batch, in_threads, padded, tensors
from lyn_tf.pretrained.features import Features

LONGEST_SCORED = 256


class CaptionPredictor(GraphPredictor):
    def __init__(
        self,
        model: Decoder,
        vocabulary: Vocabulary,
        search: Strategy,
        tables: Sequence[tf.Variable] = (),
    ) -> None:
        """`tables` are the variables that `search` reads."""
        super().__init__(model.width, max(1, min(128, model.rows_at_once // search.rows)))
        self.model, self.vocabulary, self.search = model, vocabulary, search
        self.text, self.most_ranked = model.text(vocabulary), model.most_ranked
        self.variables = [
            *(weight.value for weight in model.weights),
            *model.frozen_variables(),
            *self.text.variables,
            *tables,
        ]
        labels = tf.TensorSpec([None, None, None], tf.int32)
        self._force = tf.function(self._teacher_forcing, [*self._images, labels], autograph=False)

    @as_written
    def serve(self, *images: tf.Tensor) -> dict[str, tf.Tensor]:
        tokens, scores = self.search(*self.model.stepper(image_batch(images)), images[0])
        outputs = {self.kind: self.text.render(tokens), "scores": scores}
        if self.model.gives_confidences:
            outputs["confidences"] = self.model.confidences(
                self.text.words(tokens), scores, images[0]
            )
        shape = [None, self.search.size]
        return {name: tf.ensure_shape(value, shape) for name, value in outputs.items()}

    @as_written
    def score(
        self, vector: tf.Tensor, regions: tf.Tensor, region_mask: tf.Tensor, text: tf.Tensor
    ) -> tf.Tensor:
        """A text of over `LONGEST_SCORED` tokens is impossible: it must not hold up a server."""
        labels = self.text.parse(text)[:, None, : LONGEST_SCORED + 1]
        losses = self._teacher_forcing(vector, regions, region_mask, labels)["loss"]
        whole = tf.reduce_any(labels == END, [1, 2])
        return tf.where(whole, -tf.reduce_sum(losses, [1, 2]), IMPOSSIBLE)

    def losses(
        self, features: Features, labels: Sequence[Sequence[str]]
    ) -> tuple[np.ndarray, np.ndarray]:
        """It counts words and ends, whatever the decoder's own tokens are."""
        forced = self._each_forced(features, labels)
        losses = [outputs["loss"].sum(dtype=np.float64) for _, outputs in forced]
        words = [sum(len(self.vocabulary.encode(text)) + 1 for text in own) for own in labels]
        return np.array(losses), np.array(words)

    def weigh(
        self, features: Features, labels: Sequence[Sequence[str]]
    ) -> list[list[list[tuple[str, float]]]]:
        return [
            [
                [(word, round(float(row[place]), 2)) for word, place in self.text.spans(label)]
                for label, row in zip(ids, outputs["visual"], strict=False)
            ]
            for ids, outputs in self._each_forced(features, labels)
            if "visual" in outputs
        ]

    def teacher_force(
        self, features: Features, images: Sequence[int], labels: Sequence[Sequence[Sequence[int]]]
    ) -> dict[str, np.ndarray]:
        """`loss`, and perhaps `visual` and `attention`, for each token: [B, G, T, …]."""
        outputs = self._force(*tensors(features, images), padded(labels))
        return {name: value.numpy() for name, value in outputs.items()}

    def rank(
        self,
        features: Features,
        candidates: Sequence[str],
        k: int,
        given: Sequence[Sequence[int]] | None = None,
    ) -> list[list[int]]:
        """With places `given` for each image, its list need only be right in which it has."""
        if self._ranker:
            return self._ranker(features, list(map(self.vocabulary.encode, candidates)), k, given)
        scores = self.score_candidates(features, candidates)
        return np.argsort(-scores, axis=1, kind="stable")[:, :k].tolist()

    def score_candidates(self, features: Features, candidates: Sequence[str]) -> np.ndarray:
        if self._ranker:
            return self._ranker.table(features, list(map(self.vocabulary.encode, candidates)))
        labels, at_once = self.text.labels(candidates), self.model.scored_at_once
        parts = [labels[at : at + at_once] for at in range(0, len(labels), at_once)]

        def row(image: range) -> np.ndarray:
            losses = (self.teacher_force(features, image, [part])["loss"] for part in parts)
            return -np.concatenate([loss[0].sum(1) for loss in losses])

        return np.stack(in_threads("Scoring the candidates", row, list(features.chunks(1))))

    @cached_property
    def _ranker(self) -> CandidateRanker | None:
        """Any other decoder scores every candidate, which takes longer."""
        return CandidateRanker(self.model) if isinstance(self.model, RecurrentDecoder) else None

    def _each_forced(
        self, features: Features, labels: Sequence[Sequence[str]]
    ) -> Iterator[tuple[list[list[int]], dict[str, np.ndarray]]]:
        """For each image, its labels' ids and its part of what `teacher_force` gives."""
        for chunk in features.chunks(max(1, self.model.scored_at_once // max(map(len, labels)))):
            ids = [self.text.labels(labels[image]) for image in chunk]
            outputs = self.teacher_force(features, chunk, ids)
            for place, own in enumerate(ids):
                yield own, {name: value[place] for name, value in outputs.items()}

    def _teacher_forcing(
        self, vector: tf.Tensor, regions: tf.Tensor, region_mask: tf.Tensor, labels: tf.Tensor
    ) -> dict[str, tf.Tensor]:
        images = image_batch((vector, regions, region_mask))
        outputs = self.model(images | {"labels": labels, "label_mask": labels > 0})
        return {name: value for name, value in outputs.items() if name != "uniform_loss"}
