"""Midge (Mitchell et al. 2012): trees grown around the detected nouns, by what a corpus allows."""

import math
from collections.abc import Iterator, Sequence
from itertools import combinations, product
from typing import NamedTuple

from lyn_tf.baselines.grammar import counting
from lyn_tf.baselines.grammar.counting import COLORS, MOST_NOUNS, NOTHING, OBJECT
from lyn_tf.baselines.grammar.generators.generator import (
    Generator,
    Scored,
    adjective,
    best,
    best_combinations,
    preposition,
    verb_leaf,
)
from lyn_tf.baselines.grammar.scene import Detection, Group, Scene
from lyn_tf.baselines.grammar.trees import (
    AND,
    CORPUS,
    Leaf,
    Tree,
    caption_tree,
    indefinite_article,
    tree,
)

LEAST_ATTRIBUTE = 0.3
MOST_ADJECTIVES, NOUNS_A_SENTENCE = 3, 3
GUESSED = 0.05  # stands for the detector's probability, for a verb that was not detected
LEAST_ALONE = 0.1  # the share of a verb's uses with nothing after it, for it to end a sentence
# Only one attribute of a class is said.
CLASSES = dict.fromkeys(COLORS, "color")
CLASSES |= dict.fromkeys(("furry", "feathered"), "surface")
CLASSES |= dict.fromkeys(("shiny", "rusty", "dirty"), "quality")
CLASSES |= dict.fromkeys(("big", "huge", "large", "little", "small", "tiny"), "size")
CLASSES |= dict.fromkeys(("elderly", "old", "older", "young", "younger"), "age")


class Link(NamedTuple):
    """What joins the first noun to another. With neither word, it is "and"."""

    verb: Leaf | None = None
    preposition: Leaf | None = None

    @property
    def is_finite(self) -> bool:
        return self.verb is not None and self.verb.tag in ("VBZ", "VBP")


