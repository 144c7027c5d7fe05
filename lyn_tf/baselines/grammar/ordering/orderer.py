"""What the four models share: each scores an order, and the best permutation wins."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, fields
from itertools import permutations
from typing import Any, ClassVar, Self

import numpy as np

from lyn_tf.baselines.grammar.ordering.phrases import MOST_MODIFIERS, Phrase
from lyn_tf.baselines.grammar.ordering.words import Lexicon, normalized
from lyn_tf.core.errors import LynError

Order = tuple[str, ...]
_TIE = 1e-9  # scores that differ by less were only summed in another order


@dataclass(eq=False)
class Orderer(ABC):
    """A model of the order of modifiers. A subclass's fields are what its file stores."""

    name: ClassVar[str]

    @classmethod
    @abstractmethod
    def fit(cls, phrases: Sequence[Phrase], lexicon: Lexicon) -> Self:
        """Learns from the phrases and the lexicon of one text."""

    def state(self) -> dict[str, Any]:
        """All that it has learned, as JSON. The constructor takes these values."""
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        return {name: v.tolist() if isinstance(v, np.ndarray) else v for name, v in values.items()}

    @abstractmethod
    def scores(self, phrases: Sequence[Phrase]) -> np.ndarray:
        """For phrases of one length, a score that is higher for a better order."""

    def best_orders(self, phrases: Sequence[Phrase]) -> list[list[Order]]:
        """Each phrase's best permutations, alphabetically. The given order plays no part."""
        best: list[list[Order]] = [[] for _ in phrases]
        for places in by_length(phrases):
            orders = [sorted(set(permutations(phrases[at].modifiers))) for at in places]
            pairs = list(zip(places, orders, strict=True))
            scores = self.scores([Phrase(o, phrases[at].noun) for at, own in pairs for o in own])
            parts = np.split(scores, np.cumsum(list(map(len, orders)))[:-1])
            for (at, own), part in zip(pairs, parts, strict=True):
                best[at] = [own[rank] for rank in np.flatnonzero(part >= part.max() - _TIE)]
        return best

    def credits(self, phrases: Sequence[Phrase]) -> np.ndarray:
        """1 for each phrase whose whole order is found, and 1/k if it is in a k-way tie."""
        pairs = zip(phrases, self.best_orders(phrases), strict=True)
        return np.array([(phrase.modifiers in best) / len(best) for phrase, best in pairs])

    def sort(self, modifiers: Sequence[str], noun: str = "") -> list[Order]:
        """The best order of words as someone typed them, followed by any that tie with it."""
        if len(modifiers) > MOST_MODIFIERS:
            raise LynError(f"{len(modifiers)} modifiers are too many: give up to {MOST_MODIFIERS}")
        if len(modifiers) < 2:
            return [tuple(modifiers)]
        (best,) = self.best_orders([Phrase(tuple(map(normalized, modifiers)), normalized(noun))])
        typed = {tuple(map(normalized, order)): order for order in permutations(sorted(modifiers))}
        return [typed[order] for order in best]


def by_length(phrases: Sequence[Phrase]) -> list[list[int]]:
    """The places of the phrases, in groups that have the same number of modifiers."""
    groups = defaultdict(list)
    for place, phrase in enumerate(phrases):
        groups[len(phrase.modifiers)].append(place)
    return list(groups.values())
