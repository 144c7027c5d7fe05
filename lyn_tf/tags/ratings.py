"""A tagger's confidences for a whole collection, kept so that one tag is quickly rated anew."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import sparse

from lyn_tf.tags.linear.confidence import scale_of_names
from lyn_tf.tags.linear.correction import fit_correction
from lyn_tf.tags.linear.names import most_likely, within
from lyn_tf.tags.linear.ops import unit
from lyn_tf.tags.linear.questions import CANDIDATES
from lyn_tf.tags.linear.regression import by_names_alone
from lyn_tf.tags.linear.space import EmbeddedPictures
from lyn_tf.tags.linear.tagger import LinearTagger, no_corrections

AT_ONCE = 1024
_WORTH_KEEPING = 0.05  # a confidence


class Ranking(NamedTuple):
    """One tag's pictures, the most confident first: its best, and all that are worth keeping."""

    pictures: np.ndarray
    confidences: np.ndarray

    @classmethod
    def of(cls, pictures: np.ndarray, confidences: np.ndarray) -> "Ranking":
        at = max(len(confidences) - CANDIDATES, 0)
        least = np.partition(confidences, at)[at] if len(confidences) else 0
        (kept,) = np.nonzero(confidences >= min(least, _WORTH_KEEPING))
        kept = kept[np.argsort(-confidences[kept], kind="stable")]
        kept = kept[: max(CANDIDATES, int((confidences >= _WORTH_KEEPING).sum()))]
        return cls(pictures[kept].astype(np.int32), confidences[kept].astype(np.float32))


class Said(NamedTuple):
    """Of one picture and one tag, by the data or by an answer."""

    is_yes: bool
    is_in_a_grid: bool = False


class UnitRows:
    """Unit vectors as 16-bit integers, which NumPy widens many times as fast as float16."""

    _STEPS = np.float32(2**15 - 1)

    def __init__(self, count: int, width: int) -> None:
        self._rows = np.empty((count, width), np.int16)

    def __setitem__(self, places: slice, rows: np.ndarray) -> None:
        self._rows[places] = np.rint(rows * self._STEPS)

    def __getitem__(self, places: slice | np.ndarray | list[int]) -> np.ndarray:
        return np.multiply(self._rows[places], 1 / self._STEPS, dtype=np.float32)


class Ratings:
    """Rates `count` pictures, whose vectors come in `blocks`.

    Attributes:
        features: those that the tagger sees of each picture.
        rankings: one for each tag.
    """

    def __init__(self, tagger: LinearTagger, blocks: Iterable[np.ndarray], count: int) -> None:
        self.tagger = replace(tagger, corrections=tagger.corrections.copy())
        space, self._count, start = tagger.space, count, 0
        self._mixed, self.features = (UnitRows(count, width) for width in space.basis.shape)
        self._distance, self._crowd = np.zeros(count, "f"), np.zeros((count, 1), "f")
        self.rankings = [Ranking.of(np.zeros(0), np.zeros(0))] * len(tagger.aside)
        self._last_name = np.zeros(0), np.zeros(0)  # with its matches, for the next grid of its tag
        least, waiting = np.zeros(len(tagger.aside), "f"), list[sparse.csr_array]()
        for number, vectors in enumerate(blocks, 1):
            mixed, distance = space.mix(vectors, space.keys)
            seen, here = space.project(mixed, distance), slice(start, start := start + len(mixed))
            self._mixed[here], self.features[here] = unit(mixed), seen.features
            self._distance[here] = distance
            if self.rankings:
                self._crowd[here] = tagger.crowd(tagger.weights.logits(seen))
                found = tagger.confidences(seen, crowd=self._crowd[here])
                waiting.append(sparse.csr_array(found * (found >= least)))
                if number.bit_count() == 1 or start == count:
                    least, waiting = self._merge(sparse.vstack(waiting, "csc"), start), []

    def of_pictures(self, places: slice | list[int]) -> np.ndarray:
        """[pictures, tags]."""
        return self.tagger.confidences(self._seen(self.tagger, places), crowd=self._crowd[places])

    def blocks(self) -> Iterator[slice]:
        return (slice(start, start + AT_ONCE) for start in range(0, self._count, AT_ONCE))

    def correct(self, tag: int, pictures: list[int], is_yes: list[bool]) -> None:
        """Fits one tag's correction to these answers, in place of those that it had."""
        one = self._corrected(self.tagger.of_tags(np.array([tag])), pictures, is_yes)
        self.tagger.corrections[:, [tag]], self.rankings[tag] = one.corrections, self._ranking(one)

    def of_new_tag(
        self, name: np.ndarray | None, pictures: list[int], is_yes: list[bool]
    ) -> Ranking:
        """By its text vector, if there is one, and by these answers."""
        space = self.tagger.space
        direction = np.zeros_like(space.mean) if name is None else space.direction_of(name)
        weights = by_names_alone(space.basis.shape[1], 1, 1)
        space, aside = replace(space, name_vectors=direction[:, None]), np.zeros(1, np.int8)
        one = LinearTagger(space, weights, scale_of_names(1), 1.0, aside, no_corrections(weights))
        one = one if name is None else within(one, most_likely(one, name[None], None))
        return self._ranking(self._corrected(one, pictures, is_yes))

    def _corrected(
        self, one: LinearTagger, pictures: list[int], is_yes: list[bool]
    ) -> LinearTagger:
        seen = self._seen(one, pictures)
        odds = one.log_odds(seen, crowd=self._crowd[pictures])[:, 0]
        found = fit_correction(
            seen.features, odds, np.array(is_yes, bool), is_a_name=not one.weights.kernel.any()
        )
        return replace(one, corrections=found[:, None])

    def _ranking(self, one: LinearTagger) -> Ranking:
        if not np.array_equal(name := one.space.name_vectors, self._last_name[0]):
            self._last_name = name, np.concatenate([self._mixed[at] @ name for at in self.blocks()])
        names, parts = self._last_name[1], []
        for at in self.blocks():
            seen = EmbeddedPictures(self.features[at], names[at], self._distance[at])
            parts.append(one.confidences(seen, crowd=self._crowd[at]))
        return Ranking.of(np.arange(self._count), np.concatenate(parts)[:, 0])

    def _seen(self, tagger: LinearTagger, places: slice | list[int]) -> EmbeddedPictures:
        names = self._mixed[places] @ tagger.space.name_vectors
        return EmbeddedPictures(self.features[places], names, self._distance[places])

    def _merge(self, last: sparse.csc_array, end: int) -> np.ndarray:
        """Takes in the pictures before `end`. Gives what each tag's next ones must reach."""
        for tag, (pictures, confidences) in enumerate(self.rankings):
            own = slice(*last.indptr[tag : tag + 2])
            pictures = np.concatenate([pictures, last.indices[own] + end - last.shape[0]])
            self.rankings[tag] = Ranking.of(pictures, np.concatenate([confidences, last.data[own]]))
        lasts = [each[-1] if len(each) >= CANDIDATES else 0 for _, each in self.rankings]
        return np.minimum(lasts, _WORTH_KEEPING, dtype="f")
