"""Tells which of the collection's pictures each file shows, and which file it was before.

A file shows a known picture if it has that picture's image data, or if it lies where that picture
lay and still looks like it. Identical copies are one picture in several files.
"""

import dataclasses
import os
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from lyn_tf.collection import lineage, places
from lyn_tf.collection.database import Database, new_id
from lyn_tf.collection.decisions import OF_A_RUN, storable
from lyn_tf.collection.last_seen import Places
from lyn_tf.collection.looks import are_alike, look_of
from lyn_tf.collection.picture_file import PictureFile
from lyn_tf.collection.places import Finder
from lyn_tf.core.console import progress
from lyn_tf.data import Example
from lyn_tf.data.images import is_raw_name, slashed


@dataclass
class Tracked:
    """`files` has, for each example, its row, or None if it cannot be read."""

    examples: list[Example]
    files: list[PictureFile | None]
    by_name_alone: list[str]  # the pictures that took over answers to an unknown file of their name


def track(
    examples: Sequence[Example], database: Database, finder: Finder, *, are_all: bool = True
) -> Tracked:
    """Gives `identified` examples the collection's identities, and stores what is new.

    Unless they `are_all` of the data, no other file is taken to be gone.
    """
    known: dict[bytes, bytes] = dict(database.rows("SELECT * FROM hashes"))
    at_path, rows = defaultdict(list), database.rows("SELECT * FROM files")
    for row in (files := [PictureFile(*row) for row in rows]):
        at_path[row.path].append(row)
    locations = [_location(e) for e in examples]
    paths = [
        _stored_path(*each, database, finder) for each in zip(examples, locations, strict=True)
    ]

    of_its_twins = _finder_of_twins(files)
    new_hashes, looks, saved_anew = dict[bytes, bytes](), dict[bytes, bytes](), set[bytes]()
    pictures = []
    for example, path in zip(examples, paths, strict=True):
        pixels = example.picture or example.content
        picture = known.get(pixels)
        if pixels and not picture and (earlier := at_path.get(path) or of_its_twins(path)):
            picture, look = _saved_anew(example, earlier, database)
            looks |= {picture: look} if picture and look else {}
            saved_anew.add(path)
        pictures.append(picture := picture or pixels)
        for each in (pixels, example.content, *example.earlier) if picture else ():
            if known.get(each) != picture:
                known[each] = new_hashes[each] = picture
    by_name = _of_unknown_files(examples, pictures, known, database)
    new_hashes |= {content: pictures[at] for content, at in by_name.items()}

    location_of = dict(zip(paths, locations, strict=True))

    def read(path: bytes, roles: Collection[str]) -> Places:
        if not (location := location_of[path]):
            return {}
        found = finder.of_xmp(location) | finder.resolve(roles, location)
        return {r: seen for r, each in found.items() if (seen := places.glance(r, each))}

    if not are_all:
        shown = set(pictures)
        files = [row for row in files if row.picture in shown or row.path in location_of]
    matched, changed, dropped = _matched(paths, pictures, files, database, read)
    dropped = dropped if are_all else []
    for example, location, file in zip(examples, locations, matched, strict=True):
        if file:
            file.name, file.location = example.name, location
            file.is_saved_anew = file.path in saved_anew
    if new_hashes or changed or dropped:
        with database.transaction(writes=True) as connection:
            connection.executemany("REPLACE INTO hashes VALUES (?, ?)", sorted(new_hashes.items()))
            connection.executemany("REPLACE INTO looks VALUES (?, ?)", looks.items())
            connection.executemany("DELETE FROM files WHERE id = ?", [[r.id] for r in dropped])
            connection.executemany(
                "REPLACE INTO files VALUES (?, ?, ?, ?, ?, ?)",
                [(r.id, r.path, r.picture, r.is_gone, r.states, r.stored) for r in changed],
            )
    renamed = _with_identities(examples, pictures, known | new_hashes)
    return Tracked(renamed, matched, [examples[at].name for at in dict.fromkeys(by_name.values())])


def remember_looks(examples: Iterable[Example], database: Database) -> None:
    """Keeps a look of each picture that lacks one, by which it is known after a new save."""
    wanted = {e.picture: e for e in examples if isinstance(e.image, Path) and e.picture}
    with database.transaction() as connection:
        query = "SELECT 1 FROM looks WHERE picture = ?"
        lacking = [e for p, e in wanted.items() if not connection.execute(query, [p]).fetchone()]
    with progress("Remembering pictures", len(lacking), shown=len(lacking) > 100) as advance:
        for start in range(0, len(lacking), 200):
            batch = [(e.picture, look_of(e)) for e in lacking[start : start + 200]]
            with database.transaction(writes=True) as connection:
                connection.executemany("INSERT OR IGNORE INTO looks VALUES (?, ?)", batch)
            advance(len(batch))


def last_names(pictures: Collection[bytes], database: Database) -> dict[bytes, str | None]:
    """Where each picture last lay, or None if it still lies there."""
    names: dict[bytes, str | None] = {}
    query = "SELECT picture, path, is_gone FROM files ORDER BY is_gone DESC"
    for picture, path, is_gone in database.rows(query) if pictures else ():
        if picture in pictures:
            names[picture] = os.fsdecode(path.lstrip(b"\0")) if is_gone else None
    return names


