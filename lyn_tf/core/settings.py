"""Settings as dataclass fields: one declaration gives the flag, the file's key and the checks."""

import dataclasses
import difflib
import math
import os
import types
import typing
from collections.abc import Collection, Iterable
from typing import Any, Literal, TypeVar

from lyn_tf.core.errors import LynError

T = TypeVar("T")


@dataclasses.dataclass(frozen=True)
class Section:
    """Declares the settings that --help lists under `title`.

    Settings without `identity` may change while a run is resumed.
    """

    title: str
    identity: bool = True

    def __call__(self, default: T, help: str, **details: Any) -> T:
        """`details` may hold `metavar`, `choices`, the bounds `at_least` and `below`, and `before`:
        the value that runs were trained with before the setting existed.
        """
        metadata = {"help": help, "group": self.title, "identity": self.identity} | details
        return dataclasses.field(default=default, metadata=metadata)


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def suggestion(word: str, known: Iterable[str]) -> str:
    """A hint to put in an error about a misspelled name, or nothing."""
    close = difflib.get_close_matches(word.lower(), list(known), n=1)
    return f" (did you mean {close[0]}?)" if close else ""


def allowed(field: dataclasses.Field[Any]) -> tuple[tuple[type, ...], tuple[str, ...]]:
    """The types that a setting takes, and its choices if it has a fixed set."""
    is_union = typing.get_origin(field.type) in (typing.Union, types.UnionType)
    kinds: list[Any] = []
    choices = tuple(field.metadata.get("choices", ()))
    for member in typing.get_args(field.type) if is_union else (field.type,):
        if typing.get_origin(member) is Literal:
            choices += typing.get_args(member)
            kinds.append(str)
        else:
            kinds.append(typing.get_origin(member) or member)
    return tuple(kinds), choices


def explanation(field: dataclasses.Field[Any]) -> str:
    """A setting's help, with its choices and, in brackets, its default."""
    text, (_, choices) = field.metadata["help"], allowed(field)
    text += f" One of: {', '.join(choices)}." if choices else ""
    return text if field.default is None or field.default is False else f"{text} [{field.default}]"


def checked(field: dataclasses.Field[Any], value: Any) -> Any:
    """Returns `value` in the setting's own type, or says what is wrong with it."""
    kinds, choices = allowed(field)
    name = flag(field.name)
    if tuple in kinds and isinstance(value, list | tuple | set | frozenset):
        return _paths(name, value)
    if isinstance(value, os.PathLike):
        value = os.fspath(value)
    elif hasattr(value, "item"):  # a NumPy scalar
        value = value.item()
    if type(value) is int and float in kinds:
        value = float(value)
    if type(value) not in kinds:
        wanted = {int: "a whole number", float: "a number", bool: "true or false", str: "text"}
        raise LynError(f"{name} takes {wanted[kinds[0]]}, not {value!r}")
    if choices and value is not None and value not in choices:
        raise LynError(
            f"unknown {name} {value!r}{suggestion(value, choices)}: "
            f"choose from {', '.join(choices)}"
        )
    if type(value) in (int, float):
        at_least, below = field.metadata.get("at_least"), field.metadata.get("below")
        if not math.isfinite(value):
            raise LynError(f"{name} takes a finite number, not {value}")
        if at_least is not None and value < at_least:
            raise LynError(f"{name} must be at least {at_least}, not {value}")
        if below is not None and value >= below:
            raise LynError(f"{name} must be below {below}, not {value}")
    return value


def _paths(name: str, values: Collection[Any]) -> str | tuple[str, ...]:
    """Several paths as a tuple, and a single one as itself."""
    if not values or not all(isinstance(value, str | os.PathLike) for value in values):
        raise LynError(f"{name} takes one path or several, not {values!r}")
    paths = list(dict.fromkeys(map(os.fspath, values)))
    if isinstance(values, set | frozenset):
        paths.sort()
    return tuple(paths) if len(paths) > 1 else paths[0]


@dataclasses.dataclass(frozen=True, kw_only=True)
class Settings:
    """A frozen set of settings, checked when it is made."""

    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):
            object.__setattr__(self, field.name, checked(field, getattr(self, field.name)))
