"""The JSON that a photo library's export puts beside each picture: Takeout's, or ExifTool's.

It says what XMP would, so it gives `Fields`. No program reads it back, and we never write it.
"""

import os
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from lyn_tf.core.errors import LynError
from lyn_tf.core.textfiles import parse_json, read_text
from lyn_tf.data import keywords, xmp
from lyn_tf.data.images import has_image_suffix, stem_of
from lyn_tf.data.records import Skipped
from lyn_tf.data.verdicts import plain

TRASHED = "Trashed"

_LARGEST = 2**20  # bytes
_SIGNS = re.compile(rb'"(photoTakenTime|creationTime|SourceFile|(ExifTool:)?ExifToolVersion)"')
_NAMES = {
    plain(name): name
    for name in (*keywords.TAG_FIELDS, *keywords.DESCRIPTION_FIELDS, xmp.PEOPLE)
    if name != keywords.IPTC_STATE
}
_SUPPLEMENT = ".supplemental-metadata"
_CUT_FROM = 40  # Takeout cuts names at 46 or 47 characters.
_NUMBER = re.compile(r"\(\d+\)$")
_EDITED = re.compile(
    r"[- ](edited|effects|smile|mix|bearbeitet|modifié|editado|editada|ha editado|modificato"
    r"|bewerkt|edytowane|redigerad|redigert|muokattu|upraveno|編集済み|已修改)(?=(\(\d+\))?$)",
    re.IGNORECASE,
)
# An album's own file, in some of Takeout's languages, and the account's.
_OF_NO_PICTURE = re.compile(
    r"(metadata|metadaten|métadonnées|metadatos|metadati|metadados)(\(\d+\))?\.json"
    r"|(print-subscriptions|shared_album_comments|user-generated-memory-titles)\.json",
    re.IGNORECASE,
)


@dataclass
class Exports:
    """`fields` go by the pictures' paths. `files` are all of the export's, paired or not."""

    fields: dict[str, dict[str, list[str]]] = field(default_factory=dict)
    files: set[str] = field(default_factory=set)
    skipped: list[Skipped] = field(default_factory=list)


def exports_among(files: Iterable[str]) -> Exports:
    """Reads those of some JSON files that are such. A table of ExifTool's is none."""
    records, damaged, lone = defaultdict[str, dict[str, Any]](dict), [], set()
    for file in (files := list(files)):
        try:
            if record := _record(file):
                records[file.rpartition("/")[0]][file.rpartition("/")[2]] = record
        except LynError:
            damaged.append(file)
    found = Exports()
    for folder, own in records.items():
        with suppress(OSError):
            pictures = {_usual(x): x for x in os.listdir(folder) if has_image_suffix(x)}  # noqa: PTH208
            owners = _owners(own, pictures)
            for picture, name in owners.items():
                found.fields[f"{folder}/{pictures[picture]}"] = _fields(own[name])
            lone |= {(f"{folder}/{x}", _title(own[x])) for x in own.keys() - owners.values()}
    if found.fields:
        found.files = {f"{folder}/{name}" for folder, own in records.items() for name in own}
        found.files.update(damaged, (f for f in files if _OF_NO_PICTURE.fullmatch(Path(f).name)))
        found.skipped = [Skipped(file, "not valid JSON") for file in damaged]
        found.skipped += [
            Skipped(file, "no image has this file's name")
            for file, title in sorted(lone)
            if has_image_suffix(title)  # and so is no film's
        ]
    return found


def field_named(heading: str) -> str | None:
    """The field of labels that ExifTool calls so, with or without the name of its group."""
    return _NAMES.get(plain(re.split(r"[:.]", heading)[-1].removesuffix("-x-default")))


def _record(file: str) -> dict[str, Any] | None:
    with suppress(OSError), open(file, "rb") as stream:  # noqa: PTH123 (quicker)
        data = stream.read(_LARGEST + 1)
        if not data or (len(data) <= _LARGEST and _SIGNS.search(data.replace(b"\0", b""))):
            document = parse_json(read_text(file, None), file)
            if isinstance(document, list) and len(document) == 1:
                document = document[0]
            if isinstance(document, dict) and (_is_takeouts(document) or _is_exiftools(document)):
                return document
    return None


