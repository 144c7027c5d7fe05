"""All that opens the runs of earlier releases. Each is translated as it is read.

A stored run stays what it was, whatever today's defaults are. Runs of the first release did not
record which settings were given, so `defaults-v1.json` keeps that release's defaults. That file
never changes. The answers that runs once held are taken in by `lyn_tf.collection.migration`.
"""

import dataclasses
import json
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from lyn_tf.data import Example
from lyn_tf.runs.config import MBR, TUNED, Config
from lyn_tf.runs.registry import AUTO, METHODS, NEIGHBOR_TRANSFER
from lyn_tf.runs.weights import Arrays

_V1 = json.loads(Path(__file__).with_name("defaults-v1.json").read_bytes())
_FIRST_NAME_OF_MBR = "consensus"
_GRU = "GRU/GRUCell"


def stored_config(saved: dict[str, Any], given: list[str] | None) -> Config:
    """The settings of a run.json. One that it lacks gets the value that it was trained with."""
    lacking = [field for field in dataclasses.fields(Config) if field.name not in saved]
    before = {field.name: field.metadata["before"] for field in lacking}
    if decoder := saved["method"] in METHODS and METHODS[saved["method"]].decoder:
        before["decoder"] = decoder
    values = before | saved | stored_decoding(saved)
    if values["tagger"] == AUTO:  # in a run that has no tagger
        values["tagger"] = None
    config = Config(**values)
    if given is None:
        usual, values = _first_defaults(config), config.lasting()
        given = [name for name in usual if values[name] != usual[name] and name != "encoder"]
    return config.with_given(given)


def stored_decoding(saved: dict[str, Any]) -> dict[str, Any]:
    """The settings of decoding, as a run.json or an evaluation has them, in today's names."""
    return saved | ({"decoding": MBR} if saved.get("decoding") == _FIRST_NAME_OF_MBR else {})


def as_first_hashed(decoding: Iterable[Any]) -> list[Any]:
    """Evaluations and exports know their model by a hash of these values, as first spelled."""
    return [_FIRST_NAME_OF_MBR if value == MBR else value for value in decoding]


def stored_arrays(arrays: Arrays, version: int) -> Arrays:
    """Version 1 of checkpoints has each variable under its name, and version 2 under its path.

    Unnamed layers were once numbered after a colon, which Keras allows in no name.
    """

    def path(key: str) -> str:
        part, _, name = key.rpartition("/")
        if slot := re.fullmatch(r"(gru_gru_cell|[a-z]+)_(\w+)_(momentum|velocity)", name):
            return "/".join([part, *[_GRU] * ("_" in slot[1]), slot[2], slot[3]])
        of_a_gru = name in ("kernel", "recurrent_kernel", "bias") and f"{part}/kernel" in arrays
        return f"{part}/{_GRU}/{name}" if of_a_gru else key

    return {(key if version > 1 else path(key)).replace(":", "."): x for key, x in arrays.items()}


def hash_in_inputs(example: Example, version: int) -> bytes:
    """Version 1 of `inputs.json` knows a picture by its whole file, and version 2 by its pixels."""
    return example.content if version == 1 else example.rendering


def naming_settings(config: Config) -> tuple[dict[str, Any], int]:
    """What a pipeline names a run's folder after: settings and epochs, by the first defaults."""
    given = {name: value for name, value in config.lasting().items() if name in config.given}
    untuned = {} if TUNED.isdisjoint(given) else {"tune": False}
    values = _first_defaults(config) | untuned | given
    epochs, common = values.pop("epochs"), _V1["common"]
    return {k: v for k, v in values.items() if k not in common or v != common[k]}, epochs


def earlier_folder(name: str) -> str:
    """What a pipeline called a run that names no method, when the default was the paper's."""
    return re.sub(rf"-{AUTO}(-\w{{8}})$", rf"-{NEIGHBOR_TRANSFER}\1", name)


def _first_defaults(config: Config) -> dict[str, Any]:
    return _V1["common"] | _V1.get(f"{config.preset} {config.task}", {})
