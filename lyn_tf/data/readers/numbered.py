"""The plain files of the attribute sets: names by number, and rows of numbers."""

import math
import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TypeVar

from lyn_tf.core.errors import LynError
from lyn_tf.core.textfiles import read_text
from lyn_tf.data.listing import lines_of

Value = TypeVar("Value")


def has_files(folder: Path, *names: str) -> bool:
    """False also for a folder that may not be entered."""
    return all(map(os.path.isfile, (folder / name for name in names)))


def filled_lines(path: Path, encoding: str | None) -> Iterator[tuple[int, str]]:
    """The lines that are not blank, each with its number."""
    for number, line in enumerate(lines_of(read_text(path, encoding), path), 1):
        if line := line.strip():
            yield number, line


def read_numbered(path: Path, encoding: str | None) -> dict[str, str]:
    """Lines of a number and a value, such as `7 has_bill_shape::dagger`."""
    values: dict[str, str] = {}
    for number, line in filled_lines(path, encoding):
        match = re.fullmatch(r"0*([0-9]+)\s+(.+)", line)
        if match is None:
            raise LynError(
                f"{path}, line {number}: expected a number, a space and a value, "
                f"not {line[:60]!r}; mend or remove the line"
            )
        if values.setdefault(match[1], match[2]) != match[2]:
            raise LynError(f"{path}, line {number}: the number {match[1]} comes twice; keep one")
    if not values:
        raise LynError(f"{path} is empty; get the file again")
    return values


def look_up(values: Mapping[str, Value], key: str, file: str, place: str) -> Value:
    """What a number stands for in `file`."""
    try:
        return values[key.lstrip("0")]
    except KeyError:
        raise LynError(
            f"{place}: {file} has no number {key[:40]!r}; mend it, or get both files again"
        ) from None


def class_tags(
    path: Path,
    classes: Mapping[str, str],
    tags: Mapping[str, str],
    above: float,
    encoding: str | None,
) -> dict[str, list[str]]:
    """Each class number's tags, from a matrix with a row a class and a column a tag."""
    names = [tags[key] for key in sorted(tags, key=int)]
    rows = []
    for number, line in filled_lines(path, encoding):
        try:
            row = list(map(float, line.split()))
        except ValueError:
            row = []
        if len(row) != len(names) or not all(map(math.isfinite, row)):
            raise LynError(
                f"{path}, line {number}: expected {len(names):,} numbers with spaces between, "
                "one for each attribute; mend the line, or get the file again"
            )
        rows.append([name for name, value in zip(names, row, strict=True) if value > above])
    if len(rows) != len(classes):
        raise LynError(
            f"{path}: {len(rows):,} rows for the {len(classes):,} classes of classes.txt; "
            "give each class one row"
        )
    return dict(zip(sorted(classes, key=int), rows, strict=True))
