"""Keeps the page's reviews up to date with the files and the answers, in a thread of its own.

read the data ─► take in a few pictures ─► make new reviews, if they are due ─┐
      ▲                   ▲───────────────────────────────────────────────────┤
      └── a file has changed ◄────────────────────────────────────────────────┘
"""

import os
import sys
import threading
from collections.abc import Callable, Hashable, Sequence
from typing import TYPE_CHECKING

from lyn_tf.collection.collection import Tally, folders_of
from lyn_tf.core.console import ENCODING, RATING, follower, say
from lyn_tf.core.errors import LynError
from lyn_tf.core.runtime import import_tensorflow
from lyn_tf.data.tasks import Task
from lyn_tf.review.audit.finding import Finding
from lyn_tf.review.auditing import audit
from lyn_tf.review.changes import Changes
from lyn_tf.review.desk import Desk, sentence
from lyn_tf.runs import Run
from lyn_tf.runs.collecting import note_collection, read_collection

if TYPE_CHECKING:
    from lyn_tf.review.intake import Intake
    from lyn_tf.review.upkeep import Upkeep

_IDLE_SECONDS, _STOP_SECONDS = 0.2, 20
_NICENESS, _SWITCH_SECONDS = 5, 0.001  # so that a key never waits long for this thread


class _Stopped(BaseException):
    pass


class Session:
    """The first of the `runs` encodes the pictures for all. `close` raises what ended it early."""

    def __init__(self, runs: Sequence[Run]) -> None:
        self._runs, run = {run.config.task: run for run in runs}, runs[0]
        if run.exists():
            run.require_model()
        self.desk = Desk(run.name, [each.task for each in runs], self._audit, runs)
        self.desk.wanted.add(run.config.task)
        self._first, self._stop = run, threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._upkeeps: dict[str, Upkeep] = {}
        self._intake: Intake | None = None
        self._failure: Exception | None = None
        self._is_encoding, self._told, self._unreadable = False, set[str](), set[Hashable]()

    def start(self, on_failure: Callable[[], None]) -> None:
        self._on_failure = on_failure
        sys.setswitchinterval(_SWITCH_SECONDS)
        self._thread.start()

    def close(self) -> None:
        self._stop.set()
        if self._thread.is_alive():
            self._thread.join(_STOP_SECONDS)
        for upkeep in self._upkeeps.values():
            upkeep.close()
        if self._failure:
            raise self._failure
        if review := self.desk.reviews.get(self._first.config.task):
            note_collection(self._first, review.collection)

    def _run(self) -> None:
        if sys.platform == "linux":  # where each thread has a priority, which it hands on
            os.nice(_NICENESS)
        follower.set(self._follow)
        try:
            while True:
                self._round()
        except _Stopped:
            pass
        except Exception as error:
            if not self._stop.is_set():
                self._failure = error
                self._on_failure()

    def _round(self) -> None:
        """Goes on until the files change. Only a page that has nothing to show ends at an error."""
        changes, desk = Changes(self._first.config), self.desk
        desk.remarks.clear()
        try:
            self._read(changes)
            while not changes.have_come():
                self._step()
        except (LynError, OSError) as error:
            if not desk.reviews:
                raise
            desk.work = {}
            for task in self._runs:
                self._report(task, error)
            while not changes.have_come():
                self._wait(_IDLE_SECONDS)

    def _read(self, changes: Changes) -> None:
        desk, run = self.desk, self._first
        desk.work = {"text": "Reading the folder"}
        collection = read_collection(run, self._tell)
        changes.watch(folders_of(collection.as_read))
        for note in collection.as_read.notes if not run.exists() else ():
            if "split" not in note:  # Nothing is held out here.
                self._tell(note)
        self._tell(f"Answers go to {collection.location.folder}.")
        if run.config.features and not any(e.image for e in collection.as_read.examples):
            raise LynError(
                f"{run.path} was trained on --features, and the page needs the pictures: "
                "give their folder with --images"
            )
        if not self._intake:
            desk.work = {"text": "Loading the model, which is downloaded the first time"}
        import_tensorflow(run.config.onednn)
        from lyn_tf.pretrained import encoding
        from lyn_tf.review.intake import Intake
        from lyn_tf.review.upkeep import upkeep_of

        if not self._intake:
            self._source = encoding.source_of(run)
            self._upkeeps = {
                task: upkeep_of(each, run, self._source, desk, self._tell)
                for task, each in self._runs.items()
            }
        self._intake = Intake(run, self._source, collection, self._unreadable)
        self._failed = set[str]()
        for task, upkeep in self._upkeeps.items():
            upkeep.start_over(collection if task == run.config.task else None)

    def _step(self) -> None:
        desk, intake = self.desk, self._intake
        assert intake
        self._wait(_IDLE_SECONDS if intake.is_done else 0)
        with desk.foreground:  # Files may be being written.
            pass
        if not intake.is_done:
            self._is_encoding = intake.has_all_known
            try:
                intake.step()
            finally:
                self._is_encoding = False
            if intake.is_done and not intake.ready:
                raise LynError(f"{self._first.path} has no readable image: see `lyn data`")
            if desk.reviews and not intake.is_done:
                desk.work = intake.progress(0)
        for task in (task for task in self._runs if task in desk.wanted - self._failed):
            try:
                self._upkeeps[task].keep_up(intake)
            except LynError as error:
                if task == self._first.config.task:
                    raise
                self._report(task, error)
                self._failed.add(task)
        if intake.is_done and self._upkeeps[self._first.config.task].has_all and desk.work:
            desk.work = {}
            self._tell(f"{self._first.path}: {intake.total:,} pictures are ready.")

    def _follow(self, title: str, done: int, total: int) -> None:
        """Is called after each small piece of any long work."""
        self._wait(0)
        if self._is_encoding and self._intake and title == ENCODING:
            with self.desk.foreground:
                self.desk.work = self._intake.progress(done)
        elif title == RATING and self.desk.work and self._intake and self._intake.is_done:
            self.desk.work = {"text": title, "done": done, "total": total}

    def _wait(self, seconds: float) -> None:
        if self._stop.wait(seconds):
            raise _Stopped

    def _tell(self, note: str) -> None:
        """The data is read again and again, and mostly has the same to say."""
        if (key := note.partition(":")[0] if isinstance(note, Tally) else note) not in self._told:
            self._told.add(key)
            say(note)

    def _report(self, task: str, error: Exception) -> None:
        self._tell(f"error: {error}")
        self.desk.remarks[task] = sentence(LynError(str(error)))

    def _audit(self, task: Task) -> Sequence[Finding]:
        return audit(self._runs[task.name])
