"""Yang et al. (2011): a hidden Markov model finds nouns, a verb, a scene and a preposition."""

import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from functools import cache, partial
from itertools import islice, permutations, product
from statistics import geometric_mean
from typing import Any

from lyn_tf.baselines.grammar import counting
from lyn_tf.baselines.grammar.counting import NOTHING, OBJECT
from lyn_tf.baselines.grammar.generators.generator import (
    Generator,
    Scored,
    are_several,
    best,
    verb_leaf,
)
from lyn_tf.baselines.grammar.scene import Group, Scene
from lyn_tf.baselines.grammar.statistics import LEAST_COUNT, LEAST_PROBABILITY, Statistics
from lyn_tf.baselines.grammar.trees import (
    CORPUS,
    THE,
    Leaf,
    Tree,
    caption_tree,
    copula,
    numeral,
    tree,
)

Nouns = tuple[Group, ...]  # the subject, and perhaps an object
Place = Group | str  # a scene that was detected, or one that was guessed
Step = Callable[[Any], Iterable[Scored[Hashable]]]  # from a state, each next one with its score

MOST_OBJECTS, MOST_VERBS, MOST_SCENES = 2, 30, 8
FLOOR = 1e-4  # the probability of two words that the corpus does not associate
STUFF = ("building", "grass", "road", "sky", "tree")
LOCATIVE = ("across", "along", "at", "down", "in", "into", "on", "through")
# "In a shirt" and "on a bike" name no scene.
_NO_PLACES = ("instrumentality", "covering", "commodity", "person", "animal", "body_part")


def viterbi(steps: Sequence[Step], count: int) -> list[Scored[tuple[Any, ...]]]:
    """The `count` best paths through a chain of states. The first step starts from None."""
    paths: dict[Hashable, list[Scored[tuple[Any, ...]]]] = {None: [(0.0, ())]}
    for step in steps:
        reaching = defaultdict[Hashable, list[Scored[tuple[Any, ...]]]](list)
        for state, own in paths.items():
            for gain, following in step(state):
                reaching[following] += [(score + gain, (*path, following)) for score, path in own]
        paths = {state: best(own, count) for state, own in reaching.items()}
    return best((path for own in paths.values() for path in own), count)


def log_likelihood_ratio(both: int, first: int, second: int, total: int) -> float:
    """Dunning's G², or 0 for two words that occur together no more often than by chance."""
    if both * total <= first * second:
        return 0.0
    cells = (
        (both, first, second),
        (first - both, first, total - second),
        (second - both, total - first, second),
        (total - first - second + both, total - first, total - second),
    )
    return 2 * sum(n * math.log(n * total / (row * column)) for n, row, column in cells if n > 0)


