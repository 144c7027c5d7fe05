"""What a system is. It must predict; scoring given labels and exporting are optional."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol, runtime_checkable

import tensorflow as tf

from lyn_tf.decoding.beam import IMPOSSIBLE
from lyn_tf.vision.features import Features


@dataclass(frozen=True)
class Prediction:
    """An image's captions, best first, and the log-probability of each."""

    captions: tuple[str, ...]
    scores: tuple[float, ...]

    def first(self, count: int | None) -> "Prediction":
        return Prediction(self.captions[:count], self.scores[:count])


def predictions_from(captions: tf.Tensor, scores: tf.Tensor) -> list[Prediction]:
    """From a graph's [B, K] outputs, less the places that hold nothing."""
    return [
        Prediction(
            tuple(text.decode() for text in texts[values > IMPOSSIBLE]),
            tuple(values[values > IMPOSSIBLE].tolist()),
        )
        for texts, values in zip(captions.numpy(), scores.numpy(), strict=True)
    ]


class System(Protocol):
    def predict(self, features: Features) -> list[Prediction]: ...


@runtime_checkable
class ScoresLabels(Protocol):
    def nll(self, features: Features, labels: Sequence[Sequence[str]]) -> float:
        """The mean negative log-probability of a token of each image's labels."""

    def rank(self, features: Features, pool: Sequence[str], k: int) -> list[list[int]]:
        """For each image, the places in `pool` of its k most probable labels."""


@runtime_checkable
class Exportable(Protocol):
    @property
    def variables(self) -> list[tf.Variable]: ...

    def serve(
        self, vector: tf.Tensor, regions: tf.Tensor, region_mask: tf.Tensor
    ) -> dict[str, tf.Tensor]:
        """The export's outputs, in stock ops."""
