"""A run's pictures with the user's answers laid over them: what the page shows for any task."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np

from lyn_tf.collection.collection import Collection
from lyn_tf.collection.decisions import Entry
from lyn_tf.core.console import say
from lyn_tf.data import Example
from lyn_tf.data.meaning import folded, spaced

NEIGHBORS = 4
LIKELY = 0.5  # a confidence

Json = dict[str, Any]
_BACKGROUND = ThreadPoolExecutor(1)


class Suggestion(NamedTuple):
    label: str
    confidence: float | None = None


class Review(ABC):
    """The state of a review. A subclass brings the suggestions of one kind of model.

    A picture is a place in `examples`. Of several files of one picture, the first stands for all,
    and `places` finds it by any of their hashes. The answers are a copy of the collection's, which
    `refresh` brings up to date, so other processes may answer too. Only one thread may use it at
    a time.
    """

    def __init__(self, collection: Collection, examples: Sequence[Example]) -> None:
        self.collection, self.examples = collection, examples
        self.places: dict[bytes, int] = {}
        self.answers: dict[int, dict[str, bool]] = {}
        self.complete: set[int] = set()
        self.never: set[str] = set()
        self.answer_count = 0
        self._decisions = collection.new_decisions()
        self._unread, self._spellings = set(self._decisions.pictures), dict[str, str]()
        self._copies: dict[int, list[int]] = defaultdict(list)
        firsts = list[int]()
        for place, example in enumerate(examples):
            picture = self.places[example.content] = self.places.setdefault(example.picture, place)
            (firsts if picture == place else self._copies[picture]).append(place)
        self.learn_spellings(dict.fromkeys(x for example in examples for x in example.annotations))
        # Pictures without labels need the user most, so they come first.
        firsts.sort(key=lambda p: (bool(examples[p].annotations), examples[p].name))
        self.order, self._ranks = np.array(firsts, np.intp), np.zeros(len(examples), np.intp)
        self._ranks[self.order] = np.arange(len(firsts))
        self.is_done = np.zeros(len(examples), bool)  # whether a picture needs no more answers
        self._found = "", self.order  # the last phrase, and the pictures whose files hold it

    @abstractmethod
    def suggestions(self, picture: int, asked: str = "") -> list[Suggestion] | None:
        """What the model says of a picture, the best first. None while it is being computed.

        The label `asked` is among them if the picture could be offered it.
        """

    @abstractmethod
    def worth_asking(self, count: int) -> list[Json]:
        """Cards for the open questions whose answers would teach the model most."""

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
            self.answer_count += len(of_picture.answers) - len(self.answers.get(picture, ()))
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
        self.collection.record(stated, key)
        _BACKGROUND.submit(self.collection.remember, list(shown.values()))
        for note in self.collection.take_notes():
            say(note)
        self.refresh()
        return sum(value not in (None, e.value) for e, value in zip(rest, earlier, strict=True))

    def undo(self, key: str) -> None:
        self._decisions.undo(key)
        self.refresh()

    def answer(self, content: bytes, label: str) -> bool | None:
        answers = (
            self._decisions.of(self.examples[self.places[content]].picture).answers
            if content in self.places
            else {}
        )
        entry = answers.get(self._decisions.key(label))
        return entry.value if entry else None

    def files(self, picture: int) -> list[Example]:
        return [self.examples[place] for place in (picture, *self._copies.get(picture, ()))]

    def known(self, picture: int) -> dict[str, bool]:
        """What the data itself says."""
        files = self.files(picture)
        absent = dict.fromkeys((label for e in files for label in e.absent), False)
        return absent | dict.fromkeys((label for e in files for label in e.annotations), True)

    def labels(self, picture: int) -> list[str]:
        """The labels that are true of a picture, by the data or by an answer."""
        said = self.known(picture) | self.answers.get(picture, {})
        return [label for label, is_true in said.items() if is_true]

    def summary(self) -> Json:
        return {
            "pictures": len(self.order),
            "answers": self.answer_count,
            "never": sorted(self.never),
        } | self.progress()

    def card(self, picture: int, label: str | None = None, **more: Any) -> Json:
        """A picture as the page names it, with a label and its answer if there is one."""
        example = self.examples[picture]
        named = {"content": example.content.hex(), "image": example.name}
        return named | {"label": label, "value": self.answer(example.content, label or "")} | more

    def neighbors(self, picture: int, label: str | None) -> list[Json]:
        found = [self.places[self.examples[n].content] for n in self._neighbors(picture, label)]
        return [self.card(other, labels=self.labels(other)) for other in dict.fromkeys(found)]

    def step(
        self,
        start: int | None,
        step: int,
        search: str,
        show: str,
        asked: str = "",
        *,
        to_open: bool = False,
    ) -> Json:
        """The page of the picture that is `step` (-1, 0 or 1) from `start`, among those that match.

        With no `start`, it is the first that matches and is not done. `to_open` passes over those
        that are done too. A step past either end stays at `start`, which need not match any longer.
        `asked` is as `suggestions` takes it.
        """
        matching = self._matching(search, show)
        undone = matching[~self.is_done[matching]]
        if start is None:
            if not len(matching):
                return {"total": 0}
            start = int([*undone[:1], matching[0]][0])
        stops, rank = undone if to_open else matching, self._ranks[start]
        beyond = stops[step * (self._ranks[stops] - rank) > 0]
        start = int(beyond[0 if step > 0 else -1]) if len(beyond) else start
        ranks, rank = self._ranks[matching], self._ranks[start]
        later = matching[ranks > rank]
        self.prefetch([start, *later[:3].tolist()])
        return self._page(start, asked) | {
            "total": len(matching),
            "after": len(later),
            "before": int((ranks < rank).sum()),
            "next": [self.card(picture) for picture in later[:1].tolist()],
        }

    def _unwanted(self) -> set[str]:
        return {self._spellings.get(self._decisions.key(x), x) for x in self._decisions.never}

    def _matching(self, search: str, show: str) -> np.ndarray:
        """The pictures that `show` keeps and whose name or a label holds the phrase `search`."""
        pictures, phrase = self.order, folded(search)
        if phrase and self._found[0] != phrase:
            holders = [
                self.places[example.content]
                for example in self.examples
                if phrase in spaced("\0".join([example.name, *example.annotations])).casefold()
            ]
            self._found = phrase, np.array(holders, int)
        if phrase:
            labels = {label for answers in self.answers.values() for label in answers}
            hits = {label for label in labels if phrase in folded(label)}
            found = [p for p, said in self.answers.items() if any(map(said.get, hits))]
            pictures = pictures[np.isin(pictures, [*found, *self._found[1]])]
        if show == "answered":
            answered = [picture for picture, said in self.answers.items() if said]
            return pictures[np.isin(pictures, [*answered, *self.complete])]
        return pictures[~self.is_done[pictures]] if show == "open" else pictures

    def _page(self, picture: int, asked: str) -> Json:
        known, answers = self.known(picture), self.answers.get(picture, {})
        suggestions = self.suggestions(picture, asked)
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
