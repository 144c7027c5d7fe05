"""What tells one picture from another, whatever its name: the SHA-256 of its file.

`CACHE/contents-v1.sqlite` remembers it with the file's size, inode and times of change, so that a
file that has not changed is read once. It is only a shortcut, and may be deleted.
"""

import hashlib
import os
import sqlite3
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from lyn_tf.console import progress
from lyn_tf.datasets import Example
from lyn_tf.errors import LynError
from lyn_tf.vision.features import with_whole

FILE = "contents-v1.sqlite"
SETTLED_SECONDS = 3  # a newer file could change again within one tick of its file system's clock

Known = dict[bytes, tuple[str, bytes]]  # for each path, the file's state and its content


def content_of(example: Example) -> bytes:
    if example.content:
        return example.content
    data = with_whole(example.features()).tobytes() if example.features else example.read()
    return hashlib.sha256(data).digest()


def contents_of(examples: Sequence[Example], cache: Path) -> list[bytes | OSError | LynError]:
    """Each example's content, or what kept it from being read."""
    paths = [_path(example) for example in examples]
    known, new = _recalled(cache, [path for path in paths if path]), Known()

    def content(example: Example, path: bytes) -> bytes:
        if not path:
            return content_of(example)
        stat = os.stat(path)  # noqa: PTH116
        state = f"{stat.st_size} {stat.st_ino} {stat.st_mtime_ns} {stat.st_ctime_ns}"
        if path in known and known[path][0] == state:
            return known[path][1]
        is_settled, found = time.time() - stat.st_ctime >= SETTLED_SECONDS, content_of(example)
        if is_settled:
            new[path] = state, found
        return found

    contents = list[bytes | OSError | LynError]()
    try:
        with progress("Reading images", len(examples)) as advance:
            for example, path in zip(examples, paths, strict=True):
                try:
                    contents.append(content(example, path))
                except (OSError, LynError) as error:
                    contents.append(error)
                advance(1)
    finally:
        _remember(cache, new)
    return contents


def _path(example: Example) -> bytes:
    """Empty unless the content is that of a file, and is still to be found."""
    if example.content or example.features or not isinstance(example.image, Path):
        return b""
    return os.fsencode(example.image.absolute())


def _recalled(cache: Path, paths: list[bytes]) -> Known:
    query = "SELECT state, content FROM files WHERE path = ?"
    with suppress(sqlite3.Error, OSError):
        if paths and (cache / FILE).is_file():
            with _opened(cache) as database:
                return {path: row for path in paths for row in database.execute(query, [path])}
    return {}


def _remember(cache: Path, new: Known) -> None:
    if new:
        with suppress(sqlite3.Error, OSError), _opened(cache) as database:
            rows = ((path, *row) for path, row in new.items())
            database.executemany("REPLACE INTO files VALUES (?, ?, ?)", rows)


@contextmanager
def _opened(cache: Path) -> Iterator[sqlite3.Connection]:
    cache.mkdir(parents=True, exist_ok=True)
    with closing(sqlite3.connect(cache / FILE)) as database, database:
        database.execute("CREATE TABLE IF NOT EXISTS files (path PRIMARY KEY, state, content)")
        database.execute("BEGIN")
        yield database
