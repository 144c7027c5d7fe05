"""`lyn predict`."""

import argparse
import csv
import dataclasses
import io
import json
from pathlib import Path

from lyn_tf.cli.flags import add_settings, given
from lyn_tf.config.config import INPUT_PATHS, Config
from lyn_tf.console import printable, progress, say
from lyn_tf.datasets import Example, Skipped, find_images, read, read_features
from lyn_tf.errors import LynError
from lyn_tf.files import write_text
from lyn_tf.runs import Run
from lyn_tf.workflow.api import load
from lyn_tf.workflow.inputs import DECODING, HARDWARE, overridden
from lyn_tf.workflow.model import each_prediction

FEATURE_SUFFIXES = (".npy", ".npz", ".tsv")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="RUN_OR_EXPORT")
    parser.add_argument(
        "inputs", nargs="*", metavar="IMAGE_OR_DIR", help="Images, folders or feature files."
    )
    parser.add_argument("--top", type=int, default=5, metavar="K", help="Captions an image. [5]")
    parser.add_argument(
        "--unlabelled", action="store_true", help="The run's images that have no annotation."
    )
    output = parser.add_mutually_exclusive_group()
    output.add_argument("--json", action="store_true", help="Print one JSON object an image.")
    output.add_argument("--csv", metavar="FILE", help="Write a table for a spreadsheet.")
    add_settings(parser, Config, only=(*INPUT_PATHS, *DECODING, *HARDWARE))


def run(arguments: argparse.Namespace) -> None:
    overrides = given(arguments, Config)
    examples = [example for path in arguments.inputs for example in _examples(path)]
    if arguments.unlabelled:
        config = overridden(Run(arguments.model), overrides)
        examples += read(config.data, config).unlabelled
        if not examples:
            raise LynError(f"every image of {arguments.model} has an annotation: name other images")
    if not examples:
        raise LynError("nothing to caption: name images or folders, or give --unlabelled")
    if arguments.csv:
        _check_replaceable(Path(arguments.csv))
    results = each_prediction(load(arguments.model, **overrides), examples, arguments.top)

    rows, skipped = [], []
    with progress("Captioning", len(examples), shown=bool(arguments.csv)) as advance:
        for example, result in zip(examples, results, strict=True):
            advance(1)
            if isinstance(result, Skipped):
                skipped.append(result)
                continue
            pairs = list(zip(result.captions, result.scores, strict=True))
            if arguments.csv:
                rows += [(example.name, rank, *pair) for rank, pair in enumerate(pairs, 1)]
            elif arguments.json:
                print(json.dumps({"image": example.name} | dataclasses.asdict(result)))
            else:
                print(printable(example.name))
                print("\n".join(f"{score:8.2f}  {printable(text)}" for text, score in pairs))
    if len(skipped) == len(examples):
        raise LynError(f"{skipped[0].place}: {skipped[0].reason}; give an image that opens")
    for entry in skipped:
        say(f"Skipped {entry.place}: {entry.reason}.")
    if arguments.csv:
        _write_csv(Path(arguments.csv), rows)
        say(f"Wrote captions for {len(examples) - len(skipped):,} images to {arguments.csv}.")


def _examples(name: str) -> list[Example]:
    path = Path(name)
    if path.is_dir():
        if not (images := find_images(path)):
            raise LynError(f"{name} holds no images: give a folder of JPEG, PNG or similar files")
        return [Example(str(image), "", (), image) for image in images]
    if not path.exists():
        raise LynError(f"{name}: no such file or folder; check the path")
    if path.suffix.lower() in FEATURE_SUFFIXES:
        return [Example(key, "", (), features=rows) for key, rows in read_features(path).items()]
    return [Example(name, "", (), path)]


_HEADER = "\ufeffimage,rank,caption,score\r\n"  # the mark tells Excel that the file is UTF-8


def _check_replaceable(path: Path) -> None:
    """A slip of the hand must not replace someone's annotations."""
    if path.is_file() and path.stat().st_size:
        with path.open("rb") as file:
            if file.readline(100) != _HEADER.encode():
                raise LynError(f"{path} exists and holds something else: give --csv a new name")


def _write_csv(path: Path, rows: list[tuple[str, int, str, float]]) -> None:
    def as_text(cell: str) -> str:
        """A spreadsheet would run a cell that begins like a formula."""
        return f"'{cell}" if cell.lstrip().startswith(tuple("=+-@")) else cell

    table = io.StringIO()
    csv.writer(table).writerows(
        (as_text(name), rank, as_text(text), round(score, 4)) for name, rank, text, score in rows
    )
    write_text(path, _HEADER + table.getvalue())
