"""Reads text by the rules of `rules.py`. Exact but slow: `tokenizer.py` calls it only at need."""

import functools
import unicodedata
from collections.abc import Iterator
from typing import NamedTuple

import regex

from lyn_tf.data.text.rules import RENAMED, RULES, UNSPACED, Rule

_UNSPACED_LETTER = rf"(?=[\p{{L}}\p{{M}}\p{{N}}]){UNSPACED}"
_CLUSTER = regex.compile(rf"({_UNSPACED_LETTER}[\p{{M}}\u0e33\u0eb3\uff9e\uff9f]*)")
# A soft hyphen, and the marks that draw a character as an emoji.
_INVISIBLE = dict.fromkeys(map(ord, "\xad\ufe0f\u20e3"))


def is_unspaced(token: str) -> bool:
    """Whether the token is a character of a script that is written without spaces."""
    return _CLUSTER.match(token) is not None


class _Match(NamedTuple):
    reach: int
    end: int
    rule: Rule


def lex(text: str, *, last: bool = True) -> Iterator[tuple[str, str]]:
    """Yields each token with the way it was written. `last` says that nothing follows `text`."""
    text = text.translate(_INVISIBLE)
    text = unicodedata.normalize("NFC", " ".join(text.split()))
    # The odd pieces are clusters, and the even ones what stands between them.
    for index, piece in enumerate(_CLUSTER.split(text)):
        if index % 2:
            yield piece, piece
        elif piece:
            yield from _lex_spaced(piece + (" " if last else " \0"))


def _lex_spaced(text: str) -> Iterator[tuple[str, str]]:
    start = 0
    while start < len(text):
        best = None if text[start] in " \0" else _longest(text, start)
        if best is None:
            start += 1
            continue
        if best.rule.kind != "dropped":
            yield _normalized(text[start : best.end], best.rule)
        start = best.end


def _longest(text: str, start: int) -> _Match | None:
    best = None
    for pattern, rule in _compiled():
        match = pattern.match(text, start)
        if match and (best is None or match.end() > best.reach):
            best = _Match(match.end(), match.end(1), rule)
    return best


def _normalized(written: str, rule: Rule) -> tuple[str, str]:
    if rule.kind == "clitic":
        written = regex.sub("&apos;|[\x92’]", "'", written)
        return regex.sub("[\x91‘‛]", "`", written).lower(), written
    token = written.lower().replace(" ", "\xa0").replace("&amp;", "&")
    if token in RENAMED:
        return RENAMED[token], written
    if regex.match(r"\(|[<>]?[:;=]", token):  # a telephone number or a face
        token = token.replace("(", RENAMED["("]).replace(")", RENAMED[")"])
    return token, written


@functools.cache
def _compiled() -> list[tuple[regex.Pattern[str], Rule]]:
    # POSIX matching gives the longest of a pattern's alternatives, not the first.
    return [(regex.compile(f"({rule.shape})(?:{rule.after})", regex.POSIX), rule) for rule in RULES]
