"""CSV and its relatives, as programs write them and as spreadsheets save them."""

import re
from itertools import islice
from pathlib import Path
from statistics import fmean
from typing import Any

from lyn_tf.core.errors import LynError
from lyn_tf.data.images import IMAGE_SUFFIXES, names_a_picture
from lyn_tf.data.listing import Listing, Unrecognised
from lyn_tf.data.readers import exiftool, label_studio
from lyn_tf.data.readers.cells import list_in, rows_of
from lyn_tf.data.readers.columns import Table, text_columns
from lyn_tf.data.readers.headings import HEADER_WITHIN_ROWS, SURE, missing_header, score
from lyn_tf.data.readers.tables import read_table
from lyn_tf.data.reading import Reading

_FORMATS = {"\t": "TSV table", ",": "CSV table", ";": "CSV table", "|": "CSV table"}
_SUFFIX = "|".join(map(re.escape, IMAGE_SUFFIXES))
_SPACED = re.compile(
    rf"^([^\s,;|]+(?:{_SUFFIX})) ++(?![,;|])(?!.*\t)", re.IGNORECASE
)  # a.jpg A dog
_MAX_COLUMNS = 16_384  # as many as a spreadsheet has


def read(lines: list[str], path: Path, reading: Reading) -> Listing:
    delimiters = "".join(_FORMATS)
    if declared := re.fullmatch(r'"?sep=(.)"?[,;\s]*', lines[0], re.IGNORECASE):
        delimiters, lines = declared[1], ["", *lines[1:]]
    filled = [line for line in lines[:HEADER_WITHIN_ROWS] if line.strip()]
    if filled and all(map(_SPACED.match, filled)):
        lines = [_SPACED.sub("\\1\t", line) for line in lines]
    delimiter, header, header_line = _find_header(lines, delimiters, path, reading)
    is_of_a_program = exiftool.matches(header) or label_studio.matches(header)
    texts = [] if is_of_a_program else _likely_texts(header, reading)
    # Above the header is a title, whose quotes need not pair up.
    body = "\n" * header_line + "\n".join(lines[header_line:])
    swallowed_row = re.compile(rf"\n.*(?:{_SUFFIX}){re.escape(delimiter)}", re.IGNORECASE)

    rows: list[tuple[str, list[Any]]] = []
    for number, cells in rows_of(body, delimiter, path):
        place = f"{path}, line {number}"
        if cells[0].lstrip("\ufeff") == header[0] and cells[1 : len(header)] == header[1:]:
            continue  # files that were joined end to end
        row: list[Any] = _fitted(cells, lines[number - 1], len(header), texts, delimiter, place)
        for index in texts:
            if "\n" in row[index] and swallowed_row.search(row[index]):
                raise LynError(f"{place}: a quote is not closed until a later row; close it")
            row[index] = list_in(row[index])
        rows.append((place, row))
    return read_table(Table(_FORMATS.get(delimiter, "CSV table"), header, rows), path, reading)


def _likely_texts(header: list[str], reading: Reading) -> list[int]:
    """A fault in the choice of columns is told once the rows are there to advise by."""
    try:
        return text_columns(header, reading, "")
    except LynError:
        return [len(header) - 1]


def _fitted(
    cells: list[str], line: str, width: int, texts: list[int], delimiter: str, place: str
) -> list[str]:
    """Returns one cell for each column. `line` is the row's first line as it was typed."""
    if len(cells) <= width:
        return cells + [""] * (width - len(cells))
    if not "".join(cells[width:]).strip():
        return cells[:width]
    if texts == [width - 1] and delimiter != "\t" and "\n" not in "".join(cells):
        before = cells[: width - 1]  # the rest of the line is a last column typed without quotes
        return [*before, line.split(delimiter, width - 1 + "".join(before).count(delimiter))[-1]]
    if texts == [0] and width == 2 and delimiter != "\t" and "\n" not in "".join(cells):
        return [line.rpartition(delimiter)[0], cells[-1]]
    raise LynError(
        f"{place}: {len(cells)} cells under {width} headings; "
        f"put quotes around text that holds {delimiter!r}, or give every column a heading"
    )


