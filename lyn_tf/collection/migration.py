"""Takes in what a run kept itself before there were collections: its answers and undo records.

The run's files stay as they are, and to take them in twice adds nothing.
"""

import base64
import hashlib
import json
import os
import sqlite3
from collections import defaultdict
from collections.abc import Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple

from lyn_tf.collection import last_seen, places
from lyn_tf.collection.database import Database, new_id
from lyn_tf.collection.decisions import OF_A_RUN, Decisions, Entry, add_action
from lyn_tf.collection.edits import Edit
from lyn_tf.collection.last_seen import ANSWER, MACHINE, LastSeen
from lyn_tf.collection.picture_file import PictureFile
from lyn_tf.collection.places import INSIDE, XMP, Finder, Unusable
from lyn_tf.collection.syntax import Keywords, Syntax
from lyn_tf.collection.watching import Noticed, Watcher
from lyn_tf.collection.writing.journal import PASSED, TABLE, WRITTEN
from lyn_tf.core.errors import LynError
from lyn_tf.core.files import check_version
from lyn_tf.data.keywords import DIGIKAM, LIGHTROOM, SUBJECT
from lyn_tf.data.reading import Reading

ANSWERS, RECORDS, VERSION = "review.sqlite", "applied", 1
_APPLICATION = int.from_bytes(b"lynA")


class _Write(NamedTuple):
    id: int
    before: bytes | None
    after: str


def has_decisions(run: Path) -> bool:
    return (run / ANSWERS).is_file() or bool(_records(run))


def migrate(run: Path, task: str, database: Database, homes: Sequence[Path]) -> tuple[int, int]:
    """Counts the new answers and undo records.

    `homes` are the places that the collection's root has had, since a record has whole paths.
    """
    actions, records = _actions(run / ANSWERS), {_key(path): path for path in _records(run)}
    have = {
        key for (key,) in database.rows("SELECT key FROM actions UNION SELECT key FROM writings")
    }
    answers = 0
    with database.transaction(writes=True):
        keys = {number: f"{task} {time} {key}" for number, key, _, time, _ in actions}
        for number, _, undoes, time, entries in actions:
            if keys[number] not in have:
                stated = [(task, entry) for entry in entries]
                add_action(database, stated, keys[number], undoes=keys.get(undoes), moment=time)
                answers += len(entries)
        moment = 0.0
        for key in (new := [key for key in records if key not in have]):
            moment = max(records[key].stat().st_mtime, moment + 1e-3)
            _add_record(records[key], key, moment, task, database, homes)
    return answers, len(new)


def pending(database: Database, task: str) -> dict[bytes, tuple[str, list[_Write]]]:
    """The form and the writes, oldest first, of each file that no picture has claimed yet."""
    query = "SELECT path, kind, id, before, after FROM writes JOIN writings ON key = writing "
    query += "WHERE file IS NULL AND task = ? AND kind != ? ORDER BY time"
    found: dict[bytes, tuple[str, list[_Write]]] = {}
    for path, kind, *write in database.rows(query, task, TABLE):
        found.setdefault(path, (XMP if kind == XMP else task, []))[1].append(_Write(*write))
    return found


class Claims:
    """Works out, from a run's undo records, which labels in the files are ours."""

    def __init__(self, database: Database, decisions: Decisions, reading: Reading) -> None:
        self._database, self._decisions, self._reading = database, decisions, reading
        self._pending = pending(database, reading.task)

    def places(self, file: PictureFile, finder: Finder) -> dict[str, str]:
        """The picture's text files that were written, and so are to be watched."""
        if not (self._pending and file.location):
            return {}
        roles = [f"{self._reading.task} {base}{s}" for base in ("name", "stem") for s in _TEXTS]
        found = finder.resolve(roles, file.location)
        return {role: path for role, path in found.items() if self._stored(path) in self._pending}

    def settle(self, files: Sequence[PictureFile], watcher: Watcher) -> list[Noticed]:
        """Call it once the files have been read. Gives the edits made since the writing."""
        noticed, changed, rows = [], [], []
        for file in files if self._pending else ():
            for role, syntax in watcher.syntaxes(self._reading.task, file.seen).items():
                path = file.places.get(role)
                if path and (found := self._pending.pop(self._stored(path), None)):
                    earlier = [self._read(role, write.before) for write in found[1]]
                    edits = self._claim(file, role, syntax, found[1], earlier)
                    noticed += watcher.as_decisions(file, syntax.task, edits)
                    for write, seen in zip(found[1], earlier, strict=True):
                        _inherit(seen, file.seen[role], syntax)
                        stored = json.dumps(seen.to_json()) if write.before is not None else None
                        rows.append((file.id, role, stored, write.id))
                    file.stored = last_seen.dumps(file.seen)
                    changed.append(file)
        if changed:
            with self._database.transaction(writes=True) as connection:
                query = "UPDATE writes SET file = ?, role = ?, seen_before = ? WHERE id = ?"
                connection.executemany(query, rows)
                watcher.store(changed, noticed)
        return noticed

    def _claim(
        self,
        file: PictureFile,
        role: str,
        syntax: Syntax,
        writes: list[_Write],
        earlier: list[LastSeen],
    ) -> list[Edit]:
        """What is new since an unbroken chain of writes is ours, and so is what was accepted."""
        seen, start, digest = file.seen[role], len(writes), file.seen[role].digest
        while start and writes[start - 1].after == digest:
            start, digest = start - 1, earlier[start - 1].digest
        is_edited, answers = start == len(writes), self._decisions.of(file.picture).answers
        ever = {syntax.key(label) for label in self._decisions.ever_accepted(file.picture)}
        seen.is_our_file, edits, copies = writes[0].before is None, [], []
        for label in syntax.labels(seen.fields):
            names, is_accepted = syntax.holders(seen.fields, label), syntax.key(label) in ever
            if is_edited and not is_accepted:
                continue
            base = earlier[0 if is_accepted else start].fields
            for name in (name for name in names if not syntax.holds(base, name, label)):
                seen.claim(name, syntax.item_key(label, name))
            if not syntax.holders(base, label) and label not in seen.origins_of(syntax.task):
                if is_accepted or places.form_of(role) != XMP:
                    seen.origins_of(syntax.task)[label] = ANSWER if is_accepted else MACHINE
                else:
                    copies.append(label)
        for entry in answers.values() if is_edited else ():
            names = syntax.holders(seen.fields, entry.label)
            if entry.value and entry.how == OF_A_RUN and not names:
                edits.append(Edit("held", entry.label, True, role))
            elif entry.value and isinstance(syntax, Keywords) and 0 < len(names) < len(_THREE):
                was_there = syntax.holders(earlier[0].fields, entry.label)
                edits += [Edit("answer", entry.label, False, role)] * (not was_there)
        if isinstance(syntax, Keywords) and seen.is_our_file and not start and INSIDE in file.seen:
            edits += _edits_inside(file.seen[INSIDE], seen, copies, syntax)
        return edits

    def _read(self, role: str, content: bytes | None) -> LastSeen:
        with suppress(Unusable):
            if content is not None and (seen := places.read(role, content, self._reading)):
                return seen
        return LastSeen()

    def _stored(self, path: str) -> bytes:
        return self._database.stored_path(os.path.realpath(path))


