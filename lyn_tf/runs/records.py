"""The small JSON files of a run, and their versions."""

import dataclasses
import json
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

from lyn_tf.core.errors import LynError
from lyn_tf.core.files import check_version, write_json
from lyn_tf.data import SPLITS, Example
from lyn_tf.runs.config import Config

T = TypeVar("T")
EVALUATION_VERSION = 1
# Version 1 of the splits and the inputs has the hashes of files, and version 2 those of pictures.
VERSIONS = {"run": 1, "splits": 2, "inputs": 2, "updates": 1, "collection": 1}


@dataclass(frozen=True)
class Description:
    """What `run.json` holds."""

    config: Config
    encoder: dict[str, Any] | None  # its key in the feature store; None for the user's features
    width: int  # of the features
    data_digest: str  # of the training and validation examples
    objective: str | None = None  # the repr of the user's own, if one was given
    revision: int = 0  # the collection's last action that the run learns from


@dataclass(frozen=True)
class Splits:
    """What `splits.json` holds. A picture is named by any of its hashes."""

    contents: dict[str, list[str]]  # the pictures of each split
    digests: dict[str, str]  # of each split's pictures with their annotations
    inherited: list[str]  # the pictures that the run of --init-from trained on
    names: dict[str, list[str]] = dataclasses.field(default_factory=dict)  # in each split
    # The labels that each held-out picture could be scored against when training began.
    references: dict[str, list[list[str]]] = dataclasses.field(default_factory=dict)

    def __post_init__(self) -> None:
        check_kinds(self.contents, dict.fromkeys(SPLITS, list))
        check_kinds(self.digests, dict.fromkeys(SPLITS, str))

    @cached_property
    def trained_on(self) -> set[str]:
        return {*self.contents["train"], *self.inherited}

    def split_of(self, example: Example) -> str | None:
        """That of the same picture, or else of its name, as after a new save."""
        by_hash, by_name = self._indices
        known = (by_hash[each] for each in example.hashes if each in by_hash)
        return next(known, None) or by_name.get(example.name)

    def references_of(self, example: Example) -> list[str]:
        found = (self._references.get(key) for key in (*example.hashes, example.name))
        return next(filter(None, found), [])

    @cached_property
    def _references(self) -> dict[str, list[str]]:
        found = defaultdict[str, list[str]](list)
        for split, lists in self.references.items():
            for *keys, labels in zip(self.contents[split], self.names[split], lists, strict=True):
                for key in keys:
                    found[key] += labels
        return found

    @cached_property
    def _indices(self) -> list[dict[str, str]]:
        parts = self.contents, self.names
        return [{x: s for s in reversed(SPLITS) for x in part.get(s, ())} for part in parts]


@dataclass(frozen=True)
class KnownCollection:
    """What `collection.json` holds: where the run's collection was last looked for."""

    folder: str
    root: str
    is_chosen: bool  # by --collection
    existed: bool

    def __post_init__(self) -> None:
        check_kinds(vars(self), {"folder": str, "root": str, "is_chosen": bool, "existed": bool})


def read_record(path: Path, make: Callable[..., T], error: LynError | None = None) -> T | None:
    """Calls `make` with the file's fields, but for its version. Gives None if there is no file."""
    if not path.is_file():
        return None
    try:
        saved = json.loads(path.read_bytes())
        check_version(saved.pop("version"), VERSIONS[path.stem], path)
        return make(**saved)
    except (ValueError, KeyError, TypeError, AttributeError):
        raise error or damaged(path) from None


def write_record(path: Path, fields: dict[str, Any]) -> None:
    write_json(path, {"version": VERSIONS[path.stem]} | fields)


def check_kinds(saved: dict[str, Any], kinds: dict[str, type]) -> None:
    if any(type(saved[name]) is not kind for name, kind in kinds.items()):
        raise TypeError


def damaged(path: Path) -> LynError:
    return LynError(f"{path} is damaged: restore it from a copy, or train into a new --out")
