"""What the three generators share."""

import heapq
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, ClassVar, TypeVar

from lyn_tf.baselines.grammar.scene import Detection, Scene
from lyn_tf.baselines.grammar.statistics import Statistics
from lyn_tf.baselines.grammar.trees import BOXES, CORPUS, DETECTION, Leaf, Tree

T = TypeVar("T")
Scored = tuple[float, T]


class Generator(ABC):
    """`choices` has the values to try for each option, the usual one first."""

    choices: ClassVar[Mapping[str, Sequence[Any]]]

    def __init__(self, statistics: Statistics, **options: Any) -> None:
        self.statistics = statistics
        self.options = {name: options.get(name, own[0]) for name, own in self.choices.items()}

    @abstractmethod
    def generate(self, scene: Scene, count: int) -> list[Scored[Tree]]:
        """Up to `count` captions of a scene that has an object, the best first."""

    def is_plural(self, members: Sequence[Detection]) -> bool:
        return are_several(members) or self.statistics.noun_of(members[0].label)[1]

    def noun(self, members: Sequence[Detection]) -> Leaf:
        """The word for objects of one label."""
        label = members[0].label
        if self.is_plural(members):
            return Leaf("NNS", self.statistics.plural(label), DETECTION, tuple(members))
        return Leaf("NN", label, DETECTION, tuple(members))


def are_several(members: Sequence[Detection]) -> bool:
    return len(members) > 1 or members[0].count != 1


def adjective(attribute: Detection) -> Leaf:
    return Leaf("JJ", attribute.label, DETECTION, (attribute,))


def verb_leaf(tag: str, form: str, action: Detection | None) -> Leaf:
    return Leaf(tag, form, DETECTION, (action,)) if action else Leaf(tag, form, CORPUS)


def preposition(text: str, scene: Scene, first: Detection, second: Detection) -> Leaf:
    if (first.id, second.id) in scene.relations and text in scene.suited(first, second):
        return Leaf("IN", text, BOXES, (first, second))
    return Leaf("IN", text, CORPUS)


def best(options: Iterable[Scored[T]], count: int) -> list[Scored[T]]:
    """Of options that tie, the earlier wins."""
    return heapq.nlargest(count, options, key=lambda option: option[0])


def best_combinations(
    slots: Iterable[Iterable[Scored[Any]]], count: int
) -> list[Scored[tuple[Any, ...]]]:
    """The `count` ways to fill all slots whose scores have the greatest sums."""
    found: list[Scored[tuple[Any, ...]]] = [(0.0, ())]
    for slot in slots:
        own = best(slot, count)
        found = best(((s + t, (*chosen, one)) for s, chosen in found for t, one in own), count)
    return found
