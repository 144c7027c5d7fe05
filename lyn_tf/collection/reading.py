"""Reads a folder of pictures, at once if no file in it has changed since the last time.

`CACHE/folders/` keeps what each large folder gave, with a digest of the state of every file in it.
It is only a shortcut, and may be deleted.
"""

import dataclasses
import hashlib
import json
import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from lyn_tf.core.errors import LynError
from lyn_tf.core.files import state_of, write_text
from lyn_tf.core.settings_files import is_named_set, paths_in
from lyn_tf.data import Dataset, Example, Skipped, sources
from lyn_tf.data.assembly import NoImages
from lyn_tf.data.images import slashed, walk
from lyn_tf.data.reading import Reading

FEWEST_REMEMBERED = 1000  # pictures


def read(source: str | Sequence[str] | None, reading: Reading, cache: Path) -> Dataset:
    """Gives what `sources.read` gives."""
    folders = [*paths_in(source), *paths_in(reading.images)]
    are_folders = all(not is_named_set(each) and Path(each).is_dir() for each in folders)
    if source is None or reading.features or not are_folders:
        return sources.read(source, reading)
    settings = [getattr(reading, field.name) for field in dataclasses.fields(Reading)]
    settings.append(reading.needs_labels)
    asked = ascii([folders, [str(Path(each).resolve()) for each in folders], settings])
    path = cache / "folders" / f"{hashlib.sha256(asked.encode()).hexdigest()[:32]}.json"
    readers = str(Path(sources.__file__).parent)  # Newer ones may read it otherwise.
    files = [path for folder in (*folders, readers) for path in walk(folder, ("",))]
    state = state_of_all(files)
    with suppress(OSError, ValueError, TypeError), path.open("rb") as file:
        if state and file.readline().strip() == state.encode():
            with sources.collector_paused():
                return _restored(json.load(file))
    dataset = sources.read(source, reading)
    if state and _is_worth_keeping(dataset, files):
        with suppress(LynError, OSError):
            write_text(path, f"{state}\n{json.dumps(_as_json(dataset))}")
    return dataset


def with_pictures(dataset: Dataset, source: Sequence[str], reading: Reading) -> Dataset:
    """Gives each of the user's own features the picture file of its name, where there is one."""
    lenient = dataclasses.replace(reading, features=None, allow_missing=True, strict=False)
    try:
        found = sources.read(source, lenient)
    except NoImages:
        return dataset
    images = {e.name: e.image for e in (*found.examples, *found.unlabelled)}
    examples, unlabelled = (
        tuple(dataclasses.replace(e, image=images.get(e.name)) for e in part)
        for part in (dataset.examples, dataset.unlabelled)
    )
    return dataclasses.replace(dataset, examples=examples, unlabelled=unlabelled)


def _is_worth_keeping(dataset: Dataset, files: Sequence[str]) -> bool:
    """Whether it is large, and each picture is one of the files whose state is kept."""
    images = [each.image for each in (*dataset.examples, *dataset.unlabelled)]
    paths = [slashed(each) for each in images if isinstance(each, Path)]
    if len(images) < FEWEST_REMEMBERED or len(paths) < len(images):
        return False
    used, walked = ({path.rpartition("/")[0] for path in each} for each in (paths, files))
    return set(map(Path, used)) <= set(map(Path, walked))


def state_of_all(files: Sequence[str]) -> str | None:
    """None if a file is so new that it may yet change unseen."""
    digest = hashlib.sha256()
    for path in files:
        if path.endswith(".pyc"):
            continue
        try:
            if not (state := state_of(path)):
                return None
        except OSError:
            state = "unreadable"
        digest.update(os.fsencode(f"{path}\0{state}\0"))
    return digest.hexdigest()


def _as_json(dataset: Dataset) -> dict[str, Any]:
    def rows(examples: Sequence[Example]) -> list[Any]:
        return [
            (e.name, e.split, e.annotations, str(e.image), e.aliases, e.absent, e.sidecars)
            for e in examples
        ]

    skipped = [(each.place, each.reason) for each in dataset.skipped]
    parts = {"examples": rows(dataset.examples), "unlabelled": rows(dataset.unlabelled)}
    return vars(dataset) | parts | {"skipped": skipped}


def _restored(saved: dict[str, Any]) -> Dataset:
    def example(name: str, split: str, texts: list[str], image: str, *lists: list[str]) -> Example:
        aliases, absent, sidecars = map(tuple, lists)
        named = name, split, tuple(texts), Path(image)
        return Example(*named, aliases=aliases, absent=absent, sidecars=sidecars)

    parts: dict[str, Any] = {
        key: tuple(saved[key]) for key in ("notes", "hashed", "people", "wanted", "canned")
    }
    parts |= {key: tuple(example(*row) for row in saved[key]) for key in ("examples", "unlabelled")}
    parts["skipped"] = tuple(Skipped(*row) for row in saved["skipped"])
    return Dataset(**saved | parts)
