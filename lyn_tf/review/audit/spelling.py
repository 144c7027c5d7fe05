"""Finds tags that are wrong as text: several spellings of one tag, and several tags in one."""

import itertools
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from lyn_tf.data import Example
from lyn_tf.review.audit.finding import Finding

# How sure each kind of likeness is. A plural can be another thing, as with "glass" and "glasses".
SAME_LETTERS, PLURAL, TYPO = 0.95, 0.7, 0.6
FUSED, PERHAPS_FUSED = 0.95, 0.4
SHORTEST_TYPO, LONGEST_TYPO = 5, 40  # in letters; shorter words differ by one letter by design
TYPO_RARITY = 4  # the right spelling is at least so many times as frequent
TYPO_LIKENESS = 0.4  # on a scale from the average picture, 0, to the frequent tag's, 1

_PLURALS = (("s", ""), ("es", ""), ("ies", "y"), ("ves", "f"), ("ves", "fe"), ("men", "man"))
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
        self._known = set(map(_letters, self._counts))
        # Where many tags have a bar or a slash, those are the levels of a hierarchy.
        leveled = sum(bool(re.search(_LEVEL, tag)) for tag in self._counts)
        self._has_levels = leveled > max(2, len(self._counts) / 10)
        self._usual: dict[str, str] = {}
        for tag, _ in self._counts.most_common():
            self._usual.setdefault(self._singular(tag), tag)

    def usual(self, tag: str) -> str:
        """The most frequent of the tags that differ from this one only in form or in number."""
        return self._usual.get(self._singular(tag), tag)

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
                score = SAME_LETTERS if _letters(tag) == _letters(usual) else PLURAL
                yield self._spelling(tag, usual, score)

    def typos(self, points: np.ndarray) -> Iterator[Finding]:
        """Rare tags that are one letter from a frequent one. `points` are `centered` features.

        A slip of the finger is told from another word, as "horse" is beside "house", by its
        pictures: they lie toward those of the frequent tag.
        """
        for tag, candidates in _one_edit_apart(self._usual).items():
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

    def _singular(self, tag: str) -> str:
        """The tag's letters, or those of its singular if that is a tag too."""
        letters = _letters(tag)
        for plural, singular in _PLURALS:
            stem = letters.removesuffix(plural) + singular
            if letters.endswith(plural) and len(stem) > 2 and stem in self._known:
                return stem
        return letters

    def _parts(self, tag: str) -> tuple[list[str], float]:
        """What the tag splits into, and how surely it is meant so."""
        for separator in (_SEMICOLON, _COMMA, _LEVEL):
            parts = [part.strip() for part in re.split(separator, tag) if part.strip()]
            known = [_letters(part) in self._known for part in parts]
            if len(parts) < 2 or (separator == _LEVEL and (self._has_levels or not all(known))):
                continue
            return parts, FUSED if separator == _SEMICOLON or any(known) else PERHAPS_FUSED
        return [tag], 0.0


def _letters(tag: str) -> str:
    """Without letter case, Latin accents, spaces, dashes, and punctuation at either end."""
    plain = unicodedata.normalize("NFKD", tag).casefold()
    plain = re.sub(r"(?<=[a-z])[\u0300-\u036f]+|(?<=\D)[\s_\-]+|[\s_\-]+(?=\D)|\u200b", "", plain)
    return plain.lstrip("#").strip(".,;:!'\"") or tag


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
