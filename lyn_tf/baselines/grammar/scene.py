"""What was detected in a picture. All three generators write from this alone."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

Box = tuple[float, ...]  # left, top, right and bottom

# The prepositions that may stand in "A ... B", for each relation of A's box to B's.
SUITED = {
    "above": ("above", "on", "over", "upon", "with"),
    "below": ("below", "beneath", "under", "underneath", "with"),
    "by": ("around", "at", "beside", "by", "near", "next to", "with"),
    "against": ("against", "at", "in", "inside", "on", "with", "within"),
}
PREPOSITIONS = frozenset().union(
    *SUITED.values(),
    ("across", "along", "behind", "down", "from", "in front of", "into", "off", "on top of"),
    ("onto", "out of", "outside", "past", "through", "toward", "towards", "up"),
)


@dataclass(frozen=True, eq=False)
class Detection:
    """An object, an attribute or an action. `score` is the detector's own, on any scale.

    An object has `attributes`, and `rivals`: other labels for the same thing. A word detector's
    object may stand for several, whose `count` is that of the detection `numeral`, or unknown.
    """

    id: str
    label: str
    score: float
    probability: float
    box: Box | None = None
    attributes: tuple["Detection", ...] = ()
    rivals: tuple["Detection", ...] = ()
    count: int | None = 1
    numeral: "Detection | None" = None

    def to_json(self) -> dict[str, Any]:
        box = self.box and [round(side, 4) for side in self.box]
        return {"id": self.id, "label": self.label, "score": round(self.score, 4), "box": box}


Group = tuple[Detection, ...]  # the objects of one label


@dataclass(frozen=True)
class Scene:
    """`objects` come in the order of their probability. `relations` are keyed by two ids."""

    objects: tuple[Detection, ...]
    relations: Mapping[tuple[str, str], str] = field(default_factory=dict)
    actions: tuple[Detection, ...] = ()

    def suited(self, first: Detection, second: Detection) -> frozenset[str]:
        """The prepositions that fit two objects' boxes. With no relation known, any does."""
        relation = self.relations.get((first.id, second.id))
        return frozenset(SUITED[relation]) if relation else PREPOSITIONS

    def groups(self) -> list[Group]:
        """The objects of each label, the most probable first."""
        labels = dict.fromkeys(each.label for each in self.objects)
        return [tuple(each for each in self.objects if each.label == label) for label in labels]


def relations_of(objects: tuple[Detection, ...]) -> dict[tuple[str, str], str]:
    return {
        (first.id, second.id): relation_of(first.box, second.box)
        for first in objects
        for second in objects
        if first is not second and first.box and second.box
    }


def relation_of(first: Box, second: Box) -> str:
    """How the first box lies to the second."""
    if share_inside(first, second) > 0.5:
        return "against"
    columns, rows = _shared(first, second)
    if columns > 0 and rows < min(box[3] - box[1] for box in (first, second)) / 2:
        return "above" if first[1] + first[3] < second[1] + second[3] else "below"
    return "by"


def share_inside(first: Box, second: Box) -> float:
    """The share of the first box that lies inside the second."""
    columns, rows = _shared(first, second)
    return columns * rows / ((first[2] - first[0]) * (first[3] - first[1]) or 1)


def _shared(first: Box, second: Box) -> list[float]:
    ends = ((min(first[at + 2], second[at + 2]), max(first[at], second[at])) for at in (0, 1))
    return [max(0, end - start) for end, start in ends]
