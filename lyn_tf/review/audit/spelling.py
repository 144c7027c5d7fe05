"""Finds tags that are wrong as text: several spellings of one tag, and several tags in one."""

import itertools
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from lyn_tf.data import Example
from lyn_tf.data.text.forms import Forms, letters_of
from lyn_tf.review.audit.finding import Finding

# How sure each kind of likeness is. A plural can be another thing, as with "glass" and "glasses".
SAME_LETTERS, PLURAL, TYPO = 0.95, 0.7, 0.6
FUSED, PERHAPS_FUSED = 0.95, 0.4
SHORTEST_TYPO, LONGEST_TYPO = 5, 40  # in letters; shorter words differ by one letter by design
TYPO_RARITY = 4  # the right spelling is at least so many times as frequent
TYPO_LIKENESS = 0.4  # on a scale from the average picture, 0, to the frequent tag's, 1

_SEMICOLON, _COMMA, _LEVEL = r"[;；\t\n]", r"(?<!\d),|,(?!\d)|[，、]", r"[|/]"


class TagList:
    """The tags of some examples, with the usual spelling and the parts of each."""

    def __init__(self, examples: Sequence[Example]) -> None:
        self._counts = Counter(tag for example in examples for tag in example.annotations)
        self._places = defaultdict(list)
        for place, example in enumerate(examples):
            for tag in example.annotations:
                self._places[tag].append(place)
        self._first = {tag: e.name for e in reversed(examples) for tag in e.annotations}
        self._forms = Forms([tag for tag, _ in self._counts.most_common()])
        # Where many tags have a bar or a slash, those are the levels of a hierarchy.
        leveled = sum(bool(re.search(_LEVEL, tag)) for tag in self._counts)
        self._has_levels = leveled > max(2, len(self._counts) / 10)

    def usual(self, tag: str) -> str:
        """The most frequent of the tags that differ from this one only in form or in number."""
        return self._forms.usual(tag)

    def terms(self, tag: str) -> list[str]:
        """What the tag says, as tags in their usual spelling."""
        parts, score = self._parts(tag)
        return list(map(self.usual, parts if score == FUSED else [tag]))

    def fused(self) -> Iterator[Finding]:
        for tag in self._counts:
            parts, score = self._parts(tag)
            if score:
                reason = f"It reads as {len(parts)} tags in one, on {self._pictures(tag)}."
                yield Finding("fused", self._first[tag], tag, score, reason)

    def variants(self) -> Iterator[Finding]:
        """One finding for each tag that is not in its `usual` spelling."""
        for tag in self._counts:
            if (usual := self.usual(tag)) != tag:
                score = SAME_LETTERS if letters_of(tag) == letters_of(usual) else PLURAL
                yield self._spelling(tag, usual, score)

    def typos(self, points: np.ndarray) -> Iterator[Finding]:
        """Rare tags that are one letter from a frequent one. `points` are `centered` features.

        A slip of the finger is told from another word, as "horse" is beside "house", by its
        pictures: they lie toward those of the frequent tag.
        """
        for tag, candidates in _one_edit_apart(self._forms.by_letters).items():
            for other in candidates:
                if self._counts[other] >= TYPO_RARITY * self._counts[tag]:
                    ours, theirs = (points[self._places[each]].mean(0) for each in (tag, other))
                    if ours @ theirs >= TYPO_LIKENESS * theirs @ theirs:
                        yield self._spelling(tag, other, TYPO)
                        break

    def _spelling(self, tag: str, usual: str, score: float) -> Finding:
        reason = f'It is on {self._pictures(tag)}, and "{usual}" is on {self._counts[usual]:,}.'
        return Finding("spelling", self._first[tag], tag, score, reason, usual)

    def _pictures(self, tag: str) -> str:
        return f"{self._counts[tag]:,} picture{'s' * (self._counts[tag] > 1)}"

    def _parts(self, tag: str) -> tuple[list[str], float]:
        """What the tag splits into, and how surely it is meant so."""
        for separator in (_SEMICOLON, _COMMA, _LEVEL):
            parts = [part.strip() for part in re.split(separator, tag) if part.strip()]
            known = [letters_of(part) in self._forms.known for part in parts]
            if len(parts) < 2 or (separator == _LEVEL and (self._has_levels or not all(known))):
                continue
            return parts, FUSED if separator == _SEMICOLON or any(known) else PERHAPS_FUSED
        return [tag], 0.0


def _one_edit_apart(tags: Mapping[str, str]) -> dict[str, list[str]]:
    """For each tag, those with one letter added, dropped, changed or moved, in the order given.

    `tags` has each under its letters. Two such words are equal once each has lost a letter at most.
    """
    sharing = defaultdict(list)
    for letters, tag in tags.items():
        if SHORTEST_TYPO - 1 <= len(letters) <= LONGEST_TYPO and letters.isalpha():
            shorter = (letters[:at] + letters[at + 1 :] for at in range(len(letters)))
            for key in dict.fromkeys([letters, *shorter]):
                if len(key) >= SHORTEST_TYPO - 1:
                    sharing[key].append(tag)
    found: dict[str, list[str]] = defaultdict(list)
    for group in sharing.values():
        for frequent, rare in itertools.combinations(group, 2):
            found[rare].append(frequent)
    return found
