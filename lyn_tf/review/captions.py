"""The review of a model that writes. Its lists take time, so they are made ahead of the user."""

import re
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TYPE_CHECKING

from lyn_tf.collection.collection import Collection
from lyn_tf.data.meaning import folded
from lyn_tf.review.state import NEIGHBORS, Json, Review, Suggestion

if TYPE_CHECKING:
    from lyn_tf.review.caption_writer import CaptionWriter

SHOWN = 6


class CaptionReview(Review):
    """A picture is done once it has a caption, from the data or from an answer."""

    def __init__(self, collection: Collection, model: "CaptionWriter") -> None:
        super().__init__(collection, model.examples)
        self._model, self._writer = model, ThreadPoolExecutor(1)
        self._lists: dict[int, Future[Sequence[str]]] = {}
        self._done = {picture for picture in self.order if self.labels(picture)}
        self.refresh()
        self.prefetch(self.order[:1])  # The first list takes longest, since it builds the graph.

    def prefetch(self, pictures: Sequence[int]) -> None:
        """Drops the lists that were not begun, so that the first of `pictures` waits least."""
        self._lists = {p: future for p, future in self._lists.items() if not future.cancel()}
        for picture in pictures:
            if picture not in self._lists:
                self._lists[picture] = self._writer.submit(self._model.write, picture)

    def suggestions(self, picture: int) -> list[Suggestion] | None:
        """Leaves out each caption that holds a word or phrase of the never-suggest list."""
        if not self._lists[picture].done():
            return None
        unwanted = [re.compile(rf"(?<!\w){re.escape(folded(text))}(?!\w)") for text in self.never]
        return [
            Suggestion(text)
            for text in self._lists[picture].result()
            if not any(pattern.search(folded(text)) for pattern in unwanted)
        ][:SHOWN]

    def worth_asking(self, count: int) -> list[Json]:
        pictures = self._model.worth_asking(sorted(self._done), count)
        firsts = dict.fromkeys(self.places[self.examples[p].content] for p in pictures)
        return [self.card(picture) for picture in firsts if picture not in self._done]

    def is_done(self, picture: int) -> bool:
        return picture in self._done

    def progress(self) -> Json:
        return {"done": len(self._done), "left": len(self.order) - len(self._done)}

    def _on_answers_changed(self, pictures: set[int]) -> None:
        self._done = self._done - pictures | {p for p in pictures if self.labels(p)}

    def _neighbors(self, picture: int, label: str | None) -> list[int]:
        return self._model.neighbors(picture, NEIGHBORS)
