"""Reads whatever `--data` names into one `Dataset`."""

import gc
import os
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

from lyn_tf.core.errors import LynError
from lyn_tf.core.extras import require_extra
from lyn_tf.core.settings_files import is_named_set
from lyn_tf.data.assembly import assemble, located
from lyn_tf.data.folders import read_path
from lyn_tf.data.images import names_near
from lyn_tf.data.joining import joined
from lyn_tf.data.listing import Listing
from lyn_tf.data.reading import Reading
from lyn_tf.data.records import Dataset

Source = str | os.PathLike[str]

_DEFAULTS = Reading()


@contextmanager
def collector_paused() -> Iterator[None]:
    """Reading makes millions of objects and no cycles, which the collector would search in vain."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()


def read(
    source: Source | Collection[Source] | None,
    reading: Reading = _DEFAULTS,
    *,
    need_images: bool = True,
) -> Dataset:
    """Reads a file, a folder, `tfds:NAME`, `toy`, or with no source the built-in scenes.

    Several sources are read as one set. With `need_images=False` only the annotations are read,
    and none is dropped for its image.
    """
    names = _names("builtin" if source is None else source)
    if source is None or (names == ["builtin"] and is_named_set("builtin")):
        from lyn_tf.data import scenes

        return scenes.dataset(reading.task)
    if names == ["toy"] and is_named_set("toy"):
        from lyn_tf.data import toy

        return toy.dataset()
    if reading.images is not None and not Path(reading.images).is_dir():
        raise LynError(f"--images {reading.images}: no such folder; check the path")
    for name in names:
        is_there = name and (Path(name).is_file() or Path(name).is_dir())
        if not (is_there or name.startswith("tfds:")):
            fix = "give it alone" if is_named_set(name) else "check the path"
            raise LynError(f"{name}: no such file or folder; {fix}")
    try:
        parts = {name: _located(name, reading, need_images) for name in names}
    finally:
        names_near.cache_clear()
    with collector_paused():
        listing = joined(parts, reading) if len(parts) > 1 else parts[names[0]]
        return assemble(listing, " + ".join(names), reading)


def _names(source: Source | Collection[Source]) -> list[str]:
    if isinstance(source, str | os.PathLike):
        return [os.fspath(source)]
    names = list(dict.fromkeys(os.fspath(path) for path in source)) or [""]
    return sorted(names) if isinstance(source, set | frozenset) else names


def _located(name: str, reading: Reading, need_images: bool) -> Listing:
    if name.startswith("tfds:"):
        require_extra("tfds", "tensorflow_datasets", name)
        from lyn_tf.data import tfds

        listing = tfds.read(name.removeprefix("tfds:"), reading)
    else:
        with collector_paused():
            listing = read_path(Path(name), reading)
    with collector_paused():
        return located(listing, name, reading, need_images=need_images)
