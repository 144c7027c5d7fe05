"""Makes columns such as `meta.caption` of the keys inside a column's objects."""

import dataclasses
from collections.abc import Sequence
from typing import Any

from lyn_tf.data.readers.columns import SAMPLED, Rows, holds_text, text_columns
from lyn_tf.data.readers.values import items_of
from lyn_tf.data.reading import Reading
from lyn_tf.data.verdicts import is_verdict_key

_DEEPEST = 3
_MOST_KEYS = 200


def flattened(header: Sequence[str], rows: Rows, reading: Reading) -> tuple[Sequence[str], Rows]:
    """Opens the objects that are no annotation as they are, or that have the annotations inside."""
    flags = [reading.text_column, reading.image_column, reading.split_column, reading.group_column]
    unflagged = dataclasses.replace(reading, text_column=None)

    def has_text(names: Sequence[str]) -> bool:
        return any(text_columns([name], unflagged, "") for name in names)

    for _ in range(_DEEPEST):
        opened = {}
        for at, name in enumerate(header):
            sample = [item for _, row in rows[:SAMPLED] for item in items_of(row[at])]
            if not any(isinstance(item, dict) for item in sample):
                continue
            is_asked = any(flag and flag.startswith(f"{name}.") for flag in flags)
            inside = [key for item in sample if isinstance(item, dict) for key in item]
            is_asked |= not (reading.text_column or has_text(header)) and has_text(inside)
            if is_asked or not holds_text(rows, at, reading):
                items = (item for _, row in rows for item in items_of(row[at]))
                keys = dict.fromkeys(
                    key for item in items if isinstance(item, dict) for key in item
                )
                opened[at] = list(keys)[:_MOST_KEYS]
        if not opened:
            break
        kept = [at for at in range(len(header)) if at not in opened]
        inner = [(at, key) for at, keys in opened.items() for key in keys]
        header = [*(header[at] for at in kept), *(f"{header[at]}.{key}" for at, key in inner)]
        rows = [
            (place, [*(row[at] for at in kept), *(_inside(row[at], key) for at, key in inner)])
            for place, row in rows
        ]
    return header, rows


def _inside(cell: Any, key: str) -> Any:
    """The value of `key`. In a list of objects, each text keeps its confidence and the like."""
    if isinstance(cell, dict):
        return cell.get(key)
    values: list[Any] = []
    for item in items_of(cell):
        if isinstance(item, dict) and (value := item.get(key)) is not None:
            said = {k: v for k, v in item.items() if is_verdict_key(k) or k == "score"}
            values += (
                [said | {"text": value}] if said and isinstance(value, str) else items_of(value)
            )
    return values
