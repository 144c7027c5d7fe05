"""Multiple sequence alignment with perceptron training (Dunlop, Mitchell and Roark 2010).

A phrase's modifiers are aligned, with gaps, to a row of columns, and a column scores a word by its
features. Shapes: B phrases, N modifiers, C columns, F features, K features of a word.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from itertools import permutations
from typing import Self

import numpy as np

from lyn_tf.baselines.grammar.ordering.orderer import Orderer
from lyn_tf.baselines.grammar.ordering.phrases import MOST_MODIFIERS, Phrase
from lyn_tf.baselines.grammar.ordering.words import Lexicon, shape, suffix

COLUMNS = MOST_MODIFIERS
PRIOR = 5.0  # the weight of a feature's share in all columns, beside its count in one
EPOCHS, STEP = 3, 0.3  # of the perceptron
MARGIN = 5.0  # by which the true order must win


def features_of(word: str, lexicon: Lexicon) -> list[str]:
    """The first is the same for every word, and so scores filling a column over leaving a gap."""
    values = {"filled": "", "word": word, "stem": word.removesuffix(suffix(word))}
    values |= {"prefix": word[:3], "length": str(min(len(word), 12)), "shape": shape(word)}
    values |= {f"suffix{size}": word[-size:] for size in (1, 2, 3, 4)}
    values["tag"] = lexicon.get(word, "")
    return [f"{kind}={value}" for kind, value in values.items()]


def alignment_table(scores: np.ndarray) -> np.ndarray:
    """From each word's score in each column, [..., N, C], the best total that puts it there."""
    table = scores.copy()
    for at in range(1, scores.shape[-2]):
        table[..., at, 0] = -np.inf
        table[..., at, 1:] += np.maximum.accumulate(table[..., at - 1, :-1], axis=-1)
    return table


def best_columns(table: np.ndarray) -> list[int]:
    """Traces an `alignment_table` of one phrase back, to each word's column."""
    columns = [table.shape[1]]
    for row in table[::-1]:
        columns.append(int(row[: columns[-1]].argmax()))
    return columns[:0:-1]


@dataclass(eq=False)
class AlignmentOrderer(Orderer):
    """`weights` is [F + 1, C]. Its last row is zero, for the features that training lacked."""

    name = "alignment"
    features: list[str]
    lexicon: Lexicon
    weights: np.ndarray

    def __post_init__(self) -> None:
        self.weights = np.array(self.weights, float)
        self._rows = {feature: row for row, feature in enumerate(self.features)}

    @classmethod
    def fit(cls, phrases: Sequence[Phrase], lexicon: Lexicon) -> Self:
        words = {word for phrase in phrases for word in phrase.modifiers}
        features = sorted({feature for word in words for feature in features_of(word, lexicon)})
        model = cls(features, lexicon, np.zeros((len(features) + 1, COLUMNS)))
        examples = [model.rows(phrase.modifiers) for phrase in phrases]
        model.weights[:-1] = averaged_perceptron(most_likely(features, examples), examples)
        return model

    def scores(self, phrases: Sequence[Phrase]) -> np.ndarray:
        words = {word for phrase in phrases for word in phrase.modifiers}
        own = {word: self.weights[self.rows([word])[0]].sum(0) for word in words}
        scores = np.array([[own[word] for word in phrase.modifiers] for phrase in phrases])
        return alignment_table(scores)[:, -1].max(1)

    def rows(self, words: Sequence[str]) -> np.ndarray:
        """The rows of `weights` that each word has, [N, K]."""
        features = (features_of(word, self.lexicon) for word in words)
        return np.array([[self._rows.get(each, -1) for each in own] for own in features])


def most_likely(features: list[str], examples: list[np.ndarray]) -> np.ndarray:
    """Aligns the phrases one by one, the longest first, each by the counts of those before it.

    A feature's weight is the log of its probability in a column over that in all columns.
    """
    kinds = np.unique([feature.partition("=")[0] for feature in features], return_inverse=True)[1]
    overall = np.bincount(np.concatenate(examples).ravel()) / sum(map(len, examples))
    prior_mass = PRIOR * np.bincount(kinds)[kinds]  # the prior's mass for each feature's kind
    counts, column_sizes = np.zeros((len(features), COLUMNS)), np.zeros(COLUMNS)
    constant = examples[0][0, 0]

    def weights(rows: np.ndarray, phrases: int) -> np.ndarray:
        share, prior = overall[rows][..., None], prior_mass[rows][..., None]
        ratios = (counts[rows] + prior * share) / (column_sizes + prior) / share
        ratios[rows == constant] = (column_sizes + PRIOR) / (phrases - column_sizes + PRIOR)
        return np.log(ratios)

    for done, rows in enumerate(sorted(examples, key=len, reverse=True)):
        columns = best_columns(alignment_table(weights(rows, done).sum(1)))
        counts[rows, np.array(columns)[:, None]] += 1
        column_sizes[columns] += 1
    return weights(np.arange(len(features)), len(examples))


def averaged_perceptron(
    weights: np.ndarray, examples: list[np.ndarray], epochs: int = EPOCHS
) -> np.ndarray:
    """Unless the true order wins by `MARGIN`, raises its features and lowers its best rival's.

    Gives the mean of the weights after each step.
    """
    rng, weights, late = np.random.default_rng(0), weights.copy(), np.zeros_like(weights)
    steps = [at for _ in range(epochs) for at in rng.permutation(len(examples))]
    for step, rows in enumerate(examples[at] for at in steps):
        orders = _permutations(len(rows))
        tables = alignment_table(weights[rows].sum(1)[orders])
        totals = tables[:, -1].max(1)
        rival = 1 + int(totals[1:].argmax())
        if totals[0] > totals[rival] + MARGIN:
            continue
        for which, change in ((0, STEP), (rival, -STEP)):
            cells = rows[orders[which]], np.array(best_columns(tables[which]))[:, None]
            weights[cells] += change
            late[cells] += change * step
    return weights - late / len(steps)


@cache
def _permutations(count: int) -> np.ndarray:
    """The first leaves everything in its place."""
    return np.array(list(permutations(range(count))))
