"""Holds a trained captioner against the simplest baseline."""

from typing import Any

from lyn_tf.baselines.retrieval.predictors import Nearest
from lyn_tf.core.console import say
from lyn_tf.evaluation.metrics.captions import best_cider
from lyn_tf.methods.training_index import TrainingIndex
from lyn_tf.pretrained.extraction import Encoded
from lyn_tf.runs import Run
from lyn_tf.transfer.projection import Projection


def warn_if_beaten(run: Run, train: Encoded, val: Encoded, metrics: dict[str, Any]) -> None:
    """Says so if a trained captioner does no better than copying its nearest image's caption."""
    if not (run.config.method_entry.trains_task_model and metrics.get("cider") is not None):
        return
    if len(val.examples) < 2:  # the CIDEr of one picture is always 0
        return
    index = TrainingIndex(run, Projection.of(train.features, 1), frozen=True)
    copied = [found.labels for found in Nearest(run, index, 1).predict(val.features)]
    theirs = best_cider(copied, [example.annotations for example in val.examples])
    if metrics["cider"] <= theirs:
        say(
            f"Warning: this model's validation CIDEr, {metrics['cider']:.3f}, is no higher than "
            f"the {theirs:.3f} of copying the nearest training image's caption. Label more images, "
            "or try --method consensus."
        )
