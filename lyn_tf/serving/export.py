"""Writes a SavedModel that goes from encoded images, or from features, to text."""

import hashlib
import json
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import tensorflow as tf

from lyn_tf.core.at_load import exporting
from lyn_tf.core.files import atomic, cannot_write, sweep, write_json, write_text
from lyn_tf.methods.protocol import Exportable
from lyn_tf.methods.training_index import load_projection
from lyn_tf.pretrained.encoders import Encoder
from lyn_tf.runs import Run
from lyn_tf.serving.card import model_card
from lyn_tf.serving.fast_encoder import describe
from lyn_tf.serving.folders import ABOUT, WARM_UP, versions
from lyn_tf.serving.signatures import signatures
from lyn_tf.serving.warm_up import write_warm_up

VERSION = 2  # version 1 gives no `problem`, and decodes whatever it is sent


def current_export(folder: Path, model_digest: str) -> Path | None:
    """The newest version, if it already holds this model, whole and in today's format."""
    for newest in versions(folder)[-1:]:
        with suppress(OSError, ValueError, KeyError, TypeError):
            about = json.loads((newest / ABOUT).read_bytes())
            is_current = (about["version"], about["model"]) == (VERSION, model_digest)
            if is_current and "fast_encoder" in about and about["files"] == checksums(newest):
                return newest
    return None


def checksums(export: Path) -> dict[str, str]:
    """The SHA-256 of each file that a server reads."""
    found = {}
    for path in [export / "saved_model.pb", export / WARM_UP, *export.glob("variables/variables*")]:
        with path.open("rb") as file:
            found[path.name] = hashlib.file_digest(file, "sha256").hexdigest()
    return found


def write_export(
    folder: Path, predictor: Exportable, encoder: Encoder | None, run: Run, scored: Run
) -> Path:
    """Adds the next version to `folder`. Without an encoder, the export takes features.

    `scored` is `run`, or the one that held pictures out before `run` was fitted to them all.
    """
    projection, width = load_projection(run), run.description.width
    model_digest = run.model_digest()
    module = tf.Module()
    with exporting() as module.initializer:
        table = signatures(predictor, projection, encoder, width)
    module.weights = predictor.variables + (encoder.variables if encoder else [])
    module.weights += [weight.value for weight in projection.weights] + module.initializer.variables
    about: dict[str, Any] = {"version": VERSION, "model": model_digest, "width": width}
    about["fast_encoder"] = describe(encoder, module)
    rows = table["encode"].structured_outputs["features"].shape[1] if encoder else 1
    card = model_card(run, scored, predictor.kind, table)
    options = tf.saved_model.SaveOptions(experimental_custom_gradients=False)

    sweep(folder)
    target = folder / str(max((int(path.name) for path in versions(folder)), default=0) + 1)
    with atomic(target) as draft:
        draft.mkdir()
        try:
            with plain_path(draft) as saved:
                tf.saved_model.save(module, saved, table, options)
                (draft / ABOUT.parent).mkdir()
                write_warm_up(f"{saved}/{WARM_UP}", table, rows, width)
        except tf.errors.OpError as error:
            raise cannot_write(target, error.message.splitlines()[0][:200]) from error
        write_text(draft / "README.md", card)
        write_json(draft / ABOUT, about | {"files": checksums(draft)})
    return target


@contextmanager
def plain_path(folder: Path) -> Iterator[str]:
    """A name for `folder`, or for a link to it, in which TensorFlow finds no pattern to expand."""
    name = folder.absolute().as_posix()
    if name.isascii() and set(name).isdisjoint("*?[]\\"):
        yield name
        return
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "model").symlink_to(folder.absolute(), target_is_directory=True)
        yield f"{scratch}/model"
