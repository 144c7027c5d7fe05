"""`lyn review`: a local page on which the user searches, tags and captions a collection."""

import _thread
import argparse
import json
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from flask import Flask

from lyn_tf.app.cli.flags import add_settings, given
from lyn_tf.core.console import say
from lyn_tf.core.errors import LynError
from lyn_tf.core.web import Access, add_address, serve
from lyn_tf.review import table
from lyn_tf.runs import Run
from lyn_tf.runs.collecting import decisions_of, note_collection, open_collection
from lyn_tf.runs.config import Config
from lyn_tf.runs.of_folder import OF_A_FOLDER, runs_at
from lyn_tf.runs.overrides import OVERRIDES

_OUTCOMES = {
    "new": "new",
    "changed": "changed",
    "unchanged": "already there",
    "undecided": "left out for having no decision",
    "missing": "left out for naming no picture of the run",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run", metavar="FOLDER_OR_RUN", help="A folder of pictures, or a run.")
    moving = parser.add_mutually_exclusive_group()
    moving.add_argument(
        "--export",
        dest="exported",
        type=Path,
        metavar="FILE.csv",
        help="Write the answers as a table of image, label and decision, and serve no page.",
    )
    moving.add_argument(
        "--import",
        dest="imported",
        type=Path,
        metavar="FILE.csv",
        help="Add the answers of such a table, and serve no page.",
    )
    parser.add_argument(
        "--json", action="store_true", help="Print the counts of --export or --import as JSON."
    )
    add_address(parser, port=8766)
    add_settings(parser, Config, only=(*OVERRIDES, *OF_A_FOLDER))


def run(arguments: argparse.Namespace) -> None:
    if arguments.json and not (arguments.exported or arguments.imported):
        raise LynError("--json goes with --export or --import: add one, or leave it out")
    runs = runs_at(arguments.run, **given(arguments, Config))
    if arguments.exported:
        counts, text = _export(runs[0], arguments.exported)
    elif arguments.imported:
        leaves_out = getattr(arguments, "allow_missing", False)
        counts, text = _import(runs[0], arguments.imported, leaves_out)
    else:
        return _serve(runs, arguments.host, arguments.port)
    print(json.dumps(counts) if arguments.json else text)


def _serve(runs: Sequence[Run], host: str, port: int) -> None:
    from lyn_tf.review.pages import application
    from lyn_tf.review.session import Session

    run, session = runs[0], Session(runs)

    def build(access: Access) -> Flask:
        """Is called once the port is held, so a port in use is told of before any work."""
        session.start(on_failure=_thread.interrupt_main)
        return application(session.desk, access)

    with closing(session):
        serve(build, host, port, "lyn review")
    if run.exists():
        say(f"To train on the answers: lyn update {run.path}. To write them: lyn apply {run.path}")


def _export(run: Run, path: Path) -> tuple[dict[str, int], str]:
    table.check_export(path)
    try:
        collection = open_collection(run, is_its_own=True)
        decisions, examples = collection.decisions, collection.examples
    except LynError as error:
        if not (found := decisions_of(run)):
            raise
        say(f"The data cannot be read ({error}), so each picture has its name as of its answer.")
        decisions, examples = found, []
    count = table.export_answers(decisions, path, examples)
    return {"rows": count}, f"Answers written to {path}: {count:,}."


def _import(run: Run, path: Path, allow_missing: bool) -> tuple[dict[str, int], str]:
    rows = table.read_table(path, run.config.encoding)
    collection = open_collection(run, is_its_own=True, surveys=True)
    is_new = not collection.location.exists()
    counts = table.import_answers(collection, path, rows, allow_missing=allow_missing)
    note_collection(run, collection)
    if is_new and collection.location.exists():
        say(f"Every run on these pictures uses the answers in {collection.location.folder}.")
    told = [f"{counts[key]:,} {text}" for key, text in _OUTCOMES.items() if counts[key]]
    return {key: counts[key] for key in _OUTCOMES}, f"Answers in {path}: {', '.join(told) or 0}."
