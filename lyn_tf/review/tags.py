"""The review of a tagger, whose confidences are all known beforehand."""

import threading
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from lyn_tf.collection.collection import Collection
from lyn_tf.review.state import NEIGHBORS, Json, Review, Suggestion

if TYPE_CHECKING:
    from lyn_tf.tags.suggesting import TagSuggester

LIKELY = 0.5
FEWEST_SHOWN, MOST_SHOWN = 8, 30  # suggestions for one picture
_ASKED_AT_ONCE = 200  # questions, which take the model a while to choose


class TagReview(Review):
    """A picture and a tag are *open* while neither the data nor the user has said anything."""

    def __init__(self, collection: Collection, model: "TagSuggester") -> None:
        super().__init__(collection, model.examples)
        self._model, self._retraining = model, threading.Lock()
        self._asked, self._wanted = model.worth_asking(_ASKED_AT_ONCE), _ASKED_AT_ONCE
        self._take_model()
        self.refresh()
        self._trained_at = self.answer_count

    def retrain(self) -> None:
        """Call it without `lock`, so that answers are saved while it takes its seconds."""
        with self._retraining:
            count = self.answer_count
            self._model.retrain()
            asked = self._model.worth_asking(_ASKED_AT_ONCE)
            with self.lock:
                self._asked, self._wanted = asked, _ASKED_AT_ONCE
                self._take_model()
                self._trained_at = count

    def by_tag(self, label: str, count: int, skip: int, least: float) -> list[Json]:
        """Cards for the open pictures of a tag, most confident first, less the first `skip`."""
        if label in self.never or (tag := self._ids.get(label)) is None:
            return []
        confidences = self._confidences[:, tag]
        pictures = np.flatnonzero(self._open[:, tag] & (confidences >= least))
        ranked = pictures[np.argsort(-confidences[pictures], kind="stable")]
        return [self._question_card(int(picture), tag) for picture in ranked[skip : skip + count]]

    def worth_asking(self, count: int) -> list[Json]:
        while True:
            pairs = dict.fromkeys(
                (self.places[self.examples[picture].content], tag) for picture, tag in self._asked
            )
            kept = [
                (p, t) for p, t in pairs if self._open[p, t] and self._tags[t] not in self.never
            ]
            is_all = len(self._asked) < self._wanted
            if len(kept) >= count or is_all or not self._retraining.acquire(blocking=False):
                return [self._question_card(picture, tag) for picture, tag in kept[:count]]
            try:
                self._wanted *= 2
                self._asked = self._model.worth_asking(self._wanted)
            finally:
                self._retraining.release()

    def suggestions(self, picture: int) -> list[Suggestion]:
        """Answered tags keep their places, so that the list holds still under the user's hand."""
        confidences, known = self._confidences[picture], self.known[picture]
        found: list[Suggestion] = []
        for tag in np.argsort(-confidences, kind="stable"):
            label, confidence = self._tags[tag], float(confidences[tag])
            if len(found) >= (MOST_SHOWN if confidence >= LIKELY else FEWEST_SHOWN):
                break
            if label not in known and label not in self.never:
                found.append(Suggestion(label, confidence))
        if picture in self.complete:
            return [each for each in found if each.label in self.answers[picture]]
        return found

    def is_done(self, picture: int) -> bool:
        return picture in self.complete or self.examples[picture].complete

    def progress(self) -> Json:
        counts = dict(zip(self._tags, self._left.tolist(), strict=True))
        left = {label: count for label, count in counts.items() if label not in self.never}
        return {
            "done": self.answer_count,
            "left": sum(left.values()),
            "counts": list(left.items()),
            "added": sorted(self._added - self._ids.keys()),
            "scale": self._scale,
            "unlearned": max(0, self.answer_count - self._trained_at),
        }

    def prefetch(self, pictures: Sequence[int]) -> None:
        """There is nothing to compute."""

    def _take_model(self) -> None:
        self._tags, self._confidences = tuple(self._model.tags), self._model.confidences
        self._scale = self._model.scale
        self.learn_spellings(self._tags)
        self._ids = {label: tag for tag, label in enumerate(self._tags)}
        self._added = set[str]()  # for completion, until the model knows them
        self._open: np.ndarray = np.zeros(self._confidences.shape, bool)
        self._left = np.zeros(len(self._tags), int)  # each tag's open and likely pictures
        self._on_answers_changed(set(self.order))

    def _on_answers_changed(self, pictures: set[int]) -> None:
        rows = np.fromiter(pictures, int)
        likely = self._confidences[rows] >= LIKELY
        self._left -= (likely & self._open[rows]).sum(0)
        for picture in pictures:
            self._open[picture] = not self.is_done(picture)
            for label in (*self.known[picture], *self.answers[picture]):
                if label in self._ids:
                    self._open[picture, self._ids[label]] = False
                elif self.answers[picture].get(label):
                    self._added.add(label)
        self._left += (likely & self._open[rows]).sum(0)

    def _neighbors(self, picture: int, label: str | None) -> list[int]:
        if not self._retraining.acquire(blocking=False):
            return []
        try:
            return self._model.neighbors(picture, self._ids.get(label or ""), NEIGHBORS)
        finally:
            self._retraining.release()

    def _question_card(self, picture: int, tag: int) -> Json:
        confidence = float(self._confidences[picture, tag])
        return self.card(picture, self._tags[tag], confidence=confidence)