def _location(example: Example) -> str:
    if not (example.content and isinstance(example.image, Path)):
        return ""
    path = str(example.image)
    return path if path.startswith("/") else slashed(os.path.abspath(path))  # noqa: PTH100


def _finder_of_twins(rows: Sequence[PictureFile]) -> Callable[[bytes], list[PictureFile]]:
    """A raw file hands its picture on to a JPEG that comes to lie beside it, and takes it back."""
    by_stem = defaultdict(list)
    for row in rows:
        by_stem[row.path.rpartition(b".")[0]].append(row)

    def find(path: bytes) -> list[PictureFile]:
        others = by_stem.get(path.rpartition(b".")[0], ())
        return [r for r in others if any(is_raw_name(os.fsdecode(x)) for x in (path, r.path))]

    return find


def _stored_path(example: Example, location: str, database: Database, finder: Finder) -> bytes:
    """A picture that is no file goes by its name, after a byte that no path has."""
    if not location:
        return example.content and b"\0" + storable(example.name).encode()
    folder, name, _ = finder.beside(location)
    return database.stored_path(f"{folder.real}/{name}")


def _saved_anew(
    example: Example, earlier: list[PictureFile], database: Database
) -> tuple[bytes | None, bytes | None]:
    """The picture that lay at this path, if the new image data shows it, and that data's look.

    A picture with no look has had nothing decided about it, or only a moment ago.
    """
    look = None
    for row in sorted(earlier, key=lambda row: row.is_gone):
        found = database.rows("SELECT look FROM looks WHERE picture = ?", row.picture)
        if found and found[0][0]:
            if (look := look or look_of(example)) and are_alike(found[0][0], look):
                return row.picture, look
        elif not row.is_gone and row.picture in _decided_without_a_look(database):
            return row.picture, None
    return None, None


def _decided_without_a_look(database: Database) -> set[bytes]:
    query = "SELECT hashes.picture FROM entries JOIN hashes ON hash = entries.picture "
    query += "WHERE hashes.picture NOT IN (SELECT picture FROM looks)"
    return {picture for (picture,) in database.rows(query)}


def _of_unknown_files(
    examples: Sequence[Example],
    pictures: Sequence[bytes],
    known: Collection[bytes],
    database: Database,
) -> dict[bytes, int]:
    """A run's own file of answers knew a picture by its bytes, which new metadata has changed.

    Gives each such hash that no file has, with the place of the example that now has its name.
    """
    query = "SELECT DISTINCT picture, image FROM entries WHERE how = ? AND picture != x''"
    unknown = {h: name for h, name in database.rows(query, OF_A_RUN) if h not in known}
    named = {storable(e.name): at for at, e in enumerate(examples) if unknown and pictures[at]}
    return {content: named[name] for content, name in unknown.items() if name in named}


def _matched(
    paths: Sequence[bytes],
    pictures: Sequence[bytes],
    rows: list[PictureFile],
    database: Database,
    read: Callable[[bytes, Collection[str]], Places],
) -> tuple[list[PictureFile | None], list[PictureFile], list[PictureFile]]:
    """Each path's row, the rows to store, and those of deleted copies, which are forgotten."""
    found, at_path = {(row.path, row.picture): row for row in rows}, {r.path: r for r in rows}
    now = {(path, picture) for path, picture in zip(paths, pictures, strict=True) if path}
    taken, vanished, staying = set(paths), defaultdict(list), defaultdict(list)
    for row in rows:
        if (row.path, row.picture) in now:
            staying[row.picture].append(row)
        elif row.is_gone or row.path in taken or not database.real_path(row.path).exists():
            vanished[row.picture].append(row)

    changed = [row for each in staying.values() for row in each if row.is_gone]
    arrived: dict[bytes, list[bytes]] = {}
    for path, picture in sorted(now - found.keys()):
        arrived.setdefault(picture, []).append(path)
    for picture, new in arrived.items():
        gone = vanished.get(picture, [])
        origins = lineage.origins(new, gone, staying.get(picture, []), read)
        for path in new:
            if (origin := origins.get(path)) and any(origin is each for each in gone):
                gone.remove(row := origin)
                # A folder that is renamed takes its sidecars along.
                row.path, row.has_moved = path, database.real_path(row.path).parent.is_dir()
            else:
                row = PictureFile(new_id(), path, picture)
                lineage.inherit(row, origin or at_path.get(path))
            found[path, picture] = row
            changed.append(row)
    for row in changed:
        row.is_gone = False

    present = vanished.keys() & set(pictures)
    dropped = [row for picture in present for row in vanished.pop(picture)]
    for row in (row for each in vanished.values() for row in each if not row.is_gone):
        row.is_gone = True
        changed.append(row)
    return [found.get(key) for key in zip(paths, pictures, strict=True)], changed, dropped


def _with_identities(
    examples: Sequence[Example], pictures: Sequence[bytes], known: dict[bytes, bytes]
) -> list[Example]:
    contents, earlier = {e.content for e in examples}, defaultdict(list)
    for each, picture in known.items():
        if each != picture and each not in contents:
            earlier[picture].append(each)
    return [
        e
        if e.picture == picture and picture not in earlier
        else dataclasses.replace(e, picture=picture, earlier=tuple(earlier.get(picture, ())))
        for e, picture in zip(examples, pictures, strict=True)
    ]
