"""The command line. Each command is a module with `add_arguments(parser)` and `run(arguments)`."""

import argparse
import importlib
import io
import os
import signal
import sys
from collections.abc import Sequence
from typing import Any, NoReturn

from lyn_tf import __version__
from lyn_tf.core.console import say
from lyn_tf.core.errors import LynError
from lyn_tf.core.settings import suggestion

COMMANDS = {
    "review": "Serve a local page on which you search, tag and caption a folder of pictures.",
    "search": "Find pictures by words, or by another picture.",
    "data": "Say what a data set holds, and what was skipped.",
    "train": "Encode, train, evaluate on validation data and export. Run it again to resume.",
    "evaluate": "Score a run on a split.",
    "predict": "Caption or tag images with a run or an export.",
    "audit": "List what is probably wrong in a run's labels, the worst first.",
    "update": "Train a run again on your answers and on new or changed files.",
    "apply": "Write accepted labels back to sidecars, the pictures or a table.",
    "export": "Write a run as a SavedModel for TF Serving.",
    "serve": "Answer REST and gRPC requests with an export, as TF Serving does.",
    "score": "Score any system's captions against references.",
    "run": "Run an experiment: a grid of settings and seeds, then its table and plots.",
    "compare": "Compare systems, with intervals, paired tests and a report.",
    "rate": "Serve a local page on which people judge captions blind.",
    "order": "Learn the order of the adjectives before a noun, and sort them.",
}


class Store(argparse.Action):
    """Keeps a flag's value. Given again, a list grows, and a single value is replaced aloud."""

    def __call__(self, parser: Any, namespace: Any, values: Any, name: str | None = None) -> None:
        if self.dest in parser.typed:
            before = getattr(namespace, self.dest)
            if isinstance(values, list):
                values = before + values
            elif before != values:
                say(f"{name} takes one value, so {values} is used and {before} is not.")
        parser.typed.add(self.dest)
        setattr(namespace, self.dest, values)


class Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.typed: set[str] = set()
        self.register("action", None, Store)

    def error(self, message: str) -> NoReturn:
        raise LynError(f"{message}; see `{self.prog} --help`")


def main(argv: Sequence[str] | None = None) -> int:
    """Runs a command and returns its exit status."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)  # to stop as Ctrl-C does
    try:
        _dispatch(list(sys.argv[1:] if argv is None else argv))
        sys.stdout.flush()
    except BrokenPipeError:  # the reader, such as `head`, has had enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except LynError as error:
        say(f"error: {error}")
        return 2
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        cause = error.strerror or error
        say(f"error: {place}{cause}; mend that and run the command again")
        return 2
    except KeyboardInterrupt:
        say("Interrupted. The same command goes on from what was saved.")
        return 130
    finally:
        signal.signal(signal.SIGTERM, before)
    return 0


def _dispatch(argv: list[str]) -> None:
    if not argv or argv[0] in ("-h", "--help"):
        print("usage: lyn COMMAND [--help]\n\nLearn many captions of an image from one.\n")
        for name, summary in COMMANDS.items():
            print(f"  {name:<10}{summary}")
        return
    name = argv[0]
    if name == "--version":
        print(__version__)
        return
    if name not in COMMANDS:
        raise LynError(
            f"unknown command {name!r}{suggestion(name, COMMANDS)}: "
            f"choose from {', '.join(COMMANDS)}"
        )
    command = importlib.import_module(f"lyn_tf.app.cli.{name}")
    parser = Parser(prog=f"lyn {name}", description=COMMANDS[name], allow_abbrev=False)
    command.add_arguments(parser)
    command.run(parser.parse_args(argv[1:]))
