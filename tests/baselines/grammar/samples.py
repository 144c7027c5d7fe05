"""Small treebanks, made up for the tests of modifier ordering."""

from itertools import combinations, product

from lyn_tf.baselines.grammar.conllu import read_conllu
from lyn_tf.baselines.grammar.ordering.phrases import Phrase, phrases_of
from lyn_tf.baselines.grammar.ordering.words import lexicon_of

RANKS = ("big", "small"), ("old", "new"), ("red", "blue"), ("wooden", "woolen")


def phrase(text):
    *modifiers, noun = text.split()
    return Phrase(tuple(modifiers), noun)


def conllu(texts):
    """A sentence for each text, in which the last word is a noun and the others modify it."""
    lines = []
    for words in map(str.split, texts):
        for number, word in enumerate(words, 1):
            last = number == len(words)
            rest = (
                ("NOUN", "NN", "_", 0, "root") if last else ("ADJ", "JJ", "_", len(words), "amod")
            )
            lines.append("\t".join(map(str, (number, word, "_", *rest, "_", "_"))))
        lines.append("")
    return "\n".join(lines) + "\n"


def sentences(texts):
    return list(read_conllu(conllu(texts), "sample"))


def trained(kind, texts):
    parsed = sentences(texts)
    return kind.fit(phrases_of(parsed), lexicon_of(parsed))


def ranked_texts():
    """Every phrase of two to four modifiers in the order size, age, color, material."""
    chosen = (ranks for size in (2, 3, 4) for ranks in combinations(RANKS, size))
    return [" ".join((*words, "box")) for ranks in chosen for words in product(*ranks)]
