"""Counts which words go with each noun and verb of parsed captions.

It reads the trees of Universal Dependencies, where a preposition depends on its noun, and those of
spaCy, where the noun depends on the preposition.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from lyn_tf.baselines.grammar.conllu import ROOT, Sentence
from lyn_tf.baselines.grammar.ordering.words import normalized
from lyn_tf.baselines.grammar.scene import PREPOSITIONS
from lyn_tf.baselines.grammar.wordnet import PHYSICAL, WordNet, name_of

Counts = dict[str, dict[str, dict[str, int]]]  # by table, then by word, then by what goes with it

# The tables that are keyed by a noun. Each says what it counts.
USE = "use"  # SINGULAR or PLURAL
ADJECTIVE = "adjective"  # also nouns that modify it, and the color in "a man in black"
PREPOSITION_AFTER, PREPOSITION_BEFORE = "preposition after", "preposition before"
VERB_AFTER, VERB_BEFORE = "verb after", "verb before"  # of which it is the subject, or the object
VERB_NEAR = "verb near"  # of which it is the object, with a preposition or without
LINK = "link"  # a preposition and the noun after it, with a tab between them
NOUN_NEAR = "noun near"  # the other nouns of its caption
DEPENDENT = "dependent"  # its uses as a part of something else: "his hand", "the side of"
# Those keyed by a verb.
COMPLEMENT = "complement"  # a preposition, OBJECT or NOTHING
INFLECTION = "inflection"  # its tag and its form, with a tab between them
# And one keyed by a word as it is written.
ROLE = "role"  # what it is used as and its base form, with a tab between them

SINGULAR, PLURAL, MODIFIER, VERB, OTHER = "singular", "plural", "modifier", "verb", "other"
OBJECT, NOTHING = "<object>", ""
MOST_NOUNS = 6  # of a caption whose order is counted
COLORS = frozenset({"black", "blue", "brown", "colorful", "golden", "gray", "green", "grey"})
COLORS |= {"orange", "pink", "purple", "red", "tan", "white", "yellow"}
_MODIFYING = ("amod", "compound")
_DETERMINING = ("det", "nummod", "poss", "predet")
_AUXILIARIES = ("be", "do", "have")


def determiner_table(*, plural: bool, modified: bool) -> str:
    """It counts "a", "the", NOTHING, and OTHER for a numeral, a possessive or the like."""
    return f"determiner, {PLURAL if plural else SINGULAR}" + ", modified" * modified


def position_table(nouns: int) -> str:
    """It counts the places, from 1, of a noun among so many that name something physical."""
    return f"position of {nouns}"


def counts_of(
    sentences: Sequence[Sentence], wordnet: WordNet
) -> tuple[Counts, dict[str, list[str]]]:
    """The tables, and each noun's hypernyms."""
    nouns = _nouns(sentences, wordnet)
    hypernyms = {noun: wordnet.hypernyms(noun) for noun in sorted(set(nouns.values()))}
    physical = {noun for noun, chain in hypernyms.items() if PHYSICAL in map(name_of, chain)}
    events: Counter[tuple[str, str, str]] = Counter()
    for sentence in sentences:
        events.update(_Tree(sentence, nouns, wordnet).events(physical))
    counts: Counts = {}
    for (table, word, other), count in sorted(events.items()):
        counts.setdefault(table, {}).setdefault(word, {})[other] = count
    return counts, hypernyms


def _nouns(sentences: Sequence[Sentence], wordnet: WordNet) -> dict[tuple[str, bool], str]:
    """The base form of each noun as it is written, and by whether it is tagged as a plural."""
    words = (word for sentence in sentences for word in sentence if word.part == "NOUN")
    seen = Counter(
        (normalized(word.form), _is_plural(word.form, word.tag, wordnet)) for word in words
    )
    bases = {}
    for (form, plural), count in seen.items():
        base = wordnet.base(form, "noun") if plural else form
        # "Glasses" and "shorts" are words of their own.
        is_own = form.endswith("s") and wordnet.has_noun(form) and count > 2 * seen[base, False]
        bases[form, plural] = form if is_own else base
    return bases


