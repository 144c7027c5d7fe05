"""Changes files so that each can be restored, and so that a crash at any moment loses nothing.

A file's row is stored as *planned*, its draft is made beside it, the row becomes *drafted*, and the
draft takes the file's place. `recover` then looks at the drafts: one that is gone was put in place.
Only then does the collection take the file to say the new thing. So it never mistakes our own
writing for a person's edit, even if the file is edited between the crash and the next command.
"""

import json
import os
import time
import uuid
from collections.abc import Callable, Container, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from backports import zstd

from lyn_tf.collection.database import Database, new_id
from lyn_tf.collection.places import INSIDE, digest_of
from lyn_tf.collection.writing import drafts
from lyn_tf.collection.writing.changes import Change
from lyn_tf.core.console import progress
from lyn_tf.core.errors import LynError
from lyn_tf.data import Skipped

TABLE = "csv"
WRITING, WRITTEN, PASSED = "writing", "written", "passed"  # the last: an undo could not use it
_PLANNED, _DRAFTED = "planned", "drafted"
_DRAFT, _DELETION = ".lyn-draft-", b"lyn_tf is about to delete a file that it made.\n"
_AT_ONCE, _PICTURES_AT_ONCE = 500, 20


@dataclass
class Undone:
    """The files that got their earlier content back, and those that were new and are gone."""

    restored: list[Path] = field(default_factory=list)
    removed: list[Path] = field(default_factory=list)
    skipped: list[Skipped] = field(default_factory=list)


class _Swap(NamedTuple):
    """The file at `path` is to go from the content with the digest `now` to `content`."""

    row: int
    path: Path
    now: str | None
    content: bytes | None
    picture: str = ""


class _Record(NamedTuple):
    row: int
    path: Path
    role: str | None
    after: str | None
    state: str
    picture: str


