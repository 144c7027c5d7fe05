"""`lyn rate`: a local page on which people judge captions blind."""

import argparse
from functools import partial
from pathlib import Path

from lyn_tf.app.cli.compare import add_systems, given_lineup, picture_settings
from lyn_tf.app.cli.flags import check_at_least
from lyn_tf.core.console import say
from lyn_tf.core.errors import LynError
from lyn_tf.core.web import add_address, serve
from lyn_tf.evaluation.rating.pages import application
from lyn_tf.evaluation.rating.planning import missing_systems, plan, trials_of_system
from lyn_tf.evaluation.rating.protocols import PROTOCOLS
from lyn_tf.evaluation.rating.study import Study, create_study
from lyn_tf.evaluation.reports.pictures import find_pictures

PROTOCOL = "likert"
SAMPLE = 50


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_systems(parser, "*")
    parser.add_argument(
        "--study",
        type=Path,
        default="ratings.sqlite",
        metavar="FILE",
        help="Holds the study and its answers. If it exists, it goes on. [%(default)s]",
    )
    parser.add_argument("--protocol", choices=PROTOCOLS, help=f"What is asked. [{PROTOCOL}]")
    parser.add_argument("--sample", type=int, metavar="N", help=f"Images to rate. [{SAMPLE}]")
    add_address(parser, port=8765)


def run(arguments: argparse.Namespace) -> None:
    check_at_least("--sample", arguments.sample, 2)
    is_new = bool(arguments.systems) and not arguments.study.exists()
    if is_new:
        lineup, protocol = given_lineup(arguments), arguments.protocol or PROTOCOL
        pictures = find_pictures(lineup, picture_settings(arguments))
        size = arguments.sample or SAMPLE
        drawn = plan(lineup, pictures, PROTOCOLS[protocol], size)
        create_study(arguments.study, protocol, size, drawn)
    study = Study(arguments.study)
    if not is_new:
        _check_same(study, arguments)
    answered = len({answer[:2] for answer in study.answers()})
    say(
        f"{study.path}: {study.protocol_name}, {len(study.images):,} images, "
        f"{len(study.trials):,} pages a rater. Pages answered so far: {answered:,}."
    )
    serve(partial(application, study), arguments.host, arguments.port, "lyn rate", study.token)
    say(f"For the results: lyn compare RUN... --ratings {study.path}")


def _check_same(study: Study, arguments: argparse.Namespace) -> None:
    held = None
    if arguments.protocol not in (None, study.protocol_name):
        held = f"a {study.protocol_name} study"
    elif arguments.sample not in (None, study.sample):
        held = f"a study with --sample {study.sample}"
    elif arguments.systems:
        lineup = given_lineup(arguments)
        if missing_systems(study, lineup) or not all(
            trials_of_system(study, each) for each in lineup.systems
        ):
            held = "a study of other captions"
    if held:
        raise LynError(f"{study.path} holds {held}: give a new --study, or that alone to go on")
