"""A model's weights: the last states of its training, its best epoch and its encoder's blocks."""

import zipfile
from pathlib import Path

import numpy as np

from lyn_tf.core.console import say
from lyn_tf.core.files import atomic, check_version
from lyn_tf.runs.migrations import stored_arrays
from lyn_tf.runs.records import damaged
from lyn_tf.runs.weights import Arrays

VERSION = 2
KEPT_STEPS = 2
BEST, ENCODER = "best", "encoder"


class Checkpoints:
    """A folder of NumPy archives. Only the chief of several workers `writes` it."""

    def __init__(self, folder: Path, writes: bool) -> None:
        self._folder, self._writes = folder, writes

    def has(self, name: str) -> bool:
        return self._path(name).is_file()

    def load(self, name: str, *, as_stored: bool = False) -> Arrays:
        """The keys are today's, unless they are wanted `as_stored`."""
        if not self.has(name) or (found := _read(self._path(name))) is None:
            raise damaged(self._path(name))
        return found[0] if as_stored else stored_arrays(*found)

    def save(self, name: str, arrays: Arrays) -> None:
        if self._writes:
            with atomic(self._path(name)) as draft, draft.open("wb") as file:
                np.savez(file, allow_pickle=False, version=VERSION, **arrays)

    def has_step(self) -> bool:
        return bool(self._steps())

    def latest_step(self) -> Arrays | None:
        """The newest one that can be read."""
        for path in self._steps():
            if found := _read(path):
                return stored_arrays(*found)
            say(f"{path} is damaged, so training goes on from before it.")
            path.replace(path.with_suffix(".damaged"))
        return None

    def save_step(self, step: int, arrays: Arrays) -> None:
        self.save(f"step-{step:09}", arrays)
        for old in self._steps()[KEPT_STEPS:]:
            old.unlink()

    def _path(self, name: str) -> Path:
        return self._folder / f"{name}.npz"

    def _steps(self) -> list[Path]:
        return sorted(self._folder.glob("step-*.npz"), reverse=True)


def _read(path: Path) -> tuple[Arrays, int] | None:
    try:
        with path.open("rb") as file, np.load(file, allow_pickle=False) as saved:
            arrays = dict(saved)
        version = int(arrays.pop("version"))
    except (zipfile.BadZipFile, ValueError, EOFError, KeyError):
        return None
    check_version(version, VERSION, path)
    return arrays, version
