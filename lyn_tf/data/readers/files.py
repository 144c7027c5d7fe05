"""Parses a file by its content, for the readers of that form."""

import re
from pathlib import Path

from lyn_tf.core.textfiles import parse_json, read_text
from lyn_tf.data.images import names_a_picture
from lyn_tf.data.listing import Listing, Unrecognised, lines_of
from lyn_tf.data.markup import read_xml
from lyn_tf.data.readers import flickr, json_table, read_as
from lyn_tf.data.reading import Reading

_NOT_TEXT = {
    b"\xd0\xcf\x11\xe0": "is an old or a locked workbook; save it as .xlsx or CSV",
    b"\x1f\x8b": "is compressed; unpack it",
    b"ARROW1": "is an Arrow file; save its table as Parquet",
    b"\xff\xff\xff\xff": "is an Arrow stream; save its table as Parquet",
    b"\x93NUMPY": "holds arrays; give it as --features, with the annotations as the data",
}


def read_file(path: Path, reading: Reading) -> Listing:
    with path.open("rb") as file:
        start = file.read(16)
    if listing := read_as("bytes", start, path, reading):
        return listing
    if names_a_picture(path.name):
        raise Unrecognised(f"{path} is an image; give its folder, or the file of annotations")
    if path.suffix.lower() == ".xmp":
        raise Unrecognised(f"{path} is the sidecar of one picture; give its folder")
    if path.suffix.lower() == ".xml" or start.startswith(b"<?xml"):
        if listing := read_as("XML", read_xml(path), path, reading):
            return listing
        raise Unrecognised(
            f"{path} is XML of neither CVAT nor PASCAL VOC; export it as one, or as CSV"
        )
    for magic, advice in _NOT_TEXT.items():
        if start.startswith(magic):
            raise Unrecognised(f"{path} {advice}")

    text = read_text(path, reading.encoding)
    if not text or text.isspace():
        raise Unrecognised(f"{path} is empty; give a file of annotations")
    by_line = path.suffix.lower() in (".jsonl", ".ndjson")
    is_json = by_line or path.suffix.lower() == ".json"
    if not is_json and not re.match(r'\s*(\{\s*["}]|\[\s*[\[{\]"])', text):
        listing = read_as("lines", flickr.mend_kaggle_table(lines_of(text, path)), path, reading)
    elif re.match(r"\s*\{.*\}[ \t]*\n\s*\{", text) or (
        by_line and not re.match(r"\s*(\[|\{\s*\n)", text)
    ):
        listing = json_table.read_lines(lines_of(text, path), path, reading)
    else:
        document = parse_json(text, str(path))
        del text
        listing = read_as("JSON", document, path, reading)
    assert listing, "the last reader of each form passes nothing on"
    return listing
