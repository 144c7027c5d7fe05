"""The visual question generation tables of Mostafazadeh et al., with questions joined by `---`."""

import dataclasses
from pathlib import Path

from lyn_tf.data.listing import Listing
from lyn_tf.data.readers.columns import Table, plain, read_rows
from lyn_tf.data.reading import Reading


def read(table: Table, path: Path, reading: Reading) -> Listing | None:
    """COCO's images go by their file names. Other addresses end alike, so those go by their ids."""
    names = [plain(name) for name in table.header]
    is_delimited = table.format in ("CSV table", "TSV table")
    if not (is_delimited and {"imageid", "imageurl", "questions"} <= set(names)):
        return None
    rows = [(place, list(row)) for place, row in table.rows]
    number, address = names.index("imageid"), names.index("imageurl")
    for _, row in rows:
        file = row[address].strip().replace("\\", "/").rpartition("/")[2]
        row[address] = file if file.startswith("COCO_") else row[number]
    settled = dataclasses.replace(
        reading,
        image_column=reading.image_column or "image_url",
        text_column=reading.text_column or "questions",
    )
    return read_rows("VQG table", table.header, rows, settled, path, separator="---")
