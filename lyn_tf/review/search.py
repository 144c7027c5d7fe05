"""Finds a collection's pictures by words, or by another picture."""

from collections.abc import Sequence

import numpy as np

from lyn_tf.core.errors import LynError
from lyn_tf.data import Example
from lyn_tf.pretrained.features import Features
from lyn_tf.pretrained.text_tower import TextTower
from lyn_tf.pretrained.word_vectors import PROMPT
from lyn_tf.tags.linear.ops import unit
from lyn_tf.transfer.index import searcher_of

_IN_A_PART, _SPARE = 50_000, 100  # pictures; candidates beyond those that are wanted


class Search:
    """A score is the cosine with the words' vector or the picture's, or the mean of the two.

    Of several files of one picture, the first stands for all. `tower` is the encoder's, if any.
    """

    def __init__(
        self, examples: Sequence[Example], features: Features, tower: TextTower | None
    ) -> None:
        firsts = {example.picture: at for at, example in reversed(list(enumerate(examples)))}
        places = sorted(firsts.values())
        self.examples, self._features = [examples[at] for at in places], features.take(places)
        self.tower, self._last = tower, ("", np.zeros(0))
        parts = np.array_split(np.arange(len(places)), len(places) // _IN_A_PART + 1)
        self._parts = [(part, searcher_of(self.vectors(part))) for part in parts]

    def vectors(self, places: Sequence[int] | np.ndarray) -> np.ndarray:
        return unit(self._features.vectors(places))

    def vector_of(self, example: Example) -> np.ndarray | None:
        """None for a picture that is not among `examples`."""
        place = next((n for n, e in enumerate(self.examples) if e.picture == example.picture), None)
        return None if place is None else self.vectors([place])[0]

    def find(self, text: str, like: np.ndarray | None, count: int) -> list[tuple[Example, float]]:
        """The best first. `like` is a picture's vector from the encoder."""
        vectors = [self._of_text(text)] if text.strip() else []
        query = np.mean(vectors if like is None else [*vectors, unit(like)], 0)
        places = np.concatenate([part[find(query, count + _SPARE)] for part, find in self._parts])
        scores = self.vectors(places) @ query
        best = np.lexsort((places, -scores))[:count]
        return [(self.examples[places[at]], float(scores[at])) for at in best]

    def _of_text(self, text: str) -> np.ndarray:
        if not self.tower:
            raise LynError("this encoder knows no words: search by a picture, or use SigLIP")
        if (last := self._last)[0] != text:
            last = self._last = text, self.tower.fresh(PROMPT.format(text))
        return last[1]
