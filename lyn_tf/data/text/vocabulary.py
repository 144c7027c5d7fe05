"""Words to ids, and the tables that turn ids back into text."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from lyn_tf.core.errors import LynError
from lyn_tf.data.text.rules import FUSED
from lyn_tf.data.text.tokenizer import words

PAD, START, END, UNKNOWN = range(4)
MOST_UNKNOWN = 0.1  # of the training tokens
_SPECIAL_FORMS = ("", "", "", "<unk>")

_FINAL_MARKS = frozenset(".?!。？！．।॥؟۔։።។။།")
_JOINS_LEFT = re.compile(r"'(?:[msd]|re|ve|ll)|n't|-r[rsc]b-|[%°™®²³]|[?!]+")
_JOINS_RIGHT = re.compile(r"-l[rsc]b-|[a-z]*\$|[¥₹]|'t|[yj]['’]")
_FUSED_WORDS = {halves: word for word, halves in FUSED.items()}


class Vocabulary:
    """The words that a model knows. Ids 0 to 3 are special, and no text can name them.

    A word is a token of `tokenize`, except that "cannot" and the like stay whole: their halves
    could not be told from "can" and "not" when text is written out.

    Text is written from the public tables, which have one entry an id. A word is `forms[id]`, or
    `first_forms[id]` when it opens the text. A space stands between words a and b unless
    `joins_right[a]` or `joins_left[b]`. `ending` follows any text that is not empty.
    """

    def __init__(
        self, tokens: Sequence[str], forms: Sequence[str], capitalize: bool, ending: str
    ) -> None:
        """`tokens` and their written `forms` take the ids from 4 on."""
        specials = len(_SPECIAL_FORMS)
        self.ids = {token: index for index, token in enumerate(tokens, specials)}
        self._capitalize = capitalize
        self.ending = ending
        self.forms: Sequence[str] = (*_SPECIAL_FORMS, *forms)
        self.first_forms: Sequence[str] = (
            (*_SPECIAL_FORMS, *map(_capitalized, forms)) if capitalize else self.forms
        )
        joins = [(False, False)] * specials + list(map(_joins, tokens, forms))
        self.joins_left: Sequence[bool] = tuple(left for left, _ in joins)
        self.joins_right: Sequence[bool] = tuple(right for _, right in joins)

    @classmethod
    def build(cls, texts: Iterable[str], min_count: int) -> "Vocabulary":
        """Keeps the words seen at least `min_count` times, the most frequent first."""
        opening: Counter[tuple[str, str]] = Counter()
        inner: Counter[tuple[str, str]] = Counter()
        endings: Counter[str] = Counter()
        for text in texts:
            if found := list(_whole_words(text)):
                opening[found[0]] += 1
                inner.update(found[1:])
                endings[text.rstrip()[-1]] += 1

        counts: Counter[str] = Counter()
        for (token, _), count in (opening + inner).items():
            counts[token] += count
        tokens = sorted(
            (token for token, count in counts.items() if count >= min_count),
            key=lambda token: (-counts[token], token),
        )
        half = opening.total() / 2
        capitalize = sum(n for (_, form), n in opening.items() if form[0].istitle()) > half
        # A capital that only opens a sentence says nothing about the word itself.
        forms = {
            token: _uncapitalized(form) if capitalize else form
            for token, form in _usual_forms(opening).items()
        } | _usual_forms(inner)
        ending = next((mark for mark in _FINAL_MARKS if endings[mark] > half), "")
        return cls(tokens, [forms[token] for token in tokens], capitalize, ending)

    @classmethod
    def for_training(cls, texts: Sequence[str], min_count: int) -> "Vocabulary":
        """On a small set, `min_count` is lowered until few words are unknown."""
        for count in range(min(min_count, len(texts)), 0, -1):
            vocabulary = cls.build(texts, count)
            ids = [word for text in texts for word in vocabulary.encode(text)]
            if ids and ids.count(UNKNOWN) <= MOST_UNKNOWN * len(ids):
                return vocabulary
        raise LynError("the training annotations hold no words: check them with `lyn data`")

    def __len__(self) -> int:
        return len(self.forms)

    def encode(self, text: str) -> list[int]:
        """The ids of the text's words, without START and END."""
        return [self.ids.get(token, UNKNOWN) for token, _ in _whole_words(text)]

    def decode(self, ids: Iterable[int]) -> str:
        """The text of the ids before the first END or PAD."""
        text, joined = "", True
        for index in map(int, ids):
            if index in (END, PAD):
                break
            if index == START:
                continue
            space = "" if joined or self.joins_left[index] else " "
            text += space + (self.forms if text else self.first_forms)[index]
            joined = self.joins_right[index]
        return text + self.ending if text else ""

    def with_words(self, words: Iterable[str]) -> "Vocabulary":
        """With those of the lower-case `words` that it lacks added at the end."""
        new, saved = [word for word in words if word not in self.ids], self.to_json()
        return self.from_json(saved | {key: saved[key] + new for key in ("tokens", "forms")})

    def after(self, older: "Vocabulary") -> "Vocabulary":
        """These words added to `older`, whose ids stay as they are. Text is written as here."""
        forms = {
            token: source.forms[index]
            for source in (older, self)
            for token, index in source.ids.items()
        }
        return Vocabulary(list(forms), list(forms.values()), self._capitalize, self.ending)

    def to_json(self) -> dict[str, Any]:
        return {
            "tokens": list(self.ids),
            "forms": list(self.forms[len(_SPECIAL_FORMS) :]),
            "capitalize": self._capitalize,
            "ending": self.ending,
        }

    @classmethod
    def from_json(cls, saved: Mapping[str, Any]) -> "Vocabulary":
        try:
            tokens, forms = saved["tokens"], saved["forms"]
            if len(set(tokens)) == len(tokens) == len(forms):
                return cls(tokens, forms, saved["capitalize"], saved["ending"])
        except (KeyError, TypeError):
            pass
        raise LynError("the saved vocabulary is damaged: restore it from a copy, or train again")


def _whole_words(text: str) -> Iterator[tuple[str, str]]:
    """Tokens and their written forms, with the halves of "cannot" and the like put together."""
    found = words(text)
    index = 0
    while index < len(found):
        token, written = found[index]
        index += 1
        if index < len(found) and (token, found[index][0]) in _FUSED_WORDS:
            token, written = token + found[index][0], written + found[index][1]
            index += 1
        yield token, written


def _usual_forms(uses: Counter[tuple[str, str]]) -> dict[str, str]:
    """Each token's most frequent form. A tie goes to the lower case."""
    choices = defaultdict(list)
    for (token, form), count in uses.items():
        choices[token].append((count, form == token, form))
    return {token: max(options)[-1] for token, options in choices.items()}


def _capitalized(form: str) -> str:
    """Leaves alone a form with capitals of its own ("iPhone") or none to match ("ß")."""
    capital = form[:1].title() + form[1:]
    return capital if form.islower() and capital.lower() == form else form


def _uncapitalized(form: str) -> str:
    """Leaves alone "I", "NASA" and "McCoy"."""
    lower = form.lower()
    return lower if form != "I" and _capitalized(lower) == form else form


def _joins(token: str, form: str) -> tuple[bool, bool]:
    """Whether the word is written against the one before it, and against the one after."""
    if not token.isascii():
        from lyn_tf.data.text.lexer import is_unspaced

        if is_unspaced(token):
            return True, True
    return bool(_JOINS_LEFT.fullmatch(token)), bool(_JOINS_RIGHT.fullmatch(token)) or form == "£"
