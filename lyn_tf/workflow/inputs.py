"""Reads the data that a configuration names, and finds what tells one run from another."""

import dataclasses
import hashlib
import json
import re
from pathlib import Path
from typing import Any

from lyn_tf.config.config import OBJECTIVES, RIVALS, Config
from lyn_tf.config.fields import flag
from lyn_tf.config.files import PATHS, is_named_set
from lyn_tf.config.reading import Reading
from lyn_tf.datasets import Dataset, read, select
from lyn_tf.errors import LynError
from lyn_tf.runs import Run

ENCODER_FOR_TEXT, ENCODER_FOR_TAGS = "google/siglip-base-patch16-224", "facebook/dinov2-small"
DECODING, HARDWARE = (
    tuple(field.name for field in dataclasses.fields(Config) if field.metadata["group"] == group)
    for group in ("decoding", "hardware")
)
READING = tuple(field.name for field in dataclasses.fields(Reading) if field.name != "task")
# What may be set anew when a finished run is used.
OVERRIDES = ("data", *READING, "max_images", "cache_dir", *DECODING, *HARDWARE)
# What a run takes over from the one that it starts from.
INHERITED = ("encoder", "image_size", "units", "attention", "gate", "projection_units")
STARTABLE = (*OBJECTIVES, *RIVALS, "gru", "unconditioned")


def completed(config: Config) -> Config:
    """Fills in what depends on the data, and makes paths hold from any folder."""
    builtin = config.data is None or (config.data == "builtin" and is_named_set(config.data))
    name = "builtin" if builtin else Path(str(config.data).removeprefix("tfds:")).resolve().stem
    if config.method != "lyn":
        name += f"-{config.method}"
    config = dataclasses.replace(config, out=config.out or f"runs/{name}")
    config = _inheriting(config) if config.init_from else config
    usual = ENCODER_FOR_TAGS if config.task == "tags" else ENCODER_FOR_TEXT
    encoder = config.encoder or ("builtin" if builtin else usual)
    if "/" in encoder and Path(encoder).is_dir():
        encoder = str(Path(encoder).resolve())
    paths = {
        key: str(Path(value).expanduser().absolute())
        for key in PATHS
        if (value := getattr(config, key)) is not None
        and not (key == "data" and is_named_set(value))
    }
    has_features = config.features or (config.data == "toy" and is_named_set("toy"))
    changes: dict[str, Any] = paths | {"encoder": None if has_features else encoder}
    return dataclasses.replace(config, **changes)


def _inheriting(config: Config) -> Config:
    """Takes the model's shape from `init_from`, or from the run itself once that has begun."""
    run, source = (
        Run(Path(str(config.out)).expanduser()),
        Run(Path(str(config.init_from)).expanduser()),
    )
    if run.path.resolve() == source.path.resolve():
        raise LynError(f"--init-from {source.path} is the run itself: give a new --out")
    if config.method not in STARTABLE:
        raise LynError(f"--method {config.method} has no weights: leave out --init-from")
    theirs = (run if run.exists() else source).description.config
    if not run.exists():
        source.require_model()

    def kind(of: Config) -> str:
        plain = "tagger" if of.task == "tags" else "captioner"
        return plain if of.method in (*OBJECTIVES, *RIVALS) else f"{of.method} baseline"

    if kind(theirs) != kind(config):
        raise LynError(
            f"--init-from {source.path} is a {kind(theirs)}, and this run a {kind(config)}: "
            "start from a run of the same kind"
        )
    usual = Config(preset=config.preset, task=config.task)
    for name in INHERITED:
        if getattr(config, name) not in (getattr(usual, name), getattr(theirs, name)):
            raise LynError(
                f"--init-from {source.path} has {flag(name)} {getattr(theirs, name)}: "
                f"leave out {flag(name)}, and it is taken from there"
            )
    return dataclasses.replace(config, **{name: getattr(theirs, name) for name in INHERITED})


def check_name(name: str) -> None:
    """Of an evaluation's folder."""
    if not re.fullmatch(r"\w[\w.\-]{0,99}", name):
        raise LynError(f"--name {name!r} is no name for a folder: use letters, digits and dashes")


def overridden(run: Run, overrides: dict[str, Any]) -> Config:
    check_overrides(overrides)
    return dataclasses.replace(run.description.config, **overrides)


def check_overrides(overrides: dict[str, Any]) -> None:
    for name in overrides.keys() - OVERRIDES:
        raise LynError(
            f"{flag(name)} cannot be set on a trained run: choose from {', '.join(OVERRIDES)}"
        )


def read_data(config: Config) -> Dataset:
    """The images of the run, with all their annotations."""
    dataset = read(config.data, config)
    if dataset.task not in (None, config.task):
        raise LynError(f"{dataset.source} holds {dataset.task}: train with --task {dataset.task}")
    return select(
        dataset,
        max_images=config.max_images,
        max_train_images=config.max_train_images,
        annotations_per_image=None,
        seed=config.data_seed,
    )


def for_training(dataset: Dataset, config: Config) -> Dataset:
    """With only those annotations of a training image that the run may see."""
    kept = config.annotations_per_image
    return select(dataset, max_images=None, annotations_per_image=kept, seed=config.data_seed)


def require_split(count: int, split: str, source: str) -> None:
    if not count:
        raise LynError(
            f"{source} has no readable images in its {split} split: "
            "see what it holds with `lyn data`"
        )


def model_digest(run: Run, config: Config) -> str:
    """Tells whether an evaluation or an export is of the run's best weights, decoded this way."""
    deciding = [getattr(config, name) for name in ("method", "seed", *DECODING)]
    digest = hashlib.sha256(json.dumps([*deciding, run.description.data_digest]).encode())
    for _, array in sorted(run.best().items()):
        digest.update(array.tobytes())
    return digest.hexdigest()
