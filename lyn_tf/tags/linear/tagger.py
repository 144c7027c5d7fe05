"""A trained linear tagger, and its stored form."""

from collections.abc import Mapping
from dataclasses import dataclass
from types import ModuleType
from typing import Self

import numpy as np

from lyn_tf.tags.linear import ops as numpy_ops
from lyn_tf.tags.linear.confidence import Calibration, Scale
from lyn_tf.tags.linear.regression import Weights
from lyn_tf.tags.linear.space import EmbeddedPictures, Space

FADED, FADING = 1.25, 0.15  # in units of `reach`: where confidence ends, and over how far it falls
_PREFIX = "linear/"


@dataclass(frozen=True)
class LinearTagger:
    """Examples say nothing of a picture that is unlike them all, so its confidences fade.

    `reach` is the distance within which nearly every tagged picture has another. Tags that are
    known by name alone do not fade.
    """

    space: Space
    weights: Weights
    scale: Scale
    reach: float

    def confidences(self, seen: EmbeddedPictures, ops: ModuleType = numpy_ops) -> np.ndarray:
        """[pictures, tags]."""
        familiar = ops.clip((FADED - seen.distance / self.reach) / FADING, 0.001, 1)
        found = self.scale.calibration(self.weights.logits(seen), ops)
        is_taught = ops.norm(self.weights.kernel, axis=0) > 0
        return found * ops.where(is_taught, familiar[:, None], 1.0)

    def to_arrays(self) -> dict[str, np.ndarray]:
        parts = {name: getattr(self.space, name) for name in Space.__dataclass_fields__}
        parts |= self.weights._asdict() | vars(self.scale) | {"reach": self.reach}
        return {_PREFIX + name: np.asarray(value) for name, value in parts.items()}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> Self:
        def value(name: str) -> np.ndarray:
            array = arrays[_PREFIX + name]
            return array if array.ndim else array.item()

        space = Space(**{name: value(name) for name in Space.__dataclass_fields__})  # type: ignore[arg-type]
        scale = Scale(Calibration(*value("calibration").tolist()), str(value("source")))
        return cls(space, Weights(*map(value, Weights._fields)), scale, float(value("reach")))
