"""Finds a table's columns by their usual names, and makes a listing of its rows."""

import re
from collections.abc import Sequence
from itertools import chain, product
from pathlib import Path
from typing import Any, NamedTuple

from lyn_tf.core.errors import LynError
from lyn_tf.core.settings import flag
from lyn_tf.data.images import is_near, names_a_picture
from lyn_tf.data.listing import Listing, Unrecognised
from lyn_tf.data.packed import Packed, Spool
from lyn_tf.data.readers.one_hot import Rows, marked_columns, marked_tags
from lyn_tf.data.readers.tag_lists import tags_in_cells
from lyn_tf.data.readers.values import items_of, labels_of, text_of
from lyn_tf.data.reading import Reading
from lyn_tf.data.records import Skipped
from lyn_tf.data.tasks import TAGS
from lyn_tf.data.verdicts import Label, is_verdict_key, judged, plain, verdict_of

# Names are compared in lower case, without spaces or punctuation. Earlier ones are preferred.
_IMAGE = (
    *("sourcefile", "filename", "imagepath", "imagefile"),
    *("imagefilename", "imagename", "imgpath", "imgname"),
    *("image", "img", "filepath", "path", "file", "images", "photo", "picture"),
    *("imageurl", "url", "imageid", "imgid", "id", "name"),
)
_SPLIT = ("split", "subset", "partition")
_ONE_TAG = re.compile(r"(?:image)?(tag|label|keyword|attribute|hashtag|class|category)(name)?")
_INLINE = "data:image/"
SAMPLED = 20  # the rows by which a column is judged


class Table(NamedTuple):
    format: str
    header: Sequence[str]
    rows: Rows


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
            f"{place}: no column that can be read is named {wanted!r}; "
            + (
                f"give {flag(setting)} one of {listed(header)}"
                if any(header)
                else "leave the flag out"
            )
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
    task = reading.task_entry
    ending = "text|names?|list|string" if task.is_tagging else "text"
    whole, inner = list(map(plain, header)), [plain(name.rpartition(".")[2]) for name in header]
    for names, usual in product((whole, inner), task.columns):
        pattern = rf"(?:image)?({usual})s?(?:{ending})?\d*"
        matches = [re.fullmatch(pattern, name) for name in names]
        found = {index: match[1] for index, match in enumerate(matches) if match}
        if len(set(found.values())) > 1:
            raise LynError(
                f"{place}: the annotations could be in {listed([header[i] for i in found])}; "
                "choose with --text-column"
            )
        if found:
            return list(found)
    return []


def split_and_group(header: Sequence[str], reading: Reading, place: str) -> dict[str, int]:
    """The columns that give these two arguments of `Listing.add`, where there are such."""
    names = [plain(name) for name in header]
    usual = [names.index(name) for name in _SPLIT if name in names]
    found = {
        "split": named_column(header, reading, "split_column", place) or usual,
        "group": named_column(header, reading, "group_column", place),
    }
    return {key: columns[0] for key, columns in found.items() if columns}


def holds_text(rows: Rows, column: int, reading: Reading) -> bool:
    """Whether a column's first value can be read as annotations."""
    first = next((row[column] for _, row in rows if row[column] not in (None, "", [], {})), "")
    try:
        labels_of(first, "", are_tags=reading.task_entry.is_tagging)
    except LynError:
        return False
    return True


