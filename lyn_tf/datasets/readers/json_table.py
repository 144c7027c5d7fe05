"""Tables in JSON: a record on each line, a list of records, or an object of name to annotations."""

from collections import Counter
from pathlib import Path
from typing import Any

from lyn_tf.config.reading import Reading
from lyn_tf.datasets.images import has_image_suffix
from lyn_tf.datasets.listing import Listing, Unrecognised
from lyn_tf.datasets.readers.columns import image_columns, plain, read_rows
from lyn_tf.errors import LynError
from lyn_tf.textfiles import parse_json

_MAX_KEYS = 1000


def read_lines(lines: list[str], path: Path, reading: Reading) -> Listing:
    numbered = ((f"{path}, line {n}", line) for n, line in enumerate(lines, 1) if line.strip())
    records = [(place, parse_json(line, place)) for place, line in numbered]
    return _read_records("JSON Lines table", records, path, reading)


def read(document: Any, path: Path, reading: Reading) -> Listing:
    records: list[tuple[str, Any]] = []
    if isinstance(document, list):
        records = [(f"{path}, item {n}", item) for n, item in enumerate(document, 1)]
    elif isinstance(document, dict):
        lists = [key for key, value in document.items() if _holds_records(value)]
        if any(map(has_image_suffix, document)):
            for name, value in document.items():
                record = value if isinstance(value, dict) else {"text": value}
                records.append((f"{path}, {name!r}", record | {"file_name": name}))
        elif len(lists) == 1 and not image_columns(list(document), Reading(), str(path)):
            return read(document[lists[0]], path, reading)
        elif lists == ["images"]:
            return read(document["images"], path, reading)
        elif reading.image_column or any(map(_is_file, document.values())):
            records = [(str(path), document)]
    return _read_records("JSON table", records, path, reading)


def _is_file(value: Any) -> bool:
    return isinstance(value, str) and has_image_suffix(value)


def _holds_records(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and isinstance(value[0], dict)


def _read_records(
    format: str, records: list[tuple[str, Any]], path: Path, reading: Reading
) -> Listing:
    if not any(isinstance(record, dict) and record for _, record in records):
        raise Unrecognised(
            f'{path} holds no records; give objects such as {{"image": ..., "caption": ...}}'
        )
    for place, record in records:
        if not isinstance(record, dict):
            raise LynError(f"{place}: expected an object, not {repr(record)[:60]}; remove it")
    keys = dict.fromkeys(key for _, record in records for key in record)
    if len(keys) > _MAX_KEYS:
        raise Unrecognised(
            f"{path} has over {_MAX_KEYS:,} different keys; give every record the same ones"
        )
    spellings: dict[str, list[str]] = {}  # records may differ in how they spell a key
    together = Counter(map(plain, records[0][1]))  # but `c` beside `c++` is another column
    for key in keys:
        alike = plain(key) if together[plain(key)] < 2 else ""
        spellings.setdefault(alike or key, []).append(key)
    header = [same[0] for same in spellings.values()]
    usual = {key: same[0] for same in spellings.values() for key in same}
    rows = []
    for place, record in records:
        values = {usual[key]: value for key, value in record.items()}
        rows.append((place, [values.get(key) for key in header]))
    return read_rows(format, header, rows, reading, str(path))
