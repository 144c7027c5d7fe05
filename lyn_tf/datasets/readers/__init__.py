"""One reader a format. Each gives a `Listing`; `read_file` chooses the reader by the content."""

import re
from pathlib import Path

from lyn_tf.config.reading import Reading
from lyn_tf.datasets.images import has_image_suffix
from lyn_tf.datasets.listing import Listing, Unrecognised, lines_of
from lyn_tf.datasets.readers import coco, delimited, flickr, json_table, karpathy, pascal
from lyn_tf.textfiles import parse_json, read_text

_NOT_TEXT = {
    b"PK\x03\x04": "is a workbook or an archive; save it as CSV, or unpack it",
    b"\xd0\xcf\x11\xe0": "is a workbook; save it as CSV",
    b"\x1f\x8b": "is compressed; unpack it",
    b"PAR1": "is Parquet; save its table as CSV or JSON Lines, beside the images",
    b"\x93NUMPY": "holds arrays; give it as --features, with the annotations as the data",
}


def read_file(path: Path, reading: Reading) -> Listing:
    with path.open("rb") as file:
        start = file.read(16)
    if start.startswith(b"MATLAB "):
        return pascal.read(path)
    if has_image_suffix(path.name):
        raise Unrecognised(f"{path} is an image; give its folder, or the file of annotations")
    for magic, advice in _NOT_TEXT.items():
        if start.startswith(magic):
            raise Unrecognised(f"{path} {advice}")

    text = read_text(path, reading.encoding)
    if not text or text.isspace():
        raise Unrecognised(f"{path} is empty; give a file of annotations")
    by_line = path.suffix.lower() in (".jsonl", ".ndjson")
    is_json = by_line or path.suffix.lower() == ".json"
    if not is_json and not re.match(r'\s*(\{\s*["}]|\[\s*[\[{\]"])', text):
        lines = flickr.mend_kaggle_table(lines_of(text, path))
        return flickr.read(lines, path) or delimited.read(lines, path, reading)
    if re.match(r"\s*\{.*\}[ \t]*\n\s*\{", text) or (
        by_line and not re.match(r"\s*(\[|\{\s*\n)", text)
    ):
        return json_table.read_lines(lines_of(text, path), path, reading)
    document = parse_json(text, str(path))
    del text
    return (
        karpathy.read(document, path)
        or coco.read(document, path, reading)
        or json_table.read(document, path, reading)
    )
