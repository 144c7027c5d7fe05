"""BabyTalk (Kulkarni et al. 2011): a conditional random field labels the boxes, for a template."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import combinations, permutations, product
from typing import Any, NamedTuple

from lyn_tf.baselines.grammar import counting
from lyn_tf.baselines.grammar.generators.generator import (
    Generator,
    Scored,
    adjective,
    are_several,
    best,
    best_combinations,
    preposition,
)
from lyn_tf.baselines.grammar.scene import PREPOSITIONS, Detection, Group, Scene
from lyn_tf.baselines.grammar.trees import (
    AND,
    COMMA,
    THE,
    Leaf,
    Tree,
    caption_tree,
    copula,
    numeral,
    tree,
)

ORDINALS = (
    *("first", "second", "third", "fourth", "fifth", "sixth"),
    *("seventh", "eighth", "ninth", "tenth", "eleventh", "twelfth"),
)
UNSUITED = 0.01  # the geometric potential of a preposition that does not fit the boxes
SMOOTHING = 5.0  # the counts that the lower order adds to each text potential
_PREPOSITIONS = sorted(PREPOSITIONS)


class Placing(NamedTuple):
    """The label of a preposition node: which object is where, by the objects' places."""

    subject: int
    preposition: str
    object: int


class Labelling(NamedTuple):
    objects: tuple[Detection, ...]
    attributes: tuple[Detection | None, ...]
    placings: tuple[Placing, ...]  # one for each pair


class BabyTalk(Generator):
    """The field has an object and an attribute node for each box, and a preposition for each pair.

    A labelling's score is a sum of log-potentials, in which those of text weigh `text_weight`.
    `no_attribute` is the potential of saying none.
    """

    choices = {  # noqa: RUF012
        "text_weight": (0.5, 0.1, 0.25, 1.0),
        "no_attribute": (0.05, 0.01, 0.2, 0.5),
    }

    def generate(self, scene: Scene, count: int) -> list[Scored[Tree]]:
        return [(score, self._caption_of(scene, each)) for score, each in self.decode(scene, count)]

    def decode(self, scene: Scene, count: int) -> list[Scored[Labelling]]:
        """Exact, since all other nodes are independent once the objects have their labels."""
        size, found = len(scene.objects), list[Scored[Labelling]]()
        domains = [(each, *each.rivals) for each in scene.objects]
        attributes = {
            label: best(self.attribute_potentials(label, domain[0]), count)
            for domain in domains
            for label in domain
        }
        placings = {
            labels: best(self.placing_potentials(scene, pair, labels), count)
            for pair in combinations(range(size), 2)
            for labels in product(domains[pair[0]], domains[pair[1]])
        }
        for objects in product(*domains):
            slots: list[Any] = [attributes[each] for each in objects]
            slots += [placings[labels] for labels in combinations(objects, 2)]
            unary = sum(math.log(each.probability) for each in objects)
            found += [
                (unary + score, Labelling(objects, chosen[:size], chosen[size:]))
                for score, chosen in best_combinations(slots, count)
            ]
        return best(found, count)

    def attribute_potentials(
        self, label: Detection, box: Detection
    ) -> Iterator[Scored[Detection | None]]:
        """The detector's probability, and P(attribute | object) smoothed by P(attribute)."""
        yield math.log(self.options["no_attribute"]), None
        own = self.statistics.row(counting.ADJECTIVE, label.label)
        for each in (each for each in box.attributes if each.probability > 0):
            prior = _smoothed_share(self.statistics.totals(counting.ADJECTIVE), each.label)
            text = (own[each.label] + SMOOTHING * prior) / (own.total() + SMOOTHING)
            yield math.log(each.probability) + self.options["text_weight"] * math.log(text), each

    def placing_potentials(
        self, scene: Scene, pair: tuple[int, int], labels: tuple[Detection, ...]
    ) -> Iterator[Scored[Placing]]:
        """The boxes' fit, and P(subject, preposition | the two objects), times 2 / (N - 1).

        The counts of whole triples are smoothed by those of each noun with the preposition.
        """
        row, seen, priors = self.statistics.row, {}, {}
        for (first, one), (second, other) in permutations(zip(pair, labels, strict=True)):
            links, noun = row(counting.LINK, one.label), self.statistics.noun_of(other.label)[0]
            after = row(counting.PREPOSITION_AFTER, one.label)
            before = row(counting.PREPOSITION_BEFORE, other.label)
            uses = (row(counting.USE, one.label).total() + 1) * (
                row(counting.USE, other.label).total() + 1
            )
            for word in _PREPOSITIONS:
                placing = Placing(first, word, second)
                seen[placing] = links[f"{word}\t{noun}"]
                priors[placing] = (after[word] + 0.1) * (before[word] + 0.1) / uses
        total, scale = sum(seen.values()) + SMOOTHING, SMOOTHING / sum(priors.values())
        for placing, count in seen.items():
            suited = scene.suited(scene.objects[placing.subject], scene.objects[placing.object])
            score = 0 if placing.preposition in suited else math.log(UNSUITED)
            score += self.options["text_weight"] * math.log(
                (count + scale * priors[placing]) / total
            )
            yield score * 2 / (len(scene.objects) - 1), placing

    def _caption_of(self, scene: Scene, labelling: Labelling) -> Tree:
        """This is a picture of two dogs and one ball. The first dog is by the red ball, and…"""
        objects = labelling.objects
        groups = Scene(objects).groups()
        placings = labelling.placings
        adjectives = [adjective(each) if each else None for each in labelling.attributes]

        def named(at: int) -> Tree:
            (group,) = (group for group in groups if objects[at] in group)
            ordinal = Leaf("JJ", ORDINALS[group.index(objects[at])]) if len(group) > 1 else None
            return tree("NP", THE, ordinal, adjectives[at], self.noun([objects[at]]))

        def listed(group: Group) -> Tree:
            """A lone object has no later sentence, and so has its attribute here."""
            is_pair = self.is_plural(group) and not are_several(group)  # "skis"
            count = None if is_pair else numeral(group)
            return tree("NP", count, None if placings else adjectives[0], self.noun(group))

        things = tree("PP", Leaf("IN", "of"), _coordination("NP", list(map(listed, groups)), [AND]))
        picture = tree("NP", tree("NP", Leaf("DT", "a"), Leaf("NN", "picture")), things)
        sentences = [tree("S", tree("NP", Leaf("DT", "this")), tree("VP", copula(False), picture))]
        for at in sorted({each.subject for each in placings}):
            places = [
                tree(
                    "PP", preposition(word, scene, scene.objects[at], scene.objects[to]), named(to)
                )
                for subject, word, to in placings
                if subject == at
            ]
            verb = copula(self.is_plural([objects[at]]))
            where = _coordination("PP", places, [COMMA, AND], between=[COMMA, AND])
            sentences.append(tree("S", named(at), tree("VP", verb, where)))
        return caption_tree(*sentences)


def _coordination(
    tag: str, parts: Sequence[Tree], last: Sequence[Leaf], between: Sequence[Leaf] = (COMMA,)
) -> Tree:
    if len(parts) == 1:
        return parts[0]
    middle: list[Tree | Leaf] = []
    for part in parts[1:-1]:
        middle += [*between, part]
    return tree(tag, parts[0], *middle, *last, parts[-1])


def _smoothed_share(counts: Counter[str], word: str) -> float:
    return (counts[word] + 1) / (counts.total() + len(counts) + 1)
