"""Audits tags or captions: turns them into terms, has those judged, and words the findings."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from lyn_tf.core.console import say
from lyn_tf.data import Example
from lyn_tf.data.text import tokenize
from lyn_tf.data.text.english import FUNCTION_WORDS
from lyn_tf.methods.likeness import centered
from lyn_tf.review.audit.finding import Finding
from lyn_tf.review.audit.mismatch import FEWEST_REPEATS, judge_labels
from lyn_tf.review.audit.spelling import TagList

LISTED_FROM = 0.2  # the least score of a mismatch
FEWEST_PICTURES = 10  # fewer say nothing of what a wrong label looks like
BLOCK = 10_000  # pictures that are compared with each other, so that time grows linearly

Names = Callable[[Sequence[str]], np.ndarray]  # terms to their text vectors, or zeros if unknown


class Mismatch(NamedTuple):
    example: Example
    label: str
    score: float
    terms: list[str]  # the worst first


def audit_tags(examples: Sequence[Example], vectors: np.ndarray, names: Names) -> list[Finding]:
    """Tags that do not fit their picture, spellings of one tag, and fused tags."""
    tags = TagList(examples)
    found = [*tags.fused(), *tags.variants(), *tags.typos(centered(vectors))]
    usual = {each.label: each.other for each in found if each.other}
    fused = {each.label for each in found if each.kind == "fused"}

    def terms(tag: str) -> list[str]:
        return tags.terms(usual.get(tag, tag))

    counts = Counter(t for e in examples for tag in e.annotations for t in terms(tag))
    mismatches = list(_mismatches(examples, vectors, terms, names))
    doubted = Counter(each.terms[0] for each in mismatches)
    for example, tag, score, (worst, *_) in mismatches:
        reason = "It does not seem to fit, and no other picture has this tag."
        if doubted[worst] >= max(FEWEST_REPEATS, counts[worst] / 2):
            share = f"{doubted[worst]:,} of the {counts[worst]:,}"
            reason = f'It does not seem to fit {share} pictures with "{worst}".'
        elif others := counts[worst] - 1:
            reason = (
                f'The picture is unlike the {others:,} other{"s" * (others > 1)} with "{worst}".'
            )
        if tag not in fused:
            found.append(Finding("mismatch", example.name, tag, score, reason))
    return found


def audit_captions(examples: Sequence[Example], vectors: np.ndarray, names: Names) -> list[Finding]:
    """Captions that do not fit their picture."""
    return [
        Finding("mismatch", example.name, text, score, f"What fits least: {', '.join(words[:3])}.")
        for example, text, score, words in _mismatches(examples, vectors, _words, names)
    ]


def _words(caption: str) -> list[str]:
    words = (word for word in tokenize(caption) if word not in FUNCTION_WORDS)
    return [word for word in words if any(map(str.isalpha, word))]


def _mismatches(
    examples: Sequence[Example],
    vectors: np.ndarray,
    terms_of: Callable[[str], list[str]],
    names: Names,
) -> Iterator[Mismatch]:
    """Copies of a picture are judged as one, so that they cannot vouch for each other."""
    copies = defaultdict(list)
    for place, example in enumerate(examples):
        copies[example.content].append(place)
    pictures = [copies[content] for content in sorted(copies)]  # a hash's order is a random one
    count = math.ceil(len(pictures) / BLOCK)
    for block in (pictures[start::count] for start in range(count)):
        ids: dict[str, int] = {}
        holders = defaultdict(list)  # by picture and terms
        for picture, places in enumerate(block):
            for example in (examples[place] for place in places):
                for label in example.annotations:
                    if terms := {ids.setdefault(term, len(ids)) for term in terms_of(label)}:
                        holders[picture, tuple(sorted(terms))].append((example, label))
        owners, labels = [key[0] for key in holders], [key[1] for key in holders]
        if len(set(owners)) < FEWEST_PICTURES:
            say(f"Whether labels fit is not judged, since that takes {FEWEST_PICTURES} pictures.")
            continue
        forms, own = list(ids), vectors[[places[0] for places in block]]
        scores, fits = judge_labels(own, np.array(owners), labels, names(forms))
        for at, holding in enumerate(holders.values()):
            if scores[at] >= LISTED_FROM:
                worst = [forms[labels[at][n]] for n in np.argsort(fits[at])]
                yield from (Mismatch(*each, float(scores[at]), worst) for each in holding)
