"""Cuts delimited text into cells.

The `csv` module silently drops the quotes of `"Stop" says the sign`, and lets one stray quote
swallow the rows below. Here a cell is quoted only if it is so from end to end.
"""

import ast
import json
import re
import warnings
from collections.abc import Iterator
from pathlib import Path

from lyn_tf.datasets.listing import MAX_LINE_LENGTH
from lyn_tf.errors import LynError

_STRING = r""""(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+'"""
_LIST = re.compile(rf"\s*\[\s*(?:(?:{_STRING})\s*+,?\s*+)*+\]\s*", re.DOTALL)


def rows_of(text: str, delimiter: str, path: Path) -> Iterator[tuple[int, list[str]]]:
    """The rows that are not blank, each with the number of its first line."""
    end = rf" *+(?={re.escape(delimiter)}|\n|\Z)"
    doubled = re.compile(rf' *+"((?:[^"]++|"")*+)"{end}')
    escaped = re.compile(rf' *+"((?:[^"\\\n]++|\\.)*+)"{end}')
    bare = re.compile(rf"[^{re.escape(delimiter)}\n]*")
    start, number = 0, 1
    while start < len(text):
        stop = _line_end(text, start)
        line = text[start:stop]
        if '"' not in line:
            cells = line.split(delimiter)
        else:
            cells, position = [], start
            while position <= stop:
                if match := doubled.match(text, position, position + MAX_LINE_LENGTH):
                    cells.append(match[1].replace('""', '"'))
                    if match.end() > stop:
                        stop = _line_end(text, match.end())
                elif match := escaped.match(text, position):
                    cells.append(match[1].replace('\\"', '"'))
                else:
                    match = bare.match(text, position)
                    assert match is not None
                    cells.append(match[0])
                    opens = delimiter != "\t" and match[0].startswith('"')
                    if opens and text.find('"', position + 1, stop) < 0:
                        raise LynError(
                            f"{path}, line {number}: a quote is opened and never closed; close it"
                        )
                position = match.end() + 1
        if "".join(cells).strip():
            yield number, cells
        number += text.count("\n", start, stop) + 1
        start = stop + 1


def _line_end(text: str, start: int) -> int:
    stop = text.find("\n", start)
    return len(text) if stop < 0 else stop


def list_in(cell: str) -> str | list[str]:
    """The strings of a list as JSON, Python or NumPy prints one. Any other cell is plain text."""
    if "[" not in cell or not _LIST.fullmatch(cell):
        return cell
    try:
        return json.loads(cell, strict=False)
    except ValueError:
        pass
    try:
        with warnings.catch_warnings(action="ignore"):
            return [ast.literal_eval(item) for item in re.findall(_STRING, cell, re.DOTALL)]
    except (SyntaxError, ValueError):
        return cell