def _is_takeouts(record: Mapping[str, Any]) -> bool:
    times = (record.get(key) for key in ("photoTakenTime", "creationTime"))
    return any(isinstance(time, dict) for time in times)


def _is_exiftools(record: Mapping[str, Any]) -> bool:
    return any(key.endswith(("SourceFile", "ExifToolVersion")) for key in record)


def _title(record: Mapping[str, Any]) -> str:
    """The name that the picture was given, which in Takeout may be that of several."""
    return _usual(str(record.get("title", ""))) if _is_takeouts(record) else ""


def _fields(record: Mapping[str, Any]) -> dict[str, list[str]]:
    found = defaultdict(list)
    if _is_takeouts(record):
        people = (x.get("name") for x in _items(record.get("people")) if isinstance(x, dict))
        found[keywords.DESCRIPTION] = _texts(record.get("description"))
        found[xmp.PEOPLE] = _texts(list(people))
        found[TRASHED] = ["yes"] * (record.get("trashed") is True)
    else:
        groups = [record, *(value for value in record.values() if isinstance(value, dict))]
        for heading, value in (item for group in groups for item in group.items()):
            if name := field_named(heading):
                found[name] += _texts(value)
    return {name: texts for name, texts in found.items() if texts}


def _items(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _texts(value: Any) -> list[str]:
    texts = (str(x).strip() for x in _items(value) if isinstance(x, str | int | float))
    return [text for text in texts if text not in ("", "-")]


def _owners(
    records: Mapping[str, Mapping[str, Any]], pictures: Mapping[str, str]
) -> dict[str, str]:
    """The name of each picture's record, in one folder. Surer signs come first for all."""
    titles, by_stem = Counter(map(_title, records.values())), defaultdict(list)
    for picture in sorted(pictures):
        by_stem[stem_of(picture)].append(picture)

    def guesses(name: str) -> Iterator[list[str]]:
        key, title = _usual(name).rpartition(".")[0], _title(records[name])
        yield [key]
        number = "".join(_NUMBER.findall(key)) if _is_takeouts(records[name]) else ""
        base, dot, rest = (bare := key.removesuffix(number)).rpartition(".")
        bare = base if base and _SUPPLEMENT.startswith(dot + rest) else bare
        yield [_numbered(bare, number)]
        is_a_film = bool(title) and not has_image_suffix(title) and "." in title
        yield [] if is_a_film else by_stem.get(bare + number, [])
        yield [_numbered(title, number)]
        yield [title] * (titles[title] == 1)
        is_cut = len(bare.encode(errors="replace")) >= _CUT_FROM and not is_a_film
        alike = [x for x in pictures if x.startswith(bare)] if is_cut else []
        alike = [x for x in alike if "".join(_NUMBER.findall(stem_of(x))) == number]
        yield alike if len(alike) == 1 else []

    owners, waiting = dict[str, str](), {name: guesses(name) for name in sorted(records)}
    while waiting:
        for name, each in list(waiting.items()):
            guess = next(each, None)
            free = [x for x in guess or () if x in pictures and x not in owners]
            owners |= dict.fromkeys(free, name)
            if free or guess is None:
                del waiting[name]
    for picture in pictures.keys() - owners:  # An edited copy has its original's record.
        stem, is_edited = _EDITED.subn("", stem_of(picture))
        if is_edited and (originals := [x for x in by_stem.get(stem, ()) if x in owners]):
            owners[picture] = owners[originals[0]]
    return owners


def _numbered(name: str, number: str) -> str:
    """The second `a.jpg` of an album is `a(1).jpg`, and its record is `a.jpg(1).json`."""
    return stem_of(name) + number + name[len(stem_of(name)) :]


def _usual(name: str) -> str:
    return unicodedata.normalize("NFC", name)
