"""Notices that the files of a run's data have changed."""

import time
from collections.abc import Iterable
from pathlib import Path

from lyn_tf.collection.reading import state_of_all
from lyn_tf.core.settings_files import is_named_set, paths_in
from lyn_tf.data.images import walk
from lyn_tf.runs.config import Config

_LEAST_PAUSE, _PAUSE_A_SECOND = 2.0, 20  # seconds between looks, and for each that a look takes


class Changes:
    """Make it before the data is read, so that no change in between is missed."""

    def __init__(self, config: Config) -> None:
        named = [*paths_in(config.data), *paths_in(config.images)]
        self._paths = [path for path in named if not is_named_set(path)]
        self._folders: dict[str, str | None] = {}
        self._state = self._look()

    def watch(self, folders: Iterable[str]) -> None:
        """Adds the pictures' folders, where only a table was named."""
        if not any(Path(path).is_dir() for path in self._paths):
            self._folders = {folder: _state_of(folder, 0) for folder in folders}

    def have_come(self) -> bool:
        """False until it is time to look, and while a file is still being written."""
        if time.monotonic() < self._next_look:
            return False
        pairs = [(self._look(), self._state)]
        pairs += [(_state_of(folder, 0), state) for folder, state in self._folders.items()]
        return all(now for now, _ in pairs) and any(now != then for now, then in pairs)

    def _look(self) -> str | None:
        started = time.monotonic()
        states = [_state_of(path, None) for path in self._paths]
        now = time.monotonic()
        self._next_look = now + max(_LEAST_PAUSE, _PAUSE_A_SECOND * (now - started))
        return ascii(states) if all(states) else None


def _state_of(path: str, depth: int | None) -> str | None:
    return state_of_all(list(walk(path, ("",), depth)) if Path(path).is_dir() else [path])
