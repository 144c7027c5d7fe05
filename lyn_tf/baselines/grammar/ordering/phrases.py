"""The noun phrases that the models learn from."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from lyn_tf.baselines.grammar.conllu import Sentence
from lyn_tf.baselines.grammar.ordering.words import normalized

MOST_MODIFIERS = 6  # every permutation is scored


class Phrase(NamedTuple):
    """A noun and the modifiers before it, from left to right, all `normalized`."""

    modifiers: tuple[str, ...]
    noun: str


def phrases_of(sentences: Iterable[Sentence]) -> list[Phrase]:
    """Each noun that has from 2 to `MOST_MODIFIERS` adjectives or nouns before it as dependents."""
    phrases = []
    for sentence in sentences:
        before = defaultdict(list)
        for place, word in enumerate(sentence):
            if word.relation in ("amod", "compound") and place < word.head:
                before[word.head].append(normalized(word.form))
        for head, modifiers in sorted(before.items()):
            if sentence[head].part == "NOUN" and 2 <= len(modifiers) <= MOST_MODIFIERS:
                phrases.append(Phrase(tuple(modifiers), normalized(sentence[head].form)))
    return phrases
