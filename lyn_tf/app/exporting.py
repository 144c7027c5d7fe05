"""Exports a run, with no more of its training examples than it was asked to hold."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

from lyn_tf.core.console import say
from lyn_tf.runs import Run

if TYPE_CHECKING:
    from lyn_tf.pretrained.source import EncoderSource

OWN_SCORES = "val-export"  # the evaluation of the model as its export holds it


def why_no_export(run: Run) -> str | None:
    config = run.config
    if not config.method_entry.exports:
        return f"--method {config.method} has no model to serve; export another run"
    if config.method_entry.copies_examples and not config.with_examples:
        return (
            f"an export of --method {config.method} would hold your training examples; "
            f"to allow that, run `lyn export {run.path} --with-examples`"
        )
    return None


def lacks_own_scores(run: Run) -> bool:
    """Whether the run's export would be a model of its own that has not been scored."""
    exported = run.as_exported()
    is_another = exported.withholds_examples and not why_no_export(run)
    return (
        is_another
        and bool(run.training_examples)
        and not exported.scores_of(exported.model_digest())
    )


def export_if_asked(run: Run, source: "EncoderSource | None") -> Path | None:
    from lyn_tf.serving.publishing import publish

    if not (run.config.export and run.config.method_entry.exports):
        return None
    if reason := why_no_export(run):
        say(f"Nothing is exported: {reason}.")
        return None
    return publish(run, source, export_folder(run, run.config.export_to))


def export_folder(run: Run, given: str | os.PathLike[str] | None) -> Path:
    return Path("saved_models", run.name) if given is None else Path(given)
