"""Brings the contents of one collection into another. To do it twice adds nothing."""

import sqlite3
from collections import defaultdict
from collections.abc import Callable

from lyn_tf.collection.database import Database
from lyn_tf.collection.decisions import Entry, add_action

RETIRED = ".merged"  # the suffix of a file whose contents another collection has taken over


def copy_decisions(source: Database, target: Database) -> int:
    """With the hashes and looks by which their pictures are known. Counts the new actions."""
    have = {key for (key,) in target.rows("SELECT key FROM actions")}
    actions = [
        row for row in source.rows("SELECT * FROM actions ORDER BY id") if row[1] not in have
    ]
    with target.transaction(writes=True) as connection:
        if actions:
            _copy_pictures(source, connection)
        query = "SELECT task, kind, picture, image, label, value, how FROM entries WHERE action = ?"
        for number, key, undoes, moment in actions:
            entries = [(task, Entry(*rest)) for task, *rest in source.rows(query, number)]
            add_action(target, entries, key, undoes=undoes, moment=moment)
    return len(actions)


def take_over(source: Database, target: Database) -> None:
    """Moves everything of a collection that lies inside the folder of `target`."""
    with source.locked():
        _copy_all(source, target, lambda path: target.stored_path(source.real_path(path)))
        if target.is_on_disk and source.is_on_disk:
            source.path.replace(source.path.with_suffix(RETIRED))


def succeed(source: Database, target: Database) -> bool:
    """Goes on from an earlier collection of the same pictures. Says whether anything was new.

    Only a collection that is new takes what the files last said, and what undoing needs.
    """
    if target.rows("SELECT 1 FROM files LIMIT 1"):
        return bool(copy_decisions(source, target))
    _copy_all(source, target, lambda path: path)
    return True


def _copy_all(source: Database, target: Database, moved: Callable[[bytes], bytes]) -> None:
    with target.transaction(writes=True) as connection:
        copy_decisions(source, target)
        names = _copy_pictures(source, connection)
        ours = {(path, p): n for n, path, p in target.rows("SELECT id, path, picture FROM files")}
        for number, path, picture, *rest in source.rows("SELECT * FROM files"):
            row = number, moved(path), names.get(picture, picture), *rest
            connection.execute("DELETE FROM files WHERE id = ?", [ours.get((row[1], row[2]))])
            connection.execute("REPLACE INTO files VALUES (?, ?, ?, ?, ?, ?)", row)
        for row in source.rows("SELECT * FROM writings"):
            connection.execute("INSERT OR IGNORE INTO writings VALUES (?, ?, ?, ?, ?)", row)
        for number, writing, path, *rest in source.rows("SELECT * FROM writes"):
            row = number, writing, moved(path), *rest
            connection.execute(f"REPLACE INTO writes VALUES ({', '.join('?' * len(row))})", row)
        for row in source.rows("SELECT * FROM sources") if source.root == target.root else ():
            connection.execute("INSERT OR IGNORE INTO sources VALUES (?, ?)", row)


def _copy_pictures(source: Database, target: sqlite3.Connection) -> dict[bytes, bytes]:
    """Gives each of the source's pictures the identity that it has in the target."""
    known, groups = dict(target.execute("SELECT * FROM hashes")), defaultdict(list)
    for each, picture in source.rows("SELECT * FROM hashes"):
        groups[picture].append(each)
    names = {p: next((known[h] for h in (p, *g) if h in known), p) for p, g in groups.items()}
    hashes = ((each, names[picture]) for picture, group in groups.items() for each in group)
    target.executemany("INSERT OR IGNORE INTO hashes VALUES (?, ?)", hashes)
    looks = ((names.get(p, p), look) for p, look in source.rows("SELECT * FROM looks"))
    target.executemany("INSERT OR IGNORE INTO looks VALUES (?, ?)", looks)
    return names
