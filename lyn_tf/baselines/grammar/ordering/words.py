"""What the models know of a word that they have seldom seen before a noun, or never."""

import unicodedata
from collections import Counter
from collections.abc import Container, Iterable

from lyn_tf.baselines.grammar.conllu import Sentence

Lexicon = dict[str, str]  # each word's usual part of speech

_SUFFIXES = (
    *("ment", "less", "ing", "ion", "ity", "ous", "ive", "ful", "ble", "est", "ary", "ish"),
    *("al", "ic", "ed", "er", "an", "nt", "ce", "ly", "th", "y", "s"),
)


def normalized(word: str) -> str:
    """In lower case, since the capital that begins a sentence would give the order away."""
    return unicodedata.normalize("NFKC", word).lower()


def lexicon_of(sentences: Iterable[Sentence]) -> Lexicon:
    """The commonest tag of each word that occurs twice or more, anywhere in a sentence.

    The words that occur once are left out, so that training meets untagged words as testing will.
    """
    counts: Counter[tuple[str, str]] = Counter()
    for (form, tag), count in Counter((w.form, w.tag) for s in sentences for w in s).items():
        counts[normalized(form), tag] += count
    totals: Counter[str] = Counter()
    lexicon: Lexicon = {}
    for (word, tag), count in sorted(counts.items(), key=lambda item: (-item[1], item[0][1])):
        totals[word] += count
        lexicon.setdefault(word, tag)
    return {word: lexicon[word] for word in sorted(lexicon) if totals[word] > 1}


def shape(word: str) -> str:
    """Says whether a word has a digit and whether it has a hyphen."""
    return "9" * any(map(str.isdigit, word)) + "-" * ("-" in word)


def suffix(word: str) -> str:
    """A common English ending of the word, or nothing."""
    return next((end for end in _SUFFIXES if word.endswith(end) and len(word) > len(end) + 2), "")


def repeated(words: Iterable[str]) -> frozenset[str]:
    return frozenset(word for word, count in Counter(words).items() if count > 1)


def symbol(word: str, known: Container[str], lexicon: Lexicon) -> str:
    """A known word itself, and for any other its unknown-word class, such as `<UNK JJ al>`."""
    return word if word in known else f"<UNK {lexicon.get(word) or shape(word)} {suffix(word)}>"
