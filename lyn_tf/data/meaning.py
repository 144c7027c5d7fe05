"""Looks at what labels are like: tags or sentences, words or numbers, one spelling or two."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import lru_cache

from lyn_tf.core.errors import LynError
from lyn_tf.data.listing import Entry, OtherLabels
from lyn_tf.data.records import Dataset
from lyn_tf.data.tasks import TAGS

_NUMBER = r"[-+]?(?:\d++(?:[.,]\d++)?|\.\d++)(?:e[-+]?\d++)?"
_NUMBERS = re.compile(rf"[\s\[(]*+(?:{_NUMBER}[\s,;\])]*+)++", re.IGNORECASE)
_FOUR_NUMBERS = re.compile(rf"(?<![\w.])(?:{_NUMBER}[\s,]++){{3}}{_NUMBER}(?!\w)", re.IGNORECASE)
_CLAUSE = re.compile(r"[,;，、،؛|\t]+")
_ENDING = re.compile(r"""\w\w ?[.!?؟।]["'”’)]?$""")
_JUDGED = 2000  # images are enough to tell by


def is_sentence(text: str) -> bool:
    """Whether a text reads as prose, rather than as a tag or a list of tags."""
    text = text.strip()
    if text.endswith(("。", "！", "？")):
        return len(text) > 5
    lengths = [len(part.split()) for part in _CLAUSE.split(text) if part.strip()] or [0]
    mean = sum(lengths) / len(lengths)
    if _ENDING.search(text):
        return max(lengths) >= 3 and mean > 2 and not text.istitle()
    is_name = 2 * sum(word[0].isupper() for word in text.split()) > sum(lengths)
    return max(lengths) >= 5 and mean >= 3.5 and not is_name


def is_tag_list(text: str) -> bool:
    """Whether a text is plainly several short tags."""
    lengths = [len(part.split()) for part in _CLAUSE.split(text) if part.strip()]
    return len(lengths) > 1 and sum(lengths) <= 2 * len(lengths) and not is_closed(text)


def is_closed(text: str) -> bool:
    return text.rstrip().endswith((".", "!", "?", "。", "！", "？", "؟"))


def check_meaning(entries: Sequence[Entry], source: str, *, are_tags: bool) -> None:
    """Stops if most labels are not what the task learns from."""
    labelled = [entry for entry in entries if entry.texts]
    sample = labelled[:: len(labelled) // _JUDGED + 1]

    def refuse(
        is_odd: Callable[[list[str]], bool], cause: str, fix: str, kind: type[LynError] = LynError
    ) -> None:
        odd = [entry for entry in sample if is_odd(entry.texts)]
        if 2 * len(odd) > len(sample):
            shown = ", ".join(odd[0].texts[:5]) if are_tags else odd[0].texts[0]
            raise kind(
                f"{source}: most {TAGS.kind if are_tags else 'annotations'} are {cause}, such as "
                f"{shown[:80]!r} ({odd[0].place}); {fix}, or keep them with --any-labels"
            )

    refuse(
        lambda texts: 2 * sum(bool(_FOUR_NUMBERS.search(text)) for text in texts) > len(texts),
        "rows of numbers, like the coordinates of boxes",
        "give the classes' names alone",
    )
    if are_tags:
        refuse(
            lambda tags: 2 * sum(bool(_NUMBERS.fullmatch(tag)) for tag in tags) > len(tags),
            "numbers",
            "write the classes' names in their place",
        )
        refuse(_were_sentences, "whole sentences", "learn them with --task caption", OtherLabels)


def _were_sentences(tags: list[str]) -> bool:
    """A sentence may have been cut at its commas."""
    return is_sentence(", ".join(tags)) or 2 * sum(map(is_sentence, tags)) > len(tags)


@lru_cache(maxsize=65536)
def spelling_key(tag: str) -> str:
    """Equal for tags that differ only in letter case or in Unicode form."""
    return unicodedata.normalize("NFC", tag).lower()


@lru_cache(maxsize=65536)
def folded(text: str) -> str:
    """Text as it is compared: without letter case, and with single spaces."""
    return spaced(text).casefold()


def spaced(text: str) -> str:
    """Text with single spaces, in one Unicode form."""
    return unicodedata.normalize("NFC", " ".join(text.split()))


def speller(known: Iterable[str]) -> Callable[[str], str]:
    """Writes a tag as it is known, if that differs only in case."""
    usual = {spelling_key(tag): tag for tag in sorted(known)}
    return lambda tag: usual.get(spelling_key(tag), tag)


def respelled(dataset: Dataset, known: Iterable[str]) -> Dataset:
    """Another set's tags in a model's own spellings."""
    spell = speller(known)
    examples = (
        replace(e, annotations=tuple(map(spell, e.annotations)), absent=tuple(map(spell, e.absent)))
        for e in dataset.examples
    )
    return replace(dataset, examples=tuple(examples))


def merge_spellings(entries: Sequence[Entry]) -> list[str]:
    """Writes each tag in its commonest spelling. Returns what to tell the user."""
    uses = Counter(tag for entry in entries for tag in set(entry.texts))
    groups = defaultdict(list)
    for tag in {*uses, *(tag for entry in entries for tag in entry.absent)}:
        groups[spelling_key(tag)].append(tag)
    usual: dict[str, str] = {}
    for group in groups.values():
        best = max(group, key=lambda tag: (uses[tag], tag))  # on a tie, the lower case
        usual |= {tag: best for tag in group if tag != best}
    if not usual:
        return []
    for entry in entries:
        entry.texts = [usual.get(tag, tag) for tag in entry.texts]
        entry.absent = [usual.get(tag, tag) for tag in entry.absent]
    other = min(usual)
    return [
        f"Tags that differ only in case are one, in the commonest spelling ({len(usual):,} "
        f"changed, such as {other[:60]!r} to {usual[other][:60]!r}); --keep-case keeps them apart."
    ]
