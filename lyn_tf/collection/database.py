"""A collection's SQLite file. docs/collection.md describes its tables."""

import os
import secrets
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from lyn_tf.core.console import say
from lyn_tf.core.errors import LynError
from lyn_tf.core.files import atomic, check_version
from lyn_tf.data.images import slashed

VERSION = 1
FILE_NAME = "collection.sqlite"

_APPLICATION = int.from_bytes(b"lynC")
_SCHEMA = f"""
CREATE TABLE actions (
    id INTEGER PRIMARY KEY, key TEXT NOT NULL UNIQUE, undoes TEXT UNIQUE, time REAL NOT NULL
);
CREATE TABLE entries (
    id INTEGER PRIMARY KEY, action INTEGER NOT NULL REFERENCES actions, task TEXT NOT NULL,
    kind TEXT NOT NULL, picture BLOB NOT NULL, image TEXT NOT NULL, label TEXT NOT NULL,
    value INTEGER, how TEXT NOT NULL
);
CREATE TABLE hashes (hash BLOB PRIMARY KEY, picture BLOB NOT NULL) WITHOUT ROWID;
CREATE TABLE looks (picture BLOB PRIMARY KEY, look BLOB);
CREATE TABLE files (
    id INTEGER PRIMARY KEY, path BLOB NOT NULL, picture BLOB NOT NULL, is_gone INTEGER NOT NULL,
    states TEXT NOT NULL, last_seen TEXT NOT NULL
);
CREATE TABLE writings (
    key TEXT PRIMARY KEY, time REAL NOT NULL, task TEXT NOT NULL, kind TEXT NOT NULL,
    folders TEXT NOT NULL
);
CREATE TABLE writes (
    id INTEGER PRIMARY KEY, writing TEXT NOT NULL REFERENCES writings, path BLOB NOT NULL,
    file INTEGER, role TEXT, before BLOB, after TEXT, seen_before TEXT, seen_after TEXT,
    state TEXT NOT NULL, step TEXT
);
CREATE TABLE sources (task TEXT PRIMARY KEY, labels_from TEXT NOT NULL);
CREATE INDEX actions_by_time ON actions (time);
CREATE INDEX entries_by_action ON entries (action);
CREATE INDEX writes_by_writing ON writes (writing);
CREATE INDEX writes_under_way ON writes (step) WHERE step IS NOT NULL;
CREATE INDEX writes_of_no_picture ON writes (file) WHERE file IS NULL;
PRAGMA application_id = {_APPLICATION};
PRAGMA user_version = {VERSION};
"""


class Database:
    """The file in `folder`, which describes the pictures below `root`. Threads may share it.

    Until `keep` makes the file, and wherever it may not be written, the database is in memory.
    `generation` grows when the file takes the place of that.
    """

    def __init__(self, folder: Path, root: Path) -> None:
        self.folder, self.root, self.path = folder, root, folder / FILE_NAME
        self.generation, self.is_on_disk, self.mode = 0, False, 0o666
        self._top, self._threads = slashed(os.path.join(root, "")), threading.RLock()  # noqa: PTH118
        self._lock = FileLock(folder / "lock", mode=0o666)
        self._connection = _connect(":memory:")
        if self.path.exists():
            self._open()
        else:
            self._connection.executescript(_SCHEMA)

    def keep(self) -> None:
        """Makes sure that what follows is stored, and not only held in memory."""
        with self._threads:
            if self.is_on_disk:
                return
            try:
                self._create()
            except OSError as error:
                raise self._unwritable(error.strerror) from None
            self._open()
            if not self.is_on_disk:
                raise self._unwritable("it is read-only")

    def catch_up(self) -> None:
        """Changes over to the file, if another process has made it meanwhile."""
        with self._threads:
            if not self.generation and self.path.exists():
                self._open()

    def revision(self) -> int:
        """The number of the newest action."""
        self.catch_up()
        return self.rows("SELECT coalesce(max(id), 0) FROM actions")[0][0]

    @contextmanager
    def transaction(self, *, writes: bool = False) -> Iterator[sqlite3.Connection]:
        """One inside another joins it."""
        with self._threads, self._explained():
            if self._connection.in_transaction:
                yield self._connection
                return
            with self._connection as connection:
                connection.execute("BEGIN IMMEDIATE" if writes else "BEGIN")
                yield connection

    def rows(self, query: str, *values: object) -> list[tuple]:
        with self.transaction() as connection:
            return connection.execute(query, values).fetchall()

    @contextmanager
    def locked(self, *, waits: bool = True) -> Iterator[bool]:
        """Keeps other processes away from the library's labels. Gives whether it could."""
        if not self.is_on_disk:
            yield True
            return
        try:
            held = self._lock.acquire(timeout=1 if waits else 0)
        except Timeout:
            if not waits:
                yield False
                return
            say(f"Waiting for another command that is at work on {self.folder}.")
            held = self._lock.acquire()
        with held:
            yield True

    def stored_path(self, path: str | Path) -> bytes:
        """Relative to the root, so that it holds after a move, unless it lies elsewhere."""
        return os.fsencode(slashed(path).removeprefix(self._top))

    def real_path(self, stored: bytes | str) -> Path:
        return self.root / os.fsdecode(stored)

    def _create(self) -> None:
        """It gets the owner of the pictures' folder, and no more readers than the pictures have."""
        self.folder.mkdir(parents=True, exist_ok=True)
        with self._lock:
            if self.path.exists():
                return
            with atomic(self.path) as draft, self._explained():
                draft.touch(0o600)
                with closing(sqlite3.connect(draft)) as file:
                    self._connection.backup(file)
                with suppress(OSError, AttributeError):  # some systems have no modes or owners
                    draft.chmod(0o600 | self.mode & self.root.stat().st_mode & 0o066)
                    if self.folder.parent == self.root:
                        self.folder.chmod((status := self.root.stat()).st_mode & 0o2777)
                        for made in (self.folder, draft):
                            os.chown(made, status.st_uid, status.st_gid)

    def _open(self) -> None:
        with self._explained():
            file = _connect(self.path)
            if file.execute("PRAGMA application_id").fetchone() != (_APPLICATION,):
                raise LynError(f"{self.path} is not a collection: move it away")
            check_version(file.execute("PRAGMA user_version").fetchone()[0], VERSION, self.path)
            self.generation += 1
            self.is_on_disk = all(os.access(each, os.W_OK) for each in (self.path, self.folder))
            if self.is_on_disk:
                file.execute("PRAGMA synchronous = EXTRA")
                self._connection, file = file, self._connection
            else:
                file.backup(self._connection)
            file.close()

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.DatabaseError as error:
            raise LynError(
                f"{self.path}: {error}; check that it can be written and that the disk has room, "
                "or restore it from a copy"
            ) from None

    def _unwritable(self, cause: object) -> LynError:
        return LynError(
            f"cannot keep answers in {self.folder} ({cause}): make it writable, or give another "
            "folder with --collection"
        )


def new_id() -> int:
    """A row's number, which no row of any other collection has, so that two can be merged."""
    return secrets.randbits(63)


def _connect(path: Path | str) -> sqlite3.Connection:
    """With no write-ahead log, which does not work on a network share."""
    return sqlite3.connect(path, timeout=60, check_same_thread=False, isolation_level=None)
