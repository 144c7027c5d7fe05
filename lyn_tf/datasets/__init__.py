"""Reads data sets in the formats that people have, all into the same records."""

import importlib
import os
from pathlib import Path

from lyn_tf.config.reading import Reading
from lyn_tf.datasets.records import SPLITS, Dataset, Example, Skipped
from lyn_tf.datasets.selection import select
from lyn_tf.errors import LynError
from lyn_tf.textfiles import read_text

__all__ = ["SPLITS", "Dataset", "Example", "Skipped", "read", "select"]

_DEFAULT = Reading()


def read(
    source: str | os.PathLike[str] | None, reading: Reading = _DEFAULT, *, need_images: bool = True
) -> Dataset:
    """Reads a Flickr8k folder, or with no source the built-in set."""
    if source is None or (source == "builtin" and not Path(source).exists()):
        return importlib.import_module("lyn_tf.datasets.scenes").dataset()
    folder = Path(source)
    if not (folder / "Flickr8k.token.txt").is_file():
        raise LynError(f"{source}: no Flickr8k.token.txt there; check the path")
    splits = {
        name: split
        for split, word in zip(SPLITS, ("train", "dev", "test"), strict=True)
        for name in read_text(folder / f"Flickr_8k.{word}Images.txt").split()
    }
    texts: dict[str, list[str]] = {}
    for line in read_text(folder / "Flickr8k.token.txt").splitlines():
        key, text = line.split("\t", 1)
        texts.setdefault(key.rpartition("#")[0], []).append(text.strip())
    images = Path(reading.images or folder / "images")
    examples = tuple(
        Example(name, splits[name], tuple(texts[name]), images / name if need_images else None)
        for name in sorted(splits)
    )
    return Dataset(os.fspath(source), "Flickr token file", examples)
