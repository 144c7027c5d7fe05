"""`lyn review`: a local page on which the user answers a run's suggestions."""

import argparse
import json
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from flask import Flask

from lyn_tf.app.cli.flags import add_settings, given
from lyn_tf.collection.collection import Collection
from lyn_tf.core.console import say
from lyn_tf.core.errors import LynError
from lyn_tf.core.runtime import import_tensorflow
from lyn_tf.core.web import Access, add_address, serve
from lyn_tf.review import table
from lyn_tf.review.captions import CaptionReview
from lyn_tf.review.pages import application
from lyn_tf.review.state import Review
from lyn_tf.review.tags import TagReview
from lyn_tf.runs import Run
from lyn_tf.runs.collecting import decisions_of, note_collection, open_collection
from lyn_tf.runs.config import Config
from lyn_tf.runs.deleted import deleted_labels
from lyn_tf.runs.overrides import OVERRIDES

_OUTCOMES = {
    "new": "new",
    "changed": "changed",
    "unchanged": "already there",
    "undecided": "left out for having no decision",
    "missing": "left out for naming no picture of the run",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run", metavar="RUN", help="A run folder.")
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
    add_settings(parser, Config, only=OVERRIDES)


def run(arguments: argparse.Namespace) -> None:
    if arguments.json and not (arguments.exported or arguments.imported):
        raise LynError("--json goes with --export or --import: add one, or leave it out")
    opened = Run(arguments.run).with_settings(**given(arguments, Config))
    if arguments.exported:
        counts, text = _export(opened, arguments.exported)
    elif arguments.imported:
        leaves_out = getattr(arguments, "allow_missing", False)
        counts, text = _import(opened, arguments.imported, leaves_out)
    else:
        return _serve(opened, arguments.host, arguments.port)
    print(json.dumps(counts) if arguments.json else text)


def _serve(run: Run, host: str, port: int) -> None:
    opened, closing = list[Collection](), ExitStack()

    def build(access: Access) -> Flask:
        """Is called once the port is held, so a port in use is told of before any encoding."""
        opened.append(collection := open_collection(run, is_its_own=True, surveys=True))
        import_tensorflow(run.config.onednn)
        from lyn_tf.review.auditing import audit

        review, folder = open_review(run, collection), collection.location.folder
        closing.callback(review.close)
        say(f"{run.path}: {len(review.order):,} pictures. Answers go to {folder}.")
        named = {"title": run.name, "noun": run.task.label}
        return application(review, access, **named, audit=partial(audit, run))

    run.require_model()
    with closing:
        serve(build, host, port, "lyn review")
    note_collection(run, opened[0])
    say(f"To train on the answers: lyn update {run.path}. To write them: lyn apply {run.path}")


def open_review(run: Run, collection: Collection) -> Review:
    """Encodes the pictures that the feature store lacks, and loads the run's model."""
    from lyn_tf.review.caption_writer import CaptionWriter
    from lyn_tf.tags.suggesting import TagSuggester

    if run.config.features and not any(example.image for example in collection.examples):
        raise LynError(
            f"{run.path} was trained on --features, and the page needs the pictures: "
            "give their folder with --images"
        )
    if run.task.is_tagging:
        return TagReview(
            collection, TagSuggester(run, collection), deleted_labels(run, collection.examples)
        )
    return CaptionReview(collection, CaptionWriter(run, collection))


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
