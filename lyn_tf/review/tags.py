"""The review of a tagger, whose confidences are all known beforehand."""

import threading
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from lyn_tf.collection.collection import Collection
from lyn_tf.collection.offering import Offering
from lyn_tf.review.state import LIKELY, NEIGHBORS, Json, Review, Suggestion

if TYPE_CHECKING:
    from lyn_tf.tags.suggesting import TagSuggester

FEWEST_SHOWN, MOST_SHOWN = 8, 30  # suggestions for one picture
_ASKED_AT_ONCE = 200  # questions, which take the model a while to choose


class TagReview(Review):
    """A picture and a tag are *open* while the model has rated them and `Offering` allows them.

    `deleted` is as `Offering` takes it.
    """

    def __init__(
        self, collection: Collection, model: "TagSuggester", deleted: Mapping[str, set[str]]
    ) -> None:
        super().__init__(collection, model.examples)
        self._model, self._deleted, self._retraining = model, deleted, threading.Lock()
        self._asked, self._wanted = model.worth_asking(_ASKED_AT_ONCE), _ASKED_AT_ONCE
        self._alike, self._merged = model.same_tags(), self._decisions.same
        self._take_model()
        self.refresh()
        self._trained_at = self.answer_count

    def retrain(self) -> None:
        """Call it without `lock`, so that answers are saved while it takes its seconds."""
        with self._retraining:
            count = self.answer_count
            self._model.retrain()
            asked, alike = self._model.worth_asking(_ASKED_AT_ONCE), self._model.same_tags()
            with self.lock:
                self._asked, self._wanted, self._alike = asked, _ASKED_AT_ONCE, alike
                self._take_model()
                self._trained_at = count

    def by_tag(self, label: str, count: int, skip: int, least: float) -> list[Json]:
        """Cards for the open pictures of a tag, most confident first, less the first `skip`."""
        if label in self.never or (tag := self._ids.get(label)) is None:
            return []
        table = self._confidences
        pairs = np.flatnonzero(self._open & (table.indices == tag) & (table.data >= least))
        ranked = pairs[np.argsort(-table.data[pairs], kind="stable")][skip : skip + count]
        pictures = np.searchsorted(table.indptr, ranked, "right") - 1
        return [self._question_card(picture, tag) for picture in pictures.tolist()]

    def worth_asking(self, count: int) -> list[Json]:
        while True:
            pairs = dict.fromkeys(
                (self.places[self.examples[picture].content], tag) for picture, tag in self._asked
            )
            kept = [(p, t) for p, t in pairs if self._is_open(p, t)]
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
        table, pairs = self._confidences, self._pairs_of(picture)
        found: list[Suggestion] = []
        for pair in pairs.start + np.argsort(-table.data[pairs], kind="stable"):
            label, confidence = self._tags[table.indices[pair]], float(table.data[pair])
            if len(found) >= (MOST_SHOWN if confidence >= LIKELY else FEWEST_SHOWN):
                break
            is_answered = label in self.answers[picture] and label not in self.known[picture]
            if (self._open[pair] or is_answered) and label not in self.never:
                found.append(Suggestion(label, confidence))
        return found

    def is_done(self, picture: int) -> bool:
        return picture in self.complete or self.examples[picture].complete

    def progress(self) -> Json:
        counts = dict(zip(self._tags, self._left.tolist(), strict=True))
        left = {label: count for label, count in counts.items() if label not in self.never}
        same = [(entry.label, entry.image, entry.value) for entry in self._decisions.same]
        same += [(a, b, None) for a, b in self._alike if not self._decisions.settles(a, b)]
        return {
            "done": self.answer_count,
            "left": sum(left.values()),
            "counts": list(left.items()),
            "added": sorted(self._added - self._ids.keys()),
            "aside": [pair for pair in self._aside.items() if pair[0] in self.never],
            "same": sorted(same, key=lambda each: each[:2]),
            "scale": self._scale,
            "unlearned": max(0, self.answer_count - self._trained_at),
        }

    def prefetch(self, pictures: Sequence[int]) -> None:
        """There is nothing to compute."""

    def _take_model(self) -> None:
        self._tags, self._confidences = tuple(self._model.tags), self._model.confidences
        self._scale, self._aside = self._model.scale, self._model.aside
        self.learn_spellings(self._tags)
        self._ids = {label: tag for tag, label in enumerate(self._tags)}
        self._added = set[str]()  # for completion, until the model knows them
        self._open = np.zeros(self._confidences.nnz, bool)  # for each pair that is rated
        self._left = np.zeros(len(self._tags), int)  # each tag's open and likely pictures
        self.never = self._unwanted()
        self._on_answers_changed(set(self.order))

    def _unwanted(self) -> set[str]:
        wanted = set(map(self._decisions.key, self._decisions.wanted))
        aside = {tag for tag in self._aside if self._decisions.key(tag) not in wanted}
        return super()._unwanted() | aside

    def _on_answers_changed(self, pictures: set[int]) -> None:
        if self._merged != self._decisions.same:
            self._merged, pictures = self._decisions.same, set(self.order)
        offering, table = Offering(self._decisions, self._deleted), self._confidences
        for picture in pictures:
            pairs, example = self._pairs_of(picture), self.examples[picture]
            tags, is_likely = table.indices[pairs], table.data[pairs] >= LIKELY
            self._left[tags[is_likely & self._open[pairs]]] -= 1
            if offering.knows_nothing_of(example):
                self._open[pairs] = True
            else:
                allows = offering.allows(example)
                self._open[pairs] = [allows(self._tags[tag]) for tag in tags.tolist()]
            self._left[tags[is_likely & self._open[pairs]]] += 1
            self._added.update(label for label, yes in self.answers.get(picture, {}).items() if yes)

    def _pairs_of(self, picture: int) -> slice:
        return slice(*self._confidences.indptr[picture : picture + 2].tolist())

    def _is_open(self, picture: int, tag: int) -> bool:
        pairs = self._pairs_of(picture)
        is_open = self._open[pairs][self._confidences.indices[pairs] == tag].any()
        return bool(is_open) and self._tags[tag] not in self.never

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
