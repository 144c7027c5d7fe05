"""Turns a class of settings into flags, and the flags that were given back into settings."""

import argparse
import dataclasses
import functools
from collections.abc import Callable, Collection
from contextlib import suppress
from typing import Any

from lyn_tf.core.errors import LynError
from lyn_tf.core.settings import Settings, allowed, explanation, flag


def add_settings(
    parser: argparse.ArgumentParser,
    settings: type[Settings],
    only: Collection[str] | None = None,
    shown: Collection[str] | None = None,
) -> None:
    """Adds a flag for each setting, or `only` for some. --help lists all, or those `shown`."""
    group_titled = functools.cache(parser.add_argument_group)
    for field in dataclasses.fields(settings):
        if only is not None and field.name not in only:
            continue
        kinds, text = allowed(field)[0], explanation(field)
        options: dict[str, Any] = {"default": argparse.SUPPRESS}
        if bool in kinds:
            options["action"] = argparse.BooleanOptionalAction
        else:
            options["type"] = _parser_of(kinds)
            options["metavar"] = field.metadata.get("metavar", "NAME" if str in kinds else "N")
        if tuple in kinds:
            options["nargs"] = 1  # a list, which grows each time that the flag is given
        is_shown = shown is None or field.name in shown
        options["help"] = text.replace("%", "%%") if is_shown else argparse.SUPPRESS
        group_titled(field.metadata["group"]).add_argument(flag(field.name), **options)


def given(arguments: argparse.Namespace, settings: type[Settings]) -> dict[str, Any]:
    """The settings that were typed, and no others."""
    names = {field.name for field in dataclasses.fields(settings)}
    return {
        name: value[0] if isinstance(value, list) and len(value) == 1 else value
        for name, value in vars(arguments).items()
        if name in names
    }


def check_at_least(name: str, value: int | None, least: int) -> None:
    """For a command's own flag, whose `value` is None if it was not given."""
    if value is not None and value < least:
        raise LynError(f"{name} must be at least {least}, not {value}")


def _parser_of(kinds: tuple[type, ...]) -> Callable[[str], Any]:
    def parse(text: str) -> Any:
        """Text that is no number stays text, for the setting's own check to judge."""
        for kind in (int, float):
            if kind in kinds:
                with suppress(ValueError):
                    return kind(text)
        return text

    return parse