class Yang(Generator):
    """The chain is nouns → verb → scene → preposition, and detections are its emissions.

    Transitions are log-likelihood ratios, or with `ratios` off, counts. Emissions weigh
    `emission_weight`. `undetected` is the emission of a verb or a scene that was not detected, and
    `guess_scene` allows such a scene.
    """

    choices = {  # noqa: RUF012
        "ratios": (True, False),
        "emission_weight": (3.0, 1.0, 10.0),
        "undetected": (0.05, 0.01, 0.2),
        "guess_scene": (True, False),
    }

    def __init__(self, statistics: Statistics, **options: Any) -> None:
        super().__init__(statistics, **options)
        self._transitions, self._is_place = cache(self._associations), cache(self._names_a_place)

    def generate(self, scene: Scene, count: int) -> list[Scored[Tree]]:
        return [(s, self._caption_of(scene, path)) for s, path in viterbi(self.steps(scene), count)]

    def steps(self, scene: Scene) -> list[Step]:
        groups = scene.groups()
        things = [group for group in groups if not self._is_place(group[0].label)] or groups[:1]
        places = [g for g in groups if g not in things and self._is_place(g[0].label)]
        return [
            lambda _: self._nouns(things[:MOST_OBJECTS]),
            partial(self._verbs, {each.label: each.probability for each in scene.actions}),
            partial(self._scenes, [each for group in places for each in _readings(group)]),
            self._prepositions,
        ]

    def _nouns(self, things: Sequence[Group]) -> Iterator[Scored[Nouns]]:
        """Each order of each reading, by the detectors and by P(a subject | its first noun)."""
        row = self.statistics.row
        for chosen in product(*map(_readings, things)):
            emitted = sum(self._emission(group[0].probability) for group in chosen)
            for nouns in permutations(chosen):
                verbs = row(counting.VERB_AFTER, nouns[0][0].label).total()
                uses = row(counting.USE, nouns[0][0].label).total()
                yield emitted + math.log(min(1, (verbs + 1) / (uses + 1))), nouns

    def _verbs(self, actions: dict[str, float], nouns: Nouns) -> Iterator[Scored[Hashable]]:
        """P(verb | subject) · P(verb | object). The state keeps the nouns, for the scene."""
        subject, *others = (group[0].label for group in nouns)
        given = self._transitions(counting.VERB_AFTER, subject)
        undetected = self.options["undetected"]
        usable = [verb for verb in given if "VBG" in self.statistics.inflections(verb)]
        if not others:
            usable = [v for v in usable if self.statistics.complements(v).get(OBJECT, 0) < 0.5]
        for verb in (v for rank, v in enumerate(usable) if rank < MOST_VERBS or v in actions):
            fits = (self._transitions(counting.VERB_NEAR, o).get(verb, FLOOR) for o in others)
            emitted = self._emission(max(actions.get(verb, 0), undetected))
            yield emitted + math.log(given[verb] * math.prod(fits)), (nouns, verb)
        if not usable:
            yield self._emission(undetected) + (len(nouns) + 1) * math.log(FLOOR), (nouns, NOTHING)

    def _scenes(
        self, places: Sequence[Group], state: tuple[Nouns, str]
    ) -> Iterator[Scored[Hashable]]:
        """P(scene | nouns) · P(verb | scene). The state keeps the verb, for the preposition."""
        (nouns, verb), undetected = state, self.options["undetected"]
        labels = [self.statistics.noun_of(group[0].label)[0] for group in nouns]
        near = [self._transitions(counting.NOUN_NEAR, label) for label in labels]
        options: dict[Place, float] = {group: group[0].probability for group in places}
        if not places and self.options["guess_scene"]:
            likely = (word for word in near[0] if word not in labels and self._is_place(word))
            options = dict.fromkeys(islice(likely, MOST_SCENES), undetected)
        for place, probability in options.items():
            by_nouns = geometric_mean(each.get(_word(place), FLOOR) for each in near)
            by_verb = self._transitions(counting.VERB_NEAR, _word(place)).get(verb, FLOOR)
            yield self._emission(probability) + math.log(by_nouns * by_verb), (verb, place)
        if not options:
            yield self._emission(undetected) + 2 * math.log(FLOOR), (verb, None)

    def _prepositions(self, state: tuple[str, Place | None]) -> Iterator[Scored[Hashable]]:
        """P(preposition | scene) · P(preposition | verb)."""
        verb, place = state
        given = self._transitions(counting.PREPOSITION_BEFORE, _word(place)) if place else {}
        follows = self.statistics.complements(verb)
        for word, share in (given or {"in": FLOOR}).items():
            yield math.log(share * follows.get(word, LEAST_PROBABILITY / 2)), word

    def _emission(self, probability: float) -> float:
        return self.options["emission_weight"] * math.log(probability)

    def _associations(self, table: str, noun: str) -> dict[str, float]:
        """P(word | noun), the likeliest first, from the ratios or the counts."""
        row, totals = self.statistics.row(table, noun), self.statistics.totals(table)
        own, total = row.total(), totals.total()
        weights: dict[str, float] = {word: n for word, n in row.items() if n >= LEAST_COUNT}
        if self.options["ratios"] and own < total:
            weights = {w: log_likelihood_ratio(row[w], own, totals[w], total) for w in weights}
        ranked = sorted((-weight, word) for word, weight in weights.items() if weight > 0)
        whole = sum(weights.values())
        return {word: max(FLOOR, -weight / whole) for weight, word in ranked}

    def _names_a_place(self, noun: str) -> bool:
        """Whether it is stuff, or mostly follows a preposition such as "in"."""
        given = self.statistics.given(counting.PREPOSITION_BEFORE, noun)
        is_located = sum(given.get(word, 0) for word in LOCATIVE) > 0.5
        return noun in STUFF or (is_located and not self.statistics.is_a(noun, *_NO_PLACES))

    def _caption_of(self, scene: Scene, path: tuple[Any, ...]) -> Tree:
        """The NOUN is VERB-ing [PREPOSITION] the NOUN PREPOSITION the SCENE."""
        (subject, *others), _, (verb, place), word = path
        parts = []
        for other in others:
            link, phrase = self._link(verb, other[0].label), self._noun_phrase(other)
            parts.append(_prepositional_phrase(link, phrase) if link else phrase)
        if isinstance(place, str):
            parts.append(_prepositional_phrase(word, tree("NP", THE, Leaf("NN", place, CORPUS))))
        elif place:
            parts.append(_prepositional_phrase(word, tree("NP", THE, self.noun(place))))
        if verb:
            action = next((each for each in scene.actions if each.label == verb), None)
            form = self.statistics.inflections(verb)["VBG"][0]
            parts = [tree("VP", verb_leaf("VBG", form, action), *parts)]
        parts = parts or [tree("ADVP", Leaf("RB", "there"))]
        predicate = tree("VP", copula(self.is_plural(subject)), *parts)
        return caption_tree(tree("S", self._noun_phrase(subject), predicate))

    def _link(self, verb: str, noun: str) -> str:
        """The likeliest preposition between a verb and its object, which may be none."""
        given, follows = self.statistics.given, self.statistics.complements(verb)
        before = given(counting.PREPOSITION_BEFORE, noun)
        options = {word: share * follows.get(word, FLOOR) for word, share in before.items()}
        direct = sum(given(counting.VERB_BEFORE, noun).values()) + FLOOR
        options |= {NOTHING: direct * follows.get(OBJECT, 0)} if verb else {}
        return max(options, key=options.__getitem__, default="near")

    def _noun_phrase(self, group: Group) -> Tree:
        counted = numeral(group) if are_several(group) else None
        return tree("NP", counted or THE, self.noun(group))


def _readings(group: Group) -> list[Group]:
    """The group itself, and each rival label in its place."""
    return [group, *((rival,) for rival in group[0].rivals)]


def _word(place: Place) -> str:
    return place if isinstance(place, str) else place[0].label


def _prepositional_phrase(preposition: str, phrase: Tree) -> Tree:
    return tree("PP", Leaf("IN", preposition, CORPUS), phrase)
