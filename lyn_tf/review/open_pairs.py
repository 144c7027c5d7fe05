"""Which pictures each tag may still be offered to, kept up to date as answers come."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from lyn_tf.collection.decisions import Decisions
from lyn_tf.collection.offering import Offering
from lyn_tf.data import Example


class OpenPairs:
    """Asks `Offering` only about a picture and a tag of which something was said.

    A picture is a place in `examples`, and only the `shown` ones are ever open. `deleted` is as
    `Offering` takes it.
    """

    def __init__(
        self,
        examples: Sequence[Example],
        shown: np.ndarray,
        decisions: Decisions,
        deleted: Mapping[str, set[str]],
    ) -> None:
        self._examples, self._decisions, self._deleted = examples, decisions, deleted
        self.offering, self._takes_more = (
            Offering(decisions, deleted),
            np.zeros(len(examples), bool),
        )
        self._takes_more[shown] = True
        self._refused: dict[str, set[int]] = {}  # of each tag that has been asked for
        self._tags_by_key: dict[str, set[str]] = defaultdict(set)
        self._pictures_by_key: dict[str, set[int]] = defaultdict(set)
        self._keys: dict[int, set[str]] = defaultdict(set)
        self.update(p for p in shown.tolist() if not self.offering.knows_nothing_of(examples[p]))

    def update(self, pictures: Iterable[int]) -> set[str]:
        """Takes in what is now decided about some shown pictures. Gives the affected tags."""
        offering = self.offering = Offering(self._decisions, self._deleted)
        affected = set[str]()
        for picture in pictures:
            example, keys = self._examples[picture], self._keys[picture]
            if self._takes_more[picture] != offering.takes_more(example):
                self._takes_more[picture] ^= True
                affected.update(self._refused)
            keys |= offering.keys_said_of(example)
            for key in keys:
                self._pictures_by_key[key].add(picture)
            for tag in set().union(*(self._tags_by_key.get(key, ()) for key in keys)):
                if offering.allows(example)(tag) == (picture in self._refused[tag]):
                    self._refused[tag] ^= {picture}
                    affected.add(tag)
        return affected

    def are_open(self, tag: str, pictures: np.ndarray) -> np.ndarray:
        if tag not in self._refused:
            keys, allows = self.offering.keys_of(tag), self.offering.allows
            told = set[int]().union(*(self._pictures_by_key.get(key, ()) for key in keys))
            self._refused[tag] = {p for p in told if not allows(self._examples[p])(tag)}
            for key in keys:
                self._tags_by_key[key].add(tag)
        return self._takes_more[pictures] & ~np.isin(pictures, np.fromiter(self._refused[tag], int))
