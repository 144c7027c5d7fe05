"""Keeps a stored run what it was, whatever today's defaults are.

A run records its settings, and which of them were given. Runs of the first release did not record
the latter, so `defaults-v1.json` keeps that release's defaults. That file never changes.
"""

import dataclasses
import json
from collections.abc import Collection
from pathlib import Path
from typing import Any

from lyn_tf.config.config import (
    AUTO,
    DECODING,
    HARDWARE,
    KNOWN_BY_NAME,
    OF_DETECTIONS,
    TUNED,
    Config,
    names_in,
)
from lyn_tf.config.fields import flag
from lyn_tf.config.files import paths_in
from lyn_tf.config.reading import Reading
from lyn_tf.errors import LynError
from lyn_tf.registry import METHODS

_V1 = json.loads(Path(__file__).with_name("defaults-v1.json").read_bytes())

LEFT_TO_THE_DATA = ("decoder", "tagger", "word_prior", "fast_encoder")
READING = tuple(field.name for field in dataclasses.fields(Reading) if field.name != "task")
# What may be set anew when a trained run is used.
OVERRIDES = ("data", *READING, "collection", "max_images", "cache_dir")
OVERRIDES += (*names_in(DECODING, HARDWARE), *OF_DETECTIONS)


def given_names(config: Config) -> frozenset[str]:
    """The settings that were asked for, rather than left to a default."""
    return config._given  # type: ignore[attr-defined]


def with_given(config: Config, names: Collection[str]) -> Config:
    vars(config)["_given"] = frozenset(names)
    return config


def filled(config: Config, **values: Any) -> Config:
    """A copy with values that were worked out, and so do not count as given."""
    return with_given(dataclasses.replace(config, **values), given_names(config))


def restored(saved: dict[str, Any], given: list[str] | None) -> Config:
    """The settings of a run.json. One that it lacks gets the value that it was trained with."""
    lacking = [field for field in dataclasses.fields(Config) if field.name not in saved]
    before = {field.name: field.metadata["before"] for field in lacking}
    if decoder := saved["method"] in METHODS and METHODS[saved["method"]].decoder:
        before["decoder"] = decoder
    config = Config(**before | saved)
    if given is None:
        usual, values = _first_defaults(config), _lasting(config)
        given = [name for name in usual if values[name] != usual[name] and name != "encoder"]
    return with_given(config, given)


def resumed(config: Config, stored: Config) -> Config:
    """Takes from the stored run each setting that neither command gave."""
    given = given_names(config) | given_names(stored)
    given -= {name for name in LEFT_TO_THE_DATA if getattr(config, name) in (None, AUTO)}
    if any(getattr(config, name) != getattr(stored, name) for name in ("task", "method", "preset")):
        return config  # these choose the defaults, and a change in them is refused
    kept = {name: value for name, value in _lasting(stored).items() if name not in given}
    return filled(config, **kept | {name: getattr(config, name) for name in KNOWN_BY_NAME})


def naming_settings(config: Config) -> tuple[dict[str, Any], int]:
    """What a pipeline names a run's folder after: settings and epochs, by the first defaults."""
    given = {name: value for name, value in _lasting(config).items() if name in given_names(config)}
    untuned = {} if TUNED.isdisjoint(given) else {"tune": False}
    values = _first_defaults(config) | untuned | given
    epochs, common = values.pop("epochs"), _V1["common"]
    return {k: v for k, v in values.items() if k not in common or v != common[k]}, epochs


def overridden(config: Config, overrides: dict[str, Any]) -> Config:
    for name in overrides.keys() - OVERRIDES:
        raise LynError(
            f"{flag(name)} cannot be set on a trained run: choose from {', '.join(OVERRIDES)}"
        )
    return dataclasses.replace(config, **with_kind_forgotten(config, overrides))


def with_kind_forgotten(config: Config, overrides: dict[str, Any]) -> dict[str, Any]:
    """The kind of labels that was found in a run's folder says nothing of another folder."""
    if not overrides.get("data") or "labels_from" in given_names(config):
        return overrides
    other = dataclasses.replace(config, data=overrides["data"])
    old, new = ({Path(path).resolve().name for path in paths_in(c.data)} for c in (config, other))
    return ({"labels_from": None} if old.isdisjoint(new) else {}) | overrides


def _lasting(config: Config) -> dict[str, Any]:
    return config.identity() | {"epochs": config.epochs}


def _first_defaults(config: Config) -> dict[str, Any]:
    return _V1["common"] | _V1.get(f"{config.preset} {config.task}", {})
