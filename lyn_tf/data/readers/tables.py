"""Reads the rows of a table, whatever kind of file they came from."""

from pathlib import Path

from lyn_tf.data.listing import Listing
from lyn_tf.data.readers import conversations, nested, open_images, read_as
from lyn_tf.data.readers.columns import Table, read_rows
from lyn_tf.data.reading import Reading


def read_table(table: Table, path: Path, reading: Reading) -> Listing:
    """A table that no reader takes for a program's is read by the names of its columns."""
    if listing := read_as("table", table, path, reading):
        return listing
    format, header, rows = table
    header, rows, reading, notes = conversations.as_columns(header, rows, reading, str(path))
    header, rows = nested.flattened(header, rows, reading)
    if listing := read_as("flat table", Table(format, header, rows), path, reading):
        return listing
    listing = read_rows(format, header, rows, reading, path)
    listing.notes += notes
    return open_images.name_classes(listing, path, reading)
