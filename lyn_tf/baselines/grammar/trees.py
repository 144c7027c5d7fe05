"""Syntactic trees whose leaves know where they came from."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from lyn_tf.baselines.grammar.scene import Detection, Group

# Why a word is there: it was detected, the corpus chose it among those that suit the boxes, the
# corpus alone chose it, or a rule or a template has it.
DETECTION, BOXES, CORPUS, GRAMMAR = "detection", "boxes", "corpus", "grammar"
NUMERALS = ("one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")
_VOWEL_SOUND = re.compile(
    r"(?!uni[^nm]|u[st][aeiu]|ur[aeio]|eu|ewe|one\b)[aeiou]|hour|hon[eo][rs]|heir"
)
_PUNCTUATION = (",", ".")


class Leaf(NamedTuple):
    tag: str  # Penn's
    text: str  # one word, or a few that belong together: "next to"
    source: str = GRAMMAR
    detections: tuple[Detection, ...] = ()


class Tree(NamedTuple):
    tag: str
    children: tuple["Tree | Leaf", ...]

    def leaves(self) -> Iterator[Leaf]:
        for child in self.children:
            yield from child.leaves() if isinstance(child, Tree) else [child]

    def text(self) -> str:
        """With a capital at the start of each sentence."""
        text, starts = "", True
        for leaf in self.leaves():
            word = leaf.text[0].upper() + leaf.text[1:] if starts else leaf.text
            text += word if leaf.tag in _PUNCTUATION or not text else f" {word}"
            starts = leaf.tag == "."
        return text

    def words(self) -> tuple[dict[str, Any], ...]:
        """Each word of the text, with its source and the detections behind it."""
        return tuple(
            {"word": word, "source": leaf.source}
            | {"detections": [each.to_json() for each in leaf.detections]}
            for leaf in self.leaves()
            if leaf.tag not in _PUNCTUATION
            for word in leaf.text.split()
        )


AND, COMMA, STOP, THE = Leaf("CC", "and"), Leaf(",", ","), Leaf(".", "."), Leaf("DT", "the")


def tree(tag: str, *children: Tree | Leaf | None) -> Tree:
    """Leaves out the children that are None."""
    return Tree(tag, tuple(filter(None, children)))


def caption_tree(*sentences: Tree) -> Tree:
    return tree("ROOT", *(node for sentence in sentences for node in (sentence, STOP)))


def bracketed(node: Tree | Leaf) -> str:
    """In the Penn Treebank's notation."""
    if isinstance(node, Tree):
        return f"({node.tag} {' '.join(map(bracketed, node.children))})"
    words = node.text.replace("(", "-LRB-").replace(")", "-RRB-").split()
    return " ".join(f"({node.tag} {word})" for word in words)


def indefinite_article(before: str) -> str:
    return "an" if _VOWEL_SOUND.match(before) else "a"


def numeral(members: Group) -> Leaf | None:
    """How many things these objects stand for, if that is known."""
    if any(each.count is None for each in members):
        return None
    count = sum(each.count or 0 for each in members)
    text = NUMERALS[count - 1] if count <= len(NUMERALS) else str(count)
    return Leaf("CD", text, DETECTION, tuple(each.numeral or each for each in members))


def copula(plural: bool) -> Leaf:
    return Leaf("VBP", "are") if plural else Leaf("VBZ", "is")
