"""Reads the data that a configuration names."""

import dataclasses
import re
from collections.abc import Container, Sequence
from dataclasses import fields

from lyn_tf.core.errors import LynError
from lyn_tf.data import SPLITS, Dataset, Example
from lyn_tf.data.reading import Reading
from lyn_tf.data.selection import draw, select
from lyn_tf.data.sources import read
from lyn_tf.runs.config import Config
from lyn_tf.runs.name_lists import with_complete

FEWEST_LEARNED = 10  # with fewer captioned pictures, a vision-language model is left as published
MOST_VALIDATED = 40  # by such a model, which takes seconds for each, where they choose nothing


def check_name(name: str, split: str) -> None:
    """Checks the name of an evaluation's folder."""
    if not re.fullmatch(r"\w[\w.\-]{0,99}", name):
        raise LynError(f"--name {name!r} is no name for a folder: use letters, digits and dashes")
    if name in SPLITS and name != split:
        raise LynError(
            f"--name {name} would pass the {split} split off as another: choose a new name"
        )


def read_data(config: Config) -> Dataset:
    """The images of the run, with all their annotations."""
    return capped(read_whole(config), config)


def read_whole(config: Config) -> Dataset:
    """The data as its files give it, whatever a collection knows."""
    return of_the_task(read(config.data, config), config)


def of_the_task(dataset: Dataset, config: Config) -> Dataset:
    if dataset.task not in (None, config.task):
        raise LynError(f"{dataset.source} holds {dataset.task}: train with --task {dataset.task}")
    return dataset


def capped(dataset: Dataset, config: Config, first: Container[str] = ()) -> Dataset:
    return select(
        dataset,
        max_images=config.max_images,
        max_train_images=config.max_train_images,
        annotations_per_image=None,
        seed=config.data_seed,
        first=first,
    )


def for_training(dataset: Dataset, config: Config) -> Dataset:
    """With only those annotations of a training image that the run may see."""
    chosen = select(
        dataset,
        max_images=None,
        max_train_images=config.labelled_images,
        annotations_per_image=config.annotations_per_image,
        seed=config.data_seed,
    )
    kept = {example.name for example in chosen.examples}
    rest = [
        dataclasses.replace(example, annotations=(), absent=(), complete=False)
        for example in dataset.examples
        if example.name not in kept
    ]
    unlabelled = sorted([*dataset.unlabelled, *rest], key=lambda example: example.name)
    chosen = dataclasses.replace(chosen, unlabelled=tuple(unlabelled))
    return with_complete(chosen, config) if config.fully_tagged else chosen


def is_too_few(dataset: Dataset, config: Config) -> bool:
    """Whether a model that can do without training has too little to learn from."""
    if config.needs_labels or config.init_from:
        return False
    if config.task_entry.is_tagging:
        has_names = bool(config.extra_tags or dataset.wanted)
        return has_names and not (dataset.split("train") and dataset.split("val"))
    return learnable(dataset) < FEWEST_LEARNED


def learnable(dataset: Dataset) -> int:
    """The labelled pictures that the model for use would learn from."""
    return len(dataset.split("train") if dataset.has_splits else dataset.examples)


def validating(examples: Sequence[Example], config: Config) -> list[Example]:
    """Of the validation pictures, those that training scores. `lyn evaluate` scores them all."""
    if not (config.reads_tokens and config.goal == "last"):
        return list(examples)
    drawn = sorted(examples, key=lambda example: draw("cap", config.data_seed, example.name))
    names = {example.name for example in drawn[:MOST_VALIDATED]}
    return [example for example in examples if example.name in names]


def require_training_data(dataset: Dataset, config: Config) -> None:
    if not (dataset.examples or config.needs_labels):  # The readers know best why there are none.
        read(config.data, Reading(**{f.name: getattr(config, f.name) for f in fields(Reading)}))
    count = len(dataset.split("train"))
    if dataset.hashed and count > 1 and not dataset.split("val"):
        raise LynError(
            f"{dataset.source}: its {count:,} training images are all copies of one picture, or "
            "all in one group, so none is left to validate on: add different pictures"
        )
    for split in ("train", "val"):
        require_split(len(dataset.split(split)), split, dataset.source)


def require_split(count: int, split: str, source: str) -> None:
    if not count:
        raise LynError(
            f"{source} has no readable images in its {split} split: "
            "see what it holds with `lyn data`"
        )
