"""A run's folder. docs/architecture.md lists its files."""

import copy
import dataclasses
import hashlib
import json
import operator
import os
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock, Timeout

from lyn_tf.core.errors import LynError
from lyn_tf.core.files import atomic, check_version, sweep, write_json, write_json_lines
from lyn_tf.core.settings_files import PATHS, map_paths
from lyn_tf.core.textfiles import parse_json, read_text
from lyn_tf.data import Example
from lyn_tf.data.tasks import Task
from lyn_tf.data.text import Tags, Vocabulary
from lyn_tf.runs.checkpoints import BEST, ENCODER, Checkpoints
from lyn_tf.runs.choice import what_auto_picked
from lyn_tf.runs.config import DECODING, Config, names_in
from lyn_tf.runs.migrations import as_first_hashed, stored_config
from lyn_tf.runs.overrides import OVERRIDES, overridden
from lyn_tf.runs.records import (
    VERSIONS,
    Description,
    KnownCollection,
    Splits,
    check_kinds,
    damaged,
    read_record,
    write_record,
)
from lyn_tf.runs.weights import Arrays

_ENCODER = {"name": str, "weights": str, "size": int, "precision": str}


class Run:
    """A run: its folder, the settings that it was trained with, and the formats of its files.

    `path` is what the user names. `folder` holds the files of one model:
    it is `path` for the model of `lyn train`, and `path/updates/N` for that of update N.
    """

    def __init__(
        self, path: str | os.PathLike[str], *, writes: bool = True, update: int | None = None
    ) -> None:
        """A worker other than the chief holds a run that it never `writes`.

        `update` is the number of the model to open, by default the one in use. The first is 0.
        """
        self.path, self.writes = Path(path), writes
        self.withholds_examples = False  # whether its predictor must hold no training example
        self._updates = self.path / "updates"
        self.update = self._update_in_use() if update is None else update
        self.folder = self._updates / str(self.update) if self.update else self.path
        self.tensorboard = self.folder / "tensorboard"
        self.final = self.folder / "final"
        self.evaluations = self.folder / "eval"
        self.checkpoints = Checkpoints(self.folder / "checkpoints", writes)

    @property
    def name(self) -> str:
        return self.path.resolve().name

    @cached_property
    def config(self) -> Config:
        """The settings in force: those of `description`, unless `with_settings` changed some."""
        return self.description.config

    @property
    def task(self) -> Task:
        return self.config.task_entry

    def with_settings(self, **overrides: Any) -> "Run":
        """The same run, to be used with other data, decoding or hardware."""
        other = copy.copy(self)
        other.config = overridden(self.config, overrides)
        return other

    def shipped(self) -> "Run":
        """The run that predicts and exports: after a final fit, the one inside this one."""
        if not self.config.final_fit:
            return self
        if not (final := Run(self.final)).is_finished():
            raise LynError(f"{self.path} lacks its final fit: run its `lyn train` command again")
        final.withholds_examples = self.withholds_examples
        return final.with_settings(**{name: getattr(self.config, name) for name in OVERRIDES})

    def as_exported(self) -> "Run":
        """The same run, whose predictor holds no more of the training examples than an export."""
        is_another = self.config.consults_examples and not self.config.with_examples
        return self.without_examples() if is_another else copy.copy(self)

    def without_examples(self) -> "Run":
        other = copy.copy(self)
        other.withholds_examples = True
        return other

    def newest_update(self) -> int:
        """The highest number of a model in this run, finished or not."""
        names = (folder.name for folder in self._updates.glob("*"))
        return max((int(name) for name in names if name.isascii() and name.isdigit()), default=0)

    def discard(self) -> None:
        """Removes an update that was not finished. What a crash leaves of it has no `inputs`."""
        assert self.update and self.update != Run(self.path).update
        (self.folder / "inputs.json").unlink(missing_ok=True)
        shutil.rmtree(self.folder)

    def put_in_use(self) -> None:
        """Makes this model the one that `Run(path)` opens."""
        write_record(self.path / "updates.json", {"in_use": self.update})

    def decoding(self) -> dict[str, Any]:
        return {name: self.config.identity()[name] for name in names_in(DECODING)}

    def model_digest(self) -> str:
        """Tells whether an evaluation or an export is of the best weights, decoded this way."""
        self.require_model()
        decoding = as_first_hashed(self.decoding().values())
        deciding = [self.config.method, self.config.seed, *decoding, self.description.data_digest]
        deciding += ["without examples"] * self.withholds_examples
        digest = hashlib.sha256(json.dumps(deciding).encode())
        for _, array in sorted(self.checkpoints.load(BEST, as_stored=True).items()):
            digest.update(array.tobytes())
        return digest.hexdigest()

    def exists(self) -> bool:
        return (self.folder / "run.json").is_file()

    def evaluation(self, split: str) -> Path:
        return self.evaluations / split

    def scores_of(
        self, model_digest: str, data_digest: str | None = None
    ) -> dict[str, dict[str, Any]]:
        """The `metrics.json` of each whole evaluation of this very model, by its name.

        With `data_digest`, only those that are of these very pictures and references.
        """
        found = {}
        for about in sorted(self.evaluations.glob("*/about.json"), reverse=True):
            with suppress(OSError, ValueError, KeyError):
                saved = json.loads(about.read_bytes())
                if saved["model"] == model_digest and data_digest in (None, saved.get("data")):
                    metrics = about.with_name("metrics.json").read_bytes()
                    found[about.parent.name] = json.loads(metrics)
        return found

    @contextmanager
    def claim(self) -> Iterator[None]:
        """Holds the folder for this process's training."""
        if not self.writes:
            yield
            return
        in_use = self.path.is_dir() and any(p.name[0] != "." for p in self.path.iterdir())
        if self.path.is_file() or (in_use and not self.exists()):
            raise LynError(f"{self.path} holds something other than a run: give another --out")
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            held = FileLock(self.path / ".lock").acquire(timeout=0)
        except Timeout:
            raise LynError(f"another process is training {self.path}: wait for it to end") from None
        with held:
            for folder, _, _ in os.walk(self.path):
                sweep(Path(folder))
            yield

    @cached_property
    def description(self) -> Description:
        saved = self._saved
        try:
            config = stored_config(
                _with_paths(saved["config"], _in_this_locale), saved.get("given")
            )
            data = saved["encoder"], saved["width"], saved["data_digest"]
            check_kinds(saved, {"width": int, "data_digest": str})
            if saved["encoder"] is not None:
                check_kinds(saved["encoder"], _ENCODER)
            return Description(config, *data, saved.get("objective"), int(saved.get("revision", 0)))
        except (KeyError, TypeError, AttributeError, ValueError):
            raise damaged(self.folder / "run.json") from None

    @cached_property
    def vocabulary(self) -> Vocabulary:
        """A captioner's words."""
        return Vocabulary.from_json(self._saved.get("vocabulary", {}))

    @cached_property
    def tags(self) -> Tags:
        """A tagger's tags."""
        return Tags.from_json(self._saved.get("vocabulary", {}))

    @property
    def labels_class(self) -> type[Vocabulary] | type[Tags]:
        return Tags if self.task.is_tagging else Vocabulary

    @property
    def labels(self) -> Vocabulary | Tags:
        return self.tags if self.labels_class is Tags else self.vocabulary

    def describe(self, description: Description, vocabulary: Vocabulary | Tags) -> None:
        saved = dataclasses.asdict(description) | {"vocabulary": vocabulary.to_json()}
        saved["config"] = _with_paths(saved["config"], _in_any_locale)
        saved["given"] = sorted(description.config.given)
        saved["picked"] = what_auto_picked(description.config)
        self._saved, self.description = saved, description
        self.config = description.config
        if self.writes:
            write_record(self.folder / "run.json", saved)

    def stage(self, name: str, **changes: Any) -> "Run":
        """A run inside this one, on the same data with other settings."""
        inner = Run(self.folder / "stages" / name, writes=self.writes)
        inner.tensorboard = self.tensorboard / name
        config = dataclasses.replace(self.config, **changes)
        inner.describe(dataclasses.replace(self.description, config=config), self.labels)
        return inner

    def save_training_set(
        self, examples: Sequence[Example], vectors: Callable[[], np.ndarray]
    ) -> None:
        """Keeps the training images' annotations, and each one's vector of features."""
        if self.writes and not self.has_training_set():
            with atomic(self.folder / "training.npy") as draft, draft.open("wb") as file:
                np.save(file, vectors(), allow_pickle=False)
            lines = ({"image": e.name, "annotations": e.annotations} for e in examples)
            write_json_lines(self.folder / "training.jsonl", lines)

    def has_training_set(self) -> bool:
        return (self.folder / "training.jsonl").is_file()

    @cached_property
    def training_examples(self) -> list[Example]:
        path = self.folder / "training.jsonl"
        try:
            lines = map(json.loads, path.read_bytes().splitlines())
            return [Example(line["image"], "train", tuple(line["annotations"])) for line in lines]
        except (OSError, ValueError, KeyError, TypeError):
            raise damaged(path) from None

    def training_vectors(self) -> np.ndarray:
        path = self.folder / "training.npy"
        with suppress(OSError, ValueError, EOFError):
            vectors = np.load(path, mmap_mode="r", allow_pickle=False)
            if vectors.shape == (len(self.training_examples), self.description.width):
                return vectors
        raise damaged(path)

    @cached_property
    def splits(self) -> Splits | None:
        """None for a run that is older than this record."""
        return read_record(self.folder / "splits.json", Splits)

    def remember(self, splits: Splits) -> None:
        self.splits = splits
        if self.writes:
            write_record(self.folder / "splits.json", dataclasses.asdict(splits))

    def inputs(self) -> tuple[int, str] | None:
        """A format's version, and a hash of all the data that this model was given, if known."""
        with suppress(OSError, ValueError, KeyError, TypeError):
            saved = json.loads((path := self.folder / "inputs.json").read_bytes())
            check_version(saved["version"], VERSIONS["inputs"], path)
            return saved["version"], saved["digest"]
        return None

    def remembered_encoder(self) -> dict[str, Any] | None:
        """The key of the encoder that was last loaded for it, although it does not exist."""
        return None

    def remember_encoder(self, key: dict[str, Any]) -> None:
        """A run that is trained has it in its description."""

    def known_collection(self) -> KnownCollection | None:
        path = self.path / "collection.json"
        return read_record(path, KnownCollection, LynError(f"{path} is damaged: remove it"))

    def note_collection(self, known: KnownCollection) -> None:
        is_writable = self.writes and self.exists() and os.access(self.path, os.W_OK)
        if is_writable and known != self.known_collection():
            write_record(self.path / "collection.json", dataclasses.asdict(known))

    def record_inputs(self, digest: str) -> None:
        if self.writes:
            write_record(self.folder / "inputs.json", {"digest": digest})

    def record_tuning(self, goal: str, trials: Sequence[tuple[dict[str, Any], float]]) -> None:
        """Lists the settings that were tried, each with its validation score."""
        if self.writes:
            listed = [settings | {goal: score} for settings, score in trials]
            write_json(self.folder / "tuning.json", {"goal": goal, "trials": listed})

    def tuned_settings(self, is_better: Callable[[str, float, float], bool]) -> dict[str, Any]:
        """Those of the best try."""
        tuning = json.loads((self.folder / "tuning.json").read_bytes())
        goal, best = tuning["goal"], tuning["trials"][0]
        for trial in tuning["trials"]:
            best = trial if is_better(goal, trial[goal], best[goal]) else best
        return {name: value for name, value in best.items() if name != goal}

    def has_model(self) -> bool:
        return self.checkpoints.has(BEST)

    def best(self) -> Arrays:
        self.require_model()
        return self.checkpoints.load(BEST)

    def save_best(self, arrays: Arrays) -> None:
        self.checkpoints.save(BEST, arrays)

    @cached_property
    def encoder_weights(self) -> Arrays | None:
        """Those of the fine-tuned blocks, once they are trained."""
        are_due = self.checkpoints.has(ENCODER) or self.has_model()
        return self.checkpoints.load(ENCODER) if self.config.fine_tune_blocks and are_due else None

    def keep_encoder_weights(self, arrays: Arrays) -> None:
        self.encoder_weights = arrays
        self.checkpoints.save(ENCODER, arrays)

    def require_model(self) -> None:
        if not self.has_model():
            raise LynError(f"{self.path} has no finished epoch: run its `lyn train` command again")

    def require_finished(self) -> None:
        if not self.exists():
            raise self._no_run()
        if not self.is_finished():
            raise LynError(
                f"{self.path} has not finished training: run its `lyn train` command again"
            )

    def mark_finished(self) -> None:
        if self.writes:
            write_json(self.folder / "finished.json", {"epochs": self.config.epochs})

    def is_finished(self) -> bool:
        """Whether training has come to its end with its latest limit on the epochs."""
        with suppress(OSError, ValueError, KeyError):
            marked = json.loads((self.folder / "finished.json").read_bytes())
            return marked["epochs"] == self.description.config.epochs
        return False

    @cached_property
    def _saved(self) -> dict[str, Any]:
        path = self.folder / "run.json"
        if not self.exists():
            raise self._no_run()
        saved = parse_json(read_text(path), str(path))
        if not isinstance(saved, dict):
            raise damaged(path)
        check_version(saved.get("version"), VERSIONS["run"], path)
        return saved

    def _update_in_use(self) -> int:
        number = read_record(self.path / "updates.json", lambda in_use: operator.index(in_use)) or 0
        if number and not (self._updates / str(number)).is_dir():
            raise LynError(
                f"{self.path} lacks updates/{number}, the model in use: restore it from a copy, "
                "or remove updates.json to use the first model"
            )
        return number

    def _no_run(self) -> LynError:
        return LynError(f"{self.path} is not a run: give the --out folder of `lyn train`")


def _with_paths(settings: dict[str, Any], convert: Callable[[str], str]) -> dict[str, Any]:
    return settings | {
        name: map_paths(settings[name], convert) for name in PATHS if settings.get(name)
    }


def _in_any_locale(path: str) -> str:
    """A path is bytes, which Python shows as the locale has it. It is stored as UTF-8 has it."""
    return os.fsencode(path).decode("utf-8", "surrogateescape")


def _in_this_locale(path: str) -> str:
    return os.fsdecode(path.encode("utf-8", "surrogateescape"))
