"""Tables with a column for each tag, in which a cell says whether the image has it."""

import re
from collections.abc import Collection, Sequence
from typing import Any

from lyn_tf.errors import LynError

_MARKS = {
    **dict.fromkeys(("1", "true", "yes", "y", "x"), True),
    **dict.fromkeys(("0", "-1", "false", "no", "n"), False),
}
_ROW_NUMBERS = re.compile(r"|unnamed: \d+|index|(image[_ ]?)?id", re.IGNORECASE)


def marked_columns(
    header: Sequence[str], rows: Sequence[tuple[str, Sequence[Any]]], taken: Collection[int]
) -> list[int]:
    """The columns that mostly hold marks, other than the `taken` ones."""
    found = []
    for index, name in enumerate(header):
        if index not in taken and not _ROW_NUMBERS.fullmatch(name.strip()):
            filled = [word for _, row in rows if (word := _word(row[index]))]
            if 2 * sum(word in _MARKS for word in filled) > len(filled):
                found.append(index)
    return found


def marked_tags(
    header: Sequence[str], row: Sequence[Any], columns: Sequence[int], place: str
) -> list[str]:
    tags = []
    for index in columns:
        word = _word(row[index]) or "0"
        if word not in _MARKS:
            raise LynError(
                f"{place}: {word[:40]!r} under {header[index].strip()[:40]!r} is neither 0 nor 1; "
                "mend it, or remove the column if it is no tag"
            )
        if _MARKS[word]:
            tags.append(header[index])
    return tags


def _word(value: Any) -> str:
    word = "" if value is None or value != value else str(value).strip().lower()
    if not word or word in _MARKS:
        return word
    try:
        number = float(word.replace(",", "."))
    except ValueError:
        return word
    return str(int(number)) if number in (-1, 0, 1) else word
