"""Reads a file of sentences, and parses it unless it is parsed already."""

import re
from collections.abc import Sequence
from itertools import compress
from pathlib import Path
from typing import NamedTuple

from lyn_tf.baselines.grammar.conllu import Sentence, is_conllu, read_conllu
from lyn_tf.baselines.grammar.ordering.words import normalized
from lyn_tf.baselines.grammar.parser import parse, require_parser
from lyn_tf.core.errors import LynError
from lyn_tf.core.textfiles import corpus_text
from lyn_tf.data import Dataset
from lyn_tf.data.images import names_a_picture

MOST_CHARACTERS = 10_000  # in a line of plain text


def read_corpus(path: Path, encoding: str | None = None) -> list[Sentence]:
    """The sentences of CoNLL-U, or of plain text that has a caption or a paragraph on a line."""
    trees, lines = _contents(path, encoding)
    return trees + parse(lines, path)


class Captions(NamedTuple):
    """What a grammar learns from: trees that are given, and texts that have yet to be parsed."""

    trees: list[Sentence]
    texts: list[str]
    source: object  # names the texts in an error
    held_out: int  # the sentences of the corpus that were left out

    def check(self) -> None:
        """Raises what `parsed` would, without the wait."""
        if self.texts:
            require_parser(self.source)

    def parsed(self) -> list[Sentence]:
        return self.trees + parse(self.texts, self.source)


def read_captions(dataset: Dataset, corpus: Path | None, encoding: str | None = None) -> Captions:
    """The training captions, and the sentences of `corpus` that are no held-out references.

    A caption that the corpus has is taken from there. So a CoNLL-U file that holds them all, from
    any parser, takes the place of spaCy.
    """
    trees, lines = _contents(corpus, encoding) if corpus else ([], [])
    if corpus and not (trees or lines):
        raise LynError(f"{corpus} holds no text: give a caption on each line, or CoNLL-U")
    if _is_table(lines[:100]):
        raise LynError(f"{corpus} is a table or JSON: give only its captions, one on each line")
    own = [text for example in dataset.split("train") for text in example.annotations]
    hidden = {_letters(text) for example in dataset.examples for text in example.annotations}
    hidden -= set(map(_letters, own))
    keys = [*(_letters("".join(word.form for word in t)) for t in trees), *map(_letters, lines)]
    kept, known = [key not in hidden for key in keys], set(keys)
    lacking = [text[:MOST_CHARACTERS] for text in own if _letters(text) not in known]
    source = corpus if lines else dataset.source
    if trees and lacking:
        source = f"the caption {lacking[0]!r}, which {corpus} lacks,"
    trees, lines = list(compress(trees, kept)), list(compress(lines, kept))  # one is empty
    return Captions(trees, lines + lacking, source, kept.count(False))


def _is_table(lines: Sequence[str]) -> bool:
    """Whether it opens as JSON does, or most lines name a picture."""
    named = sum(any(map(names_a_picture, re.split(r'[\s,;|#"]+', line))) for line in lines)
    return 2 * named >= max(1, len(lines)) or bool(re.match(r'\s*[\[{]\s*[{"]', "".join(lines)))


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
