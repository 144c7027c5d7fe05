"""`lyn train`."""

import argparse
import itertools
import json
import os
import shlex
from pathlib import Path
from typing import Any

from lyn_tf.app.api import Fitted, fit
from lyn_tf.app.cli.flags import add_settings, given
from lyn_tf.core.console import printable
from lyn_tf.evaluation.metrics.table import format_scores
from lyn_tf.runs import Run
from lyn_tf.runs.config import Config
from lyn_tf.runs.registry import METHODS

# The settings that --help shows.
USUAL = (
    *("data", "images", "task", "max_images", "extra_tags", "out", "init_from", "export_to"),
    *("preset", "method", "encoder", "decoder", "epochs", "seed"),
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    _add_own_flags(parser)
    add_settings(parser, Config, shown=USUAL)
    parser.usage = "%(prog)s [--data PATH] [--task NAME] [--out RUN] [other settings]"
    parser.epilog = "--help-all shows the other settings, and says what each method is."


class _HelpAll(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: Any, **__: Any) -> None:
        methods = "\n".join(f"  {name:<22}{each.summary}" for name, each in METHODS.items())
        whole = argparse.ArgumentParser(
            parser.prog,
            parser.usage,
            parser.description,
            f"methods:\n{methods}",
            formatter_class=argparse.RawDescriptionHelpFormatter,
        )
        _add_own_flags(whole)
        add_settings(whole, Config)
        whole.print_help()
        parser.exit()


def _add_own_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--config", metavar="FILE", help="A TOML file of settings. Flags win.")
    parser.add_argument("--json", action="store_true", help="Print the summary as JSON.")
    parser.add_argument("--help-all", action=_HelpAll, nargs=0, help="Show every setting.")


def run(arguments: argparse.Namespace) -> None:
    flags = given(arguments, Config)
    fitted = fit(
        Config.from_file(arguments.config, **flags) if arguments.config else Config(**flags)
    )
    if arguments.json:
        paths = {"run": str(fitted.run), "export": fitted.export and str(fitted.export)}
        print(json.dumps(paths | {"metrics": fitted.metrics}))
    elif fitted.metrics:
        _summarize(fitted)
    elif fitted.export:
        print(f"The export is in {_typed(fitted.export)}.")


def _summarize(fitted: Fitted) -> None:
    folder = Run(fitted.run)
    scores = {key: value for key, value in fitted.metrics.items() if isinstance(value, int | float)}
    print(f"\nOn the {scores.pop('images'):,} validation images:\n{format_scores(scores, {})}\n")
    with (folder.evaluation("val") / "lists.jsonl").open(encoding="utf-8") as lines:
        for entry in map(json.loads, itertools.islice(lines, 3)):
            labels = entry[folder.task.kind]
            labels = [", ".join(labels[:5])] if folder.task.is_tagging else labels[:3]
            print("\n  ".join(map(printable, [entry["image"], *labels])))
    inputs = "FEATURES" if folder.description.encoder is None else "IMAGE..."
    print(
        "\n" + (f"The export is in {_typed(fitted.export)}. " if fitted.export else "") + "Next:\n"
        f"  lyn evaluate {_typed(folder.path)}\n"
        f"  lyn predict {_typed(folder.path)} {inputs}"
    )
    if fitted.export:
        print(f"  lyn serve {_typed(fitted.export.parent)}")
    if folder.tensorboard.is_dir():
        print(f"  tensorboard --logdir {_typed(folder.tensorboard)}")


def _typed(path: Path) -> str:
    """A path as one would type it here."""
    text = str(path).removeprefix(f"{Path.cwd()}{os.sep}")
    return shlex.quote(f"./{text}" if text.startswith("-") else text)
