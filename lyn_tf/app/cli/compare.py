"""`lyn compare`: intervals, paired tests, analyses and a report, of runs and results files."""

import argparse
import shutil
from pathlib import Path
from typing import Any

from lyn_tf.app.cli.flags import add_settings, check_at_least, given
from lyn_tf.core.console import say
from lyn_tf.core.files import check_replaceable
from lyn_tf.data.reading import Reading
from lyn_tf.evaluation.rating.results import with_ratings
from lyn_tf.evaluation.rating.study import Study
from lyn_tf.evaluation.reports.comparison import compare
from lyn_tf.evaluation.reports.formats import OPENINGS, as_json, as_text
from lyn_tf.evaluation.reports.lineup import Lineup, read_lineup
from lyn_tf.evaluation.reports.pictures import gallery_pictures
from lyn_tf.evaluation.reports.writing import GALLERY_SIZE, write

_FILES = {"csv": "csv", "markdown": "md", "latex": "tex", "html": "html"}  # flag to format


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_systems(parser, "+")
    parser.add_argument(
        "--metrics", nargs="+", metavar="KEY", help="Only these. [all that need no new Java run]"
    )
    parser.add_argument(
        "--by", metavar="KEY", help="The metric that ranks and decides. [cider; precision_at_5]"
    )
    parser.add_argument(
        "--ratings", nargs="+", type=Path, default=[], metavar="FILE", help="Studies of `lyn rate`."
    )
    output = parser.add_argument_group("output")
    output.add_argument("--json", action="store_true", help="Print JSON in place of the tables.")
    for name in _FILES:
        output.add_argument(f"--{name}", type=Path, metavar="FILE", help="Also write this file.")
    output.add_argument(
        "--gallery",
        type=int,
        default=GALLERY_SIZE,
        metavar="N",
        help="The most images in the HTML. [%(default)s]",
    )


def run(arguments: argparse.Namespace) -> None:
    paths = {kind: path for name, kind in _FILES.items() if (path := getattr(arguments, name))}
    for kind, path in paths.items():
        check_replaceable(path, [OPENINGS[kind]], "comparison")
    check_at_least("--gallery", arguments.gallery, 0)
    studies = [Study(path) for path in arguments.ratings]
    metrics = " ".join(arguments.metrics or ()).replace(",", " ").split()
    lineup, shown = given_lineup(arguments), arguments.html and arguments.gallery
    pictures = gallery_pictures(lineup, picture_settings(arguments)) if shown else {}
    comparison = compare(lineup, metrics, arguments.by)
    for study in studies:
        comparison = with_ratings(comparison, study)
    write(comparison, paths, pictures, arguments.gallery)
    if paths:
        say(f"Wrote {', '.join(map(str, paths.values()))}.")
    if arguments.json:
        print(as_json(comparison), end="")
    else:
        print(as_text(comparison, shutil.get_terminal_size((100, 0)).columns))


def add_systems(parser: argparse.ArgumentParser, count: str) -> None:
    """The arguments that name systems and their data, which `lyn rate` shares."""
    parser.add_argument(
        "systems",
        nargs=count,
        type=Path,
        metavar="RUN",
        help="Run folders, and other systems' results files.",
    )
    parser.add_argument(
        "--split", help="Or an evaluation's --name. [test; val where the runs have only that]"
    )
    parser.add_argument(
        "--references", metavar="PATH", help="For results files. [those of the runs]"
    )
    parser.add_argument("--data", metavar="PATH", help="Where the runs' data now lies.")
    add_settings(parser, Reading)


def given_lineup(arguments: argparse.Namespace) -> Lineup:
    reading = Reading(**given(arguments, Reading))
    return read_lineup(arguments.systems, arguments.split, arguments.references, reading)


def picture_settings(arguments: argparse.Namespace) -> dict[str, Any]:
    has_runs = any(path.is_dir() for path in arguments.systems)
    data = arguments.data or (None if has_runs else arguments.references)
    return given(arguments, Reading) | ({"data": data} if data else {})
