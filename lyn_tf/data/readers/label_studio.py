"""Label Studio's exports: its full JSON, and its flat CSV, TSV and JSON-MIN."""

import json
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from lyn_tf.data.images import names_a_picture
from lyn_tf.data.keywords import LEVELS
from lyn_tf.data.listing import Listing, Unrecognised
from lyn_tf.data.readers.columns import Table, listed, named_column, split_and_group, text_columns
from lyn_tf.data.readers.tag_lists import tags_in_cells
from lyn_tf.data.readers.values import items_of, objects_of, text_of, texts_of
from lyn_tf.data.reading import Reading
from lyn_tf.data.verdicts import Verdict, is_verdict_key, judged, plain, verdict_of

_BOOKKEEPING = (
    "id",
    "annotationid",
    "annotator",
    "leadtime",
    "createdat",
    "updatedat",
    "agreement",
)
_SERVED_FROM = re.compile(r"(https?://[^/]+)?/data/(upload/(\d+/)?|local-files/?\?d=)")
_CHOICES = re.compile(r"choices?|taxonomy|[a-z]*labels?")
_ASIDE = re.compile("comment|note|remark|reason", re.IGNORECASE)


@dataclass
class _Work:
    """What one annotator, or a model, gave for one task. Answers go by their controls' names."""

    place: str
    data: Mapping[str, Any]
    verdict: Verdict | None = None
    texts: dict[str, list[str]] = field(default_factory=dict)
    choices: dict[str, list[str]] = field(default_factory=dict)

    def take(self, control: str, value: Any) -> None:
        for item in items_of(value):
            if not isinstance(item, dict):
                self.texts.setdefault(control, []).append(text_of(item, self.place))
                continue
            if "text" in item and item.keys().isdisjoint(("x", "points")):  # not of one region
                self.take(control, item["text"])
            for key in filter(_CHOICES.fullmatch, item):
                chosen = [LEVELS.join(texts_of(c, self.place)) for c in items_of(item[key])]
                self.choices.setdefault(control, []).extend(chosen)


def read_json(document: Any, path: Path, reading: Reading) -> Listing | None:
    tasks = document if isinstance(document, list) else [document]
    first = tasks[0] if tasks and isinstance(tasks[0], dict) else {}
    parts = ("annotations", "completions", "predictions")
    if not isinstance(first.get("data"), dict) or first.keys().isdisjoint(parts):
        return None
    works = []
    for number, task in enumerate(objects_of(tasks, str(path)), 1):
        place = f"{path}, task {number}"
        (data,) = objects_of([task.get("data")], f"{place}, data")
        works.append(_Work(place, data))
        for part in parts:
            done = [item for item in items_of(task.get(part)) if isinstance(item, dict)]
            for item in done:
                verdict = Verdict.MACHINE if part == "predictions" else verdict_of(item)
                works.append(work := _Work(place, data, verdict))
                for result in objects_of(item.get("result") or [], f"{place}, result"):
                    work.take(text_of(result.get("from_name"), place), result.get("value") or {})
    return _listing("Label Studio JSON", works, path, reading)


def matches(header: Sequence[str]) -> bool:
    return {"annotationid", "annotator", "id"} <= set(map(plain, header))


def read(table: Table, path: Path, reading: Reading) -> Listing | None:
    _, header, rows = table
    if not matches(header):
        return None
    if not rows:
        return Listing("Label Studio table")
    records = [(place, dict(zip(header, row, strict=True))) for place, row in rows]
    if not (image := _image_key([record for _, record in records], path, reading)):
        return None
    taken = {image, *(header[at] for at in split_and_group(header, reading, str(path)).values())}
    controls = [name for name in header if name not in taken and plain(name) not in _BOOKKEEPING]
    judging = list(filter(is_verdict_key, controls))
    works = []
    for place, record in records:
        works.append(work := _Work(place, record, verdict_of({k: record[k] for k in judging})))
        for name in (name for name in controls if name not in judging):
            value = record[name]
            if isinstance(value, str) and value.lstrip().startswith(("[", "{")):
                with suppress(ValueError, RecursionError):
                    value = json.loads(value, strict=False)
            if value not in (None, ""):
                work.take(name, value)
    return _listing("Label Studio table", works, path, reading)


