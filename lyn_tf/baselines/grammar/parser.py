"""Parses plain English with spaCy, which is an optional dependency."""

import re
from collections.abc import Sequence
from functools import cache
from sys import intern
from typing import Any

from lyn_tf.baselines.grammar.conllu import ROOT, Sentence, Word
from lyn_tf.core.console import progress
from lyn_tf.core.errors import LynError

MODEL = "en_core_web_sm"
INSTALL = f'pip install "spacy>=3.8,<3.9" && python -m spacy download {MODEL}'


def parse(texts: Sequence[str], source: object) -> list[Sentence]:
    """One tree for each text, with a root for each of its sentences.

    The relations are spaCy's own. Its `amod` and `compound` are those of Universal Dependencies.
    """
    if not texts:
        return []
    pipeline, trees = require_parser(source), []
    with progress("Parsing", len(texts)) as advance:
        for document in pipeline.pipe((" ".join(text.split()) for text in texts), batch_size=64):
            _join_hyphenated(document)
            trees.append(tuple(map(_word, document)))
            advance(1)
    return trees


def require_parser(source: object) -> Any:
    try:
        return _pipeline()
    except (ImportError, OSError):
        raise LynError(f"{source} is plain text, which needs a parser: {INSTALL}") from None


def _join_hyphenated(document: Any) -> None:
    """spaCy cuts "e-mail" into three words, and would make each of them a modifier."""
    with document.retokenize() as retokenizer:
        for match in re.finditer(r"\b\w+(?:-\w+)+", document.text):
            if span := document.char_span(*match.span()):
                retokenizer.merge(span)


def _word(token: Any) -> Word:
    head = ROOT if token.head.i == token.i else token.head.i
    form, part, tag = map(intern, (token.text, token.pos_, token.tag_))
    return Word(form, part, tag, head, intern(token.dep_.lower()))


@cache
def _pipeline() -> Any:
    import spacy

    return spacy.load(MODEL, exclude=["ner", "lemmatizer"])
