"""A study's file: one SQLite database with its pictures, its captions and every answer.

A trial is a page, and the `secret` orders each rater's pages. A `system` of NULL stands for a human
reference. A `preference` is 1 where the system's caption is better, 0 if equal and -1 if worse.
Pictures have at most 800 pixels a side, and none of their files' metadata.
"""

import secrets
import sqlite3
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

from lyn_tf.core.errors import LynError
from lyn_tf.core.files import atomic, check_version
from lyn_tf.evaluation.rating.protocols import PROTOCOLS

VERSION = 1

_APPLICATION = int.from_bytes(b"lynR")
_SCHEMA = f"""
PRAGMA application_id = {_APPLICATION};
PRAGMA user_version = {VERSION};
CREATE TABLE study (protocol TEXT, sample INTEGER, secret TEXT, token TEXT);
CREATE TABLE images (id INTEGER PRIMARY KEY, name TEXT NOT NULL, picture BLOB NOT NULL);
CREATE TABLE trials (
    id INTEGER PRIMARY KEY, image INTEGER NOT NULL, caption TEXT NOT NULL, reference TEXT
);
CREATE TABLE authors (system TEXT, trial INTEGER NOT NULL);
CREATE TABLE answers (
    rater TEXT, trial INTEGER, of_reference INTEGER, question TEXT, value INTEGER NOT NULL,
    time TEXT DEFAULT CURRENT_TIMESTAMP,
    PRIMARY KEY (rater, trial, of_reference, question)
);
"""


class Trial(NamedTuple):
    """One page to rate: a caption of an image, beside a human one if the protocol pairs them."""

    id: int
    image: int
    caption: str
    reference: str | None

    @property
    def is_tie(self) -> bool:
        """Whether the system wrote the very caption that it is paired with."""
        return self.caption == self.reference


class Answer(NamedTuple):
    rater: str
    trial: int
    of_reference: bool
    question: str
    value: int


class Plan(NamedTuple):
    """`authors` pair a system with a trial of its caption. The system None is a reference."""

    images: Sequence[tuple[int, str, bytes]]
    trials: Sequence[Trial]
    authors: Sequence[tuple[str | None, int]]


def create_study(path: Path, protocol: str, sample: int, plan: Plan) -> None:
    keys = (secrets.token_hex(16), secrets.token_urlsafe(16))
    with atomic(path) as draft, _transaction(draft, "rwc", path) as database:
        database.executescript(_SCHEMA)
        database.execute("INSERT INTO study VALUES (?, ?, ?, ?)", (protocol, sample, *keys))
        database.executemany("INSERT INTO images VALUES (?, ?, ?)", plan.images)
        database.executemany("INSERT INTO trials VALUES (?, ?, ?, ?)", plan.trials)
        database.executemany("INSERT INTO authors VALUES (?, ?)", plan.authors)


class Study:
    """Each call has a connection of its own, so threads and processes can share a study."""

    def __init__(self, path: Path) -> None:
        self.path = path
        if not path.is_file():
            raise LynError(
                f"{path}: no such study; check the path, or make it with `lyn rate RUN...`"
            )
        if self._rows("PRAGMA application_id") != [(_APPLICATION,)]:
            raise _not_a_study(path)
        check_version(self._rows("PRAGMA user_version")[0][0], VERSION, path)
        self.protocol_name, self.sample, self.secret, self.token = self._rows(
            "SELECT * FROM study"
        )[0]
        if self.protocol_name not in PROTOCOLS:
            raise LynError(
                f"{path} has the unknown protocol {self.protocol_name!r}: upgrade lyn_tf"
            )
        self.protocol = PROTOCOLS[self.protocol_name]
        self.images: Mapping[int, str] = dict(self._rows("SELECT id, name FROM images"))
        self.trials = {row[0]: Trial(*row) for row in self._rows("SELECT * FROM trials")}
        self.authors: dict[str | None, list[Trial]] = {}
        for system, trial in self._rows("SELECT system, trial FROM authors"):
            self.authors.setdefault(system, []).append(self.trials[trial])

    def picture(self, image: int) -> bytes:
        return self._rows("SELECT picture FROM images WHERE id = ?", image)[0][0]

    def answers(self, rater: str | None = None) -> list[Answer]:
        query = f"SELECT {', '.join(Answer._fields)} FROM answers"
        rows = self._rows(f"{query} WHERE rater = ?", rater) if rater else self._rows(query)
        return [Answer(*row) for row in rows]

    def record(self, answers: Iterable[Answer]) -> None:
        """Returns once all are on the disk. An answer replaces the same rater's earlier one."""
        with _transaction(self.path) as database:
            database.executemany(
                f"REPLACE INTO answers ({', '.join(Answer._fields)}) VALUES (?, ?, ?, ?, ?)",
                answers,
            )

    def _rows(self, query: str, *values: str | int) -> list[tuple]:
        with _transaction(self.path) as database:
            return database.execute(query, values).fetchall()


@contextmanager
def _transaction(
    path: Path, mode: str = "rw", place: Path | None = None
) -> Iterator[sqlite3.Connection]:
    address = f"{path.absolute().as_uri()}?mode={mode}"
    try:
        with closing(sqlite3.connect(address, uri=True, timeout=20)) as database, database:
            database.execute("PRAGMA synchronous = EXTRA")
            yield database
    except sqlite3.DatabaseError as error:
        if error.sqlite_errorname == "SQLITE_NOTADB":
            raise _not_a_study(path) from None
        raise LynError(
            f"{place or path}: {error}; check that it can be written and that the disk has room, "
            "or restore it from a copy"
        ) from None


def _not_a_study(path: Path) -> LynError:
    return LynError(f"{path} is not a study of `lyn rate`: name another file")
