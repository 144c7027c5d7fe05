"""What a file says about a label: that it is absent, unsure, rejected or a machine's."""

import re
from collections.abc import Iterable, Mapping
from enum import Enum
from functools import lru_cache
from typing import Any, NamedTuple

SURE_FROM = 0.5

MARKS = {
    **dict.fromkeys(("1", "true", "yes", "y", "x"), True),
    **dict.fromkeys(("0", "-1", "false", "no", "n"), False),
}


class Verdict(Enum):
    """Why a label is not learned as true. The value completes "Left out as ..."."""

    ABSENT = "having a confidence of 0"
    UNSURE = f"having a confidence below {SURE_FROM}"
    REJECTED = "rejected or cancelled"
    CANNED = "canned text"
    MACHINE = "written by a machine"
    AUTO = "written by a machine, as CVAT says even of corrected ones (--keep-auto keeps them)"


class Judged(NamedTuple):
    text: str
    verdict: Verdict


Label = str | Judged

_CONFIDENCES = ("confidence", "conf", "confidencescore", "probability", "prob")
# A key, and the verdict that follows from a yes and from a no under it.
_FLAGS = {
    **dict.fromkeys(("rejected", "cancelled", "canceled", "spam"), (Verdict.REJECTED, None)),
    **dict.fromkeys(("accepted", "approved"), (None, Verdict.REJECTED)),
    **dict.fromkeys(("precanned", "canned"), (Verdict.CANNED, None)),
    **dict.fromkeys(("absent", "negative"), (Verdict.ABSENT, None)),
    **dict.fromkeys(("present", "positive"), (None, Verdict.ABSENT)),
}
_STATES = ("status", "reviewstatus", "review", "lastaction")
_SOURCE, SCORE = "source", "score"


@lru_cache(maxsize=4096)
def plain(name: str) -> str:
    """A heading or key in lower case, without spaces or punctuation."""
    return re.sub(r"[\W_]+", "", name).casefold()


@lru_cache(maxsize=4096)
def _key(name: str) -> str:
    return re.sub("^(is|was)", "", plain(name))


def is_verdict_key(name: str) -> bool:
    return _key(name) in (*_CONFIDENCES, *_FLAGS, *_STATES, _SOURCE)


def verdict_of(fields: Mapping[str, Any]) -> Verdict | None:
    """Judges a label by the fields beside it. None means that it counts."""
    words = {_key(name): word_of(value) for name, value in fields.items()}
    if words.get(_SOURCE) == "machine":
        return Verdict.MACHINE
    for key, word in words.items():
        if key in _STATES and word in ("rejected", "cancelled", "canceled"):
            return Verdict.REJECTED
        if key in _FLAGS and word in MARKS and (verdict := _FLAGS[key][not MARKS[word]]):
            return verdict
    word = next((words[key] for key in (*_CONFIDENCES, SCORE) if key in words), "")
    if MARKS.get(word) is False:
        return Verdict.ABSENT
    is_low = 0 < (number_in(word) or 1) < SURE_FROM
    return Verdict.UNSURE if is_low and words.get(_SOURCE) != "person" else None


def judged(labels: Iterable[Label], verdict: Verdict | None) -> list[Label]:
    """Gives a verdict to each label that has none of its own."""
    return [Judged(x, verdict) if verdict and isinstance(x, str) else x for x in labels]


def word_of(value: Any) -> str:
    """A cell in lower case, with any way of writing -1, 0 or 1 as just that."""
    if value is None or isinstance(value, list | dict) or value != value:
        return ""
    word = str(value).strip().lower()
    if not word or word in MARKS:
        return word
    number = number_in(word)
    return str(int(number)) if number is not None and number in (-1, 0, 1) else word


def number_in(word: str) -> float | None:
    try:
        return float(word.replace(",", ".").removesuffix("%")) / (100 if word[-1] == "%" else 1)
    except ValueError:
        return None
