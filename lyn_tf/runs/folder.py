"""A run's folder. docs/architecture.md lists its files."""

import dataclasses
import os
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock, Timeout

from lyn_tf.config.config import Config
from lyn_tf.console import say
from lyn_tf.errors import LynError
from lyn_tf.files import atomic, check_version, write_json
from lyn_tf.text import Vocabulary
from lyn_tf.textfiles import parse_json, read_text

VERSION = 1
KEPT_CHECKPOINTS = 2

Arrays = dict[str, np.ndarray]


@dataclass(frozen=True)
class Description:
    """What `run.json` holds."""

    config: Config
    encoder: dict[str, Any] | None  # its key in the feature store; None for the user's features
    width: int  # of the features
    data_digest: str  # of the training and validation examples


class Run:
    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path)
        self.tensorboard = self.path / "tensorboard"
        self._checkpoints = self.path / "checkpoints"
        self._best = self._checkpoints / "best.npz"

    @property
    def name(self) -> str:
        return self.path.resolve().name

    def exists(self) -> bool:
        return (self.path / "run.json").is_file()

    def evaluation(self, split: str) -> Path:
        return self.path / "eval" / split

    @contextmanager
    def claim(self) -> Iterator[None]:
        """Holds the folder for this process's training."""
        in_use = self.path.is_dir() and any(p.name[0] != "." for p in self.path.iterdir())
        if self.path.is_file() or (in_use and not self.exists()):
            raise LynError(f"{self.path} holds something other than a run: give another --out")
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            held = FileLock(self.path / ".lock").acquire(timeout=0)
        except Timeout:
            raise LynError(
                f"another process is training {self.path}: wait for it, or give another --out"
            ) from None
        with held:
            for draft in self._checkpoints.glob(".draft-*"):  # left by a crash
                draft.unlink()
            yield

    @cached_property
    def description(self) -> Description:
        saved = self._saved
        try:
            return Description(
                Config(**saved["config"]), saved["encoder"], saved["width"], saved["data_digest"]
            )
        except (KeyError, TypeError):
            raise self._damaged(self.path / "run.json") from None

    @cached_property
    def vocabulary(self) -> Vocabulary:
        return Vocabulary.from_json(self._saved.get("vocabulary", {}))

    def describe(self, description: Description, vocabulary: Vocabulary) -> None:
        saved = dataclasses.asdict(description) | {"vocabulary": vocabulary.to_json()}
        write_json(self.path / "run.json", {"version": VERSION} | saved)
        self.description, self.vocabulary = description, vocabulary

    def save_checkpoint(self, step: int, arrays: Arrays) -> None:
        _save(self._checkpoints / f"step-{step:09}.npz", arrays)
        for old in self._steps()[KEPT_CHECKPOINTS:]:
            old.unlink()

    def latest_checkpoint(self) -> Arrays | None:
        """The newest one that can be read."""
        for path in self._steps():
            if (arrays := _load(path)) is not None:
                return arrays
            say(f"{path} is damaged, so training goes on from before it.")
            path.replace(path.with_suffix(".damaged"))
        return None

    def save_best(self, arrays: Arrays) -> None:
        _save(self._best, arrays)

    def best(self) -> Arrays:
        if not self._best.is_file():
            raise LynError(f"{self.path} has no finished epoch: run its `lyn train` command again")
        if (arrays := _load(self._best)) is None:
            raise self._damaged(self._best)
        return arrays

    @cached_property
    def _saved(self) -> dict[str, Any]:
        path = self.path / "run.json"
        if not self.exists():
            raise LynError(f"{self.path} is not a run: give the --out folder of `lyn train`")
        saved = parse_json(read_text(path), str(path))
        if not isinstance(saved, dict):
            raise self._damaged(path)
        check_version(saved.get("version"), VERSION, path)
        return saved

    def _steps(self) -> list[Path]:
        return sorted(self._checkpoints.glob("step-*.npz"), reverse=True)

    def _damaged(self, path: Path) -> LynError:
        return LynError(f"{path} is damaged: restore it from a copy, or train into a new --out")


def _save(path: Path, arrays: Arrays) -> None:
    with atomic(path) as draft, draft.open("wb") as file:
        np.savez(file, allow_pickle=False, version=VERSION, **arrays)


def _load(path: Path) -> Arrays | None:
    try:
        with path.open("rb") as file, np.load(file, allow_pickle=False) as saved:
            arrays = dict(saved)
        version = int(arrays.pop("version"))
    except (zipfile.BadZipFile, ValueError, EOFError, KeyError):
        return None
    check_version(version, VERSION, path)
    return arrays
