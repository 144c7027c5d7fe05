"""`lyn score`: any system's captions or tags against the references of a data set."""

import argparse
import json

from lyn_tf.app.cli.flags import add_settings, given
from lyn_tf.core.console import say
from lyn_tf.core.errors import LynError
from lyn_tf.core.runtime import import_tensorflow
from lyn_tf.data.reading import Reading
from lyn_tf.data.tasks import CAPTION_METRICS, JUDGED, TAG_METRICS
from lyn_tf.evaluation.metrics import score_lists
from lyn_tf.evaluation.metrics.captions import checked_metrics
from lyn_tf.evaluation.metrics.submission import read_submission
from lyn_tf.evaluation.metrics.table import format_scores
from lyn_tf.runs.config import Config


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "results", metavar="RESULTS", help="A COCO results file, or a lists file (JSON Lines)."
    )
    parser.add_argument(
        "--references", metavar="PATH", required=True, help="Anything that `lyn data` reads."
    )
    parser.add_argument(
        "--split", choices=("train", "val", "test"), help="Score only the images of this split."
    )
    parser.add_argument(
        "--metrics",
        metavar="KEY",
        nargs="+",
        help="Which scores to give, such as cider oracle_cider bleu_4 meteor. "
        "[all but SPICE, image_match and fluency]",
    )
    parser.add_argument("--json", action="store_true", help="Print the scores as JSON.")
    add_settings(parser, Reading)


def run(arguments: argparse.Namespace) -> None:
    metrics = " ".join(arguments.metrics or ()).replace(",", " ").split()
    checked_metrics(metrics, (*CAPTION_METRICS, *JUDGED, *TAG_METRICS))  # before the data is read
    reading, path = Reading(**given(arguments, Reading)), arguments.results
    need_images = any(key.endswith("image_match") for key in metrics)
    submission = read_submission(path, arguments.references, reading, arguments.split, need_images)
    checked_metrics(metrics, submission.task.metrics)
    lists, references = submission.lists, submission.references
    of_text = [key for key in metrics if key not in JUDGED] if metrics else None
    scores = score_lists(submission.task, lists, references, of_text, submission.known)
    if metrics and metrics != of_text:
        import_tensorflow()
        from lyn_tf.evaluation.judges import judged

        more = judged(submission.examples, lists, metrics, Config())
        scores.values |= more.values
        scores.unavailable |= more.unavailable
    for key in (key for key in metrics if key in scores.unavailable):
        raise LynError(scores.unavailable[key])
    for note in submission.notes:
        say(note)
    values = scores.values | {"images": len(submission.lists)}
    if arguments.json:
        print(json.dumps(values | {"unavailable": scores.unavailable}, indent=2))
    else:
        print(format_scores(values, scores.unavailable))
