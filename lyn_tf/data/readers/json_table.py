"""Tables in JSON: a record on each line, a list of records, or an object of name to annotations."""

from collections import Counter
from itertools import islice
from pathlib import Path
from typing import Any

from lyn_tf.core.errors import LynError
from lyn_tf.core.textfiles import parse_json
from lyn_tf.data.images import is_near, names_a_picture
from lyn_tf.data.listing import Listing, Unrecognised, split_in
from lyn_tf.data.readers.columns import SAMPLED, Table, image_columns, plain
from lyn_tf.data.readers.tables import read_table
from lyn_tf.data.readers.values import objects_of
from lyn_tf.data.reading import Reading
from lyn_tf.data.tasks import CAPTIONS, TAGS

_MAX_KEYS = 1000


def read_lines(lines: list[str], path: Path, reading: Reading) -> Listing:
    numbered = ((f"{path}, line {n}", line) for n, line in enumerate(lines, 1) if line.strip())
    records = [(place, parse_json(line, place)) for place, line in numbered]
    return read_records("JSON Lines table", records, path, reading)


def read(document: Any, path: Path, reading: Reading) -> Listing:
    records: list[tuple[str, Any]] = []
    if isinstance(document, list):
        records = [(f"{path}, item {n}", item) for n, item in enumerate(document, 1)]
    elif isinstance(document, dict):
        lists = [key for key, value in document.items() if _holds_records(value)]
        if _is_keyed_by_image(document, path, reading):
            for name, value in document.items():
                record = value if isinstance(value, dict) else {"text": value}
                records.append((f"{path}, {name!r}", record | {"file_name": name}))
        elif len(lists) > 1 and all(map(split_in, lists)):
            for key in lists:
                records += [
                    (f"{path}, {key}, item {n}", {"split": split_in(key)} | item)
                    for n, item in enumerate(objects_of(document[key], f"{path}, {key}"), 1)
                ]
        elif columns := _columns_in(document):
            keys = dict.fromkeys(key for column in columns.values() for key in column)
            rows = (
                (key, {name: column.get(key) for name, column in columns.items()}) for key in keys
            )
            records = [(f"{path}, row {key}", record) for key, record in rows]
        elif len(lists) == 1 and not image_columns(list(document), Reading(), str(path)):
            return read(document[lists[0]], path, reading)
        elif document and all(isinstance(value, dict) for value in document.values()):
            records = [(f"{path}, {key!r}", record) for key, record in document.items()]
        elif lists == ["images"]:
            return read(document["images"], path, reading)
        elif reading.image_column or any(map(_is_file, document.values())):
            records = [(str(path), document)]
    return read_records("JSON table", records, path, reading)


def _is_keyed_by_image(document: dict[str, Any], path: Path, reading: Reading) -> bool:
    """Trainers' metadata leaves the suffix off its keys."""
    if any(map(names_a_picture, document)):
        return True
    sample = dict(islice(document.items(), SAMPLED))
    if not sample or any(map(_is_file, sample.values())):
        return False
    records = [value for value in sample.values() if isinstance(value, dict)]
    if any(_is_file(value) for record in records for value in record.values()):
        return False  # the keys are mere ids, or headings
    headings = {plain(key).removesuffix("s") for record in records for key in record}
    if len(records) == len(sample) and headings & {CAPTIONS.label, TAGS.label}:
        return True
    return 2 * sum(is_near(key, path, reading.images) for key in sample) > len(sample)


def _columns_in(document: dict[str, Any]) -> dict[str, dict[Any, Any]]:
    """A table that is written column by column, as pandas does: each column's cells by row."""
    if not all(isinstance(value, list | dict) for value in document.values()):
        return {}
    columns = {k: v if isinstance(v, dict) else dict(enumerate(v)) for k, v in document.items()}
    has_files = any(cells and all(map(_is_file, cells.values())) for cells in columns.values())
    return columns if has_files and len(set(map(len, columns.values()))) == 1 else {}


def _is_file(value: Any) -> bool:
    return isinstance(value, str) and names_a_picture(value)


def _holds_records(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and isinstance(value[0], dict)


def read_records(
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
    return read_table(Table(format, header, rows), path, reading)
