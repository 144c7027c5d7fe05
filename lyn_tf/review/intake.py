"""Brings a collection's pictures into the feature store, a few at a time, the useful ones first."""

import time
import zlib
from collections.abc import Container, Hashable
from contextlib import suppress
from pathlib import Path
from typing import Any

from lyn_tf.collection.collection import Collection
from lyn_tf.collection.decisions import storable
from lyn_tf.core.console import Pace
from lyn_tf.core.files import state_of
from lyn_tf.data import Example
from lyn_tf.pretrained import encoding
from lyn_tf.pretrained.source import EncoderSource
from lyn_tf.runs import Run
from lyn_tf.runs.holding_out import identified
from lyn_tf.runs.inputs import capped

FIRST_KNOWN, MOST_KNOWN = 5000, 50_000  # pictures in a step, of those that were encoded before
FIRST_NEW, MOST_NEW = 48, 160  # and of the others


class Intake:
    """First come the pictures that have labels or answers, and then a spread over the others.

    `unreadable` remembers, from one reading to the next, the files that need not be tried again.

    Attributes:
        ready: the pictures that have features, `identified`, by `key_of`.
        total: how many there will be, less those that have proved unreadable.
        takes_all: false if the run's settings leave some of the data out.
    """

    def __init__(
        self,
        run: Run,
        source: EncoderSource | None,
        collection: Collection,
        unreadable: set[Hashable],
    ) -> None:
        self._unreadable = unreadable
        self._run, self._source, dataset = run, source, capped(collection.as_read, run.config)
        answered = {e.image for each in collection.decisions.pictures.values() for e in each.said}

        def urgency(example: Example) -> tuple[bool, int]:
            name = storable(example.name)
            return not (example.annotations or name in answered), zlib.crc32(name.encode())

        usable = (e for e in (*dataset.examples, *dataset.unlabelled) if e.image or e.features)
        self._unseen, self._new = sorted(usable, key=urgency), list[Example]()
        self.ready: dict[Hashable, Example] = {}
        self.total, self._pace = len(self._unseen), Pace(len(self._unseen))
        whole = collection.as_read
        self.takes_all = self.total == len(whole.examples) + len(whole.unlabelled)

    @property
    def is_done(self) -> bool:
        return not (self._unseen or self._new)

    @property
    def has_all_known(self) -> bool:
        """Whether each further step runs the encoder."""
        return not self._unseen

    def step(self) -> None:
        if self._unseen:
            count = MOST_KNOWN if self.ready else FIRST_KNOWN
            taken, self._unseen = self._unseen[:count], self._unseen[count:]
            self._add(encoding.encoded_before(self._run, self._source, taken))
            others = [example for example in taken if key_of(example) not in self.ready]
            new = [e for e in others if not (self._unreadable and _state(e) in self._unreadable)]
            self._new, self.total = self._new + new, self.total - len(others) + len(new)
            return
        count = min(max(len(self.ready) // 2, FIRST_NEW), MOST_NEW)
        taken, self._new = identified(self._new[:count], self._run), self._new[count:]
        encoded = encoding.encode_readable(self._run, self._source, taken)
        self._add(encoded.examples)
        self.total -= len(encoded.skipped)
        self._unreadable |= {_state(e) for e in taken if key_of(e) not in self.ready} - {None}

    def progress(self, in_this_step: int) -> dict[str, Any]:
        """As `Desk.work` has it."""
        self._pace.record(done := len(self.ready) + in_this_step, time.monotonic())
        seconds = self._pace.left and self._pace.left.total_seconds()
        return {
            "text": "Looking at pictures",
            "done": done,
            "total": self.total,
            "seconds": seconds,
        }

    def _add(self, examples: list[Example]) -> None:
        self.ready |= {key_of(example): example for example in examples}


def key_of(example: Example) -> Hashable:
    """The same for a picture in each task's reading of one folder, where names may differ."""
    return str(example.image) if isinstance(example.image, Path) else example.name


def _state(example: Example) -> Hashable:
    """None unless it is a file, and one that has come to rest."""
    with suppress(OSError):
        if isinstance(example.image, Path) and (state := state_of(str(example.image))):
            return example.image, state
    return None


def among(collection: Collection, keys: Container[Hashable]) -> list[Example]:
    dataset = collection.as_read
    return [e for e in (*dataset.examples, *dataset.unlabelled) if key_of(e) in keys]
