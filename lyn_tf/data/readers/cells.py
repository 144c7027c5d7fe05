"""Cuts delimited text into cells, and reads a list that is written in a cell."""

import ast
import csv
import json
import re
import warnings
from collections.abc import Iterable, Iterator
from pathlib import Path

from lyn_tf.core.errors import LynError
from lyn_tf.data.listing import MAX_LINE_LENGTH

_STRING = r""""(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+'"""
_ITEMS = rf"\s*(?:(?:{_STRING})\s*+,?\s*+)*+"
_LIST = re.compile(rf"\s*(?:\[{_ITEMS}\]|\{{{_ITEMS}\}}|\((?=\)|.*,){_ITEMS}\))\s*", re.DOTALL)


def rows_of(text: str, delimiter: str, path: Path) -> Iterator[tuple[int, list[str]]]:
    """Yields the rows that are not blank, each with the number of its first line."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_LENGTH))
    quoted = re.compile(rf'(?:^|{re.escape(delimiter)}) *+"')
    lines, start = text.split("\n"), 0
    while start < len(lines):
        if quoted.search(lines[start]):
            cells = _quoted_row(lines, start, delimiter, path)
        else:
            cells = lines[start].split(delimiter)
        if (content := "".join(cells)).strip():
            yield start + 1, cells
        start += content.count("\n") + 1


def _row(lines: Iterable[str], delimiter: str) -> list[str]:
    """Returns the cells of the first row, or none if its quotes break the rules of CSV."""
    try:
        return next(csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True))
    except csv.Error:
        return []


def _quoted_row(lines: list[str], start: int, delimiter: str, path: Path) -> list[str]:
    """Reads a row as strict CSV or, failing that, as a person is likely to have typed it."""
    rest = range(start, len(lines))
    if cells := _row((lines[at] + "\n" for at in rest), delimiter):
        return cells
    # Some files have \" for a quote, or spaces after a closing quote.
    slips = re.compile(rf'["\\](")|" +(?={re.escape(delimiter)}|$)')
    if cells := _row((slips.sub(r'"\1', lines[at]) + "\n" for at in rest), delimiter):
        return cells
    # Quotes that do not enclose a whole cell are text, as in `"Stop" says the sign`.
    cells = lines[start].split(delimiter)
    if delimiter != "\t" and any(c.lstrip().startswith('"') and c.count('"') % 2 for c in cells):
        raise LynError(
            f"{path}, line {start + 1}: a quote is opened and not closed at the end of its cell; "
            'put quotes around the whole cell, and write each quote inside it as ""'
        )
    return [
        (_row([c.rstrip()], delimiter) or [c])[0] if c.lstrip().startswith('"') else c
        for c in cells
    ]


def list_in(cell: str) -> str | list[str]:
    """The strings of a list, tuple or set as JSON, Python or NumPy prints one, or else the cell."""
    if cell in ("set()", "{}"):
        return []
    if not _LIST.fullmatch(cell):
        return cell
    try:
        return list(json.loads(cell, strict=False))
    except ValueError:
        pass
    try:
        with warnings.catch_warnings(action="ignore"):
            return [ast.literal_eval(item) for item in re.findall(_STRING, cell, re.DOTALL)]
    except (SyntaxError, ValueError):
        return cell
