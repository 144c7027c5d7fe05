"""The table of `lyn predict --csv`, which grows batch by batch and can be resumed."""

import dataclasses
import hashlib
import json
import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from lyn_tf.core.console import say
from lyn_tf.core.files import check_replaceable, csv_text, write_json
from lyn_tf.data import Example, Skipped
from lyn_tf.data.tasks import TASKS
from lyn_tf.methods.prediction import Prediction

VERSION = 1
# The mark tells Excel that the file is UTF-8.
_HEADERS = {task.kind: f"\ufeffimage,rank,{task.label},score" for task in TASKS.values()}
_ENDS = ("\r\n", ",confidence\r\n")


def check_table(path: Path) -> None:
    headers = [header + end for header in _HEADERS.values() for end in _ENDS]
    check_replaceable(path, headers, "table of predictions")


class PredictionTable:
    """Until the table is whole, `FILE.unfinished` says how far it has come.

    It is resumed only for the same examples and the same `settings`, which JSON must hold.
    """

    def __init__(self, path: Path, examples: Sequence[Example], settings: Any) -> None:
        self._path, self._mark = path, path.with_name(f"{path.name}.unfinished")
        asked = json.dumps([VERSION, settings, *map(_stamp, examples)])
        self._key, self._text = hashlib.sha256(asked.encode()).hexdigest(), ""
        self.done, self.kind, self._size, self.skipped = 0, "", 0, list[Skipped]()
        self._written = hashlib.sha256()
        with suppress(OSError, ValueError, KeyError, TypeError):
            saved = json.loads(self._mark.read_bytes())
            written = hashlib.sha256(path.read_bytes()[: saved["size"]])
            if (saved["key"], saved["table"]) == (self._key, written.hexdigest()):
                self.skipped = [Skipped(*entry) for entry in saved["skipped"]]
                self.done, self.kind, self._size = saved["done"], saved["kind"], saved["size"]
                self._written = written
                say(f"Resuming {path} after {self.done:,} images.")
            else:
                say(f"{path} was begun with other images or settings, so it is written anew.")

    def add(self, name: str, found: Prediction, *, confident: bool) -> None:
        """`confident` says whether the model gives confidences, which an empty `found` hides."""
        if not self.kind:
            self.kind, self._text = found.kind, _HEADERS[found.kind] + _ENDS[confident]
        columns = [found.scores, found.confidences][: 1 + confident]
        self._text += csv_text(
            (name, place + 1, text, *(round(column[place], 4) for column in columns))
            for place, text in enumerate(found.labels)
        )

    def save(self, done: int) -> None:
        """Writes out the rows of the first `done` examples. An earlier table stays until then."""
        if self.kind:
            self._flush()
            skipped = list(map(dataclasses.astuple, self.skipped))
            state = {"done": done, "kind": self.kind, "size": self._size, "skipped": skipped}
            hashes = {"key": self._key, "table": self._written.hexdigest()}
            write_json(self._mark, {"version": VERSION} | hashes | state)

    def finish(self) -> None:
        self._flush()
        self._mark.unlink(missing_ok=True)

    def _flush(self) -> None:
        data, self._text = self._text.encode("utf-8", "backslashreplace"), ""
        self._path.parent.mkdir(parents=True, exist_ok=True)
        with self._path.open("ab") as file:
            file.truncate(self._size)
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        self._size += len(data)
        self._written.update(data)


def _stamp(example: Example) -> list[Any]:
    """Changes when the example does, without reading a whole image."""
    stamp: list[Any] = [example.name, example.annotations, example.absent]
    with suppress(OSError):
        if isinstance(example.image, Path):
            stamp += [(status := example.image.stat()).st_size, status.st_mtime_ns]
        elif example.features:
            stamp.append(hashlib.sha256(example.features().tobytes()).hexdigest())
    return stamp
