"""`lyn export`."""

import argparse
import shlex

from lyn_tf.app.api import export
from lyn_tf.app.cli.flags import add_settings, given
from lyn_tf.core.console import say
from lyn_tf.runs.config import DECODING, Config, names_in


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run", metavar="RUN", help="A run folder.")
    parser.add_argument("--to", metavar="DIR", help="Writes DIR/VERSION. [saved_models/RUN_NAME]")
    add_settings(parser, Config, only=("with_examples", *names_in(DECODING)))


def run(arguments: argparse.Namespace) -> None:
    version = export(arguments.run, arguments.to, **given(arguments, Config))
    print(version)
    say(f"To serve it: lyn serve {shlex.quote(str(version.parent))}")
