"""`lyn search`."""

import argparse
import json
from pathlib import Path

from lyn_tf.app.cli.flags import add_settings, check_at_least, given
from lyn_tf.app.library import Collection
from lyn_tf.app.searching import TOP
from lyn_tf.core.console import printable
from lyn_tf.runs.config import HARDWARE, Config, names_in
from lyn_tf.runs.overrides import READING


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run", metavar="FOLDER_OR_RUN", help="A folder of pictures, or a run.")
    parser.add_argument("words", nargs="*", metavar="WORDS", help='Such as "a red car".')
    parser.add_argument("--like", type=Path, metavar="PICTURE", help="Find pictures like this one.")
    parser.add_argument("--top", type=int, default=TOP, metavar="N", help="Results. [%(default)s]")
    parser.add_argument("--json", action="store_true", help="Print a line of JSON a picture.")
    settings = "data", *READING, "collection", "cache_dir", "encoder", *names_in(HARDWARE)
    add_settings(parser, Config, only=settings)


def run(arguments: argparse.Namespace) -> None:
    check_at_least("--top", arguments.top, 1)
    pictures = Collection(arguments.run, **given(arguments, Config))
    for row in pictures.search(" ".join(arguments.words), like=arguments.like, top=arguments.top):
        image, score = _typed(row.path) if row.path else row.image, row.score or 0.0
        if arguments.json:
            print(json.dumps({"image": image, "score": round(score, 4)}))
        else:
            print(f"{score:.3f}  {printable(image)}")


def _typed(path: Path) -> str:
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)
