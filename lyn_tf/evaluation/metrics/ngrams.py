"""Counts the n-grams of many sentences at once, as arrays of integers."""

from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

ORDERS = 4

Sentence = Sequence[str]
Groups = Sequence[Sequence[Sentence]]  # the sentences of each image


class Counts(NamedTuple):
    """One row for each distinct n-gram of each sentence, sorted by sentence and then n-gram."""

    sentence: np.ndarray
    gram: np.ndarray
    times: np.ndarray


class Ngrams(NamedTuple):
    """Sentences' lengths in words, and their counts for n = 1 to 4."""

    lengths: np.ndarray
    orders: list[Counts]


class NgramTable:
    """Numbers the n-grams of a corpus, so that other sentences can be counted in the same terms.

    An n-gram is keyed by the number of its first n - 1 words and that of its last word.
    """

    def __init__(self, sentences: Sequence[Sentence]) -> None:
        self._words: dict[str, int] = {}
        self._keys = [np.zeros(0, np.int64)] * ORDERS  # sorted; words need none
        self.corpus, self._words, self._keys = self._count(sentences)
        self.sizes = [len(self._words), *map(len, self._keys[1:])]

    def count(self, sentences: Sequence[Sentence]) -> Ngrams:
        """N-grams that the corpus lacks get numbers from `sizes[n - 1]` on, for this call only."""
        return self._count(sentences)[0]

    def _count(
        self, sentences: Sequence[Sentence]
    ) -> tuple[Ngrams, dict[str, int], list[np.ndarray]]:
        flat = list(chain.from_iterable(sentences))
        distinct = dict.fromkeys(flat)
        if any("\xa0" in word for word in distinct):
            # "1 1/2" is one token, but two words to pycocoevalcap's BLEU and CIDEr.
            return self._count([" ".join(sentence).split() for sentence in sentences])
        words = dict(self._words)
        for word in distinct:
            words.setdefault(word, len(words))
        ids = np.fromiter(map(words.__getitem__, flat), np.int64, len(flat))
        lengths = np.fromiter(map(len, sentences), np.int64, len(sentences))
        owner = np.repeat(np.arange(len(sentences)), lengths)
        ends = np.cumsum(lengths)[owner]

        starts, grams = np.arange(len(ids)), ids
        orders, all_keys = [tally(owner, grams)], [np.zeros(0, np.int64)]
        for order in range(1, ORDERS):
            fits = starts + order < ends[starts]
            starts = starts[fits]
            keys, inverse = np.unique(pair(grams[fits], ids[starts + order]), return_inverse=True)
            numbers, known = find(self._keys[order], keys)
            numbers[~known] = len(self._keys[order]) + np.arange(np.count_nonzero(~known))
            grams = numbers[inverse]
            orders.append(tally(owner[starts], grams))
            all_keys.append(keys)
        return Ngrams(lengths, orders), words, all_keys


def pair(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """One integer for two, which sorts as the pairs do."""
    return first << 32 | second


def tally(owner: np.ndarray, grams: np.ndarray) -> Counts:
    keys, counts = np.unique(pair(owner, grams), return_counts=True)
    return Counts(keys >> 32, keys & 0xFFFFFFFF, counts)


def find(ordered: np.ndarray, keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Where each key stands in a sorted array of `pair`s, and whether it is there at all."""
    places = np.searchsorted(ordered, keys)
    return places, np.append(ordered, -1)[places] == keys


def spans(starts: np.ndarray, sizes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Lays ranges end to end. Gives each element's range, and the element."""
    which = np.repeat(np.arange(len(sizes)), sizes)
    return which, np.arange(len(which)) + (starts - (np.cumsum(sizes) - sizes))[which]


def flatten(groups: Groups) -> tuple[list[Sentence], np.ndarray]:
    """All the groups' sentences, and the group of each."""
    sizes = np.fromiter(map(len, groups), np.int64, len(groups))
    return list(chain.from_iterable(groups)), np.repeat(np.arange(len(groups)), sizes)


def distinct_ngrams(sentences: Sequence[Sentence], n: int) -> int:
    """How many different n-grams the sentences hold, for n from 1 to 4."""
    return NgramTable(sentences).sizes[n - 1]