class Journal:
    """A collection's writings, one for each time that files were written. Hold its lock."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def write(
        self,
        batches: Iterable[Sequence[Change | Skipped]],
        count: int,
        task: str,
        kind: str,
        occasion: str | None = None,
    ) -> list[Skipped]:
        """Makes the changes, and gives those that could not be made.

        Writings of several tasks that share an `occasion` are one to the user.
        """
        key, skipped, folders = f"{occasion or uuid.uuid4().hex} {task}", [], set[Path]()
        (latest,) = self._database.rows("SELECT coalesce(max(time), 0) FROM writings")[0]
        moment = max(time.time(), latest + 1e-3)
        with progress("Writing", count) as advance:
            for batch in batches:
                skipped += [each for each in batch if isinstance(each, Skipped)]
                changes = [each for each in batch if isinstance(each, Change)]
                swaps = [
                    _Swap(new_id(), c.path.resolve(), _digest(c.before), c.after, c.picture)
                    for c in changes
                ]
                parents = {swap.path.parent for swap in swaps}
                folders |= {f for p in parents for f in (p, *p.parents) if not f.exists()}
                made = [os.fsdecode(self._database.stored_path(each)) for each in sorted(folders)]
                with self._database.transaction(writes=True) as connection:
                    writing = key, moment, task, kind, json.dumps(made)
                    connection.execute("REPLACE INTO writings VALUES (?, ?, ?, ?, ?)", writing)
                    rows = (self._row(key, *pair) for pair in zip(swaps, changes, strict=True))
                    connection.executemany(f"INSERT INTO writes VALUES (?{', ?' * 10})", rows)
                failed = self._swap(swaps)
                for swap, change in zip(swaps, changes, strict=True):
                    skipped += (
                        [Skipped(str(change.path), failed[swap.row])] if swap.row in failed else []
                    )
                advance(len(batch))
        return skipped

    def last_occasion(
        self, tasks: Container[str], kind: str | None = None
    ) -> list[tuple[str, str]]:
        """The task and kind of each of its writings that can be undone, the newest first."""
        query = "SELECT key, task, kind FROM writings WHERE kind LIKE ? AND EXISTS "
        query += "(SELECT 1 FROM writes WHERE writing = key AND state != ?) ORDER BY time DESC"
        rows = [row for row in self._database.rows(query, kind or "%", PASSED) if row[1] in tasks]
        return [row[1:] for row in rows if row[0].split()[0] == rows[0][0].split()[0]]

    def undo(
        self, task: str, kind: str | None, moved: Callable[[int, str], str | None] | None
    ) -> Undone:
        """Takes back the newest writing, or that of one `kind`.

        A file that has changed since, or is not there, stays in the record and is tried again by
        the next undo, before that goes further back.

        Args:
            task: whose writing it is.
            kind: the format that was written.
            moved: gives the present path of a picture's place. None if the data cannot be read.
        """
        self.recover()
        query = (
            "SELECT key, folders FROM writings WHERE task = ? AND kind LIKE ? ORDER BY time DESC"
        )
        stuck = None
        for key, folders in self._database.rows(query, task, kind or "%"):
            records = self._records(key, moved)
            usable, undone = self._sorted_out(records)
            if not usable and all(record.state == PASSED for record in records):
                stuck = stuck or next(iter(undone.skipped), None)
                continue
            if not usable and not moved and not any(r.path.exists() for r in records):
                raise LynError(
                    f"{records[0].path} is not there, nor any other file of the last writing: "
                    "mount the library, or say where it is now with --data; the record is kept"
                )
            self._restore(usable, undone)
            with self._database.transaction(writes=True) as connection:
                connection.execute("UPDATE writes SET state = ? WHERE writing = ?", (PASSED, key))
            for folder in reversed(json.loads(folders)):
                with suppress(OSError):  # It holds something else by now.
                    self._database.real_path(folder).rmdir()
            return undone
        cause = f", but for files such as {stuck.place} ({stuck.reason})" if stuck else ""
        raise LynError(
            f"{self._database.folder} has no writing to undo{cause}: nothing was changed"
        )

    def last_digest(self, path: Path) -> str | None:
        """That of what we last wrote to a file, unless that was undone."""
        query = "SELECT after FROM writes JOIN writings ON key = writing WHERE path = ? "
        query += "AND state = ? ORDER BY time DESC"
        rows = self._database.rows(query, self._database.stored_path(path.resolve()), WRITTEN)
        return rows[0][0] if rows else None

    def recover(self) -> None:
        """Settles each file that is being written or restored, as done or as not begun."""
        query = "SELECT id, path, step FROM writes WHERE step IS NOT NULL"
        if not (self._database.is_on_disk and (rows := self._database.rows(query))):
            return
        done, dropped, leftovers = list[int](), list[int](), list[Path]()
        for row, path, step in rows:
            draft = self._find_draft(row, self._database.real_path(path))
            is_done = step == _DRAFTED and (not draft or _is_in_place(draft, os.fsdecode(path)))
            (done if is_done else dropped).append(row)
            leftovers += filter(None, [draft])
        self._set_step(dropped, _PLANNED)  # or the missing draft would tell that it was used
        for draft in leftovers:
            draft.unlink()
        with self._database.transaction(writes=True) as connection:
            for row in done:
                self._settle(row)
            query = "DELETE FROM writes WHERE id = ? AND state = ?"
            connection.executemany(query, [(row, WRITING) for row in dropped])
            self._set_step(dropped, None)

    def _row(self, writing: str, swap: _Swap, change: Change) -> tuple:
        before = change.before
        if change.role == INSIDE and before and change.after:
            before = zstd.compress(before, options=_PATCH, zstd_dict=_prefix(change.after))
        seen = [
            each and json.dumps(each.to_json()) for each in (change.seen_before, change.seen_after)
        ]
        place = self._database.stored_path(swap.path), change.file, change.role
        return swap.row, writing, *place, before, _digest(change.after), *seen, WRITING, _PLANNED

    def _swap(self, swaps: Sequence[_Swap]) -> dict[int, str]:
        """Carries out planned rows. Gives the reason for each that failed."""
        failed = {}

        def attempt(swap: _Swap, step: Callable[[_Swap, Path], None]) -> None:
            try:
                if swap.row not in failed:
                    step(swap, swap.path.with_name(f"{_DRAFT}{swap.row}"))
            except OSError as error:
                failed[swap.row] = f"it cannot be written ({error.strerror}): check its folder"

        def make(swap: _Swap, draft: Path) -> None:
            content = _DELETION if swap.content is None else swap.content
            drafts.write_draft(draft, content, swap.path, swap.picture)

        def use(swap: _Swap, draft: Path) -> None:
            if _digest(_read(swap.path)) != swap.now:
                failed[swap.row] = "it has just changed: run again"
            elif swap.content is None:
                swap.path.unlink()
                draft.unlink()
            else:
                drafts.put_in_place(draft, swap.path)

        for step in (make, use):
            for swap in swaps:
                attempt(swap, step)
            for folder in {swap.path.parent for swap in swaps}:
                drafts.sync_folder(folder)
            self._set_step(
                [swap.row for swap in swaps if step is make and swap.row not in failed], _DRAFTED
            )
        self.recover()
        return failed

    def _set_step(self, rows: Sequence[int], step: str | None) -> None:
        if rows:
            with self._database.transaction(writes=True) as connection:
                query = "UPDATE writes SET step = ? WHERE id = ?"
                connection.executemany(query, [(step, row) for row in rows])

    def _find_draft(self, row: int, target: Path) -> Path | None:
        draft = target.with_name(f"{_DRAFT}{row}")
        if draft.parent.is_dir():
            return draft if draft.exists() else None
        return next(self._database.root.rglob(draft.name), None)  # Its folder has been renamed.

    def _settle(self, row: int) -> None:
        """The file now says what was written, or what it said before that."""
        with self._database.transaction(writes=True) as connection:
            query = "SELECT state, file, role, seen_before, seen_after FROM writes WHERE id = ?"
            state, file, role, before, after = connection.execute(query, [row]).fetchone()
            if state == WRITING:
                query = "UPDATE writes SET state = ?, step = NULL, seen_after = NULL WHERE id = ?"
                connection.execute(query, (WRITTEN, row))
            else:
                connection.execute("DELETE FROM writes WHERE id = ?", [row])
            query = "SELECT states, last_seen FROM files WHERE id = ?"
            for stored in connection.execute(query, [file]).fetchall():
                states, places = map(json.loads, stored)
                states.pop(role, None), places.pop(role, None)
                if seen := after if state == WRITING else before:
                    states |= {role: "", role.partition(" ")[0]: ""}  # It is to be read again.
                    places[role] = json.loads(seen)
                query = "UPDATE files SET states = ?, last_seen = ? WHERE id = ?"
                connection.execute(query, (json.dumps(states), json.dumps(places), file))

    def _records(self, key: str, moved: Callable[[int, str], str | None] | None) -> list[_Record]:
        query = "SELECT id, path, file, role, after, state FROM writes WHERE writing = ?"
        found = []
        for row, path, file, role, after, state in self._database.rows(query, key):
            now = moved(file, role) if moved and file is not None else None
            place = Path(now).resolve() if now else self._database.real_path(path)
            picture = moved(file, INSIDE) if moved and file is not None else None
            found.append(_Record(row, place, role, after, state, picture or ""))
        return sorted(found, key=lambda record: record.path)

    def _sorted_out(self, records: Sequence[_Record]) -> tuple[list[_Record], Undone]:
        usable, undone = [], Undone()
        for record in records:
            try:
                now = _digest(_read(record.path))
                cause = "it has changed since, so it stays" if now else "it is not there"
            except OSError as error:
                now, cause = "", f"it cannot be read ({error.strerror})"
            if now == record.after and _is_a_file_of_labels(record):
                usable.append(record)
            else:
                undone.skipped.append(Skipped(str(record.path), f"{cause}; its record is kept"))
        return usable, undone

    def _restore(self, records: Sequence[_Record], undone: Undone) -> None:
        size = _PICTURES_AT_ONCE if any(r.role == INSIDE for r in records) else _AT_ONCE
        with progress("Restoring", len(records)) as advance:
            for start in range(0, len(records), size):
                swaps = [self._way_back(record) for record in records[start : start + size]]
                with self._database.transaction(writes=True) as connection:
                    rows = [(_PLANNED, self._database.stored_path(s.path), s.row) for s in swaps]
                    connection.executemany(
                        "UPDATE writes SET step = ?, path = ? WHERE id = ?", rows
                    )
                failed = self._swap(swaps)
                for swap in swaps:
                    if swap.row in failed:
                        reason = f"{failed[swap.row]}; its record is kept"
                        undone.skipped.append(Skipped(str(swap.path), reason))
                    else:
                        (undone.removed if swap.content is None else undone.restored).append(
                            swap.path
                        )
                advance(len(swaps))

    def _way_back(self, record: _Record) -> _Swap:
        """A picture's earlier bytes are stored as their difference from the later ones."""
        ((before,),) = self._database.rows("SELECT before FROM writes WHERE id = ?", record.row)
        if record.role == INSIDE:
            before = zstd.decompress(before, _prefix(record.path.read_bytes()), _ANY_WINDOW)
        return _Swap(record.row, record.path, record.after, before, record.picture)


