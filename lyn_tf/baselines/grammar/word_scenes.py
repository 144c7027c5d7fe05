"""Makes a scene of what word detectors found.

They score words, not things: one child may be "boy", "child" and "kid" at once, and nothing says
what is "red". So words that name one thing are joined, and each adjective is tied to a noun.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from lyn_tf.baselines.grammar import counting
from lyn_tf.baselines.grammar.counting import MODIFIER, PLURAL, SINGULAR, VERB
from lyn_tf.baselines.grammar.scene import Detection, Scene, relations_of, share_inside
from lyn_tf.baselines.grammar.statistics import Statistics
from lyn_tf.baselines.grammar.trees import NUMERALS
from lyn_tf.baselines.grammar.wordnet import PHYSICAL

# The values to try for each option, the usual one first.
CHOICES: Mapping[str, Sequence[Any]] = {
    "least_object": (0.3, 0.05, 0.15, 0.5, 0.7, 0.9),
    "most_objects": (3, 2, 4),
    "synonyms_under": (0.5, 0.35, 0.7),
    "least_attribute": (0.3, 0.15, 0.5),
    "least_action": (0.3, 0.1, 0.5),
    "use_boxes": (True, False),
}
NOUN = "noun"
LIKELY = 0.2  # from this probability, a word counts as detected in a training image
PRIOR = 0.5  # captions added to both sides of the ratio that finds synonyms
LEAST_NUMERAL = 0.3
_COUNTED = NUMERALS[1:5]
_NO_ATTRIBUTES = ("other", "same", "several", "many", "few", "more", "own", "next", "front")

Concept = tuple[str, str]  # NOUN, MODIFIER or VERB, and a base form


class WordScenes:
    """`words` are the detectors'. `synonyms` are the pairs that `find_synonyms` gave."""

    def __init__(
        self, statistics: Statistics, words: Sequence[str], synonyms: Sequence[Sequence[Any]] = ()
    ) -> None:
        self._statistics, self._words = statistics, list(words)
        self._synonyms = {frozenset(pair): ratio for *pair, ratio in synonyms}
        self._columns: dict[Concept, list[int]] = {}
        for column, word in enumerate(words):
            role, base = statistics.roles.get(word, ("", word))
            if role in (SINGULAR, PLURAL) and self._is_thing(base):
                self._columns.setdefault((NOUN, base), []).append(column)
            elif role == VERB or (role == MODIFIER and word not in (*_NO_ATTRIBUTES, *NUMERALS)):
                self._columns.setdefault((role, base), []).append(column)
        self._concepts = {at: concept for concept, own in self._columns.items() for at in own}
        self._numerals = [self._words.index(word) for word in _COUNTED if word in self._words]

    @property
    def has_nouns(self) -> bool:
        return any(role == NOUN for role, _ in self._columns)

    def find_synonyms(
        self, probabilities: np.ndarray, said: Sequence[np.ndarray]
    ) -> list[tuple[str, str, float]]:
        """The pairs that are detected together, and yet seldom stand in one caption.

        `probabilities` is [images, W], and `said` has [captions, W] for each image. Where both
        words are detected, the captions that have both are divided by those that independent
        words would share. Each pair comes with that ratio.
        """
        concepts = [concept for concept in self._columns if concept[0] != VERB]
        member = np.zeros((len(self._words), len(concepts)), np.float32)
        for at, concept in enumerate(concepts):
            member[self._columns[concept], at] = 1
        detected = np.repeat((probabilities >= LIKELY) @ member > 0, list(map(len, said)), axis=0)
        mentions = ((np.concatenate(said) @ member > 0) & detected).astype(np.float32)
        captions = detected.T.astype(np.float32) @ detected
        alone = mentions.T @ detected
        expected = alone * alone.T / np.maximum(captions, 1)
        ratios = (mentions.T @ mentions + PRIOR) / (expected + PRIOR)
        rare = np.argwhere(np.triu(ratios < max(CHOICES["synonyms_under"]), 1))
        return [
            (concepts[one][1], concepts[other][1], round(float(ratios[one, other]), 3))
            for one, other in rare
            if concepts[one][0] == concepts[other][0]
        ]

    def scene(
        self, probabilities: np.ndarray, boxes: np.ndarray | None, options: Mapping[str, Any]
    ) -> Scene:
        """From one image's probability and box for each word, [W] and [W, 4]."""

        def detection(column: int, label: str) -> Detection:
            score = float(probabilities[column])
            box = None if boxes is None else tuple(boxes[column].tolist())
            return Detection(self._words[column], label, score, max(score, 1e-9), box)

        least = {
            NOUN: options["least_object"],
            MODIFIER: options["least_attribute"],
            VERB: options["least_action"],
        }
        lowest = min(least.values())
        found: dict[str, dict[str, Detection]] = {role: {} for role in least}
        for column in np.argsort(-probabilities, kind="stable").tolist():
            if probabilities[column] < lowest and found[NOUN]:
                break
            if concept := self._concepts.get(column):
                role, base = concept
                if probabilities[column] >= least[role] or (role == NOUN and not found[NOUN]):
                    found[role].setdefault(base, detection(column, base))
        numerals = [detection(column, self._words[column]) for column in self._numerals]
        numeral = max(numerals, key=lambda each: each.score, default=None)
        nouns = self._merge_synonyms(_mark_plurals(list(found[NOUN].values()), numeral), options)
        tied = self._attach_adjectives(list(found[MODIFIER].values()), nouns, options)
        objects = tuple(tied[: options["most_objects"]])
        relations = relations_of(objects) if options["use_boxes"] else {}
        return Scene(objects, relations, tuple(found[VERB].values()))

    def _is_thing(self, noun: str) -> bool:
        """Whether it can be seen, and is not mostly a part of something else, as "side" is."""
        table = self._statistics.table
        parts, uses = (
            sum(table(t).get(noun, {}).values()) for t in (counting.DEPENDENT, counting.USE)
        )
        return 2 * parts < uses and self._statistics.is_a(noun, PHYSICAL)

    def _merge_synonyms(
        self, detections: Sequence[Detection], options: Mapping[str, Any]
    ) -> list[Detection]:
        """Keeps the most probable word for each thing, with the next as its rival."""
        kept: list[Detection] = []
        for each in detections:
            ratios = (self._synonyms.get(frozenset((one.label, each.label)), 1) for one in kept)
            same = (at for at, ratio in enumerate(ratios) if ratio < options["synonyms_under"])
            if (at := next(same, None)) is None:
                kept.append(each)
            elif not kept[at].rivals:
                kept[at] = replace(kept[at], rivals=(each,))
        return kept

    def _attach_adjectives(
        self,
        adjectives: Sequence[Detection],
        nouns: Sequence[Detection],
        options: Mapping[str, Any],
    ) -> list[Detection]:
        """Gives each adjective to the noun that it most often modifies, and whose box it is in."""

        def fit(adjective: Detection, noun: Detection) -> float:
            row = self._statistics.row
            uses = row(counting.USE, noun.label).total()
            share = row(counting.ADJECTIVE, noun.label)[adjective.label] / uses
            if options["use_boxes"] and adjective.box and noun.box:
                share *= 0.5 + share_inside(adjective.box, noun.box)
            return share * noun.probability

        owned: list[list[Detection]] = [[] for _ in nouns]
        for each in adjectives:
            if max(fits := [fit(each, noun) for noun in nouns]) > 0:
                owned[int(np.argmax(fits))].append(each)
        pairs = zip(nouns, owned, strict=True)
        return [
            replace(noun, attributes=tuple(self._merge_synonyms(own, options)))
            for noun, own in pairs
        ]


def _mark_plurals(nouns: Sequence[Detection], numeral: Detection | None) -> list[Detection]:
    """Marks the plurals. The most probable one takes the numeral, if one is detected."""
    numeral = numeral if numeral and numeral.score >= LEAST_NUMERAL else None
    counted = []
    for noun in nouns:
        if noun.id != noun.label:
            count = NUMERALS.index(numeral.label) + 1 if numeral else None
            noun, numeral = replace(noun, count=count, numeral=numeral), None
        counted.append(noun)
    return counted
