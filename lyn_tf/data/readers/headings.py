"""Tells a table's header from a title above it, and from a first row of data."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path

from lyn_tf.data.images import is_near, names_a_picture
from lyn_tf.data.listing import Unrecognised
from lyn_tf.data.readers.columns import image_columns, text_columns
from lyn_tf.data.reading import Reading
from lyn_tf.data.verdicts import plain

HEADER_WITHIN_ROWS = 30
SURE = 2  # known headings


def score(cells: Sequence[str], reading: Reading) -> tuple[int, int]:
    """How much a row is like a header: by its known headings, and with few by its width."""
    flagged = {plain(name) for name in (reading.image_column, reading.text_column) if name}
    unflagged = dataclasses.replace(reading, image_column=None, text_column=None)
    known = sum(plain(cell) in flagged for cell in cells) * 2
    known += bool(image_columns(cells, unflagged, ""))
    known += any(text_columns([cell], unflagged, "") for cell in cells)
    return known, sum(bool(cell.strip()) for cell in cells) if known < SURE else 0


def missing_header(rows: Sequence[Sequence[str]], path: Path, reading: Reading) -> list[str] | None:
    """Headings for rows that have a picture at one end, starting with the first row."""

    def is_named(cell: str) -> bool:
        return names_a_picture(cell) or cell.strip().lower().startswith(("http://", "https://"))

    for is_picture in (is_named, lambda cell: is_near(cell, path, reading.images)):
        for end, header in ((0, ["image", "text"]), (-1, ["text", "image"])):
            found = [is_picture(cells[end]) for cells in rows]
            if found and found[0] and 2 * sum(found) > len(found):
                return header
    return None


def header_among(
    rows: Sequence[tuple[int, list[str]]], path: Path, reading: Reading
) -> tuple[list[str], int]:
    """The headings among the first rows of a sheet, and the number of the row above the data."""
    above = []
    for number, cells in rows:
        if any(map(names_a_picture, cells)):
            break
        above.append((number, cells))
    best = max(above, key=lambda row: score(row[1], reading), default=None)
    wide = [(number, cells) for number, cells in rows if sum(map(bool, cells)) > 1]
    if wide and (best is None or score(best[1], reading)[0] < SURE):
        is_pairs = all(len(cells) == 2 for _, cells in wide)
        if is_pairs and (header := missing_header([cells for _, cells in wide], path, reading)):
            return header, wide[0][0] - 1
    if best is None:
        raise Unrecognised(
            f"{path}: the table has no headings; add a first row such as image, caption, split"
        )
    return best[1], best[0]
