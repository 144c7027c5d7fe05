"""What the page has before it. `Session` keeps that up to date."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from lyn_tf.core.errors import LynError
from lyn_tf.data import Example
from lyn_tf.data.tasks import Task
from lyn_tf.review.audit.finding import Finding
from lyn_tf.review.state import Json, Review
from lyn_tf.runs import Run

if TYPE_CHECKING:
    from lyn_tf.review.search import Search


@dataclass
class Desk:
    """Dictionaries go by the tasks' names.

    Attributes:
        runs: those whose labels can be written back.
        audit: lists a task's probable mistakes.
        reviews: those that are ready. Each is replaced, whole, when its model or pictures change.
        wanted: the tasks whose pages have been opened.
        work: what is being done for all tasks, as `text`, `done`, `total` and `seconds` left.
        remarks: a sentence on what a task is waiting for, or on what has gone wrong.
        lock: is held to use a review.
        foreground: is held for work that the user waits for, and so pauses the encoder.
    """

    title: str
    tasks: Sequence[Task]
    audit: Callable[[Task], Sequence[Finding]]
    runs: Sequence[Run] = ()
    reviews: dict[str, Review] = field(default_factory=dict)
    search: "Search | None" = None
    wanted: set[str] = field(default_factory=set)
    work: Json = field(default_factory=dict)
    remarks: dict[str, str] = field(default_factory=dict)
    lock: Any = field(default_factory=threading.RLock)
    foreground: Any = field(default_factory=threading.RLock)
    _version: int = 0
    _findings: dict[str, Sequence[Finding]] = field(default_factory=dict)

    def status_of(self, task: Task) -> Json:
        """`version` changes with each new review."""
        self.wanted.add(task.name)
        ready = {"ready": task.name in self.reviews, "version": self._version}
        return ready | {"work": self.work, "remark": self.remarks.get(task.name, "")}

    def put(self, task: Task, review: Review) -> None:
        with self.lock:
            earlier, self.reviews[task.name] = self.reviews.get(task.name), review
            self._version += 1
        if earlier:
            earlier.close()
            if earlier.collection is not review.collection:
                self._findings.pop(task.name, None)

    def findings(self, task: Task) -> Sequence[Finding]:
        if self.work.get("total"):
            raise LynError("mistakes are looked for once all the pictures have been read")
        with self.foreground:
            if (found := self._findings.get(task.name)) is None:
                found = self._findings[task.name] = self.audit(task)
            return found

    def find(self, text: str, like: Example | None, count: int) -> list[tuple[Example, float]]:
        if not (search := self.search):
            raise LynError("the search is not ready: try again in a moment")
        if like and (vector := search.vector_of(like)) is None:
            raise LynError("this picture is no longer in the collection")
        with self.foreground:
            return search.find(text, vector if like else None, count)

    def proposals(self) -> list[tuple[str, Example]]:
        if not self.search:
            return []
        from lyn_tf.review.proposing import proposals

        with self.foreground:
            return proposals(self.search)


def sentence(error: LynError) -> str:
    text = str(error)
    return f"{text[:1].upper() if text.split()[0].isalpha() else text[:1]}{text[1:]}."
