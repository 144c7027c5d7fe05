"""What one run, or one results file, said about the images of a split."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

from lyn_tf.core.errors import LynError
from lyn_tf.core.files import check_version
from lyn_tf.data.tasks import Task
from lyn_tf.data.text import tokenize
from lyn_tf.evaluation.metrics import LIST_LENGTH
from lyn_tf.runs import EVALUATION_VERSION, Run
from lyn_tf.runs.migrations import stored_decoding

Texts = Mapping[str, Sequence[str]]  # by image


@dataclass(frozen=True)
class Output:
    """`lists` and `references` hold the same images. A results file has no `run`."""

    path: Path
    lists: Texts
    references: Texts
    task: Task
    run: Run | None = None
    scores: Mapping[str, Any] = field(default_factory=dict)
    per_image: Mapping[str, Mapping[str, float]] = field(default_factory=dict)
    pictures: str | None = None  # a digest
    held_out: bool = False
    decoding: Mapping[str, Any] = field(default_factory=dict)  # as it was evaluated
    folder: Path | None = None  # of the evaluation

    @property
    def gives_tags(self) -> bool:
        return self.task.is_tagging

    def best(self, image: str) -> str:
        return next(iter(self.lists[image]), "")

    @property
    def vocabulary(self) -> frozenset[str]:
        return frozenset(self.run.labels.ids if self.run else ())

    def training(self) -> set[tuple[str, ...]] | None:
        """The tokens of each annotation that training saw, if they are known."""
        if self.run is None or not self.run.has_training_set():
            return None
        return _tokenized(tuple(t for each in self.run.training_examples for t in each.annotations))

    @cached_property
    def neighbors(self) -> dict[str, dict[str, Any]]:
        """Each image's `overlap` with the training set and its `neighbors`, where known."""
        return self._by_image("neighbors.jsonl")

    @cached_property
    def detections(self) -> dict[str, dict[str, Any]]:
        """Each image's `tags`, `scores` and perhaps `boxes`, of a system that detects words."""
        return self._by_image("detections.jsonl")

    @cached_property
    def ids(self) -> dict[str, str]:
        """What a COCO results file calls each image."""
        if (
            self.gives_tags
            or self.folder is None
            or not (path := self.folder / "results.json").is_file()
        ):
            return {}
        with _reading(path):
            found = (str(record["image_id"]) for record in json.loads(path.read_bytes()))
            return dict(zip(self.lists, found, strict=True))

    def _by_image(self, name: str) -> dict[str, dict[str, Any]]:
        if self.folder is None or not (path := self.folder / name).is_file():
            return {}
        with _reading(path):
            return {line["image"]: line for line in _lines(path)}


def is_evaluated(run: Run, split: str) -> bool:
    return (run.evaluation(split) / "about.json").is_file()  # it is written last


def read_run(run: Run, split: str) -> Output:
    own_features = run.description.encoder is None  # whose digest is not of the pictures
    folder = run.evaluation(split)
    if not is_evaluated(run, split):
        raise LynError(
            f"{run.path} has no scores on the {split} split: "
            f"run `lyn evaluate {run.path} --split {split}`, or choose another --split"
        )
    with _reading(folder):
        about = json.loads((folder / "about.json").read_bytes())
        check_version(about.get("version"), EVALUATION_VERSION, folder / "about.json")
        lines, key = _lines(folder / "lists.jsonl"), run.task.kind
        lists = {line["image"]: line[key][:LIST_LENGTH] for line in lines}
        references = {line["image"]: line[key] for line in _lines(folder / "references.jsonl")}
        if not lists or lists.keys() != references.keys():
            raise ValueError
        return Output(
            run.path,
            lists,
            references,
            run.task,
            run=run,
            scores=dict(json.loads((folder / "metrics.json").read_bytes())),
            per_image={line.pop("image"): line for line in _lines(folder / "per_image.jsonl")},
            pictures=None if own_features else about.get("data"),
            held_out=bool(about.get("held_out")),
            decoding=stored_decoding(dict(about.get("decoding", {}))),
            folder=folder,
        )


@lru_cache(maxsize=2)  # most runs of a comparison learned the same texts
def _tokenized(texts: tuple[str, ...]) -> set[tuple[str, ...]]:
    return {tuple(tokenize(text)) for text in texts}


def _lines(path: Path) -> Iterator[Any]:
    return map(json.loads, path.read_bytes().splitlines())


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (FileNotFoundError, ValueError, LookupError, TypeError, AttributeError):
        raise LynError(f"{path} is damaged: run `lyn evaluate` on its run again") from None
