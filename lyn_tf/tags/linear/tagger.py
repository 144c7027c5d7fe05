"""A trained linear tagger, and its stored form."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from types import ModuleType
from typing import Self

import numpy as np

from lyn_tf.tags.linear import ops as numpy_ops
from lyn_tf.tags.linear.confidence import Calibration, Scale
from lyn_tf.tags.linear.correction import changes
from lyn_tf.tags.linear.regression import Weights
from lyn_tf.tags.linear.space import EmbeddedPictures, Space

FADED, FADING = 1.25, 0.15  # in units of `reach`: where confidence ends, and over how far it falls
REACH_QUANTILE = 0.99
_PREFIX = "linear/"


@dataclass(frozen=True)
class LinearTagger:
    """Examples say nothing of a picture that is unlike them all, so its confidences fade.

    `reach` is the distance within which nearly every tagged picture has another. Tags that are
    known by name alone do not fade. `aside` has, for each tag, why it is never suggested: one of
    the reasons of `setting_aside`, or 0. `corrections` are those of the module `correction`.
    """

    space: Space
    weights: Weights
    scale: Scale
    reach: float
    aside: np.ndarray
    corrections: np.ndarray

    @property
    def offered(self) -> np.ndarray:
        return np.flatnonzero(self.aside == 0)

    def without_those_aside(self) -> Self:
        """The other tags keep their confidences."""
        return self.of_tags(self.offered)

    def of_tags(self, kept: np.ndarray) -> Self:
        kernel, bias, trust = self.weights
        return replace(
            self,
            space=replace(self.space, name_vectors=self.space.name_vectors[:, kept]),
            weights=Weights(kernel[:, kept], bias[kept], trust),
            aside=self.aside[kept],
            corrections=self.corrections[:, kept],
        )

    def logits(self, seen: EmbeddedPictures, ops: ModuleType = numpy_ops) -> np.ndarray:
        """[pictures, tags], which rank a picture's tags."""
        logits = self.weights.logits(seen)
        if not self.corrections.any():
            return logits
        change = changes(self.corrections, seen.features, self.log_odds(seen, ops))
        return logits + change / self.scale.calibration.slope

    def confidences(
        self, seen: EmbeddedPictures, ops: ModuleType = numpy_ops, crowd: np.ndarray | None = None
    ) -> np.ndarray:
        """[pictures, tags]. A tagger `of_tags` must be given the `crowd` of the whole one."""
        odds = self.log_odds(seen, ops, crowd)
        if self.corrections.any():
            odds = odds + changes(self.corrections, seen.features, odds)
        familiar = ops.clip((FADED - seen.distance / self.reach) / FADING, 0.001, 1)
        is_taught = ops.norm(self.weights.kernel, axis=0) > 0
        return ops.sigmoid(odds) * ops.where(is_taught, familiar[:, None], 1.0)

    def log_odds(
        self, seen: EmbeddedPictures, ops: ModuleType = numpy_ops, crowd: np.ndarray | None = None
    ) -> np.ndarray:
        """Before any correction or fading."""
        logits = self.weights.logits(seen)
        crowd = self.crowd(logits, ops) if crowd is None else crowd
        return self.scale.calibration.given_crowd(logits, crowd)

    def crowd(self, logits: np.ndarray, ops: ModuleType = numpy_ops) -> np.ndarray:
        return ops.log_sum_exp(logits - np.float32(1e4) * (self.aside != 0), 1, keepdims=True)

    def to_arrays(self) -> dict[str, np.ndarray]:
        parts = {name: getattr(self.space, name) for name in Space.__dataclass_fields__}
        parts |= self.weights._asdict() | vars(self.scale) | {"reach": self.reach}
        parts |= {"aside": self.aside, "corrections": self.corrections}
        return {_PREFIX + name: np.asarray(value) for name, value in parts.items()}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> Self:
        def value(name: str) -> np.ndarray:
            array = arrays[_PREFIX + name]
            return array if array.ndim else array.item()

        space = Space(**{name: value(name) for name in Space.__dataclass_fields__})  # type: ignore[arg-type]
        scale = Scale(Calibration(*value("calibration").tolist()), str(value("source")))
        weights = Weights(*map(value, Weights._fields))
        aside = arrays.get(f"{_PREFIX}aside", np.zeros(len(weights.bias), np.int8))
        corrections = arrays.get(f"{_PREFIX}corrections", no_corrections(weights))
        return cls(space, weights, scale, float(value("reach")), aside, corrections)


def no_corrections(weights: Weights) -> np.ndarray:
    return np.zeros((len(weights.kernel) + 2, len(weights.bias)), np.float32)
