"""Tables with a column for each tag, in which a cell says whether the image has it."""

import re
from collections.abc import Collection, Sequence
from typing import Any

from lyn_tf.core.errors import LynError
from lyn_tf.data.verdicts import MARKS, Judged, Label, Verdict, word_of

_ROW_NUMBERS = re.compile(r"|unnamed: \d+|index|(image[_ ]?)?id", re.IGNORECASE)

Rows = Sequence[tuple[str, Sequence[Any]]]


def marked_columns(header: Sequence[str], rows: Rows, taken: Collection[int]) -> list[int]:
    """The columns that mostly hold marks, other than the `taken` ones."""
    found = []
    for index, name in enumerate(header):
        if index not in taken and not _ROW_NUMBERS.fullmatch(name.strip()):
            filled = [word for _, row in rows if (word := word_of(row[index]))]
            if 2 * sum(word in MARKS for word in filled) > len(filled):
                found.append(index)
    return found


def marked_tags(
    header: Sequence[str], rows: Rows, columns: Sequence[int]
) -> tuple[list[list[Label]], list[str]]:
    """Each row's tags, and what to tell the user. An empty cell says nothing."""
    absent = {index: Judged(header[index], Verdict.ABSENT) for index in columns}
    found: list[list[Label]] = []
    used = set()
    for place, row in rows:
        found.append([])
        for index in columns:
            if not (word := word_of(row[index])):
                continue
            if word not in MARKS:
                raise LynError(
                    f"{place}: {word[:40]!r} under {header[index].strip()[:40]!r} is neither 0 nor "
                    "1; mend it, or remove the column if it is no tag"
                )
            used.add(word)
            found[-1].append(header[index] if MARKS[word] else absent[index])
    if {"0", "-1"} <= used:  # one of them means "unsure", and sets differ on which
        note = "The table has both 0 and -1, so neither is taken to mean that a tag is absent."
        return [[tag for tag in tags if isinstance(tag, str)] for tags in found], [note]
    return found, []
