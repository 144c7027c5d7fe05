"""Reads data sets in the formats that people have, all into the same records."""

import gc
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from lyn_tf.config.reading import Reading
from lyn_tf.datasets.assembly import NoImages, assemble
from lyn_tf.datasets.features import read_features
from lyn_tf.datasets.folders import read_path
from lyn_tf.datasets.images import IMAGE_SUFFIXES, find_images
from lyn_tf.datasets.records import SPLITS, Dataset, Example, Skipped
from lyn_tf.datasets.selection import select
from lyn_tf.errors import LynError

__all__ = [
    "IMAGE_SUFFIXES",
    "SPLITS",
    "Dataset",
    "Example",
    "NoImages",
    "Skipped",
    "find_images",
    "read",
    "read_features",
    "select",
]

_DEFAULTS = Reading()


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Reading makes millions of objects and no cycles, which the collector would search in vain."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()


def read(
    source: str | os.PathLike[str] | None, reading: Reading = _DEFAULTS, *, need_images: bool = True
) -> Dataset:
    """Reads a file, a folder, `tfds:NAME`, `toy`, or with no source the built-in scenes.

    With `need_images=False` only the annotations are read, and none is dropped for its image.
    """
    name = "builtin" if source is None else os.fspath(source)
    if source is None or (name == "builtin" and not Path(name).exists()):
        from lyn_tf.datasets import scenes

        return scenes.dataset(reading.task)
    if name == "toy" and not Path(name).exists():
        from lyn_tf.datasets import toy

        return toy.dataset()
    if reading.images is not None and not Path(reading.images).is_dir():
        raise LynError(f"--images {reading.images}: no such folder; check the path")
    if name.startswith("tfds:"):
        from lyn_tf.datasets import tfds

        listing = tfds.read(name.removeprefix("tfds:"), reading)
    elif name and (Path(name).is_file() or Path(name).is_dir()):
        with _collector_paused():
            listing = read_path(Path(name), reading)
    else:
        raise LynError(f"{name}: no such file or folder; check the path")
    with _collector_paused():
        return assemble(listing, name, reading, need_images=need_images)
