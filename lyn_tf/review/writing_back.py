"""Writes the labels of several tasks as one step, for the commands, the page and Python."""

import shutil
import uuid
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from lyn_tf.collection.places import XMP
from lyn_tf.collection.writing import writer
from lyn_tf.collection.writing.changes import Change, Outcome
from lyn_tf.collection.writing.journal import TABLE, Journal, Undone
from lyn_tf.collection.writing.planning import Plan
from lyn_tf.collection.writing.targets import EMBEDDED, TEXT_FILES
from lyn_tf.collection.writing.wishes import Label, Suggestions
from lyn_tf.core.console import say
from lyn_tf.core.errors import LynError
from lyn_tf.data.readers import photo_library
from lyn_tf.review import applying
from lyn_tf.runs import Run
from lyn_tf.runs.collecting import database_of, decisions_of, note_collection, read_collection

KINDS = (XMP, EMBEDDED, TEXT_FILES, TABLE)
LABELS_SHOWN = 8


@dataclass(frozen=True)
class Writing:
    """What is to be written, and where. The other fields are as `applying.plan` takes them.

    `kinds` has the format for each run that takes part, and `suggestions` go by task.
    """

    kinds: Mapping[Run, str]
    out: Path | None = None
    min_confidence: float | None = None
    restores: bool = False
    suggestions: Mapping[str, Suggestions] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for run, kind in self.kinds.items():
            if kind not in KINDS:
                raise LynError(f"unknown format {kind!r}: choose from {', '.join(KINDS)}")
            applying.check(run, kind, self.out, self._least(run))
        kinds = list(self.kinds.values())
        if kinds.count(TEXT_FILES) > 1 or (self.out and kinds.count(TABLE) > 1):
            raise LynError(
                "tags and captions would go to the same files: write one --task that way"
            )

    def plan(self, tell: Callable[[str], None] = say, *, writes: bool = False) -> Plan:
        """What would change. With `writes`, what has changed, and then the rest is `skipped`."""
        whole, occasion, tell = Plan(), uuid.uuid4().hex, cache(tell)  # Each note is told once.
        for run, kind in self.kinds.items():
            asked, known = (kind, self.out, self._least(run)), self.suggestions.get(run.config.task)
            collection, plan = applying.plan(
                run, *asked, tell, restores=self.restores, suggestions=known
            )
            if writes:
                for note in writer.write(collection, plan, kind, occasion):
                    tell(note)
                note_collection(run, collection)
            plan.lost = list(collection.lost())
            whole = _joined(whole, plan)
        return whole

    def _least(self, run: Run) -> float | None:
        """Of a folder's tags and captions, it holds for the tags."""
        return self.min_confidence if run.task.is_tagging or len(self.kinds) == 1 else None


def taking_part(runs: Sequence[Run], *, suggests: bool = False) -> list[Run]:
    """Those whose tasks have answers. The first also does if none has, or if it `suggests`."""
    answered = [run for run in runs[1:] if _has_answers(run)]
    return [runs[0], *answered] if suggests or not answered or _has_answers(runs[0]) else answered


def undo(runs: Sequence[Run], kind: str | None, tell: Callable[[str], None] = say) -> Undone:
    """Takes back the last writing, with all of these runs' tasks that took part in it."""
    by_task, database = {run.config.task: run for run in runs}, database_of(runs[0])
    last = Journal(database).last_occasion(by_task, kind) if database and runs[1:] else []
    whole = Undone()
    for run in [by_task[task] for task, _ in last] or runs[:1]:
        undone = applying.undo(run, kind, tell)
        whole.removed += undone.removed
        whole.restored = [x for x in dict.fromkeys(whole.restored + undone.restored) if x.exists()]
        whole.skipped += undone.skipped
    return whole


def usual_kind(run: Run) -> str:
    """The format that was last written, or else the one that the pictures' labels are in."""
    collection = read_collection(run, lambda note: None)
    dataset, query = collection.as_read, "SELECT kind FROM writings WHERE task = ? ORDER BY time"
    if written := collection.database.rows(query, run.config.task):
        return written[-1][0]
    if dataset.examples and dataset.format == photo_library.INSIDE and shutil.which("exiftool"):
        return EMBEDDED
    is_a_table = dataset.labels_from in (None, "tables", "annotations")
    return TEXT_FILES if dataset.labels_from == "text" else TABLE if is_a_table else XMP


def described(outcome: Outcome) -> str:
    def marked(label: Label) -> str:
        sure = "" if label.confidence is None else f", {label.confidence:.2f}"
        return f"+ {label.text}" + (f" (machine{sure})" if label.by_machine else "")

    parts = [f"- {text}" for text in outcome.removed] + list(map(marked, outcome.added))
    parts += [f"{text} is now yours" for text in outcome.confirmed]
    parts += [f"{name} follows the picture" for name in outcome.followed]
    shown = max(LABELS_SHOWN, len(outcome.removed))
    more = [f"and {len(parts) - shown:,} more"] if parts[shown:] else []
    return "  ".join(parts[:shown] + more) or "no new label"


def counted(changes: Sequence[Change], noun: str = "labels") -> str:
    labels = [label for change in changes for label in change.outcome.added]
    removed = sum(len(change.outcome.removed) for change in changes)
    return (
        f"{len(changes):,} ({sum(change.is_new for change in changes):,} new), with "
        f"{sum(not label.by_machine for label in labels):,} of your {noun} and "
        f"{sum(label.by_machine for label in labels):,} of the machine's"
    ) + f", and without {removed:,} that were there" * bool(removed)


def _has_answers(run: Run) -> bool:
    decisions = decisions_of(run)
    return bool(decisions and decisions.pictures)


def _joined(one: Plan, other: Plan) -> Plan:
    """To tell of both. A file that both change is listed once."""
    changes = {change.path: change for change in one.changes}
    for change in other.changes:
        if (earlier := changes.setdefault(change.path, change)) is not change:
            for name, own in vars(earlier.outcome).items():
                own += [each for each in getattr(change.outcome, name) if each not in own]
    lost = list(dict.fromkeys(one.lost + other.lost))
    return Plan(list(changes.values()), one.skipped + other.skipped, one.held + other.held, lost)
