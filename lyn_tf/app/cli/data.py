"""`lyn data`: says what a data set holds, and what was skipped."""

import argparse
import dataclasses
from contextlib import suppress
from typing import Any

from lyn_tf.app.cli.flags import add_settings, given
from lyn_tf.collection.collection import Collection
from lyn_tf.collection.location import Whereabouts
from lyn_tf.core.console import printable, say
from lyn_tf.core.errors import LynError
from lyn_tf.core.files import cache_folder
from lyn_tf.data import Dataset, sources
from lyn_tf.data.assembly import NoImages
from lyn_tf.data.listing import NoLabels
from lyn_tf.data.reading import Reading
from lyn_tf.data.summary import as_json, describe, record, summarize
from lyn_tf.data.tasks import CAPTIONS, TAGS, Task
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
    settings = given(arguments, Reading)
    reading, chosen = Reading(**settings), getattr(arguments, "collection", None)
    is_open = not (arguments.dump or arguments.json or "task" in settings)
    other = CAPTIONS if reading.task_entry.is_tagging else TAGS
    try:
        dataset = _read(arguments.path, reading, chosen)
        if not dataset.examples:
            raise NoLabels(f"{dataset.source} has no {reading.task_entry.kind}; check the path")
    except NoLabels as error:
        if not (found := _for_task(other, arguments.path, reading, chosen)):
            if not (is_open and (count := _bare_pictures(arguments.path, settings))):
                raise
            print(printable(f"{error}."))
            print(f"Without any, `lyn train` writes plain captions for its {count:,} images.")
            print("`lyn review` searches, tags and captions them.")
            return
        lack = f"{found.source} has no {reading.task_entry.kind} to learn from"
        if not is_open:
            count = len(found.examples)
            raise NoLabels(
                f"{lack}, but {count:,} of {count + len(found.unlabelled):,} images have "
                f"{other.kind}: give --task {other.name} for those"
            ) from None
        print(printable(f"{lack}. With --task {other.name}, it is read like this."), end="\n\n")
        print(describe(found, other.name))
        return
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


def _for_task(task: Task, path: list[str], reading: Reading, chosen: str | None) -> Dataset | None:
    """What the data holds for a task that was not asked for, if anything."""
    with suppress(LynError):
        if (dataset := _read(path, dataclasses.replace(reading, task=task.name), chosen)).examples:
            return dataset
    return None


def _bare_pictures(path: list[str], settings: dict[str, Any]) -> int:
    """How many pictures training would start from, if it can do without labels."""
    with suppress(LynError):
        dataset = sources.read(path, Config(data=tuple(path), **settings))
        return 0 if dataset.examples else len(dataset.unlabelled)
    return 0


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
