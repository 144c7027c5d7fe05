"""`lyn export`."""

import argparse

from lyn_tf.cli.flags import add_settings, given
from lyn_tf.config.config import Config
from lyn_tf.workflow.api import export
from lyn_tf.workflow.inputs import DECODING


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run", metavar="RUN", help="A run folder.")
    parser.add_argument("--to", metavar="DIR", help="Writes DIR/VERSION. [saved_models/RUN_NAME]")
    add_settings(parser, Config, only=DECODING)


def run(arguments: argparse.Namespace) -> None:
    print(export(arguments.run, arguments.to, **given(arguments, Config)))
