"""Chooses the pairs of a picture and a tag whose answers would teach the tagger the most.

A pair is worth the product of three things:

    doubt      c · √(1 − c) for its confidence c, which leans to "yes", since that teaches more
    novelty    how unlike the picture is to those whose answer for this tag is known or asked for
    need       which falls quickly with the tag's examples, and slowly with its rejections
"""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from lyn_tf.tags.linear.evidence import ABSENT, PRESENT, Evidence

CANDIDATES = 300  # pictures for each tag
_BY_YES, _BY_NO, _LEAST_NEED = 3.0, 0.2, 0.005
_MOST_COMPARED = 500  # of a tag's answered pictures


class _Candidates:
    """One tag's pictures that are worth most. `features` gives pictures' unit vectors."""

    def __init__(
        self, pictures: np.ndarray, doubt: np.ndarray, features: Any, answered: Any
    ) -> None:
        self._places = np.argsort(-doubt, kind="stable")[:CANDIDATES]
        self._pictures, self._features = pictures[self._places], features
        others = features[answered[:: len(answered) // _MOST_COMPARED + 1]]
        self.worth = doubt[self._places] * _novelty(features[self._pictures], others) ** 2

    @cached_property
    def _own(self) -> np.ndarray:
        """Kept only for the tags that are asked about."""
        return self._features[self._pictures]

    def take(self) -> int:
        """The best one's place in `pictures`. Those like it are then worth less."""
        best, own = self.worth.argmax(), self._own
        self.worth *= _novelty(own, own[[best]])
        self.worth[best] = 0
        return int(self._places[best])


def worth_asking(
    askable: Sequence[tuple[np.ndarray, np.ndarray]], features: Any, known: Evidence, count: int
) -> list[tuple[int, int]]:
    """Gives at most `count` pairs that are unknown, the most useful first.

    `askable` has, for each tag, the pictures that may be asked about and their confidences.
    """
    partly = ~known.is_complete  # a fully tagged picture says little about any one tag
    yes, no = known.pairs(PRESENT), known.pairs(ABSENT).multiply(partly[:, None]).tocsr()
    no.eliminate_zeros()
    settled, candidates = (yes + no).T.tocsr(), []
    for tag, (places, sure) in enumerate(askable):
        others = settled.indices[slice(*settled.indptr[tag : tag + 2])]
        doubt = (sure * np.sqrt(1 - sure) + 1e-12) * (partly[places] & ~np.isin(places, others))
        candidates.append(_Candidates(places, doubt, features, others))

    had = 1 + _BY_YES * yes.sum(0) + _BY_NO * no.sum(0)
    best = np.array([each.worth.max(initial=0) for each in candidates])
    chosen = list[tuple[int, int]]()
    while len(chosen) < count and best.any():
        tag = int(np.argmax(best * (had**-2 + _LEAST_NEED)))
        chosen.append((int(askable[tag][0][candidates[tag].take()]), tag))
        best[tag], had[tag] = candidates[tag].worth.max(), had[tag] + 1
    return chosen


def most_doubtful(
    pictures: np.ndarray, confidences: np.ndarray, features: Any, answered: list[int], count: int
) -> list[int]:
    """Places in one tag's `pictures`. Its doubt does not lean, since the tag has its examples."""
    doubt, chosen = confidences * (1 - confidences.astype(float)) + 1e-12, list[int]()
    candidates = _Candidates(pictures, doubt, features, answered)
    while len(chosen) < count and candidates.worth.any():
        chosen.append(candidates.take())
    return chosen


def _novelty(candidates: np.ndarray, others: np.ndarray) -> np.ndarray:
    return np.maximum(1 - (candidates @ others.T).max(1, initial=0) ** 2, 1e-3)
