"""A run's pictures with the user's answers laid over them: what the page shows for any task."""

import threading
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

from lyn_tf.collection.collection import Collection
from lyn_tf.collection.decisions import Entry
from lyn_tf.core.console import say
from lyn_tf.data import Example
from lyn_tf.data.meaning import folded

NEIGHBORS = 4
LIKELY = 0.5  # a confidence

Json = dict[str, Any]


class Suggestion(NamedTuple):
    label: str
    confidence: float | None = None


class Review(ABC):
    """The state of a review. A subclass brings the suggestions of one kind of model.

    A picture is a place in `examples`. Of several files of one picture, the first stands for all,
    and `places` finds it by any of their hashes. The answers are a copy of the collection's, which
    `refresh` brings up to date, so other processes may answer too. Hold `lock` to use any of this
    from several threads.
    """

    def __init__(self, collection: Collection, examples: Sequence[Example]) -> None:
        self.lock = threading.RLock()
        self.examples = examples
        self.places: dict[bytes, int] = {}
        self.known: dict[int, dict[str, bool]] = defaultdict(dict)  # what the data itself says
        self.answers: dict[int, dict[str, bool]] = defaultdict(dict)
        self.complete: set[int] = set()
        self.never: set[str] = set()
        self._collection, self._decisions = collection, collection.new_decisions()
        self._unread, self._background = set(self._decisions.pictures), ThreadPoolExecutor(1)
        self._spellings: dict[str, str] = {}
        self.answer_count = 0
        self._searched: dict[int, str] = defaultdict(str)
        for place, example in enumerate(examples):
            picture = self.places[example.content] = self.places.setdefault(example.picture, place)
            self.learn_spellings(example.annotations)
            self.known[picture] |= dict.fromkeys(example.absent, False)
            self.known[picture] |= dict.fromkeys(example.annotations, True)
            self._searched[picture] += folded("\0".join([example.name, *example.annotations, ""]))
        # Pictures without labels need the user most, so they come first.
        self.order = sorted(
            set(self.places.values()), key=lambda p: (any(self.known[p].values()), examples[p].name)
        )
        self._ranks = {picture: rank for rank, picture in enumerate(self.order)}

    @abstractmethod
    def suggestions(self, picture: int) -> list[Suggestion] | None:
        """What the model says of a picture, the best first. None while it is being computed."""

    @abstractmethod
    def worth_asking(self, count: int) -> list[Json]:
        """Cards for the open questions whose answers would teach the model most."""

    @abstractmethod
    def is_done(self, picture: int) -> bool:
        """Whether a picture needs no more answers."""

    @abstractmethod
    def progress(self) -> Json:
        """`done` and `left`, and whatever else the page shows of this kind of review."""

    @abstractmethod
    def _neighbors(self, picture: int, label: str | None) -> list[int]: ...

    @abstractmethod
    def _on_answers_changed(self, pictures: set[int]) -> None:
        """Is told of the pictures whose answers have changed."""

    @abstractmethod
    def prefetch(self, pictures: Sequence[int]) -> None:
        """Is told which pictures the user is looking at or will come to, in that order."""

    def close(self) -> None:  # noqa: B027 (most have nothing to stop)
        """Stops what it computes ahead of the user."""

    def learn_spellings(self, labels: Iterable[str]) -> None:
        """An answer is shown in the first spelling that is known of its label."""
        for label in labels:
            self._spellings.setdefault(self._decisions.key(label), label)

    def refresh(self) -> None:
        touched, self._unread = self._unread | self._decisions.refresh(), set()
        changed = {self.places[each] for each in touched if each in self.places}
        for picture in changed:
            of_picture = self._decisions.of(self.examples[picture].picture)
            self.answer_count += len(of_picture.answers) - len(self.answers[picture])
            self.answers[picture] = {
                self._spellings.get(key, entry.label): bool(entry.value)
                for key, entry in of_picture.answers.items()
            }
            (self.complete.add if of_picture.complete else self.complete.discard)(picture)
        if touched:
            self.never = self._unwanted()
            self._on_answers_changed(changed)

    def record(self, key: str, entries: Sequence[Entry], rest: Sequence[Entry]) -> int:
        """Stores an action, and counts the answers from elsewhere that it left standing.

        `rest` was answered in bulk. It must not replace what was said since the page showed it,
        as in another tab.
        """
        earlier = [self.answer(entry.picture, entry.label) for entry in rest]
        still_open = [entry for entry, value in zip(rest, earlier, strict=True) if value is None]
        stated = [*entries, *still_open]
        shown = {
            e.picture: self.examples[self.places[e.picture]]
            for e in stated
            if e.picture in self.places
        }
        stated = [
            e._replace(picture=shown[e.picture].picture) if e.picture in shown else e
            for e in stated
        ]
        self._collection.record(stated, key)
        self._background.submit(self._collection.remember, list(shown.values()))
        for note in self._collection.take_notes():
            say(note)
        self.refresh()
        return sum(value not in (None, e.value) for e, value in zip(rest, earlier, strict=True))

    def undo(self, key: str) -> None:
        self._decisions.undo(key)
        self.refresh()

    def answer(self, content: bytes, label: str) -> bool | None:
        return self.answers[self.places[content]].get(label) if content in self.places else None

    def labels(self, picture: int) -> list[str]:
        """The labels that are true of a picture, by the data or by an answer."""
        said = self.known[picture] | self.answers[picture]
        return [label for label, is_true in said.items() if is_true]

    def summary(self) -> Json:
        return {"answers": self.answer_count, "never": sorted(self.never)} | self.progress()

    def card(self, picture: int, label: str | None = None, **more: Any) -> Json:
        """A picture as the page names it, with a label and its answer if there is one."""
        example = self.examples[picture]
        named = {"content": example.content.hex(), "image": example.name}
        return named | {"label": label, "value": self.answers[picture].get(label or "")} | more

    def neighbors(self, picture: int, label: str | None) -> list[Json]:
        found = [self.places[self.examples[n].content] for n in self._neighbors(picture, label)]
        return [self.card(other, labels=self.labels(other)) for other in dict.fromkeys(found)]

    def step(self, start: int | None, step: int, search: str, show: str) -> Json:
        """The page of the picture that is `step` (-1, 0 or 1) from `start`, among those that match.

        With no `start`, it is the first that matches and is not done. A step past either end
        stays at `start`, which need not match any longer.
        """
        matching = list(self._matching(search, show))
        if start is None:
            start = next((p for p in matching if not self.is_done(p)), next(iter(matching), None))
            if start is None:
                return {"total": 0}
        rank = self._ranks[start]
        if step > 0:
            start = next((p for p in matching if self._ranks[p] > rank), start)
        elif step < 0:
            start = next((p for p in reversed(matching) if self._ranks[p] < rank), start)
        rank = self._ranks[start]
        later = [picture for picture in matching if self._ranks[picture] > rank]
        self.prefetch([start, *later[:3]])
        return self._page(start) | {
            "total": len(matching),
            "after": len(later),
            "before": len(matching) - len(later) - (start in matching),
            "next": [self.card(picture) for picture in later[:1]],
        }

    def _unwanted(self) -> set[str]:
        return {self._spellings.get(self._decisions.key(x), x) for x in self._decisions.never}

    def _matching(self, search: str, show: str) -> Iterable[int]:
        """The pictures that `show` keeps and whose name or a label holds the phrase `search`."""
        pictures, phrase = self.order, folded(search)
        if phrase:
            labels = {label for answers in self.answers.values() for label in answers}
            hits = {label for label in labels if phrase in folded(label)}
            found = {p for p, said in self.answers.items() if said and any(map(said.get, hits))}
            pictures = [p for p in pictures if p in found or phrase in self._searched[p]]
        if show == "open":
            return (p for p in pictures if not self.is_done(p))
        if show == "answered":
            return (p for p in pictures if self.answers.get(p) or p in self.complete)
        return pictures

    def _page(self, picture: int) -> Json:
        known, answers = self.known[picture], self.answers[picture]
        suggestions = self.suggestions(picture)
        suggested = {label: c for label, c in suggestions or () if label not in known}
        own = [label for label, is_true in known.items() if is_true]
        added = [label for label in answers if label not in suggested and label not in own]
        rows = [self.card(picture, label, group="own") for label in own]
        rows += [self.card(picture, label, group="answered") for label in added]
        rows += [
            self.card(picture, label, group="suggested", confidence=confidence)
            for label, confidence in suggested.items()
        ]
        is_complete, is_pending = picture in self.complete, suggestions is None
        return self.card(picture, rows=rows, complete=is_complete, pending=is_pending)
