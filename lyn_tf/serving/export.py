"""Writes a SavedModel that goes from encoded images, or from features, to text."""

import json
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import tensorflow as tf

from lyn_tf.files import atomic, write_json
from lyn_tf.systems.protocol import Exportable
from lyn_tf.vision.encoders import Encoder
from lyn_tf.vision.extraction import stored_form
from lyn_tf.vision.pixels import decode

VERSION = 1
ABOUT = Path("assets.extra", "lyn_tf.json")
_PATTERN_CHARACTERS = frozenset("*?[]\\")


def versions(folder: Path) -> list[Path]:
    """The numbered folders in `folder`, oldest first."""
    found = folder.iterdir() if folder.is_dir() else ()
    numbered = [path for path in found if path.name.isascii() and path.name.isdigit()]
    return sorted(numbered, key=lambda path: int(path.name))


def current_export(folder: Path, model_digest: str) -> Path | None:
    """The newest version, if it already holds this model."""
    for newest in versions(folder)[-1:]:
        about = newest / ABOUT
        if about.is_file() and json.loads(about.read_bytes()).get("model") == model_digest:
            return newest
    return None


def write_export(
    system: Exportable, encoder: Encoder | None, width: int, folder: Path, model_digest: str
) -> Path:
    """Adds the next version to `folder`. Without an encoder, the export takes features."""
    module = tf.Module()
    module.weights = system.variables + (encoder.variables if encoder else [])
    serve = _from_images(system, encoder) if encoder else _from_features(system, width)
    number = max((int(path.name) for path in versions(folder)), default=0) + 1
    # TensorFlow reads parts of a path as patterns, so the model is first saved under a plain one.
    with atomic(folder / str(number)) as draft, tempfile.TemporaryDirectory() as scratch:
        tf.saved_model.save(module, f"{scratch}/model", signatures={"serving_default": serve})
        shutil.move(f"{scratch}/model", draft)
        write_json(draft / ABOUT, {"version": VERSION, "model": model_digest, "width": width})
    return folder / str(number)


@contextmanager
def plain_path(folder: Path) -> Iterator[str]:
    """A name for `folder` that TensorFlow takes literally."""
    name = folder.absolute().as_posix()
    if name.isascii() and _PATTERN_CHARACTERS.isdisjoint(name):
        yield name
        return
    with tempfile.TemporaryDirectory() as scratch:
        yield shutil.copytree(folder, f"{scratch}/model")


def _from_images(system: Exportable, encoder: Encoder) -> Callable[..., Any]:
    size = encoder.key.size

    @tf.function(input_signature=[tf.TensorSpec([None], tf.string, name="image")])
    def serve(image: tf.Tensor) -> dict[str, tf.Tensor]:
        pixels = tf.map_fn(
            lambda data: decode(data, size),
            image,
            fn_output_signature=tf.TensorSpec([size, size, 3]),
        )
        rows = stored_form(encoder.encode(pixels))
        return system.serve(rows[:, 0], rows[:, 1:], tf.ones_like(rows[:, 1:, 0], tf.bool))

    return serve


def _from_features(system: Exportable, width: int) -> Callable[..., Any]:
    @tf.function(input_signature=[tf.TensorSpec([None, None, width], name="features")])
    def serve(features: tf.Tensor) -> dict[str, tf.Tensor]:
        """[B, regions, width]. Rows of zeros at the end are padding."""
        filled = tf.cast(tf.reduce_any(features != 0, -1), tf.int32)
        mask = (tf.cumsum(filled, 1, reverse=True) > 0) | (tf.range(tf.shape(features)[1]) == 0)
        counts = tf.reduce_sum(tf.cast(mask, tf.float32), 1, keepdims=True)
        return system.serve(tf.reduce_sum(features, 1) / counts, features, mask)

    return serve
