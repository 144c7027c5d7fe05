"""Finds a table's columns by their usual names, and makes a listing of its rows."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

from lyn_tf.config.fields import flag
from lyn_tf.config.reading import Reading
from lyn_tf.datasets.images import has_image_suffix
from lyn_tf.datasets.listing import Listing, Unrecognised
from lyn_tf.datasets.readers.values import text_of, texts_of
from lyn_tf.errors import LynError

# Names are compared in lower case, without spaces or punctuation. Earlier ones are preferred.
_IMAGE = (
    *("filename", "imagepath", "imagefile", "imagefilename", "imagename", "imgpath", "imgname"),
    *("image", "img", "filepath", "path", "file", "images", "photo", "picture"),
    *("imageurl", "url", "imageid", "imgid", "id", "name"),
)
_CAPTION = "caption"
_QUESTION = "question"
_OTHER_TEXT = "text|alt|alttext|description|comment|sentence|annotation|reference|raw|prompt"
_TAGS = "tag"
_SPLIT = ("split", "subset", "partition")


def plain(name: str) -> str:
    return re.sub(r"[\W_]+", "", name).casefold()


def named_column(
    header: Sequence[str], reading: Reading, setting: str, place: str
) -> list[int] | None:
    """The columns that a flag names, or None if the flag was not given."""
    wanted = getattr(reading, setting)
    if wanted is None:
        return None
    found = [i for i, name in enumerate(header) if name.strip() == wanted]
    found = found or [i for i, name in enumerate(header) if plain(name) == plain(wanted) != ""]
    if not found:
        raise Unrecognised(
            f"{place}: no column is named {wanted!r}; give {flag(setting)} one of {_listed(header)}"
        )
    return found


def image_columns(header: Sequence[str], reading: Reading, place: str) -> list[int]:
    """The columns that may name the image, the likeliest first."""
    names = [plain(name) for name in header]
    usual = [names.index(name) for name in _IMAGE if name in names]
    return named_column(header, reading, "image_column", place) or usual


def text_columns(header: Sequence[str], reading: Reading, place: str) -> list[int]:
    """The column of annotations, or a numbered run of them such as caption_1 to caption_5."""
    if given := named_column(header, reading, "text_column", place):
        return given
    own, other = (_QUESTION, _CAPTION) if reading.task == "question" else (_CAPTION, _QUESTION)
    for usual in (own, _OTHER_TEXT, other, _TAGS):
        matches = [re.fullmatch(rf"(?:image)?({usual})s?(?:text)?\d*", plain(n)) for n in header]
        found = {index: match[1] for index, match in enumerate(matches) if match}
        if len(set(found.values())) > 1:
            raise LynError(
                f"{place}: the annotations could be in {_listed([header[i] for i in found])}; "
                "choose with --text-column"
            )
        if found:
            return list(found)
    return []


def read_rows(
    format: str,
    header: Sequence[str],
    rows: Sequence[tuple[str, Sequence[Any]]],
    reading: Reading,
    place: str,
    separator: str | None = None,
) -> Listing:
    """`rows` are each a place and a value for every column."""
    images = image_columns(header, reading, place)
    texts = text_columns(header, reading, place)
    for found, what in ((images, "image"), (texts, "text")):
        if not found:
            raise Unrecognised(
                f"{place}: no {what} column among {_listed(header)}; name it with --{what}-column"
            )
    image = next((i for i in images if _names_files(row[i] for _, row in rows[:20])), images[0])
    names = [plain(name) for name in header]
    usual_split = [names.index(name) for name in _SPLIT if name in names]
    extras = {
        "split": named_column(header, reading, "split_column", place) or usual_split,
        "group": named_column(header, reading, "group_column", place),
        "alias": [names.index(name) for name in ("imageid", "cocoid") if name in names],
    }
    used = {key: columns[0] for key, columns in extras.items() if columns}
    separator = reading.list_separator or separator

    listing = Listing(format)
    for where, row in rows:
        values = [text for index in texts for text in texts_of(row[index], where)]
        if separator:
            values = [part for text in values for part in text.split(separator)]
        if separator or len(texts) > 1:  # a short list is no fault
            values = [text for text in values if text.strip()] or [""]
        details: dict[str, Any] = {key: text_of(row[index], where) for key, index in used.items()}
        listing.add(text_of(row[image], where), values, where, **details)
    if len(header) > len({image, *texts, *used.values()}):
        listing.notes.append(
            f"Images are from the column {header[image].strip()!r}, and annotations from "
            f"{_listed([header[index] for index in texts])}."
        )
    return listing


def _names_files(values: Iterable[Any]) -> bool:
    return any(isinstance(value, str) and has_image_suffix(value.strip()) for value in values)


def _listed(names: Sequence[str]) -> str:
    shown = [repr(name.strip()[:40]) for name in names if name.strip()]
    return ", ".join(shown[:12]) + (" and more" if len(shown) > 12 else "")
