"""Cuts typed lists of tags apart, without cutting a tag such as `;)` or `Washington, D.C.`."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from lyn_tf.data.listing import TypedLists
from lyn_tf.data.readers.cells import list_in
from lyn_tf.data.readers.values import labels_of
from lyn_tf.data.verdicts import Label

LINES = "\n"  # as a separator: nothing but the end of a line parts tags

# Where a sign stands between two tags. On a tie the earlier wins: its tags may hold commas.
_BETWEEN = {
    ";": re.compile(r"[^\W_] *+; *+[^\s,]|[^\s,] *+; *+[^\W_]"),
    "|": re.compile(r"[^\W_] *+\| *+[^\s,]|[^\s,] *+\| *+[^\W_]"),
    "\t": re.compile(r"\S *+\t\s*+\S"),
    ",": re.compile(r"[^\s,] *+,\s*+(?:[^\s,]|$)"),
}
_FORMS = {",": ",，、،､﹐", ";": ";；؛"}  # a sign as other scripts write it
_MARKER = r"\|{3,}"  # trainers put it after the tags that are never shuffled
_PLAIN = re.compile(f"{_MARKER}|[{_FORMS[','][1:]}{_FORMS[';'][1:]}]")
_ESCAPES = {r"\n": "\n", r"\t": "\t"}


def separator_of(typed: TypedLists) -> str | None:
    return usual_separator(typed.texts, expected=typed.expected, one_a_row=typed.one_a_row)


def usual_separator(texts: Sequence[str], *, expected: bool, one_a_row: bool = False) -> str | None:
    """The sign that parts tags in the most texts. Unless lists are `expected`, most must be."""
    texts = [_PLAIN.sub(_plain_sign, text) for text in texts]
    having = {
        sign: [text for text in texts if sign in text and between.search(text)]
        for sign, between in _BETWEEN.items()
    }
    rival = max((",", ";", "\t"), key=lambda sign: len(having[sign]))
    if having["|"] and _are_hierarchies(texts, having["|"], rival, len(having[rival]), one_a_row):
        del having["|"]
    sign = max(having, key=lambda sign: len(having[sign]))
    if not expected:
        return sign if 2 * len(having[sign]) > len(texts) else None
    # A text of several lines without the sign speaks for one tag a line.
    against = sum("\n" in text and sign not in text for text in texts)
    return sign if sum(2 - ("\n" in text) for text in having[sign]) > against else None


def _plain_sign(match: re.Match[str]) -> str:
    return next((sign for sign, forms in _FORMS.items() if match[0] in forms), " ")


def _are_hierarchies(
    texts: Sequence[str], barred: Sequence[str], rival: str, rivals: int, one_a_row: bool
) -> bool:
    """Whether bars part levels, as in `Places|France|Paris`. A top level is never a lower one."""
    paths = {tuple(map(str.strip, part.split("|"))) for text in barred for part in cut(text, rival)}
    paths = {path for path in paths if len(path) > 1}
    tops = Counter(path[0] for path in paths)
    lower = {level for path in paths for level in path[1:]}
    if not paths or not lower.isdisjoint(tops):
        return False
    if one_a_row or 2 * sum("\n" in text for text in barred) > len(barred):
        return True
    if rivals:
        return rivals >= max(len(barred), 2) or (
            len(paths) > len(tops) and 2 * rivals >= len(barred)
        )
    return len(paths) >= max(4, 2 * len(tops)) and lower.isdisjoint(texts)


def cut(text: str, separator: str | None) -> list[str]:
    """The parts that are not blank. No tag goes on to another line."""
    return [part for part in _cutter(separator or LINES).split(text) if part.strip()]


@lru_cache
def _cutter(separator: str) -> re.Pattern[str]:
    signs = _FORMS.get(separator) or [_ESCAPES.get(separator, separator)]
    return re.compile("|".join(["\n", _MARKER, *map(re.escape, signs)]))


def tags_in_cells(
    rows: Sequence[tuple[str, Sequence[Any]]],
    given: str | None,
    *,
    expected: bool,
    one_a_row: bool = False,
) -> tuple[list[list[Label]], TypedLists]:
    """The tags of each row, which is a place and its cells, and the texts that had to be cut."""
    rows = [(place, [list_in(c) if isinstance(c, str) else c for c in row]) for place, row in rows]
    texts = [c.strip() for _, row in rows for c in row if isinstance(c, str) and c.strip()]
    # A list without quotes, as `[cat, dog]`, which the brackets show to be one.
    bracketed = all(text[0] + text[-1] in ("[]", "{}") for text in texts)
    typed = TypedLists(texts, expected or bracketed, one_a_row)
    separator = given or separator_of(typed)

    def tags(cell: Any, place: str) -> Sequence[Label]:
        if isinstance(cell, str):
            return cut(cell.strip()[1:-1] if bracketed and separator else cell, separator)
        labels = labels_of(cell, place, are_tags=True)
        return [tag for x in labels for tag in (cut(x, given) if isinstance(x, str) else [x])]

    return [[tag for cell in row for tag in tags(cell, place)] for place, row in rows], typed


def notes_on(typed: TypedLists) -> list[str]:
    """Tells how the texts were cut, or how to have them cut."""
    if separator := separator_of(typed):
        return [f"Tags are cut apart at {separator!r}; --list-separator names another sign."]
    signs = [sign for sign, between in _BETWEEN.items() if any(map(between.search, typed.texts))]
    lone = [text for text in typed.texts if "\n" not in text]
    if typed.expected and 2 * sum(" " in text for text in lone) > len(typed.texts):
        signs.append(" ")
    if not signs:
        return []
    lines = (line for text in typed.texts for line in text.split("\n"))
    example = next(line for line in lines if signs[0] in line)
    return [f"{example[:60]!r} is one tag; if it is several, give --list-separator {signs[0]!r}."]
