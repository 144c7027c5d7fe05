"""The tables of `exiftool -csv` and `exiftool -json`, with or without the names of groups."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from lyn_tf.data import keywords
from lyn_tf.data.clutter import is_clutter
from lyn_tf.data.exports import field_named
from lyn_tf.data.images import names_a_picture
from lyn_tf.data.listing import Listing
from lyn_tf.data.readers.columns import Table, split_and_group
from lyn_tf.data.readers.tag_lists import cut, usual_separator
from lyn_tf.data.readers.values import text_of, texts_of
from lyn_tf.data.reading import Reading
from lyn_tf.data.verdicts import plain

_MISSING = ("", "-")  # the latter with -f


def matches(header: Sequence[str]) -> bool:
    return "sourcefile" in map(plain, header)


def read(table: Table, path: Path, reading: Reading) -> Listing | None:
    _, header, rows = table
    if not matches(header):
        return None
    are_tags = reading.task_entry.is_tagging
    names = keywords.TAG_FIELDS if are_tags else keywords.DESCRIPTION_FIELDS
    columns = {
        at: name for at, name in enumerate(map(field_named, header)) if name and name in names
    }
    if reading.text_column or reading.image_column or not columns:
        return None

    # CSV joins a list with commas, or with what -sep said. JSON keeps it, unless it has one item.
    separator = reading.list_separator
    cells = [row[at] for _, row in rows for at, name in columns.items() if name != "XPKeywords"]
    if not separator and not any(isinstance(cell, list) for cell in cells):
        typed = [cell.replace(keywords.LEVELS, " ") for cell in cells if isinstance(cell, str)]
        separator = usual_separator(typed, expected=True)

    def items(cell: Any, name: str, place: str) -> list[str]:
        texts = texts_of(cell, place)
        if are_tags and not isinstance(cell, list):
            texts = cut(texts[0], ";" if name == "XPKeywords" else separator)
        return [text.strip() for text in texts if text.strip() not in _MISSING]

    source = list(map(plain, header)).index("sourcefile")
    extras = split_and_group(header, reading, str(path))
    files = [text_of(row[source], place).strip() for place, row in rows]
    pictures = {file.rpartition(".")[0]: file for file in files if names_a_picture(file)}
    found: dict[str, tuple[str, Sequence[Any], dict[str, list[str]]]] = {}
    for file, (place, row) in zip(files, rows, strict=True):
        stem, _, suffix = file.rpartition(".")
        if any(map(is_clutter, file.replace("\\", "/").split("/")[:-1])):
            continue
        if suffix.lower() == "xmp":
            file = pictures.get(stem, stem)
        elif not names_a_picture(file):  # a film, or this very table
            continue
        values = found.setdefault(file, (place, row, defaultdict(list)))[2]
        for at, name in columns.items():
            values[name] += items(row[at], name, place)

    listing = Listing("ExifTool table")
    for file, (place, row, values) in found.items():
        labels = keywords.tags_in(values) if are_tags else keywords.descriptions_in(values)
        details: dict[str, Any] = {key: text_of(row[at], place) for key, at in extras.items()}
        if labels or names_a_picture(file):
            listing.add(file, labels, place, **details)
    listing.notes.append(f"Labels are from {', '.join(header[at] for at in columns)}.")
    return listing
