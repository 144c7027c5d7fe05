"""`lyn apply`: writes accepted labels to XMP, to text files or to a table."""

import argparse
import dataclasses
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from lyn_tf.app.cli.flags import add_settings, given
from lyn_tf.collection.writing.changes import Change
from lyn_tf.collection.writing.journal import Undone
from lyn_tf.collection.writing.table import provenance
from lyn_tf.core.console import printable, say
from lyn_tf.data import Skipped
from lyn_tf.review.applying import TABLE_NAME
from lyn_tf.review.writing_back import (
    KINDS,
    Writing,
    counted,
    described,
    taking_part,
    undo,
    usual_kind,
)
from lyn_tf.runs import Run
from lyn_tf.runs.config import Config
from lyn_tf.runs.of_folder import OF_A_FOLDER, runs_at
from lyn_tf.runs.overrides import OVERRIDES

FILES_SHOWN = 20
HELD_SHOWN = 3


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run", metavar="FOLDER_OR_RUN", help="A folder of pictures, or a run.")
    parser.add_argument(
        "--to",
        type=str.lower,
        choices=KINDS,
        help="XMP sidecars, the pictures themselves (through ExifTool), text files or a table. "
        "[what was last written, or else what the labels are in]",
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
    add_settings(parser, Config, only=(*OVERRIDES, *OF_A_FOLDER))


def run(arguments: argparse.Namespace) -> None:
    runs, notes = runs_at(arguments.run, **given(arguments, Config)), list[str]()

    def tell(note: str) -> None:
        notes.append(note)
        say(note)

    if arguments.undo:
        return _undo(undo(runs, arguments.to, tell), arguments.json)
    runs = taking_part(runs, suggests=arguments.min_confidence is not None)
    asked = arguments.destination, arguments.min_confidence, arguments.restore
    plan = Writing({run: arguments.to or usual_kind(run) for run in runs}, *asked).plan(
        tell, writes=arguments.write
    )
    if plan.held:
        shown = ", ".join(f"{label!r} of {name}" for name, label in plan.held[:HELD_SHOWN])
        tell(
            f"Labels that have left the files, perhaps by accident: {len(plan.held):,}, such as "
            f"{shown}. To write them again, add --restore. To let them go, reject them."
        )
    if arguments.json:
        whole = {"written": arguments.write, "files": list(map(_as_json, plan.changes))}
        whole |= {"notes": notes, "skipped": list(map(dataclasses.asdict, plan.skipped))}
        whole["held"] = [{"image": name, "label": label} for name, label in plan.held]
        return print(json.dumps(whole | {"lost": plan.lost}))
    _list([f"{_named(change)}: {described(change.outcome)}" for change in plan.changes])
    _list_skipped(plan.skipped)
    print(printable(_summary(runs, plan.changes, arguments.write)))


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


def _list(lines: Sequence[str]) -> None:
    for line in lines[:FILES_SHOWN]:
        print(printable(line))
    if lines[FILES_SHOWN:]:
        print(f"… and {len(lines) - FILES_SHOWN:,} more, which --json lists.")


def _list_skipped(skipped: Sequence[Skipped]) -> None:
    _list([f"Left as it is in {each.place}: {each.reason}." for each in skipped])


def _summary(runs: Sequence[Run], changes: Sequence[Change], is_written: bool) -> str:
    run = runs[0]
    if not changes:
        return f"There is nothing new to write. Labels are accepted in `lyn review {run.path}`."
    counts = counted(changes, "labels" if runs[1:] else run.task.kind)
    if is_written:
        return f"Files written: {counts}. To restore them: lyn apply {run.path} --undo"
    return f"Files to write: {counts}. Nothing has changed yet: add --write."