def _image_key(tasks: Sequence[Mapping[str, Any]], path: Path, reading: Reading) -> str | None:
    """A template names this field as it likes, so only its values tell."""
    keys = list(dict.fromkeys(key for data in tasks[:20] for key in data))
    if given := named_column(keys, reading, "image_column", str(path)):
        return keys[given[0]]
    counts = {key: sum(_is_picture(data.get(key)) for data in tasks[:20]) for key in keys}
    return max(keys, key=counts.__getitem__) if any(counts.values()) else None


def _is_picture(value: Any) -> bool:
    return isinstance(value, str) and bool(names_a_picture(value) or _SERVED_FROM.match(value))


def _listing(format: str, works: Sequence[_Work], path: Path, reading: Reading) -> Listing:
    if not (image := _image_key([work.data for work in works], path, reading)):
        raise Unrecognised(
            f"{path}: no picture is named among {listed(list(works[0].data))}; "
            "name the field with --image-column"
        )
    keys = list(dict.fromkeys(key for work in works for key in work.data))
    extras = {kind: keys[at] for kind, at in split_and_group(keys, reading, str(path)).items()}
    choices = list(dict.fromkeys(name for work in works for name in work.choices))
    texts = [name for work in works for name in work.texts if name not in choices]
    texts = list(dict.fromkeys(texts))
    # Controls that no one annotation has together are one that was renamed.
    is_one = all(len(work.texts) < 2 for work in works) and not any(map(_ASIDE.search, texts))
    controls = _controls(texts, choices, is_one, path, reading)

    def cells(work: _Work) -> list[Any]:
        """A table writes a single choice as plain text, which must not be cut."""
        found: list[Any] = []
        for name in controls:
            answers = work.choices.get(name, []) + work.texts.get(name, [])
            found += [answers] if name in choices else answers
        return found

    listing, rows = Listing(format), [(work.place, cells(work)) for work in works]
    labels: list[list[Any]] = [[t for cell in row for t in items_of(cell)] for _, row in rows]
    if reading.task_entry.is_tagging:
        expected = not any(_CHOICES.fullmatch(plain(name)) for name in controls)
        labels, listing.typed = tags_in_cells(rows, reading.list_separator, expected=expected)
    for work, found in zip(works, labels, strict=True):
        name = text_of(work.data.get(image), work.place).strip()
        name = unquote(name[start.end() :]) if (start := _SERVED_FROM.match(name)) else name
        details: dict[str, Any] = {
            k: text_of(work.data.get(v), work.place) for k, v in extras.items()
        }
        listing.add(name, judged(found, work.verdict), work.place, **details)
    if controls:
        listing.notes.append(f"Images are from {image!r}, and annotations from {listed(controls)}.")
    return listing


def _controls(
    texts: list[str], choices: list[str], is_one: bool, path: Path, reading: Reading
) -> list[str]:
    """The controls whose answers are the task's labels."""
    if given := named_column(texts + choices, reading, "text_column", str(path)):
        return [(texts + choices)[at] for at in given]
    if reading.task_entry.is_tagging:
        if chosen := choices + [name for name in texts if _CHOICES.fullmatch(plain(name))]:
            return chosen
    elif choices and not texts:
        raise Unrecognised(f"{path} holds choices or boxes, and no text; give --task tags")
    if is_one or len(texts) < 2:
        return texts
    named = [name for name in texts if reading.task_entry.label in plain(name)]
    if usual := text_columns(texts, reading, str(path)):
        return [texts[at] for at in usual]
    if len(named) == 1:
        return named
    raise Unrecognised(
        f"{path}: the annotations could be in {listed(texts)}; choose with --text-column"
    )
