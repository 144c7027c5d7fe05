"""`lyn apply`: writes accepted labels to XMP, to text files or to a table."""

import argparse
import dataclasses
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from lyn_tf.app.cli.flags import add_settings, given
from lyn_tf.collection.writing.changes import Change, Outcome
from lyn_tf.collection.writing.journal import Undone
from lyn_tf.collection.writing.table import provenance
from lyn_tf.collection.writing.wishes import Label
from lyn_tf.core.console import printable, say
from lyn_tf.core.errors import LynError
from lyn_tf.data import Skipped
from lyn_tf.review import applying
from lyn_tf.review.applying import TABLE_NAME
from lyn_tf.runs import Run
from lyn_tf.runs.config import Config
from lyn_tf.runs.overrides import OVERRIDES

FILES_SHOWN = 20
LABELS_SHOWN, HELD_SHOWN = 8, 3


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run", metavar="RUN", help="A run folder.")
    parser.add_argument(
        "--to",
        type=str.lower,
        choices=("xmp", "embedded", "txt", "csv"),
        help="XMP sidecars, the pictures themselves (through ExifTool), text files or a table.",
    )
    parser.add_argument(
        "--out",
        dest="destination",
        type=Path,
        metavar="PATH",
        help=f"A folder for the sidecars, or the table. [beside each picture; RUN/{TABLE_NAME}]",
    )
    parser.add_argument(
        "--min-confidence",
        type=float,
        metavar="P",
        help="Also write unreviewed labels of at least this confidence, marked as the machine's. "
        "A picture gets one caption, and only if it has none.",
    )
    parser.add_argument(
        "--restore",
        action="store_true",
        help="Write again what went with a sidecar or all metadata, or what darktable saved over.",
    )
    parser.add_argument("--write", action="store_true", help="Write. Without it, nothing changes.")
    parser.add_argument(
        "--undo", action="store_true", help="Restore the files of the last --write, at once."
    )
    parser.add_argument("--json", action="store_true", help="Print every change as JSON.")
    add_settings(parser, Config, only=OVERRIDES)


def run(arguments: argparse.Namespace) -> None:
    opened, notes = Run(arguments.run).with_settings(**given(arguments, Config)), list[str]()

    def tell(note: str) -> None:
        notes.append(note)
        say(note)

    if arguments.undo:
        return _undo(applying.undo(opened, arguments.to, tell), arguments.json)
    if (kind := arguments.to) is None:
        raise LynError("say where the labels go: give --to xmp, embedded, txt or csv")
    asked = kind, arguments.destination, arguments.min_confidence
    collection, plan = applying.plan(opened, *asked, tell, restores=arguments.restore)
    if plan.held:
        shown = ", ".join(f"{label!r} of {name}" for name, label in plan.held[:HELD_SHOWN])
        tell(
            f"Labels that have left the files, perhaps by accident: {len(plan.held):,}, such as "
            f"{shown}. To write them again, add --restore. To let them go, reject them."
        )
    for note in applying.write(opened, collection, plan, kind) if arguments.write else ():
        tell(note)
    if arguments.json:
        whole = {"written": arguments.write, "files": list(map(_as_json, plan.changes))}
        whole |= {"notes": notes, "skipped": list(map(dataclasses.asdict, plan.skipped))}
        whole["held"] = [{"image": name, "label": label} for name, label in plan.held]
        return print(json.dumps(whole | {"lost": list(collection.lost())}))
    _list([f"{_named(change)}: {_described(change.outcome)}" for change in plan.changes])
    _list_skipped(plan.skipped)
    print(printable(_summary(opened, plan.changes, arguments.write)))


def _undo(undone: Undone, as_json: bool) -> None:
    if as_json:
        return print(json.dumps(dataclasses.asdict(undone), default=str))
    _list(
        [f"Restored {path}." for path in undone.restored]
        + [f"Removed {path}." for path in undone.removed]
    )
    _list_skipped(undone.skipped)
    print(f"Files restored: {len(undone.restored):,}. New files removed: {len(undone.removed):,}.")


def _as_json(change: Change) -> dict[str, Any]:
    keys, outcome = ("label", "source", "confidence"), change.outcome
    added = [dict(zip(keys, (x.text, *provenance(x)), strict=True)) for x in outcome.added]
    named = {"path": str(change.path), "new": change.is_new, "pair": change.twins, "added": added}
    return named | {name: getattr(outcome, name) for name in ("confirmed", "removed", "followed")}


def _named(change: Change) -> str:
    return str(change.path) + (f" (for {' and '.join(change.twins)})" if change.twins else "")


def _described(outcome: Outcome) -> str:
    def marked(label: Label) -> str:
        sure = "" if label.confidence is None else f", {label.confidence:.2f}"
        return f"+ {label.text}" + (f" (machine{sure})" if label.by_machine else "")

    parts = [f"- {text}" for text in outcome.removed] + list(map(marked, outcome.added))
    parts += [f"{text} is now yours" for text in outcome.confirmed]
    parts += [f"{name} follows the picture" for name in outcome.followed]
    shown = max(LABELS_SHOWN, len(outcome.removed))
    more = [f"and {len(parts) - shown:,} more"] if parts[shown:] else []
    return "  ".join(parts[:shown] + more) or "no new label"


def _list(lines: Sequence[str]) -> None:
    for line in lines[:FILES_SHOWN]:
        print(printable(line))
    if lines[FILES_SHOWN:]:
        print(f"… and {len(lines) - FILES_SHOWN:,} more, which --json lists.")


def _list_skipped(skipped: Sequence[Skipped]) -> None:
    _list([f"Left as it is in {each.place}: {each.reason}." for each in skipped])


def _summary(run: Run, changes: Sequence[Change], is_written: bool) -> str:
    if not changes:
        return f"There is nothing new to write. Labels are accepted in `lyn review {run.path}`."
    labels = [label for change in changes for label in change.outcome.added]
    counts = (
        f"{len(changes):,} ({sum(change.is_new for change in changes):,} new), with "
        f"{sum(not label.by_machine for label in labels):,} of your {run.task.kind} and "
        f"{sum(label.by_machine for label in labels):,} of the machine's"
    )
    if is_written:
        return f"Files written: {counts}. To restore them: lyn apply {run.path} --undo"
    return f"Files to write: {counts}. Nothing has changed yet: add --write."
