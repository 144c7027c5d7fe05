"""The n-gram model of Mitchell, Dunlop and Roark (2011): a language model of noun phrases alone."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from lyn_tf.baselines.grammar.ordering.orderer import Orderer
from lyn_tf.baselines.grammar.ordering.phrases import Phrase
from lyn_tf.baselines.grammar.ordering.words import Lexicon, repeated, symbol

ORDER = 5
START, END = "<S>", "</S>"
FALLBACK_DISCOUNTS = (0.5, 1.0, 1.5)  # where too few counts estimate them, as in KenLM

Gram = tuple[str, ...]


class KneserNey:
    """An unpruned language model with interpolated modified Kneser-Ney smoothing.

    It follows Chen and Goodman (1998). All unseen words together count as one more word.
    """

    def __init__(self, sentences: Iterable[Sequence[str]], order: int = ORDER) -> None:
        self.order = order
        # The longest n-grams, and those that begin a sentence, are counted as they occur.
        self._counts = Counter(gram for words in sentences for gram in self._grams(words))
        for length in range(order, 1, -1):  # the others, by the distinct words before them
            self._counts.update([gram[1:] for gram in self._counts if len(gram) == length])
        self._discounts = {
            length: discounts(Counter(n for gram, n in self._counts.items() if len(gram) == length))
            for length in range(1, order + 1)
        }
        self._totals: dict[Gram, int] = defaultdict(int)
        self._freed: dict[Gram, float] = defaultdict(float)
        for gram, count in self._counts.items():
            self._totals[gram[:-1]] += count
            self._freed[gram[:-1]] += self._discount(gram)
        self._uniform = 1 / (1 + sum(len(gram) == 1 for gram in self._counts))

    def probability(self, gram: Gram) -> float:
        """Of the last word, after the others."""
        lower = self.probability(gram[1:]) if len(gram) > 1 else self._uniform
        if not (total := self._totals.get(gram[:-1])):
            return lower
        return (self._counts[gram] - self._discount(gram) + self._freed[gram[:-1]] * lower) / total

    def log_probability(self, words: Sequence[str]) -> float:
        return sum(math.log(self.probability(gram)) for gram in self._grams(words))

    def _discount(self, gram: Gram) -> float:
        return (0, *self._discounts[len(gram)])[min(self._counts[gram], 3)]

    def _grams(self, words: Sequence[str]) -> list[Gram]:
        padded = (START, *words, END)
        return [padded[max(0, end - self.order) : end] for end in range(2, len(padded) + 1)]


def discounts(seen: Counter[int]) -> tuple[float, ...]:
    """For counts of 1, 2 and more, where `seen[k]` n-grams have the count k."""
    if not all(seen[count] for count in (1, 2, 3, 4)):
        return FALLBACK_DISCOUNTS
    share = seen[1] / (seen[1] + 2 * seen[2])
    found = tuple(k - (k + 1) * share * seen[k + 1] / seen[k] for k in (1, 2, 3))
    return found if min(found) > 0 else FALLBACK_DISCOUNTS


@dataclass(eq=False)
class NgramOrderer(Orderer):
    """Scores `<s> modifiers noun </s>`. It keeps the training phrases, and counts them again."""

    name = "ngram"
    phrases: list[list[str]]
    lexicon: Lexicon

    def __post_init__(self) -> None:
        self._known = repeated(word for words in self.phrases for word in words)
        self._model = KneserNey(map(self._symbols, self.phrases))

    @classmethod
    def fit(cls, phrases: Sequence[Phrase], lexicon: Lexicon) -> Self:
        return cls([[*phrase.modifiers, phrase.noun] for phrase in phrases], lexicon)

    def scores(self, phrases: Sequence[Phrase]) -> np.ndarray:
        symbols = (self._symbols([*phrase.modifiers, phrase.noun]) for phrase in phrases)
        return np.array(list(map(self._model.log_probability, symbols)))

    def _symbols(self, words: Sequence[str]) -> list[str]:
        return [symbol(word, self._known, self.lexicon) for word in words]
