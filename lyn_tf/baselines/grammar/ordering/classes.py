"""The class-based model of Mitchell (2009): each modifier has its positions before the noun."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from lyn_tf.baselines.grammar.ordering.orderer import Orderer
from lyn_tf.baselines.grammar.ordering.phrases import Phrase
from lyn_tf.baselines.grammar.ordering.words import Lexicon

POSITIONS = 4  # counted outward from the noun; any further one counts as the last


@dataclass(eq=False)
class ClassOrderer(Orderer):
    """A word's class is the nearest and the furthest position that it prefers: one of nine.

    An order costs the squared distance of each word from the middle of its class. That sorts words
    by their classes, makes words of one class tie, and lets an unseen word take the place left.
    """

    name = "class"
    classes: dict[str, list[int]]

    @classmethod
    def fit(cls, phrases: Sequence[Phrase], lexicon: Lexicon) -> Self:
        seen: dict[str, Counter[int]] = defaultdict(Counter)
        for phrase in phrases:
            for position, word in enumerate(reversed(phrase.modifiers), 1):
                seen[word][min(position, POSITIONS)] += 1
        classes = {}
        for word, counts in seen.items():
            preferred = [at for at, count in counts.items() if count * POSITIONS > counts.total()]
            if preferred and max(preferred) - min(preferred) < POSITIONS - 1:
                classes[word] = [min(preferred), max(preferred)]
        return cls(classes)

    def scores(self, phrases: Sequence[Phrase]) -> np.ndarray:
        return -np.array([self._cost(phrase.modifiers) for phrase in phrases], float)

    def _cost(self, modifiers: Sequence[str]) -> float:
        spans = enumerate((self.classes.get(word) for word in reversed(modifiers)), 1)
        return sum((position - sum(span) / 2) ** 2 for position, span in spans if span)
