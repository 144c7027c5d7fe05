"""The one tokenizer, for training and for scoring.

Text is read a chunk at a time, a chunk being what stands between spaces, and each chunk's tokens
are remembered. Only the rare text in which a token depends on the next chunk is read as a whole.
"""

import re

from lyn_tf.text import rules

Words = tuple[tuple[str, str], ...]

MOST_CHUNKS_REMEMBERED = 200_000

_ABBREVIATIONS = frozenset(
    f"{rules.CLOSING_ABBREVIATIONS} {rules.CAPITAL_ABBREVIATIONS} {rules.TITLES} "
    f"{rules.NUMBER_ABBREVIATIONS}".split()
)
_PLAIN = re.compile(r'"?(?:([A-Za-z]+(?:-[A-Za-z]+)*|[0-9]+)?([.,;:?!]?)"?|(\'s)|-|\')')
# A chunk after which a token may go on ("1 1/2", a tag), or whose period may be a sentence's.
_OPEN_ENDED = re.compile(
    rf"(?:[0-9]\)?|(?<![A-Za-z])(?:[A-Za-z]|{'|'.join(rules.NUMBER_ABBREVIATIONS.split())})\.)$"
    r"|<[A-Za-z!?/]",
    re.IGNORECASE,
)
_CROSSES_SPACE = re.compile(r"\d\)?\s+\d|\.(?:\s|$)|<")

_tokens_of: dict[str, tuple[str, ...]] = {}
_words_of: dict[str, Words] = {}


def tokenize(text: str) -> list[str]:
    """The tokens that pycocoevalcap scores: lower case, without punctuation.

    Scripts that are written without spaces give one token a character, with its marks.
    """
    tokens: list[str] = []
    try:
        for chunk in text.split():
            tokens += _tokens_of[chunk]
    except KeyError:
        return [token for token, _ in words(text)]
    return tokens


def words(text: str) -> list[tuple[str, str]]:
    """Each token of `text`, paired with the way it was written."""
    found: list[tuple[str, str]] = []
    chunks = text.split()
    for index, chunk in enumerate(chunks):
        known = _words_of.get(chunk)
        if known is None:
            if not _OPEN_ENDED.search(chunk):
                known = _remember(chunk)
            elif _CROSSES_SPACE.search(" ".join(chunks[index : index + 2])):
                return found + list(_lex(" ".join(chunks[index:]), last=True))
            else:
                known = _read(chunk)
        found += known
    return found


def _remember(chunk: str) -> Words:
    if len(_words_of) >= MOST_CHUNKS_REMEMBERED:
        _words_of.clear()
        _tokens_of.clear()
    found = _words_of[chunk] = _read(chunk)
    _tokens_of[chunk] = tuple(token for token, _ in found)
    return found


def _read(chunk: str) -> Words:
    if plain := _PLAIN.fullmatch(chunk):
        written = plain[1] or plain[3]
        if not written:
            return ()
        token = written.lower()
        abbreviated = plain[2] == "." and (len(token) == 1 or token in _ABBREVIATIONS)
        if not abbreviated and token not in rules.FUSED:
            return ((token, written),)
    return _lex(chunk, last=False)


def _lex(text: str, *, last: bool) -> Words:
    from lyn_tf.text.lexer import lex  # plain text never pays for its import

    return tuple(lex(text, last=last))
