"""What a method's `load` gives. It must predict, and evaluation uses whatever else it can do."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Protocol, runtime_checkable

import numpy as np

from lyn_tf.data import Example
from lyn_tf.methods.prediction import Prediction
from lyn_tf.pretrained.features import Features

if TYPE_CHECKING:
    import tensorflow as tf


class Predictor(Protocol):
    def predict(self, features: Features) -> list[Prediction]: ...


@runtime_checkable
class GoesByName(Protocol):
    """In place of a `Predictor`, one that looks each image up and needs no features."""

    def predict_named(self, examples: Sequence[Example]) -> list[Prediction]:
        """An image that it knows nothing of gets no label."""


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
class RatesTags(Protocol):
    def ratings(self, vector: tf.Tensor) -> tf.Tensor:
        """For every tag, a number that is higher on the images that it suits better, [B, tags]."""


@runtime_checkable
class RanksCandidates(Protocol):
    most_ranked: float  # pairs of image and candidate

    def rank(
        self,
        features: Features,
        candidates: Sequence[str],
        k: int,
        given: Sequence[Sequence[int]] | None = None,
    ) -> list[list[int]]:
        """For each image, the places in `candidates` of its k most probable labels.

        With places `given` for each image, its list need only be right in which of those it has.
        """

    def score_candidates(self, features: Features, candidates: Sequence[str]) -> np.ndarray:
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
    variables: list[tf.Variable]

    def serve(self, *images: tf.Tensor) -> dict[str, tf.Tensor]:
        """The export's outputs, in stock ops."""


def nll(system: ScoresLabels, features: Features, labels: Sequence[Sequence[str]]) -> float:
    """The mean negative log-probability of a token."""
    losses, tokens = system.losses(features, labels)
    return float(losses.sum() / max(tokens.sum(), 1))
