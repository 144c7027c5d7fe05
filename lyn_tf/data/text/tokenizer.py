"""The one tokenizer, for training and for scoring.

Text is read a chunk at a time, a chunk being what stands between spaces, and each chunk's tokens
are remembered. Only the rare text in which a token depends on the next chunk is read as a whole.
"""

import re

from lyn_tf.data.text import rules

Words = tuple[tuple[str, str], ...]

MOST_CHUNKS_REMEMBERED = 200_000

_ABBREVIATIONS = frozenset(
    f"{rules.CLOSING_ABBREVIATIONS} {rules.CAPITAL_ABBREVIATIONS} {rules.TITLES} "
    f"{rules.NUMBER_ABBREVIATIONS}".split()
)
_PLAIN = re.compile(r'"?(?:([A-Za-z]+(?:-[A-Za-z]+)*|[0-9]+)?([.,;:?!]?)"?|(\'s)|-|\')')
# A chunk after which a token may go on ("1 1/2", a tag), or whose period may be a sentence's.
_OPEN_ENDED = re.compile(r"(?:\d\)?|[A-Za-z]\.)$|<[A-Za-z!?/]")
_NUMBER_GOES_ON = re.compile(r"\d")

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
            known = _plain(chunk)
            if not _OPEN_ENDED.search(chunk) or (known is not None and chunk.endswith(".")):
                known = _remember(chunk, _lex(chunk, last=False) if known is None else known)
            elif known is None or _NUMBER_GOES_ON.match(" ".join(chunks[index + 1 : index + 2])):
                return found + list(_lex(" ".join(chunks[index:]), last=True))
        found += known
    return found


def _plain(chunk: str) -> Words | None:
    """Reads an ordinary word or number, with its punctuation. None for anything harder."""
    match = _PLAIN.fullmatch(chunk)
    if not match:
        return None
    written = match[1] or match[3]
    if not written:
        return ()
    token = written.lower()
    abbreviated = match[2] == "." and (len(token) == 1 or token in _ABBREVIATIONS)
    return None if abbreviated or token in rules.FUSED else ((token, written),)


def _remember(chunk: str, found: Words) -> Words:
    if len(_words_of) >= MOST_CHUNKS_REMEMBERED:
        _words_of.clear()
        _tokens_of.clear()
    _words_of[chunk] = found
    _tokens_of[chunk] = tuple(token for token, _ in found)
    return found


def _lex(text: str, *, last: bool) -> Words:
    from lyn_tf.data.text.lexer import lex  # plain text never pays for its import

    return tuple(lex(text, last=last))