def _is_plural(form: str, tag: str, wordnet: WordNet) -> bool:
    """A treebank without Penn's tags leaves it to the word's ending."""
    if tag in ("NN", "NNS"):
        return tag == "NNS"
    form = normalized(form)
    return not form.endswith("ss") and wordnet.base(form, "noun") != form


class _Tree:
    """One sentence. Words are named by their places."""

    def __init__(
        self, words: Sentence, bases: dict[tuple[str, bool], str], wordnet: WordNet
    ) -> None:
        self.words, self.forms = words, [normalized(word.form) for word in words]
        self.children, self.plural = defaultdict[int, list[int]](list), set()
        self.nouns: dict[int, str] = {}
        self.verbs: dict[int, str] = {}
        self.tags: dict[int, str] = {}
        for at, (word, form) in enumerate(zip(words, self.forms, strict=True)):
            self.children[word.head].append(at)
            if word.relation in _MODIFYING or not form.replace("-", "").isalpha():
                continue
            if word.part == "NOUN":
                plural = _is_plural(form, word.tag, wordnet)
                self.nouns[at] = bases[form, plural]
                self.plural |= {at} if plural else set()
            elif word.part == "VERB":
                self.tags[at] = tag = word.tag if word.tag.startswith("VB") else _verb_tag(form)
                # "Covered in" takes other nouns than "covering", so it is a verb of its own.
                base = form if tag in ("VBN", "VB", "VBP") else wordnet.base(form, "verb")
                if wordnet.base(form, "verb") not in _AUXILIARIES:
                    self.verbs[at] = base

    def events(self, physical: set[str]) -> Iterator[tuple[str, str, str]]:
        """Each thing to count, as a table, a word and what goes with it."""
        phrases = list(self._prepositional_phrases())
        for at, form in enumerate(self.forms):
            yield ROLE, form, "\t".join(self._role(at))
        for at in self.nouns:
            yield from self._of_noun(at)
        for at in self.verbs:
            if not self._dependents(at, "prt") and not self._has_particle(at):
                yield from self._of_verb(at, [each for each in phrases if each[0] == at])
        for governor, preposition, at in phrases:
            yield from self._of_phrase(governor, preposition, at)
        seen = [noun for noun in self.nouns.values() if noun in physical]
        for position, noun in enumerate(seen, 1):
            if 1 < len(seen) <= MOST_NOUNS:
                yield position_table(len(seen)), noun, str(position)
            yield from ((NOUN_NEAR, noun, other) for other in seen[:MOST_NOUNS] if other != noun)

    def _role(self, at: int) -> tuple[str, str]:
        if at in self.nouns:
            return PLURAL if at in self.plural else SINGULAR, self.nouns[at]
        if at in self.verbs:
            return VERB, self.verbs[at]
        word = self.words[at]
        modifies = word.relation in _MODIFYING or word.part == "ADJ"
        return MODIFIER if modifies else OTHER, self.forms[at]

    def _of_noun(self, at: int) -> Iterator[tuple[str, str, str]]:
        noun, plural = self.nouns[at], at in self.plural
        yield USE, noun, PLURAL if plural else SINGULAR
        before = [child for child in self.children[at] if child < at]
        modifiers = [child for child in before if self.words[child].relation in _MODIFYING]
        for modifier in modifiers:
            yield ADJECTIVE, noun, self.forms[modifier]
        # Universal Dependencies calls a possessive `nmod:poss`.
        owned = any(self.words[child].relation in ("poss", "nmod") for child in before)
        found = [self.forms[c] for c in before if self.words[c].relation in _DETERMINING]
        determiner = {"": NOTHING, "a": "a", "an": "a", "the": "the"}.get(" ".join(found), OTHER)
        # The second noun of "a man and woman" only seems to be bare.
        if found or self.words[at].relation != "conj":
            table = determiner_table(plural=plural, modified=bool(modifiers))
            yield table, noun, OTHER if owned else determiner
        if owned or self.forms[at + 1 : at + 2] == ["of"]:
            yield DEPENDENT, noun, NOTHING

    def _of_verb(
        self, at: int, phrases: list[tuple[int, str, int]]
    ) -> Iterator[tuple[str, str, str]]:
        verb = self.verbs[at]
        yield INFLECTION, verb, f"{self.tags[at]}\t{self.forms[at]}"
        if (subject := self._subject(at)) in self.nouns:
            yield VERB_AFTER, self.nouns[subject], verb
        objects = self._dependents(at, "obj", "dobj")
        for noun in (self.nouns[each] for each in objects if each in self.nouns):
            yield VERB_BEFORE, noun, verb
            yield VERB_NEAR, noun, verb
        for *_, each in phrases:
            if each in self.nouns:
                yield VERB_NEAR, self.nouns[each], verb
        following = [preposition for _, preposition, each in phrases if each > at]
        if objects or following:
            yield COMPLEMENT, verb, OBJECT if objects else following[0]
        else:
            yield COMPLEMENT, verb, OTHER if self._dependents(at, "xcomp", "ccomp") else NOTHING

    def _of_phrase(
        self, governor: int, preposition: str, at: int
    ) -> Iterator[tuple[str, str, str]]:
        """In "a dog runs in the snow", as in "a dog in the snow", "in" follows "dog"."""
        first = self.nouns.get(governor if governor in self.nouns else self._subject(governor))
        if first and preposition == "in" and self.forms[at] in COLORS:
            yield ADJECTIVE, first, self.forms[at]
        elif preposition in PREPOSITIONS and at in self.nouns:
            yield PREPOSITION_BEFORE, self.nouns[at], preposition
            if first:
                yield PREPOSITION_AFTER, first, preposition
                yield LINK, first, f"{preposition}\t{self.nouns[at]}"

    def _prepositional_phrases(self) -> Iterator[tuple[int, str, int]]:
        """What each one depends on, its preposition, and the head of its noun phrase."""
        for at, word in enumerate(self.words):
            if word.relation == "pobj" and word.head != ROOT:
                last, above = word.head, self.words[word.head].head
            elif cases := [case for case in self._dependents(at, "case") if case < at]:
                last = max([cases[-1], *self._dependents(cases[-1], "fixed")])
                above = at if self._dependents(at, "cop") else word.head
            else:
                continue
            starts = (start for start in (last - 2, last - 1) if start >= 0)
            known = (s for s in starts if " ".join(self.forms[s : last + 1]) in PREPOSITIONS)
            start = next(known, last)
            for _ in range(last - start):  # out of "in front of"
                above = self.words[above].head if start <= above < last else above
            if above == at:  # "a dog is in the snow", whose root is "snow"
                above = self._subject(at)
            if " ".join(self.forms[last : last + 3]) not in ("in front of", "on top of"):
                yield above, " ".join(self.forms[start : last + 1]), at

    def _subject(self, at: int) -> int:
        """The word that does what the verb at `at` says, or ROOT."""
        for _ in self.words:  # a damaged tree may have a cycle
            if at == ROOT:
                break
            word = self.words[at]
            own = self._dependents(at, "nsubj", "nsubjpass")
            if word.relation in ("acl", "relcl") and not self.nouns.keys() & own:
                return word.head
            if own or word.relation not in ("conj", "advcl", "xcomp"):
                return own[0] if own else ROOT
            at = word.head
        return ROOT

    def _has_particle(self, at: int) -> bool:
        """Universal Dependencies calls the "up" of "pick up" `compound:prt`."""
        return any(child > at for child in self._dependents(at, "compound"))

    def _dependents(self, at: int, *relations: str) -> list[int]:
        return [child for child in self.children[at] if self.words[child].relation in relations]


def _verb_tag(form: str) -> str:
    """Penn's tag by the ending, for a treebank that has none."""
    endings = (("ing", "VBG"), ("ed", "VBN"), ("ss", "VBP"), ("s", "VBZ"), ("", "VBP"))
    return next(tag for ending, tag in endings if form.endswith(ending))
