"""Takes names and annotations out of parsed JSON, whatever types its writer gave them."""

from typing import Any

from lyn_tf.errors import LynError

_TEXT_KEYS = ("raw", "caption", "text", "question", "sentence", "tag", "label", "path")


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
    if isinstance(value, dict):
        for key in _TEXT_KEYS:
            if key in value:
                return text_of(value[key], place)
        if isinstance(value.get("tokens"), list):
            return " ".join(texts_of(value["tokens"], place))
    raise LynError(f"{place}: expected text, not {repr(value)[:60]}; mend that value")


def texts_of(value: Any, place: str) -> list[str]:
    """One value or a list of them."""
    return [text_of(item, place) for item in (value if isinstance(value, list) else [value])]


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
