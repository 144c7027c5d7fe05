"""Reads the rows of a table, whatever kind of file they came from."""

from collections.abc import Sequence
from pathlib import Path

from lyn_tf.data.listing import Listing
from lyn_tf.data.readers import conversations, exiftool, label_studio, nested, open_images
from lyn_tf.data.readers.columns import Rows, read_rows
from lyn_tf.data.reading import Reading


def is_of_a_program(header: Sequence[str]) -> bool:
    """Whether a reader of its own chooses the columns."""
    return exiftool.matches(header) or label_studio.matches(header)


def read_table(
    format: str, header: Sequence[str], rows: Rows, path: Path, reading: Reading
) -> Listing:
    if label_studio.matches(header) and (listing := label_studio.read(header, rows, path, reading)):
        return listing
    header, rows, reading, notes = conversations.as_columns(header, rows, reading, str(path))
    header, rows = nested.flattened(header, rows, reading)
    if exiftool.matches(header) and (listing := exiftool.read(header, rows, path, reading)):
        return listing
    listing = read_rows(format, header, rows, reading, path)
    listing.notes += notes
    return open_images.name_classes(listing, path, reading)
