"""Open Images' tables name a class by an id such as `/m/01yrx`, which another table explains."""

import re
from pathlib import Path

from lyn_tf.core.textfiles import read_text
from lyn_tf.data.images import walk
from lyn_tf.data.listing import Listing
from lyn_tf.data.readers.cells import rows_of
from lyn_tf.data.reading import Reading

DESCRIPTIONS = re.compile(r".*class-descriptions.*\.csv", re.IGNORECASE)
_CLASS_ID = re.compile(r"/[mg]/\w+")


def name_classes(listing: Listing, path: Path, reading: Reading) -> Listing:
    """Puts the classes' names in place of their ids, if that is what the labels are."""
    first = next((entry.texts[0] for entry in listing.entries if entry.texts), "")
    if not _CLASS_ID.fullmatch(first):
        return listing
    names: dict[str, str] = {}
    homes = (path.parent, path.parent / "..", path.parent / "../metadata")
    files = [Path(file) for home in homes for file in walk(home, (".csv",), 0)]
    for file in (file for file in files if DESCRIPTIONS.fullmatch(file.name)):
        rows = rows_of(read_text(file, reading.encoding), ",", file)
        names = {row[0].strip(): row[1].strip() for _, row in rows if len(row) > 1} | names
    for entry in listing.entries:
        entry.texts = [names.get(tag) or tag for tag in entry.texts]
        entry.absent = [names.get(tag) or tag for tag in entry.absent]
    if unnamed := {tag for e in listing.entries for tag in e.texts if _CLASS_ID.fullmatch(tag)}:
        listing.notes.append(
            f"Tags that are ids, such as {min(unnamed)}: {len(unnamed):,}. For their names, put "
            f"Open Images' class-descriptions.csv beside {path.name}."
        )
    return listing
