"""`lyn data`: says what a data set holds, and what was skipped."""

import argparse
import dataclasses

from lyn_tf.app.cli.flags import add_settings, given
from lyn_tf.collection.collection import Collection
from lyn_tf.collection.location import Whereabouts
from lyn_tf.core.console import say
from lyn_tf.core.errors import LynError
from lyn_tf.core.files import cache_folder
from lyn_tf.data import Dataset, sources
from lyn_tf.data.assembly import NoImages
from lyn_tf.data.reading import Reading
from lyn_tf.data.summary import as_json, describe, record, summarize
from lyn_tf.runs.config import Config


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "path",
        metavar="PATH",
        nargs="+",
        help="A file, a folder, tfds:NAME, builtin or toy. Several are read as one set.",
    )
    output = parser.add_mutually_exclusive_group()
    output.add_argument("--json", action="store_true", help="Print the summary as JSON.")
    output.add_argument(
        "--dump", action="store_true", help="Print each image's annotations as a line of JSON."
    )
    add_settings(parser, Reading)
    add_settings(parser, Config, only=["collection"])


def run(arguments: argparse.Namespace) -> None:
    reading = Reading(**given(arguments, Reading))
    dataset = _read(arguments.path, reading, getattr(arguments, "collection", None))
    if arguments.dump:
        for example in dataset.examples:
            print(as_json(record(example)))
        if dataset.skipped:
            say(f"Skipped {len(dataset.skipped):,}: run without --dump to see why.")
        for note in dataset.notes:
            say(note)
    elif arguments.json:
        print(as_json(summarize(dataset, reading.task), indent=2))
    else:
        print(describe(dataset, reading.task))


def _read(path: list[str], reading: Reading, chosen: str | None) -> Dataset:
    """With --allow-missing, annotations that have no images at all can still be looked at."""
    try:
        return _as_edited(Whereabouts(tuple(path), reading.images, chosen), reading)
    except NoImages as error:
        if not reading.allow_missing:
            raise NoImages(f"{error}, or see the text alone with --allow-missing") from None
    dataset = sources.read(path, reading, need_images=False)
    note = "None of the images was found, so this is the text alone. Training needs --images."
    return dataclasses.replace(dataset, notes=(*dataset.notes, note))


def _as_edited(asked: Whereabouts, reading: Reading) -> Dataset:
    """The labels in the files, less the machine's and those that a person removed from a field."""
    collection = Collection.read(asked, reading, cache_folder(None))
    if not (collection.join_others(keeps=False) or collection.location.exists()):
        return collection.dataset
    collection.survey()
    notes = (
        *collection.take_notes(),
        *collection.summary(),
        "Training adds the answers to these labels.",
    )
    if not (dataset := collection.dataset).examples:
        raise LynError(f"{dataset.source}: every label is the machine's or was removed; add some")
    return dataclasses.replace(dataset, notes=(*dataset.notes, *notes))
