"""Reads a system's captions or tags from a COCO results file or a lists file."""

import json
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from lyn_tf.core.errors import LynError
from lyn_tf.core.textfiles import parse_json, read_text
from lyn_tf.data.tasks import CAPTIONS, TAGS, Task

MAX_CAPTION_LENGTH = 10_000

_IMAGE_KEYS = ("image", "image_id", "file_name")
_WRAPPERS = ("annotations", "results", "predictions")
_SHAPES = {
    CAPTIONS.label: (
        'give [{"image_id": ..., "caption": ...}], '
        'or a line {"image": ..., "captions": [...]} an image'
    ),
    TAGS.label: 'give a line {"image": ..., "tags": [...]} an image',
}


@dataclass(frozen=True, slots=True)
class Result:
    """Captions or tags for the image that the file calls `image`, and where they stand."""

    image: str
    captions: tuple[str, ...]
    place: str


def read_results(
    path: str | os.PathLike[str], encoding: str | None = None, task: Task = CAPTIONS
) -> list[Result]:
    """The file's records, in order. The layout is known from the content, not from the name."""
    name = os.fspath(path)
    kind = task.label
    results = [_result(*found, kind) for found in _records(read_text(path, encoding), name, kind)]
    if not results:
        raise LynError(f"{name} holds no {kind}s: {_SHAPES[kind]}")
    return results


def _records(text: str, name: str, kind: str) -> Iterator[tuple[Any, str]]:
    if not text.strip():
        return
    if not text.lstrip().startswith(("[", "{")):
        opening = _shown(text.lstrip().partition("\n")[0])
        raise LynError(f"{name} is not JSON, since it opens with {opening}: {_SHAPES[kind]}")
    for value, place in _values(text, name):
        if isinstance(value, dict):
            value = next((value[k] for k in _WRAPPERS if isinstance(value.get(k), list)), value)
        if isinstance(value, list):
            yield from ((item, f"{place}, record {n}") for n, item in enumerate(value, 1))
        else:
            yield value, place


def _values(text: str, name: str) -> Iterator[tuple[Any, str]]:
    """The file's JSON values: one in all, one a line, or indented ones that follow each other."""
    lines = text.split("\n")
    opening = [n for n, line in enumerate(lines) if line.strip()]
    first = lines[opening[0]].strip()
    if first == "{":
        opening = [opening[0], *(n for n in opening[1:] if lines[n].rstrip() == "{")]
        if not all(lines[n - 1].strip() in ("}", "") for n in opening[1:]):
            opening = opening[:1]
    elif not re.fullmatch(r"\{.*\}|\[.*\]", first):
        opening = opening[:1]
    if len(opening) == 1:
        yield parse_json(text, name), name
        return
    for start, end in zip(opening, [*opening[1:], None], strict=True):
        place = f"{name}, line {start + 1}"
        # Files that were joined keep a byte-order mark each.
        yield parse_json("\n".join(lines[start:end]).strip().lstrip("\ufeff"), place), place


def _result(record: Any, place: str, kind: str) -> Result:
    if not isinstance(record, dict):
        raise LynError(f"{place}: {_shown(record)} is not a record; {_SHAPES[kind]}")
    fields = {key.strip().lower(): value for key, value in record.items()}
    image = _field(fields, _IMAGE_KEYS, place, kind)
    if type(image) is float and image.is_integer():  # as pandas writes a column of numbers
        image = int(image)
    if type(image) not in (str, int):
        raise LynError(f"{place}: the image is {_shown(image)}; give its name or its number")
    are_tags, keys = kind == TAGS.label, (f"{kind}s", kind)
    if TAGS.kind in fields and fields.keys().isdisjoint(keys):
        raise LynError(f'{place}: a record has "tags" and no "captions"; give --task tags')
    if are_tags and isinstance(fields.get(TAGS.kind), str):
        raise LynError(f'{place}: "tags" is {_shown(fields[keys[0]])}; give a list, the best first')
    captions = _field(fields, keys, place, kind)
    captions = captions if isinstance(captions, list) else [captions]
    for caption in captions:
        if not isinstance(caption, str):
            raise LynError(f'{place}: a {kind} is {_shown(caption)}; give text in quotes, or ""')
        if len(caption) > MAX_CAPTION_LENGTH:
            raise LynError(
                f"{place}: a {kind} has over {MAX_CAPTION_LENGTH:,} characters; shorten it"
            )
    return Result(str(image), tuple(map(str.strip, captions) if are_tags else captions), place)


def _field(fields: dict[str, Any], keys: tuple[str, ...], place: str, kind: str) -> Any:
    for key in keys:
        if key in fields:
            return fields[key]
    raise LynError(f'{place}: a record has no "{keys[0]}" or "{keys[1]}"; {_SHAPES[kind]}')


def _shown(value: Any) -> str:
    text = json.dumps(value, ensure_ascii=False)
    return text if len(text) <= 40 else text[:37] + "..."
