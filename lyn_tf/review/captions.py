"""The review of a model that writes. Its lists take time, so they are made ahead of the user."""

from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TYPE_CHECKING

import numpy as np

from lyn_tf.collection.collection import Collection
from lyn_tf.collection.offering import Offering
from lyn_tf.methods.prediction import Prediction
from lyn_tf.review.state import LIKELY, NEIGHBORS, Json, Review, Suggestion

if TYPE_CHECKING:
    from lyn_tf.review.caption_writer import CaptionWriter

SHOWN = 6
AHEAD = 200  # pictures without a caption, among which it looks for the doubtful while it is idle


class CaptionReview(Review):
    """A picture is done once it has a caption, from the data or from an answer."""

    def __init__(self, collection: Collection, model: "CaptionWriter") -> None:
        super().__init__(collection, model.examples)
        self._model, self._writer = model, ThreadPoolExecutor(1)
        self._lists: dict[int, Future[list[Prediction]]] = {}
        self.is_done[[self.places[e.content] for e in self.examples if e.annotations]] = True
        self.refresh()

    def prefetch(self, pictures: Sequence[int]) -> None:
        """Drops the lists that were not begun, so that the first of `pictures` waits least."""
        self._lists = {p: future for p, future in self._lists.items() if not future.cancel()}
        undone = self.order[~self.is_done[self.order]][: AHEAD * self._model.gives_confidences]
        for picture in (*pictures, *undone.tolist()):
            if picture not in self._lists and picture not in self._model.written:
                self._lists[picture] = self._writer.submit(self._model.write, [picture])

    def close(self) -> None:
        self._writer.shutdown(wait=False, cancel_futures=True)

    def suggestions(self, picture: int, asked: str = "") -> list[Suggestion] | None:
        if found := self._model.written.get(picture):
            return _offered(found, Offering(self._decisions))[:SHOWN]
        if not self._lists[picture].done():
            return None
        return _offered(self._lists[picture].result()[0], Offering(self._decisions))[:SHOWN]

    def worth_asking(self, count: int) -> list[Json]:
        """First the pictures whose best caption is probably wrong, and then the most unusual."""
        known = self._best_captions()
        doubtful = sorted((p for p in known if known[p][0] < LIKELY), key=known.__getitem__)
        unusual = self._model.worth_asking(np.flatnonzero(self.is_done).tolist(), count)
        firsts = (self.places[self.examples[picture].content] for picture in unusual)
        pictures = [p for p in dict.fromkeys([*doubtful, *firsts]) if not self.is_done[p]][:count]
        return [
            self.card(p, reason=f"{int(100 * known[p][0])}% sure: {known[p][1]}")
            if p in known
            else self.card(p)
            for p in pictures
        ]

    def progress(self) -> Json:
        done = int(self.is_done.sum())
        return {"done": done, "left": len(self.order) - done}

    def _best_captions(self) -> dict[int, tuple[float, str]]:
        """With their confidences, for the pictures whose lists have been written."""
        offering = Offering(self._decisions)
        return {
            self.places[self.examples[picture].content]: (sure, text)
            for picture, written in self._model.written.copy().items()
            for text, sure in _offered(written, offering)[:1]
            if sure is not None
        }

    def _on_answers_changed(self, pictures: set[int]) -> None:
        for picture in pictures:
            self.is_done[picture] = bool(self.labels(picture))

    def _neighbors(self, picture: int, label: str | None) -> list[int]:
        return self._model.neighbors(picture, NEIGHBORS)


def _offered(found: Prediction, offering: Offering) -> list[Suggestion]:
    return [
        Suggestion(*pair) for pair in found.with_confidences() if not offering.is_unwanted(pair[0])
    ]
