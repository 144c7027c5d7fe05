"""Takes names and annotations out of parsed JSON, whatever types its writer gave them."""

from datetime import date, time, timedelta
from decimal import Decimal
from typing import Any

from lyn_tf.core.errors import LynError
from lyn_tf.data.verdicts import SCORE, Label, judged, verdict_of

_TEXT_KEYS = ("raw", "caption", "text", "question", "sentence", "tag", "label", "path", "name")
SEVERAL = list | tuple | set | frozenset


def text_of(value: Any, place: str) -> str:
    """One value as text. Null is empty, and a number is its digits."""
    if isinstance(value, str):
        return value
    if value is None or value != value:  # pandas writes NaN for an empty cell
        return ""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, int | float):
        return str(value).removesuffix(".0")
    if isinstance(value, date | time | timedelta | Decimal):
        return str(value).removesuffix(" 00:00:00")
    if isinstance(value, dict):
        for key in _TEXT_KEYS:
            if key in value:
                return text_of(value[key], place)
        if isinstance(value.get("tokens"), list):
            return " ".join(texts_of(value["tokens"], place))
    raise LynError(f"{place}: expected text, not {repr(value)[:60]}; mend that value")


def texts_of(value: Any, place: str) -> list[str]:
    """One value or a list of them."""
    return [text_of(item, place) for item in items_of(value)]


def items_of(value: Any) -> list[Any]:
    if isinstance(value, set | frozenset):
        return sorted(value, key=str)
    return list(value) if isinstance(value, SEVERAL) else [value]


def labels_of(value: Any, place: str, *, are_tags: bool = False) -> list[Label]:
    """As `texts_of`, with what an object says of its text: `{"tag": "cat", "confidence": 0}`."""
    labels: list[Label] = []
    for item in items_of(value):
        if not isinstance(item, dict):
            labels.append(text_of(item, place))
        elif are_tags and is_tag_map(item):
            for tag, mark in item.items():
                labels += judged([tag], verdict_of({SCORE: mark})) if mark is not None else []
        else:
            labels += judged([text_of(item, place)], verdict_of(item))
    return labels


def is_tag_map(value: dict[str, Any]) -> bool:
    """Whether an object gives each tag a yes, a no or a confidence: `{"cat": 1, "dog": 0}`."""
    return value.keys().isdisjoint(_TEXT_KEYS) and all(
        mark is None or (isinstance(mark, int | float) and -1 <= mark <= 1)
        for mark in value.values()
    )


def objects_of(items: Any, place: str) -> list[dict[str, Any]]:
    """Checks that `items` is a list of objects."""
    if not isinstance(items, list):
        raise LynError(f"{place}: expected a list, not {repr(items)[:60]}; mend that value")
    for index, item in enumerate(items):
        if not isinstance(item, dict):
            raise LynError(
                f"{place}[{index}]: expected an object, not {repr(item)[:60]}; mend or remove it"
            )
    return items
