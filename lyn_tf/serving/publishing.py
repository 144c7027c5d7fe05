"""Exports a run's model as the next version of a folder."""

from pathlib import Path

from lyn_tf.methods import method_module
from lyn_tf.pretrained.encoding import as_trained
from lyn_tf.pretrained.source import EncoderSource
from lyn_tf.runs import Run
from lyn_tf.serving.configuring import configure
from lyn_tf.serving.export import current_export, write_export


def publish(run: Run, source: EncoderSource | None, to: Path) -> Path:
    """Adds a version to the folder `to`, unless its newest is this very model."""
    scored = run.as_exported()
    run = scored.shipped()
    if not (version := current_export(to, run.model_digest())):
        run, module = run.with_settings(precision="float32", xla=False), method_module(run.config)
        load = module.load_exported if run.config.method_entry.exported_part else module.load
        encoder = as_trained(run, source).encoder("float32") if source else None
        version = write_export(to, load(run), encoder, run, scored)
    configure(to)
    return version