def read_rows(
    format: str,
    header: Sequence[str],
    rows: Rows,
    reading: Reading,
    path: Path,
    separator: str | None = None,
) -> Listing:
    """`rows` are each a place and a value for every column."""
    place, names = str(path), [plain(name) for name in header]
    image, named_by = _image_column(header, rows[:SAMPLED], path, reading)
    readable = [i for i in range(len(header)) if i != image and holds_text(rows, i, reading)]
    offered = [name if at in readable else "" for at, name in enumerate(header)]
    texts = text_columns(offered, reading, place)
    used = split_and_group(header, reading, place)
    if ids := [names.index(name) for name in ("imageid", "cocoid") if name in names]:
        used["alias"] = ids[0]
    separator = reading.list_separator or separator

    are_tags = reading.task_entry.is_tagging
    marked = []
    if are_tags and reading.text_column is None:
        marked = marked_columns(header, rows, {image, *used.values()})

    listing = Listing(format)
    if len(marked) > 1 and set(texts) <= set(marked):
        texts = marked
        found, listing.notes = marked_tags(header, rows, marked)
        if others := sorted(set(range(len(header))) - {image, *marked, *used.values()}):
            unread = listed([header[index] or "(no heading)" for index in others])
            listing.notes.append(f"These columns are not read as tags: {unread}.")
    elif not texts:
        hint = "" if are_tags else ", or give --task tags if the table holds tags"
        if not readable:
            raise Unrecognised(f"{place}: no text column beside the images; add one")
        raise Unrecognised(
            f"{place}: no text column among {listed(offered)}; name it with --text-column{hint}"
        )
    elif are_tags:
        cells = [(where, [row[index] for index in texts]) for where, row in rows]
        one_a_row = len(rows) >= 1.5 * len({str(row[image]) for _, row in rows})
        expected = len(texts) == 1 and not one_a_row and not _ONE_TAG.fullmatch(names[texts[0]])
        found, listing.typed = tags_in_cells(
            cells, separator, expected=expected, one_a_row=one_a_row or len(texts) > 1
        )
    else:
        found = [_sentences([row[i] for i in texts], separator, where) for where, row in rows]
        if reading.text_column is None and names[texts[0]].startswith(TAGS.label):
            listing.notes.append("The tags are read as sentences; give --task tags to tag images.")
    judging = [i for i, name in enumerate(header) if is_verdict_key(name) and i not in texts]
    for (where, row), values in zip(rows, found, strict=True):
        if judging:
            values = judged(values, verdict_of({header[index]: row[index] for index in judging}))
        details: dict[str, Any] = {key: text_of(row[index], where) for key, index in used.items()}
        if len(pictures := items_of(row[image])) > 1:
            listing.skipped.append(Skipped(where, "several images are named"))
            continue
        picture = pictures[0] if pictures else ""
        if isinstance(picture, str) and picture.startswith(_INLINE):
            picture = Spool.shared().add_base64(picture, "", where)
        if isinstance(picture, Packed):
            details["image"] = picture
            picture = (named_by is not None and row[named_by]) or picture.name
        listing.add(text_of(picture, where), values, where, **details)
    if len(header) > len({image, *texts, *used.values()}):
        listing.notes.append(
            f"Images are from the column {header[image].strip()!r}, and annotations from "
            f"{listed([header[index] for index in texts])}."
        )
    return listing


def _sentences(cells: Sequence[Any], separator: str | None, place: str) -> list[Label]:
    values = [label for cell in cells for label in labels_of(cell, place)]
    if separator:
        values = [p for x in values for p in (x.split(separator) if isinstance(x, str) else [x])]
    if separator or len(cells) > 1:  # a short list is no fault
        values = [x for x in values if not isinstance(x, str) or x.strip()] or [""]
    return values


def _image_column(
    header: Sequence[str], rows: Rows, path: Path, reading: Reading
) -> tuple[int, int | None]:
    """The column of images, by its heading and its values. For bytes, also one of their names."""
    usual = image_columns(header, reading, str(path))
    if reading.image_column:
        return usual[0], None
    cells = [[item for _, row in rows for item in items_of(row[at])] for at in range(len(header))]
    texts = [[text for item in items if (text := _name_in(item))] for items in cells]
    others = [at for at in range(len(header)) if at not in usual]

    def are_files(at: int) -> bool:
        count = sum(map(names_a_picture, texts[at]))
        return count > 0 if at in usual else 2 * count > len(texts[at])

    def are_near(at: int) -> bool:
        return 2 * sum(is_near(text, path, reading.images) for text in texts[at]) > len(texts[at])

    named = next(filter(are_files, usual), None)
    packed = [at for at in usual + others if any(map(_is_packed, cells[at]))]
    if packed and (named is None or not are_near(named)):
        return packed[0], named
    unnamed = [at for at in others if are_files(at)]
    likeliest_first = chain(
        filter(are_files, usual),
        filter(are_near, unnamed),
        filter(are_near, usual if len(usual) > 1 else ()),
        usual,
        unnamed,
        (at for at in others if not all(map(str.isdigit, texts[at])) and are_near(at)),
    )
    if (found := next(likeliest_first, None)) is None:
        raise Unrecognised(
            f"{path}: no image column among {listed(header)}; name it with --image-column"
        )
    return found, None


def _name_in(item: Any) -> str:
    item = item.get("path") if isinstance(item, dict) else item
    return str(item) if isinstance(item, str | int) else ""


def _is_packed(item: Any) -> bool:
    return isinstance(item, Packed) or (isinstance(item, str) and item.startswith(_INLINE))


def listed(names: Sequence[str]) -> str:
    shown = [repr(name.strip()[:40]) for name in names if name.strip()]
    return ", ".join(shown[:12]) + (" and more" if len(shown) > 12 else "")
