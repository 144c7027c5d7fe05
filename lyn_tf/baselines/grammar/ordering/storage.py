"""A model's file: JSON with the kind of model, the format's version, a checksum and the state."""

import json
import zlib
from pathlib import Path
from typing import Any

from lyn_tf.baselines.grammar.ordering import ORDERERS
from lyn_tf.baselines.grammar.ordering.orderer import Orderer
from lyn_tf.core.errors import LynError
from lyn_tf.core.files import check_replaceable, check_version, write_text
from lyn_tf.core.textfiles import read_text

VERSION = 1


def check_destination(path: Path) -> None:
    """Refuses a path that holds anything but an earlier model."""
    check_replaceable(path, ['{"orderer"'], "model")


def save(model: Orderer, path: Path) -> None:
    state = model.state()
    header = {"orderer": model.name, "version": VERSION, "checksum": _checksum(state)}
    write_text(path, json.dumps(header | {"state": state}, allow_nan=False) + "\n")


def load(path: Path) -> Orderer:
    try:
        stored = json.loads(read_text(path, "utf-8"))
        name = stored["orderer"]
        check_version(int(stored["version"]), VERSION, path)
        if stored["checksum"] == _checksum(stored["state"]):
            return ORDERERS[name](**stored["state"])
    except (LookupError, TypeError, ValueError, OverflowError, RecursionError):
        pass
    raise LynError(
        f"{path} is not a model of modifier order, or is damaged: make one with `lyn order train`"
    )


def _checksum(state: Any) -> str:
    """Of the values, so that the file's indentation and the order of its keys do not matter."""
    return f"{zlib.crc32(json.dumps(state, sort_keys=True).encode()):08x}"
