"""Parsed sentences, and CoNLL-U, the format in which Universal Dependencies keeps them."""

import re
from collections.abc import Iterator
from sys import intern
from typing import NamedTuple

from lyn_tf.core.errors import LynError

ROOT = -1
_COLUMNS = 10
# A number, a word, its lemma and a part of speech, whatever stands between them; or ten columns.
_WORD_LINE = re.compile(
    r"""^[ \t"]*\d+(?:[ \t,;|"]+[^\s,;|"]+){2}[ \t,;|"]+(?:NOUN|PROPN|ADJ|VERB)[ \t,;|"]"""
    r"|^\d\S*(?:\t[^\t\n]*){8}\t\S",
    re.MULTILINE,
)


class Word(NamedTuple):
    """A word of a dependency tree."""

    form: str
    part: str  # the universal part of speech, such as NOUN
    tag: str  # the treebank's finer one, such as NNS, or else `part` again
    head: int  # the place of its head in the sentence, from 0, or ROOT
    relation: str  # to its head, such as amod, without a subtype


Sentence = tuple[Word, ...]


def is_conllu(text: str) -> bool:
    """Whether text is meant as CoNLL-U. A damaged treebank must not be parsed as prose."""
    return bool(_WORD_LINE.search(text[:100_000]))


def read_conllu(text: str, source: object) -> Iterator[Sentence]:
    """The sentences of a CoNLL-U file, without its multiword tokens and empty nodes.

    A sentence begins at each word 1, so empty lines may be missing or doubled.
    """
    rows: list[tuple[int, list[str]]] = []
    for number, line in enumerate(text.split("\n"), 1):
        line = line.lstrip("\ufeff").strip()  # files that were joined keep their byte order marks
        if not line or line.startswith(("#", '"#')):  # a spreadsheet puts some comments in quotes
            continue
        cells = [cell.strip() for cell in line.split("\t" if "\t" in line else None)]
        if len(cells) != _COLUMNS:
            raise LynError(
                f"{source}, line {number}: CoNLL-U has {_COLUMNS} columns with tabs between them, "
                f"and this line has {len(cells)}; mend it, or put # before it if it is a comment"
            )
        if not cells[0].isdigit() and re.fullmatch(r"\d+[-.][1-9]\d*", cells[0]):
            continue
        if cells[0] == "1" and rows:
            yield _sentence(rows, source)
            rows = []
        if cells[0] != str(len(rows) + 1):
            raise LynError(
                f"{source}, line {number}: word {len(rows) + 1} of a sentence has the number "
                f"{cells[0]!r}; number each sentence's words from 1"
            )
        rows.append((number, cells))
    if rows:
        yield _sentence(rows, source)


def _sentence(rows: list[tuple[int, list[str]]], source: object) -> Sentence:
    heads, words = {str(place + 1): place for place in range(ROOT, len(rows))}, []
    for number, cells in rows:
        own, form, _, part, tag, _, head, relation = cells[:8]
        if not form:
            raise LynError(f"{source}, line {number}: the second column is empty; give the word")
        if head not in heads or head == own:
            raise LynError(
                f"{source}, line {number}: the head {head!r} is no other word of this sentence; "
                "give a whole file that has been parsed, or plain text"
            )
        part, tag = intern(part.upper()), intern((part if tag in ("_", "") else tag).upper())
        relation = intern(relation.lower().partition(":")[0])
        words.append(Word(intern(form), part, tag, heads[head], relation))
    return tuple(words)
