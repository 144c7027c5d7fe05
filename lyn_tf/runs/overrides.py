"""What may be set anew when a trained run is used."""

import dataclasses
from pathlib import Path
from typing import Any

from lyn_tf.core.errors import LynError
from lyn_tf.core.settings import flag
from lyn_tf.core.settings_files import paths_in
from lyn_tf.data.reading import Reading
from lyn_tf.runs.config import (
    DECODING,
    HARDWARE,
    OF_DETECTIONS,
    Config,
    names_in,
)

READING = tuple(field.name for field in dataclasses.fields(Reading) if field.name != "task")
OVERRIDES = ("data", *READING, "collection", "max_images", "cache_dir")
OVERRIDES += (*names_in(DECODING, HARDWARE), *OF_DETECTIONS)


def overridden(config: Config, overrides: dict[str, Any]) -> Config:
    for name in overrides.keys() - OVERRIDES:
        raise LynError(
            f"{flag(name)} cannot be set on a trained run: choose from {', '.join(OVERRIDES)}"
        )
    return dataclasses.replace(config, **with_kind_forgotten(config, overrides))


def with_kind_forgotten(config: Config, overrides: dict[str, Any]) -> dict[str, Any]:
    """The kind of labels that was found in a run's folder says nothing of another folder."""
    if not overrides.get("data") or "labels_from" in config.given:
        return overrides
    other = dataclasses.replace(config, data=overrides["data"])
    old, new = ({Path(path).resolve().name for path in paths_in(c.data)} for c in (config, other))
    return ({"labels_from": None} if old.isdisjoint(new) else {}) | overrides
