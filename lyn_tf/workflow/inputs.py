"""Reads the data that a configuration names, and finds what tells one run from another."""

import dataclasses
import hashlib
import json
from pathlib import Path
from typing import Any

from lyn_tf.config.config import INPUT_PATHS, PATHS, Config, is_named_set
from lyn_tf.config.fields import flag
from lyn_tf.console import say
from lyn_tf.datasets import Dataset, read, select
from lyn_tf.errors import LynError
from lyn_tf.runs import Run

DEFAULT_ENCODER = "facebook/dinov2-small"
DECODING = ("beam_size", "min_length", "length_penalty")
HARDWARE = ("precision", "onednn", "xla")
# What may be set anew when a finished run is used.
OVERRIDES = (*INPUT_PATHS, "allow_missing", "cache_dir", *DECODING, *HARDWARE)


def completed(config: Config) -> Config:
    """Fills in what depends on the data, and makes paths hold from any folder."""
    builtin = config.data is None or (config.data == "builtin" and is_named_set(config.data))
    name = "builtin" if builtin else Path(str(config.data).removeprefix("tfds:")).resolve().stem
    if config.method != "lyn":
        name += f"-{config.method}"
    encoder = config.encoder or ("builtin" if builtin else DEFAULT_ENCODER)
    if "/" in encoder and Path(encoder).is_dir():
        encoder = str(Path(encoder).resolve())
    paths = {
        key: str(Path(value).expanduser().absolute())
        for key in PATHS
        if (value := getattr(config, key)) is not None
        and not (key == "data" and is_named_set(value))
    }
    changes: dict[str, Any] = paths | {"out": config.out or f"runs/{name}"}
    return dataclasses.replace(config, **changes, encoder=None if config.features else encoder)


def overridden(run: Run, overrides: dict[str, Any]) -> Config:
    for name in overrides.keys() - OVERRIDES:
        raise LynError(
            f"{flag(name)} cannot be set on a trained run: choose from {', '.join(OVERRIDES)}"
        )
    return dataclasses.replace(run.description.config, **overrides)


def read_data(config: Config, *, for_training: bool) -> Dataset:
    dataset = select(
        read(config.data, config),
        max_images=config.max_images,
        annotations_per_image=config.annotations_per_image if for_training else None,
        seed=config.data_seed,
    )
    for note in dataset.notes if for_training else ():
        say(note)
    return dataset


def require_split(count: int, split: str, source: str) -> None:
    if not count:
        raise LynError(
            f"{source} has no readable images in its {split} split: "
            "see what it holds with `lyn data`"
        )


def model_digest(run: Run, config: Config) -> str:
    """Tells whether an evaluation or an export is of the run's best weights, decoded this way."""
    digest = hashlib.sha256(json.dumps([getattr(config, name) for name in DECODING]).encode())
    for _, array in sorted(run.best().items()):
        digest.update(array.tobytes())
    return digest.hexdigest()
