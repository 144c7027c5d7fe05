"""Gives examples the hashes that tell one picture from another, whatever their names.

`CACHE/contents-v2.sqlite` remembers them with each file's state, so that a file that has not
changed is read once. It is only a shortcut, and may be deleted.
"""

import dataclasses
import hashlib
import os
import sqlite3
from collections.abc import Collection, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from lyn_tf.collection.image_data import image_hashes, is_converted
from lyn_tf.core.console import progress
from lyn_tf.core.errors import LynError
from lyn_tf.core.files import state_of
from lyn_tf.data import Example
from lyn_tf.data.features import with_whole

FILE = "contents-v2.sqlite"
_AT_ONCE = 900  # paths in a query
_CONVERSION = b"to sRGB, version 1"
_SCHEMA = """
CREATE TABLE IF NOT EXISTS fingerprints (
    path PRIMARY KEY, state, content, picture, rendering, plain
);
CREATE TABLE IF NOT EXISTS renderings (content PRIMARY KEY, rendering);
CREATE INDEX IF NOT EXISTS contents_by_rendering ON renderings (rendering);
"""


class Fingerprint(NamedTuple):
    """As `Example` describes them. `plain` is that of the bytes alone, where `content` is not."""

    content: bytes
    picture: bytes
    rendering: bytes
    plain: bytes = b""


Known = dict[bytes, tuple[str, bytes, bytes, bytes, bytes]]  # each path's state and fingerprint


def identified(examples: Sequence[Example], cache: Path) -> list[Example]:
    """Gives each example its hashes. What cannot be read has none, and encoding reports it."""
    found = iter(fingerprints_of([e for e in examples if not e.content], cache))
    return [e if e.content else _with(e, next(found)) for e in examples]


def recalled(examples: Sequence[Example], cache: Path) -> list[Example]:
    """Those of the examples that can be `identified` without reading a file, with their hashes."""
    paths, found = [_path(example) for example in examples], []
    known = _recalled(cache, [path for path in paths if path])
    for example, path in zip(examples, paths, strict=True):
        with suppress(OSError):
            if example.content:
                found.append(example)
            elif path in known and known[path][0] == (state_of(path) or None):
                found.append(_with(example, Fingerprint(*known[path][1:])))
    return found


def content_of(example: Example) -> bytes:
    if example.content or not example.features:
        return example.content or _of_image(example.read()).content
    return hashlib.sha256(with_whole(example.features()).tobytes()).digest()


def fingerprints_of(
    examples: Sequence[Example], cache: Path
) -> list[Fingerprint | OSError | LynError]:
    """Each example's hashes, or what kept it from being read."""
    paths = [_path(example) for example in examples]
    known, new = _recalled(cache, [path for path in paths if path]), Known()

    def of_file(path: bytes) -> Fingerprint:
        state = state_of(path)
        if state and path in known and known[path][0] == state:
            return Fingerprint(*known[path][1:])
        found = _of_image(Path(os.fsdecode(path)).read_bytes())
        new[path] = (state, *found)
        return found

    def fingerprint(example: Example, path: bytes) -> Fingerprint:
        if example.content:
            return Fingerprint(example.content, example.picture, example.rendering)
        if not example.features:
            return of_file(path) if path else _of_image(example.read())
        content = content_of(example)
        return Fingerprint(content, of_file(path).picture if path else content, content)

    results = list[Fingerprint | OSError | LynError]()
    try:
        with progress("Reading images", len(examples)) as advance:
            for example, path in zip(examples, paths, strict=True):
                try:
                    results.append(fingerprint(example, path))
                except (OSError, LynError) as error:
                    results.append(error)
                advance(1)
    finally:
        _remember(cache, new)
    return results


def same_renderings(contents: Collection[bytes], cache: Path) -> list[tuple[bytes, bytes]]:
    """Pairs each of `contents` with each file's that differed from it only in metadata."""
    query = "SELECT a.content, b.content FROM renderings a JOIN renderings b USING (rendering) "
    query += "WHERE a.content = ? AND b.content != a.content"
    with suppress(sqlite3.Error, OSError):
        if contents and (cache / FILE).is_file():
            with _opened(cache) as database:
                return [pair for each in contents for pair in database.execute(query, [each])]
    return []


def _with(example: Example, found: Fingerprint | OSError | LynError) -> Example:
    if not isinstance(found, Fingerprint):
        return example
    content, picture, rendering, plain = found
    earlier = (*example.earlier, plain) if plain else example.earlier
    return dataclasses.replace(
        example, content=content, picture=picture, rendering=rendering, earlier=earlier
    )


def _of_image(data: bytes) -> Fingerprint:
    """The feature store goes by `content` and `rendering`, so a conversion is part of both."""
    plain, (picture, rendering) = hashlib.sha256(data).digest(), image_hashes(data)
    if not is_converted(data):
        return Fingerprint(plain, picture, rendering)
    content, rendering = (hashlib.sha256(x + _CONVERSION).digest() for x in (plain, rendering))
    return Fingerprint(content, picture, rendering, plain)


def _path(example: Example) -> bytes:
    """Empty unless the picture is a file, and its hashes are still to be found."""
    if example.content or not isinstance(example.image, Path):
        return b""
    return os.fsencode(os.path.abspath(example.image))  # noqa: PTH100 (thrice as quick)


def _recalled(cache: Path, paths: list[bytes]) -> Known:
    query, paths = "SELECT * FROM fingerprints WHERE path IN ({})", sorted(paths)
    parts = (paths[at : at + _AT_ONCE] for at in range(0, len(paths), _AT_ONCE))
    with suppress(sqlite3.Error, OSError):
        if paths and (cache / FILE).is_file():
            with _opened(cache) as database:
                found = (database.execute(query.format(",".join("?" * len(p))), p) for p in parts)
                return {row[0]: row[1:] for rows in found for row in rows}
    return {}


def _remember(cache: Path, new: Known) -> None:
    if new:
        with suppress(sqlite3.Error, OSError), _opened(cache) as database:
            rows = [(path, *row) for path, row in new.items()]
            database.executemany("REPLACE INTO fingerprints VALUES (?, ?, ?, ?, ?, ?)", rows)
            pairs = ((content, rendering) for _, _, content, _, rendering, _ in rows)
            database.executemany("REPLACE INTO renderings VALUES (?, ?)", pairs)


@contextmanager
def _opened(cache: Path) -> Iterator[sqlite3.Connection]:
    cache.mkdir(parents=True, exist_ok=True)
    with closing(sqlite3.connect(cache / FILE)) as database, database:
        database.executescript(_SCHEMA)
        database.execute("BEGIN")
        yield database
