"""What the generators know of English: probabilities from the counts of a corpus."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any, Self

from lyn_tf.baselines.grammar import counting
from lyn_tf.baselines.grammar.conllu import Sentence
from lyn_tf.baselines.grammar.counting import (
    INFLECTION,
    NOTHING,
    PLURAL,
    ROLE,
    SINGULAR,
    USE,
    Counts,
)
from lyn_tf.baselines.grammar.ordering import DEFAULT, ORDERERS
from lyn_tf.baselines.grammar.ordering.phrases import phrases_of
from lyn_tf.baselines.grammar.ordering.words import lexicon_of
from lyn_tf.baselines.grammar.wordnet import load_wordnet, name_of

LEAST_COUNT, LEAST_PROBABILITY = 2, 0.01
ENOUGH_USES = 20  # a rarer noun takes the counts of a hypernym
ENOUGH_CHOICES = 3  # likewise, for its determiner and its position
_INVARIABLE = ("aircraft", "bison", "deer", "fish", "moose", "sheep")
_ANY = "/"  # stands above all synsets


class Statistics:
    """Its constructor takes the values of `state`.

    It opens WordNet only for a noun that the corpus lacks.
    """

    def __init__(
        self, counts: Counts, hypernyms: dict[str, list[str]], orderer: dict[str, Any] | None
    ) -> None:
        self.counts, self._hypernyms, self._orderer_state = counts, hypernyms, orderer
        self._orderer = ORDERERS[orderer["name"]](**orderer["state"]) if orderer else None
        self._members = defaultdict(list)
        for noun, chain in hypernyms.items():
            for key in (noun, *chain, _ANY):
                self._members[key].append(noun)
        roles = {form: _commonest(own).split("\t") for form, own in self.table(ROLE).items()}
        self.roles = {form: (role, base) for form, (role, base) in roles.items()}
        self._plurals = _plurals(self.table(ROLE))
        for name in ("_pooled", "_keys", "row", "given", "ordered", "complements", "inflections"):
            setattr(self, name, cache(getattr(self, name)))

    @classmethod
    def fit(cls, sentences: Sequence[Sentence]) -> Self:
        counts, hypernyms = counting.counts_of(sentences, load_wordnet())
        orderer = None
        if phrases := phrases_of(sentences):
            state = ORDERERS[DEFAULT].fit(phrases, lexicon_of(sentences)).state()
            orderer = {"name": DEFAULT, "state": state}
        return cls(counts, hypernyms, orderer)

    def state(self) -> dict[str, Any]:
        return {"counts": self.counts, "hypernyms": self._hypernyms, "orderer": self._orderer_state}

    def table(self, name: str) -> Mapping[str, Mapping[str, int]]:
        return self.counts.get(name, {})

    def totals(self, table: str) -> Counter[str]:
        """Over all nouns."""
        return self._pooled(table, _ANY)

    def row(self, table: str, noun: str) -> Counter[str]:
        """A noun's counts. A rare one has those of all nouns under its nearest common hypernym."""
        keys = self._keys(noun)
        common = (key for key in keys if self._pooled(USE, key).total() >= ENOUGH_USES)
        return self._pooled(table, next(common, _ANY))

    def given(self, table: str, noun: str) -> dict[str, float]:
        """P(word | noun), without rare entries.

        That of an adjective is among the noun's adjectives, and any other among the noun's uses.
        """
        total = self.row(table if table == counting.ADJECTIVE else USE, noun).total()
        return _probabilities(self.row(table, noun), total)

    def complements(self, verb: str) -> dict[str, float]:
        """P(what follows | verb)."""
        own = self.table(counting.COMPLEMENT).get(verb, {})
        return _probabilities(own, sum(own.values()))

    def inflections(self, verb: str) -> dict[str, tuple[str, float]]:
        """By Penn's tag, the verb's usual form and the share of its uses that has that form."""
        own = self.table(INFLECTION).get(verb, {})
        found = sorted(_probabilities(own, sum(own.values())).items(), key=lambda item: item[1])
        return {key.split("\t")[0]: (key.split("\t")[1], share) for key, share in found}

    def positions(self, noun: str, nouns: int) -> list[float]:
        """P(position | noun, the number of nouns), with one added to each count."""
        own = self._first_with_choices([counting.position_table(nouns)], noun)
        return [(own[str(at + 1)] + 1) / (own.total() + nouns) for at in range(nouns)]

    def determiner(self, noun: str, *, plural: bool, modified: bool) -> str:
        """NOTHING if the noun is bare at least as often as not, or else the likelier article."""
        kinds = (modified, not modified)
        tables = [counting.determiner_table(plural=plural, modified=each) for each in kinds]
        own = self._first_with_choices(tables, noun)
        if plural:
            return "the" if own["the"] > own[NOTHING] else NOTHING
        if own and 2 * own[NOTHING] >= own.total():
            return NOTHING
        return "the" if own["the"] > own["a"] else "a"

    def ordered(self, adjectives: tuple[str, ...], noun: str) -> tuple[str, ...]:
        """Alphabetically, if no noun of the corpus has two modifiers to learn from."""
        return (
            self._orderer.sort(adjectives, noun)[0] if self._orderer else tuple(sorted(adjectives))
        )

    def is_a(self, noun: str, *kinds: str) -> bool:
        """Whether the noun, or the first word of one of its hypernyms, is one of `kinds`."""
        return any(name_of(key) in kinds for key in self._keys(noun))

    def noun_of(self, label: str) -> tuple[str, bool]:
        """A label's base form, and whether the label is a plural, as "skis" and "scissors" are."""
        role, base = self.roles.get(label, (None, label))
        if role == PLURAL and label not in _INVARIABLE:
            return base, True
        return label, role != SINGULAR and bool(re.search(r"[^aisu]s$|skis$", label))

    def plural(self, label: str) -> str:
        """As the corpus has it, or else as WordNet does, or else by rule."""
        start, space, last = label.rpartition(" ")
        if self.noun_of(label)[1] or last in _INVARIABLE:
            return label
        found = self._plurals.get(last) or load_wordnet().irregular_plural(last)
        stem = re.sub(r"(?<=[^aeiou])y$", "ie", re.sub(r"([sxz]|[cs]h)$", r"\1e", last))
        return start + space + (found or f"{stem}s")

    def _first_with_choices(self, tables: Sequence[str], noun: str) -> Counter[str]:
        rows = (self._pooled(table, key) for key in self._keys(noun) for table in tables)
        return next((row for row in rows if row.total() >= ENOUGH_CHOICES), Counter())

    def _keys(self, label: str) -> tuple[str, ...]:
        """The noun and its hypernyms. A phrase that WordNet lacks goes by its last word."""
        noun = self.noun_of(label)[0]
        chain = self._hypernyms[noun] if noun in self._hypernyms else load_wordnet().hypernyms(noun)
        if not chain and " " in noun:
            return self._keys(noun.rpartition(" ")[2])
        return (noun, *chain, _ANY)

    def _pooled(self, table: str, key: str) -> Counter[str]:
        total: Counter[str] = Counter()
        for noun in self._members.get(key, ()):
            total.update(self.table(table).get(noun, {}))
        return total


def _probabilities(counts: Mapping[str, int], total: int) -> dict[str, float]:
    least = max(LEAST_COUNT, LEAST_PROBABILITY * total)
    return {word: count / total for word, count in counts.items() if count >= least}


def _plurals(roles: Mapping[str, Mapping[str, int]]) -> dict[str, str]:
    """Each noun's commonest plural. One that is spelled as the singular is the parser's mistake."""
    uses = sorted((n, form, role) for form, own in roles.items() for role, n in own.items())
    found = ((form, *role.partition("\t")) for _, form, role in uses)
    return {base: form for form, role, _, base in found if role == PLURAL and form != base}


def _commonest(counts: Mapping[str, int]) -> str:
    return max(counts, key=counts.__getitem__)