_TEXTS, _THREE = (".txt", ".tags", ".caption"), (SUBJECT, LIGHTROOM, DIGIKAM)


def _edits_inside(
    inside: LastSeen, ours: LastSeen, copies: list[str], syntax: Syntax
) -> list[Edit]:
    """A new sidecar began with the picture's keywords, so it tells what those were."""
    gone = [label for label in copies if not syntax.holders(inside.fields, label)]
    new = [
        label for label in syntax.labels(inside.fields) if not syntax.holders(ours.fields, label)
    ]
    return [Edit("answer", label, label in new, INSIDE, yields=True) for label in (*gone, *new)]


def _inherit(earlier: LastSeen, now: LastSeen, syntax: Syntax) -> None:
    """For undoing: what is ours now, and was there before a write, was ours then."""
    earlier.is_our_file = now.is_our_file
    marked = dict.fromkeys(earlier.fields.get(syntax.mark, ()), MACHINE)
    for label, origin in (now.origins_of(syntax.task) | marked).items():
        for name in syntax.holders(earlier.fields, label):
            earlier.origins_of(syntax.task)[label] = origin
            earlier.claim(name, syntax.item_key(label, name))


def _actions(path: Path) -> list[tuple[int, str, int, float, list[Entry]]]:
    """Each one's number, key, the action that it undoes, time and entries."""
    if not path.is_file():
        return []
    try:
        with closing(sqlite3.connect(path, timeout=20)) as database:
            if database.execute("SELECT 1 FROM sqlite_master").fetchone() is None:
                return []
            if database.execute("PRAGMA application_id").fetchone() != (_APPLICATION,):
                raise LynError(f"{path} is not a file of `lyn review`: move it out of the run")
            check_version(database.execute("PRAGMA user_version").fetchone()[0], VERSION, path)
            entries, actions, latest = defaultdict(list), [], 0.0
            query = "SELECT action, kind, content, image, label, value FROM entries ORDER BY id"
            for action, kind, content, image, label, value in database.execute(query):
                text = label.replace("\0", " ").strip()
                if text or kind == "complete":
                    entries[action].append(Entry(kind, content, image, text, value, OF_A_RUN))
            query = "SELECT id, key, undoes, strftime('%s', time) FROM actions ORDER BY id"
            for number, key, undoes, time in database.execute(query):
                latest = max(latest, float(time or 0))  # They count in their order.
                actions.append((number, key, undoes, latest, entries[number]))
            return actions
    except sqlite3.DatabaseError as error:
        raise LynError(f"{path}: {error}; restore it from a copy") from None


def _records(run: Path) -> list[Path]:
    return sorted((run / RECORDS).glob(f"{'[0-9]' * 6}.*.json"))


def _key(record: Path) -> str:
    return f"{record.name} {hashlib.sha256(record.read_bytes()).hexdigest()}"


def _add_record(
    path: Path, key: str, moment: float, task: str, database: Database, homes: Sequence[Path]
) -> None:
    def stored(whole: str) -> bytes:
        home = next((home for home in homes if Path(whole).is_relative_to(home)), None)
        return os.fsencode(Path(whole).relative_to(home)) if home else database.stored_path(whole)

    state = PASSED if path.name.endswith(".undone.json") else WRITTEN
    try:
        record = json.loads(path.read_bytes())
        check_version(record["version"], VERSION, path)
        folders = json.dumps([os.fsdecode(stored(folder)) for folder in record["folders"]])
        rows = []
        for each in record["files"]:
            before = each["before"] and base64.b64decode(each["before"], validate=True)
            before = b"" if before == "" else before
            rows.append((new_id(), key, stored(each["path"]), before, each["after"], state))
    except (ValueError, KeyError, TypeError):
        raise LynError(f"{path} is damaged: restore it from a copy, or remove it") from None
    with database.transaction(writes=True) as connection:
        writing = key, moment, task, path.name.split(".")[1], folders
        connection.execute("INSERT INTO writings VALUES (?, ?, ?, ?, ?)", writing)
        query = "INSERT INTO writes (id, writing, path, before, after, state) VALUES (?,?,?,?,?,?)"
        connection.executemany(query, rows)