class Midge(Generator):
    """A caption's score is its log-probability, plus `bonus` for each adjective, verb and link.

    With a large bonus the longest caption wins, as in the paper. `guess_verbs` allows verbs that
    were not detected.
    """

    choices = {"bonus": (10.0, 3.0, 2.0, 1.0), "guess_verbs": (False, True)}  # noqa: RUF012

    def generate(self, scene: Scene, count: int) -> list[Scored[Tree]]:
        groups = self.in_order(scene.groups()[:MOST_NOUNS])
        starts = range(0, len(groups), NOUNS_A_SENTENCE)
        sentences = (
            self._sentences(scene, groups[at : at + NOUNS_A_SENTENCE], count) for at in starts
        )
        return [(score, caption_tree(*own)) for score, own in best_combinations(sentences, count)]

    def in_order(self, groups: Sequence[Group]) -> list[Group]:
        """Takes the most probable pair of a noun and a position that are free, again and again."""
        pairs = [
            (-probability, at, position)
            for at, group in enumerate(groups)
            for position, probability in enumerate(
                self.statistics.positions(group[0].label, len(groups))
            )
        ]
        placed: dict[int, int] = {}
        for _, at, position in sorted(pairs):
            if position not in placed and at not in placed.values():
                placed[position] = at
        return [groups[placed[position]] for position in range(len(groups))]

    def _sentences(self, scene: Scene, groups: Sequence[Group], count: int) -> list[Scored[Tree]]:
        first, *others = groups
        if others:
            options = [best(self._links(scene, first, other), 4 * count + 8) for other in others]
            pairs = (tuple(zip(*chosen, strict=True)) for chosen in product(*options))
            joined = [(sum(scores), links) for scores, links in pairs if _go_together(links)]
            joined = joined or [(0.0, (Link(),) * len(others))]
        else:
            joined = [(0.0, ()), *((s, (link,)) for s, link in self._verbs_alone(scene, first))]
        slots = [joined, *map(self._noun_phrases, groups)]
        return [
            (score, _sentence(phrases, links))
            for score, (links, *phrases) in best_combinations(slots, count)
        ]

    def _noun_phrases(self, group: Group) -> Iterator[Scored[Tree]]:
        """One for each subset of the adjectives. Several objects of one label have none."""
        label, noun = group[0].label, self.noun(group)
        known = self.statistics.given(counting.ADJECTIVE, label)
        winners: dict[str, Detection] = {}
        for each in sorted(group[0].attributes, key=lambda each: -each.probability):
            if each.probability >= LEAST_ATTRIBUTE and len(group) == 1:
                winners.setdefault(CLASSES.get(each.label, each.label), each)
        allowed = [each for each in winners.values() if each.label in known][:MOST_ADJECTIVES]
        is_person = self.statistics.is_a(label, "person")
        for chosen in (c for size in range(len(allowed) + 1) for c in combinations(allowed, size)):
            behind = [a for a in chosen if is_person and a.label in COLORS - {"colorful"}]
            before = {each.label: each for each in chosen if each not in behind}
            words = [
                adjective(before[a]) for a in self.statistics.ordered(tuple(before), noun.text)
            ]
            article = self.statistics.determiner(
                label, plural=noun.tag == "NNS", modified=bool(words)
            )
            article = indefinite_article([*words, noun][0].text) if article == "a" else article
            phrase = tree("NP", Leaf("DT", article, CORPUS) if article else None, *words, noun)
            for color in behind:
                phrase = tree(
                    "NP", phrase, tree("PP", Leaf("IN", "in"), tree("NP", adjective(color)))
                )
            yield sum(self._gain(a.probability, known[a.label]) for a in chosen), phrase

    def _links(self, scene: Scene, first: Group, other: Group) -> Iterator[Scored[Link]]:
        given, suited = self.statistics.given, scene.suited(first[0], other[0])
        after = given(counting.PREPOSITION_AFTER, first[0].label)
        before = given(counting.PREPOSITION_BEFORE, other[0].label)
        words = {
            p: preposition(p, scene, first[0], other[0]) for p in sorted(suited & before.keys())
        }
        plain = [
            (self._gain(after[p], before[p]), Link(None, words[p])) for p in words if p in after
        ]
        yield from plain or [(0.0, Link())]
        transitive = given(counting.VERB_BEFORE, other[0].label)
        for verb, probability, score, leaf in self._verbs(scene, first):
            follows = self.statistics.complements(verb)
            if verb in transitive and OBJECT in follows and leaf.tag != "VBN":
                yield score + self._gain(probability, transitive[verb]), Link(leaf)
            for word in (word for word in words if word in follows):
                gain = self._gain(probability * follows[word], before[word])
                yield score + gain, Link(leaf, words[word])

    def _verbs_alone(self, scene: Scene, group: Group) -> Iterator[Scored[Link]]:
        for verb, probability, score, leaf in self._verbs(scene, group):
            share = self.statistics.complements(verb).get(NOTHING, 0)
            if share >= LEAST_ALONE and leaf.tag != "VBN":
                yield score + math.log(probability * share) / 2, Link(leaf)

    def _verbs(self, scene: Scene, group: Group) -> Iterator[tuple[str, float, float, Leaf]]:
        """Each form of each verb that may follow the noun: the verb, P(verb | noun), a score."""
        actions = {each.label: each for each in scene.actions}
        tags = ("VBG", "VBN", "VBP" if self.is_plural(group) else "VBZ")
        for verb, probability in self.statistics.given(counting.VERB_AFTER, group[0].label).items():
            if not ((action := actions.get(verb)) or self.options["guess_verbs"]):
                continue
            for tag, (form, share) in self.statistics.inflections(verb).items():
                if tag in tags:
                    score = self._gain(share, (action.probability if action else GUESSED) ** 2)
                    yield verb, probability, score, verb_leaf(tag, form, action)

    def _gain(self, first: float, second: float) -> float:
        """The bonus, and the log of the geometric mean of two probabilities."""
        return self.options["bonus"] + math.log(first * second) / 2


def _go_together(links: Sequence[Link]) -> bool:
    """A sentence has one verb, and none after "and", which would make its subject a plural."""
    return len(links) < 2 or not (links[1].verb and (links[0].verb or links[0] == Link()))


def _sentence(phrases: Sequence[Tree], links: Sequence[Link]) -> Tree:
    """By NP → NP PP, NP → NP VP, NP → NP and NP, S → NP VP and VP → VP PP."""
    subject, *others = phrases
    if len(links) == 2 and _repeats(*links):
        others, links = [tree("NP", others[0], AND, others[1])], links[:1]
    predicate = None
    for link, other in zip(links, others or [None], strict=False):  # type: ignore[list-item]
        part = tree("PP", link.preposition, other) if link.preposition else other
        if link.is_finite:
            predicate = tree("VP", link.verb, part)
        elif predicate:
            predicate = tree("VP", predicate, part)
        elif link.verb:
            subject = tree("NP", subject, tree("VP", link.verb, part))
        else:
            subject = tree("NP", subject, None if link.preposition else AND, part)
    return tree("S", subject, predicate) if predicate else subject


def _repeats(first: Link, second: Link) -> bool:
    """Whether the third noun joins the second by "and"."""
    if second == Link():
        return first.is_finite
    words = [link.preposition and link.preposition.text for link in (first, second)]
    return words[0] == words[1] and not second.verb
