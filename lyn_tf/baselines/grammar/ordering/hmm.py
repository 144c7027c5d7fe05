"""The hidden Markov model of Mitchell, Dunlop and Roark (2011), trained by EM.

A state is a distance from the noun, and every move goes strictly nearer. `moves[i, j]` is the
probability of going from i to j, where 0 is the noun, 1 to S are the states and S + 1 is the start.
Shapes: B phrases, N modifiers, S states, V symbols.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Self

import numpy as np

from lyn_tf.baselines.grammar.ordering.orderer import Orderer, by_length
from lyn_tf.baselines.grammar.ordering.phrases import Phrase
from lyn_tf.baselines.grammar.ordering.words import Lexicon, repeated, symbol

STATES = 8
EMISSION_PRIOR, MOVE_PRIOR = 0.1, 500.0  # δ, which each M-step adds to every count
PATIENCE, MOST_ITERATIONS = 5, 50
HELD_OUT = 10  # one phrase in so many


@dataclass(eq=False)
class HmmOrderer(Orderer):
    """`emissions` is [V + 1, S]. Its last row is for an unknown-word class that training lacked."""

    name = "hmm"
    symbols: list[str]
    lexicon: Lexicon
    emissions: np.ndarray
    moves: np.ndarray

    def __post_init__(self) -> None:
        self._rows = {each: row for row, each in enumerate(self.symbols)}
        self.emissions, self.moves = np.array(self.emissions, float), np.array(self.moves, float)

    @classmethod
    def uniform(cls, phrases: Sequence[Phrase], lexicon: Lexicon, states: int = STATES) -> Self:
        words = [word for phrase in phrases for word in phrase.modifiers]
        known = repeated(words)
        symbols = sorted({symbol(word, known, lexicon) for word in words})
        emissions = np.full((len(symbols) + 1, states), 1 / (len(symbols) + 1))
        return cls(
            symbols, lexicon, emissions, _normalized_moves(np.ones((states + 2, states + 2)))
        )

    @classmethod
    def fit(cls, phrases: Sequence[Phrase], lexicon: Lexicon) -> Self:
        """Updates the emissions alone, and then the moves too.

        Held-out phrases choose the number of iterations of each, which are then run on all phrases.
        """
        held_out = phrases[::HELD_OUT]
        rest = [phrase for place, phrase in enumerate(phrases) if place % HELD_OUT]
        trial, model = cls.uniform(rest, lexicon), cls.uniform(phrases, lexicon)
        for with_moves in (False, True):
            accuracies, trials = [], []
            for each in islice(trial.iterations(rest, with_moves), MOST_ITERATIONS):
                trials.append(each)
                accuracies.append(each.credits(held_out).mean())
                if len(trials) - 1 - np.argmax(accuracies) >= PATIENCE:
                    break
            best = max(int(np.argmax(accuracies)), 0 if with_moves else 1)
            trial = trials[best]
            model = next(islice(model.iterations(phrases, with_moves), best, None))
        return model

    def iterations(self, phrases: Sequence[Phrase], with_moves: bool) -> Iterator[Self]:
        """This model, and then the model after each step of EM."""
        model, batches = self, [self.rows([phrases[at] for at in g]) for g in by_length(phrases)]
        while True:
            yield model
            emitted, moved = model.expected_counts(batches)
            emissions = (emitted + EMISSION_PRIOR) / (emitted + EMISSION_PRIOR).sum(0)
            moves = _normalized_moves(moved + MOVE_PRIOR) if with_moves else model.moves
            model = replace(self, emissions=emissions, moves=moves)

    def expected_counts(self, batches: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        """The E-step, by forward-backward: counts in the shapes of `emissions` and `moves`."""
        emitted, moved = np.zeros_like(self.emissions), np.zeros_like(self.moves)
        inner, ending = self.moves[1:-1, 1:-1], self.moves[1:-1, 0]
        for rows in batches:
            forward = self._forward(rows)
            backward = ending / (forward[-1] @ ending)[:, None]  # over the phrase's probability
            moved[1:-1, 0] += (forward[-1] * backward).sum(0)
            for at in reversed(range(rows.shape[1])):
                np.add.at(emitted, rows[:, at], forward[at] * backward)
                onward = self.emissions[rows[:, at]] * backward
                if at:
                    moved[1:-1, 1:-1] += inner * (forward[at - 1].T @ onward)
                else:
                    moved[-1, 1:-1] += (forward[0] * backward).sum(0)
                backward = onward @ inner.T
        return emitted, moved

    def scores(self, phrases: Sequence[Phrase]) -> np.ndarray:
        return np.log(self._forward(self.rows(phrases))[-1] @ self.moves[1:-1, 0])

    def rows(self, phrases: Sequence[Phrase]) -> np.ndarray:
        """Each modifier's row of `emissions`, [B, N]."""
        return np.array([[self._row(word) for word in phrase.modifiers] for phrase in phrases])

    def _row(self, word: str) -> int:
        return self._rows.get(symbol(word, self._rows, self.lexicon), -1)

    def _forward(self, rows: np.ndarray) -> list[np.ndarray]:
        """For each modifier, the probability of the words so far and of its state, [B, S]."""
        forward = [self.moves[-1, 1:-1] * self.emissions[rows[:, 0]]]
        for at in range(1, rows.shape[1]):
            forward.append(forward[-1] @ self.moves[1:-1, 1:-1] * self.emissions[rows[:, at]])
        return forward


def _normalized_moves(counts: np.ndarray) -> np.ndarray:
    allowed = np.tril(counts, -1)
    allowed[-1, 0] = 0  # a phrase has a modifier
    return allowed / np.maximum(allowed.sum(1, keepdims=True), np.finfo(float).tiny)