_PATCH: dict[int, int] = {
    zstd.CompressionParameter.enable_long_distance_matching: 1,
    zstd.CompressionParameter.window_log: 30,
    zstd.CompressionParameter.checksum_flag: 1,
}
_ANY_WINDOW: dict[int, int] = {zstd.DecompressionParameter.window_log_max: 30}


def in_batches(changes: Sequence[Change]) -> Iterable[Sequence[Change]]:
    return (changes[start : start + _AT_ONCE] for start in range(0, len(changes), _AT_ONCE))


def _prefix(content: bytes) -> tuple[zstd.ZstdDict, int]:
    return zstd.ZstdDict(content, is_raw=True).as_prefix


def _is_in_place(draft: Path, path: str) -> bool:
    """Whether a draft that is still there was used. A half overwritten file is finished."""
    target, content = draft.with_name(Path(path).name), draft.read_bytes()
    with suppress(OSError):
        if content == _DELETION or (now := _read(target)) is None:
            return content == _DELETION and not target.exists()
        is_begun = content.startswith(now) and target.stat().st_mtime_ns >= draft.stat().st_mtime_ns
        if is_torn := now != content and is_begun and drafts.must_overwrite(draft, target):
            drafts.overwrite(target, content)
        return is_torn or now == content
    return False


def _is_a_file_of_labels(record: _Record) -> bool:
    """A collection may come from anyone, so its records cannot bring files of other kinds."""
    return record.after is not None or record.path.suffix.lower() in (".txt", ".tags", ".caption")


def _digest(content: bytes | None) -> str | None:
    return None if content is None else digest_of(content)


def _read(path: Path) -> bytes | None:
    return path.read_bytes() if path.exists() else None
