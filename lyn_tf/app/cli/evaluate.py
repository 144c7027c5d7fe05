"""`lyn evaluate`."""

import argparse
import json

from lyn_tf.app.api import evaluate_into
from lyn_tf.app.cli.flags import add_settings, given
from lyn_tf.core.errors import LynError
from lyn_tf.evaluation import METRICS, ON_REQUEST
from lyn_tf.evaluation.metrics.captions import checked_metrics
from lyn_tf.evaluation.metrics.table import format_scores
from lyn_tf.runs.config import Config
from lyn_tf.runs.overrides import OVERRIDES


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run", metavar="RUN", help="A run folder.")
    parser.add_argument("--split", default="test", help="train, val or test. [test]")
    parser.add_argument(
        "--metrics",
        nargs="+",
        metavar="KEY",
        help=f"Of: {', '.join(METRICS)}. [all but {', '.join(ON_REQUEST)}]",
    )
    parser.add_argument(
        "--name", help="Write RUN/eval/NAME. [the split; for other data, with a hash]"
    )
    parser.add_argument("--json", action="store_true", help="Print metrics.json.")
    add_settings(parser, Config, only=OVERRIDES)


def run(arguments: argparse.Namespace) -> None:
    asked = arguments.run, arguments.split, arguments.metrics, arguments.name
    result, folder = evaluate_into(*asked, given(arguments, Config))
    for key in arguments.metrics or ():
        if key in result["unavailable"]:
            raise LynError(f"{key}: {result['unavailable'][key]}")
    if arguments.json:
        print(json.dumps(result))
        return
    shown = [key for key in checked_metrics(arguments.metrics or METRICS, METRICS) if key in result]
    reasons = {key: reason for key, reason in result["unavailable"].items() if key in shown}
    print(f"On the {result['images']:,} images of the {arguments.split} split:")
    print(format_scores({key: result[key] for key in shown}, reasons))
    print(f"Predictions and scores are in {folder}.")