def _find_header(
    lines: list[str], delimiters: str, path: Path, reading: Reading
) -> tuple[str, list[str], int]:
    """The delimiter, the columns' names and their line, which is 0 if the table has none."""
    numbered = ((number, line) for number, line in enumerate(lines, 1) if line.strip(" \t,;"))
    filled = list(islice(numbered, HEADER_WITHIN_ROWS))
    best: tuple[tuple[int, int], str, list[str], int] | None = None
    for number, line in filled:
        cuts = [(delimiter, _cut(line, delimiter, path)) for delimiter in delimiters]
        data = [(d, cells) for d, cells in cuts if len(cells) > 1 and names_a_picture(cells[0])]
        if data and best is None:
            delimiter, cells = min(data, key=lambda cut: len(cut[1][0]))
            if len(cells) == 2 or (delimiter != "\t" and not any(map(names_a_picture, cells[1:]))):
                _check_headless(cells, line, delimiter, path, number)
                return delimiter, ["image", "text"], number - 1
        if any(names_a_picture(cell) for _, cells in cuts if len(cells) > 1 for cell in cells):
            break
        for delimiter, cells in cuts:
            if not 2 <= len(cells) <= _MAX_COLUMNS:
                continue
            likeness = score(cells, reading)
            if best is None or likeness > best[0]:
                best = (likeness, delimiter, cells, number)
    if best is None or best[0][0] < SURE:
        guesses = [guess for d in delimiters if (guess := _headless(filled, d, path, reading))]
        if guesses:  # a wrong delimiter leaves a part of the text in the picture's name
            _, delimiter, header, (number, line, cells) = min(guesses)
            texts = cells[1:] if header[0] == "image" else cells[:-1]
            _check_headless(["", *texts], line, delimiter, path, number)
            return delimiter, header, number - 1
    if best is None:
        raise Unrecognised(
            f"{path}: no annotations in a known format; "
            "a table needs a first line that names its columns, such as image,caption"
        )
    _, delimiter, header, number = best
    return delimiter, _unpadded(header), number


def _headless(
    lines: list[tuple[int, str]], delimiter: str, path: Path, reading: Reading
) -> tuple[float, str, list[str], tuple[int, str, list[str]]] | None:
    """If these are pictures and texts: the names' mean length, the headings and the first row."""
    rows = [(number, line, _unpadded(_cut(line, delimiter, path))) for number, line in lines]
    rows = [row for row in rows if len(row[2]) > 1]
    if not rows or 2 * len(rows) < sum(number >= rows[0][0] for number, _ in lines):
        return None
    if not (header := missing_header([cells for *_, cells in rows], path, reading)):
        return None
    length = fmean(len(cells[-header.index("image")]) for *_, cells in rows)
    return length, delimiter, header, rows[0]


def _unpadded(cells: list[str]) -> list[str]:
    while len(cells) > 1 and not cells[-1].strip():
        cells.pop()
    return cells


def _check_headless(cells: list[str], line: str, delimiter: str, path: Path, number: int) -> None:
    """Without headings, a row must be an image and its text and nothing more."""
    if not all(
        not cell or cell.startswith(" ") or f"{delimiter} {cell}" in line for cell in cells[2:]
    ):
        raise Unrecognised(
            f"{path}, line {number}: a table of {len(cells)} columns has no headings; "
            "add a first line that names them, such as image,caption,split"
        )


def _cut(line: str, delimiter: str, path: Path) -> list[str]:
    try:
        return next(rows_of(line, delimiter, path), (0, []))[1]
    except LynError:  # a cell goes on to the next line
        return line.split(delimiter)
