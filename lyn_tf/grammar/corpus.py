"""Reads a file of sentences, and parses it unless it is parsed already."""

import gzip
import re
import zlib
from collections.abc import Sequence
from pathlib import Path

from lyn_tf.errors import LynError
from lyn_tf.grammar.conllu import Sentence, is_conllu, read_conllu
from lyn_tf.grammar.ordering.words import normalized
from lyn_tf.grammar.parser import parse, require_parser
from lyn_tf.textfiles import read_text

MOST_CHARACTERS = 10_000  # in a line of plain text


def corpus_text(path: Path, encoding: str | None = None) -> str:
    """A file's text. A `.gz` file holds UTF-8."""
    if path.suffix.lower() != ".gz":
        return read_text(path, encoding)
    try:
        with gzip.open(path, "rt", encoding="utf-8-sig") as file:
            return file.read()
    except (gzip.BadGzipFile, EOFError, zlib.error, UnicodeDecodeError) as error:
        raise LynError(f"{path} is not gzipped UTF-8 text ({error}): unpack it first") from None


def read_corpus(path: Path, encoding: str | None = None) -> list[Sentence]:
    """The sentences of CoNLL-U, or of plain text that has a caption or a paragraph on a line."""
    trees, lines = _contents(path, encoding)
    return trees + parse(lines, path)


def read_captions(
    captions: Sequence[str], source: object, corpus: Path | None, encoding: str | None = None
) -> list[Sentence]:
    """The sentences of `corpus`, and the captions that it lacks.

    So a CoNLL-U file that holds all the captions, from any parser, takes the place of spaCy.
    """
    trees, lines = _gathered(captions, corpus, encoding)
    return trees + parse(lines, source)


def check_captions(
    captions: Sequence[str], source: object, corpus: Path | None, encoding: str | None = None
) -> None:
    """Raises what `read_captions` would, without the wait for parsing."""
    trees, lines = _gathered(captions, corpus, encoding)
    if lines:
        require_parser(f"the caption {lines[0]!r}, which {corpus} lacks," if trees else source)


def _gathered(
    captions: Sequence[str], corpus: Path | None, encoding: str | None
) -> tuple[list[Sentence], list[str]]:
    trees, lines = _contents(corpus, encoding) if corpus else ([], [])
    if corpus and not (trees or lines):
        raise LynError(f"{corpus} holds no text: give a caption on each line, or CoNLL-U")
    known = {*map(_letters, lines), *(_letters("".join(w.form for w in tree)) for tree in trees)}
    return trees, lines + [
        text[:MOST_CHARACTERS] for text in captions if _letters(text) not in known
    ]


def _letters(text: str) -> str:
    """What is left of a text however it is cut into words."""
    return re.sub(r"\W+", "", normalized(text))


def _contents(path: Path, encoding: str | None) -> tuple[list[Sentence], list[str]]:
    """The trees of CoNLL-U, or else the lines to parse."""
    text = corpus_text(path, encoding)
    if ".conllu" in path.name.lower() or is_conllu(text):
        return list(read_conllu(text, path)), []
    lines = text.split("\n")
    for number, line in enumerate(lines, 1):
        if len(line) > MOST_CHARACTERS:
            raise LynError(
                f"{path}, line {number}: over {MOST_CHARACTERS:,} characters; "
                "put each sentence on a line of its own"
            )
    return [], [line for line in lines if line.strip()]
