"""What a system is. It must predict; all else is optional."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, runtime_checkable

import numpy as np
import tensorflow as tf

from lyn_tf.datasets import Example
from lyn_tf.vision.features import Features


@dataclass(frozen=True)
class Prediction:
    """An image's `captions` or `tags`, best first, and their `scores`.

    Word detectors also give `boxes`: left, top, right and bottom, as shares of the picture.
    """

    labels: tuple[str, ...]
    scores: tuple[float, ...]
    kind: str = "captions"
    boxes: tuple[tuple[float, ...], ...] = ()

    @property
    def captions(self) -> tuple[str, ...]:
        return self.labels

    @property
    def tags(self) -> tuple[str, ...]:
        return self.labels

    def first(self, count: int | None) -> "Prediction":
        return self._only(range(len(self.labels))[:count])

    def without(self, labels: Sequence[str]) -> "Prediction":
        return self._only([place for place, label in enumerate(self.labels) if label not in labels])

    def to_json(self) -> dict[str, Any]:
        boxes = {"boxes": self.boxes} if self.boxes else {}
        return {self.kind: self.labels, "scores": self.scores, **boxes}

    def _only(self, places: Sequence[int]) -> "Prediction":
        def kept(values: tuple[Any, ...]) -> tuple[Any, ...]:
            return values and tuple(values[place] for place in places)

        return Prediction(kept(self.labels), kept(self.scores), self.kind, kept(self.boxes))


def predictions_from(outputs: Mapping[str, tf.Tensor]) -> list[Prediction]:
    """From a graph's [B, K] outputs, less the places that hold nothing."""
    (kind,) = outputs.keys() - {"scores", "boxes"}
    texts, scores = outputs[kind].numpy(), outputs["scores"].numpy().tolist()
    boxes = outputs["boxes"].numpy().tolist() if "boxes" in outputs else [()] * len(texts)
    return [
        Prediction(
            tuple(map(bytes.decode, row)), tuple(own), kind, tuple(map(tuple, where))
        ).without([""])
        for row, own, where in zip(texts, scores, boxes, strict=True)
    ]


class System(Protocol):
    def predict(self, features: Features) -> list[Prediction]: ...


@runtime_checkable
class ScoresLabels(Protocol):
    def losses(
        self, features: Features, labels: Sequence[Sequence[str]]
    ) -> tuple[np.ndarray, np.ndarray]:
        """For each image, the negative log-probability of all its labels, and their tokens."""


@runtime_checkable
class ScoresInGraph(Protocol):
    def score(
        self, vector: tf.Tensor, regions: tf.Tensor, region_mask: tf.Tensor, text: tf.Tensor
    ) -> tf.Tensor:
        """The score of one label for each image, [B], in stock ops."""


@runtime_checkable
class RanksPools(Protocol):
    def rank(self, features: Features, pool: Sequence[str], k: int) -> list[list[int]]:
        """For each image, the places in `pool` of its k most probable labels."""

    def score_pool(self, features: Features, pool: Sequence[str]) -> np.ndarray:
        """The log-probability of every label for every image, [images, labels]."""


@runtime_checkable
class WeighsWords(Protocol):
    def weigh(
        self, features: Features, labels: Sequence[Sequence[str]]
    ) -> list[list[list[tuple[str, float]]]]:
        """The words of each image's labels, each with its α. Empty if the model has no α."""


@runtime_checkable
class DetectsWords(Protocol):
    def detections(self, features: Features) -> list[Prediction]:
        """The words that each image's captions were written from."""


@runtime_checkable
class HoldsOut(Protocol):
    def references(self, example: Example, prediction: Prediction) -> tuple[str, ...]:
        """What a prediction that is one of the references is scored against."""


@runtime_checkable
class Exportable(Protocol):
    kind: str  # of the labels that it serves: captions or tags

    @property
    def variables(self) -> list[tf.Variable]: ...

    def serve(
        self, vector: tf.Tensor, regions: tf.Tensor, region_mask: tf.Tensor
    ) -> dict[str, tf.Tensor]:
        """The export's outputs, in stock ops."""


def nll(system: ScoresLabels, features: Features, labels: Sequence[Sequence[str]]) -> float:
    """The mean negative log-probability of a token."""
    losses, tokens = system.losses(features, labels)
    return float(losses.sum() / max(tokens.sum(), 1))
