"""Files of settings, and the paths in them."""

import os
import re
import tomllib
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from lyn_tf.core.errors import LynError
from lyn_tf.core.textfiles import read_text

# Where things lie. In a file of settings, these are relative to the file.
PATHS = (
    *("data", "images", "features", "out", "export_to", "cache_dir", "init_from"),
    *("extra_tags", "fully_tagged", "text_corpus", "detections", "collection"),
)


def read_settings(path: Path) -> dict[str, Any]:
    text = re.sub(r"(?m)^[\w\- \xa0]*=[ \xa0]*", _plain_spaces, read_text(path))
    try:
        return {key.replace("-", "_"): value for key, value in tomllib.loads(text).items()}
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise LynError(
            f"{path}: {error}; write lines such as epochs = 10 or data = 'C:\\photos'"
        ) from None


def anchored(settings: dict[str, Any], folder: Path) -> dict[str, Any]:
    """`settings`, with relative paths starting from `folder`."""

    def anchor(path: str) -> str:
        return path if is_named_set(path) else os.path.normpath(folder / Path(path).expanduser())

    return settings | {
        name: map_paths(settings[name], anchor) for name in PATHS if name in settings
    }


def paths_in(value: str | Sequence[str] | None) -> tuple[str, ...]:
    """The paths of a setting such as `data`, which may hold none, one or several."""
    return () if value is None else (value,) if isinstance(value, str) else tuple(value)


def map_paths(value: Any, convert: Callable[[str], str]) -> Any:
    """A setting with each of its paths converted. What is no path is left for its own check."""
    if isinstance(value, list | tuple):
        return tuple(map_paths(item, convert) for item in value)
    return convert(value) if isinstance(value, str) else value


def _plain_spaces(match: re.Match[str]) -> str:
    """Text copied from a web page has no-break spaces, which TOML refuses and nobody can see."""
    return match[0].replace("\xa0", " ")


def is_named_set(data: str) -> bool:
    """Whether `--data` names a set rather than a path."""
    return data.startswith("tfds:") or (data in ("builtin", "toy") and not Path(data).exists())
