"""`lyn update`."""

import argparse
import dataclasses
import json

from tabulate import tabulate

from lyn_tf.app.cli.flags import add_settings, given
from lyn_tf.app.updating import SETTINGS, Comparison, Updated, update, use
from lyn_tf.core.console import printable
from lyn_tf.runs.config import Config


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run", metavar="RUN", help="A run folder.")
    choice = parser.add_mutually_exclusive_group()
    choice.add_argument(
        "--allow-worse", action="store_true", help="Take the new model even if it is clearly worse."
    )
    choice.add_argument(
        "--use",
        type=int,
        metavar="N",
        help="Train nothing, but export model N and put it in use. That of `lyn train` is 0.",
    )
    parser.add_argument("--json", action="store_true", help="Print the summary as JSON.")
    add_settings(parser, Config, only=SETTINGS)


def run(arguments: argparse.Namespace) -> None:
    settings = given(arguments, Config)
    if arguments.use is None:
        done = update(arguments.run, allow_worse=arguments.allow_worse, **settings)
    else:
        done = use(arguments.run, arguments.use, **settings)
    if arguments.json:
        print(json.dumps(dataclasses.asdict(done), default=str))
    elif arguments.use is None and done.trained is None:
        print(f"Nothing is new since model {done.in_use}, which stays in use.")
    else:
        if done.comparison:
            print(_table(done, done.comparison))
        print(_verdict(done))


def _table(done: Updated, comparison: Comparison) -> str:
    before, after = comparison.before, comparison.after
    rows = [
        (key + " (decides)" * (key == comparison.metric), before[key], value, value - before[key])
        for key, value in after.items()
        # Each model has its own vocabulary, so their likelihoods do not compare.
        if isinstance(value, float) and isinstance(before.get(key), float) and key != "nll"
    ]
    headers = "", f"before ({done.earlier})", f"after ({done.trained})", "change"
    table = tabulate(rows, headers, tablefmt="plain", floatfmt=("", ".4f", ".4f", "+.4f"))
    return f"\nOn the same {after['images']:,} held-out images:\n{table}\n"


def _verdict(done: Updated) -> str:
    if done.comparison and done.in_use != done.trained:
        return (
            f"Model {done.trained} has a clearly lower {done.comparison.metric}, so it is not "
            f"exported, and model {done.in_use} stays in use.\n"
            "To take it all the same, add --allow-worse. That trains nothing again."
        )
    text = f"Model {done.in_use} is in use"
    text += f", and exported to {printable(str(done.export))}." if done.export else "."
    if (told := done.comparison) and told.after[told.metric] < told.before[told.metric]:
        text += " Its score is lower, but within chance on these images." * (not told.is_worse)
    return text + f" To go back, give --use {done.earlier}." * (done.earlier != done.in_use)
