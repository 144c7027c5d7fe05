"""Keeps the newest sound version of each model loaded, as folders come and go."""

import ctypes
import gc
import platform
import threading
import weakref
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from tensorflow_serving.apis.get_model_status_pb2 import ModelVersionStatus

from lyn_tf.core.console import say
from lyn_tf.core.errors import LynError
from lyn_tf.serving.folders import models_at
from lyn_tf.serving.server.version import Version

POLL_SECONDS = 1
_DAMAGED = {"error_code": "DATA_LOSS", "error_message": "See the terminal of lyn serve"}

Stamp = list[tuple[Path, int, int]]  # each file's size and time


class Models:
    """A version serves until the next has loaded, and lives on while requests still hold it."""

    def __init__(self, path: Path, load: Callable[[Path, int], Version]) -> None:
        self._path, self._load, self._lock = path, load, threading.Lock()
        self._served: dict[str, Version] = {}
        self._states: dict[tuple[str, int], ModelVersionStatus] = {}
        self._stamps: dict[str, Stamp] = {}  # of what is served
        self._failed: dict[Path, Stamp] = {}
        self._retired: list[weakref.ref[Version]] = []

    def served(self) -> dict[str, Version]:
        with self._lock:
            return dict(self._served)

    def states(self, name: str) -> list[ModelVersionStatus]:
        """Of every version that has been tried, the newest first."""
        with self._lock:
            keys = sorted(self._states, reverse=True)
            return [self._states[key] for key in keys if key[0] == name]

    def refresh(self) -> list[LynError]:
        """Looks at the folders once, and gives the errors of the versions that did not load."""
        found, errors = models_at(self._path), []
        for name in self._served.keys() - found.keys():
            self._put(name, None)
            say(f"{name} is no longer served, since its folder has no export.")
        for name, folders in found.items():
            for number, folder in sorted(folders.items(), reverse=True):
                try:
                    self._take_up(name, number, folder)
                except LynError as error:
                    errors.append(error)
                if self._serves(name, number):
                    break
        return errors

    def watch(self, stopped: threading.Event) -> None:
        while not stopped.wait(POLL_SECONDS):
            with suppress(OSError):  # a folder changed as it was read, so the next look decides
                for error in self.refresh():
                    say(f"error: {error}")
            self._free_retired()

    def _serves(self, name: str, number: int) -> bool:
        return name in self._served and self._served[name].number == number

    def _take_up(self, name: str, number: int, folder: Path) -> None:
        """One that failed is tried again when its files change, as they do during a copy."""
        stamp, is_replaced = _stamp(folder), self._serves(name, number)
        if stamp in (self._stamps.get(name), self._failed.get(folder)):
            return
        if not is_replaced:
            self._note(name, number, "LOADING")
        try:
            version = self._load(folder, number)
        except LynError:
            self._failed[folder] = stamp
            if not is_replaced:
                self._note(name, number, "END", _DAMAGED)
            raise
        self._put(name, version)
        self._stamps[name] = stamp
        say(f"Serving version {number} of {name}.")

    def _put(self, name: str, version: Version | None) -> None:
        with self._lock:
            self._stamps.pop(name, None)
            if old := self._served.pop(name, None):
                self._states[name, old.number] = _state(old.number, "END")
                self._retired.append(weakref.ref(old))
            if version:
                self._served[name] = version
                self._states[name, version.number] = _state(version.number, "AVAILABLE")

    def _note(self, name: str, number: int, state: str, why: dict[str, str] | None = None) -> None:
        with self._lock:
            self._states[name, number] = _state(number, state, why)

    def _free_retired(self) -> None:
        """A loaded graph is full of cycles, and Python might not look for them for hours."""
        if self._retired:
            self._retired = [each for each in self._retired if each()]
            gc.collect()
            if platform.libc_ver()[0] == "glibc":  # which keeps freed pages unless it is asked
                ctypes.CDLL(None).malloc_trim(0)


def _state(number: int, state: str, why: dict[str, str] | None = None) -> ModelVersionStatus:
    return ModelVersionStatus(version=number, state=state, status=why or {})


def _stamp(folder: Path) -> Stamp:
    files = [folder / "saved_model.pb", *folder.glob("variables/*"), *folder.glob("assets.extra/*")]
    found = {path: path.stat() for path in files if path.exists()}
    return sorted((path, status.st_size, status.st_mtime_ns) for path, status in found.items())
