"""All that people have said about a collection's pictures.

It is a log, and rows are only ever added. An action, such as one key press, holds entries. Of the
entries about one thing, the newest whose action was not undone is in force.
"""

import time
import uuid
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from lyn_tf.collection.database import Database
from lyn_tf.core.errors import LynError
from lyn_tf.data.meaning import folded, spaced
from lyn_tf.data.tasks import TASKS

LONGEST_LABEL = 5000  # characters
BY_EDIT, IMPORTED, OF_A_RUN = "edit", "import", "run"
CONFIRMED = "confirmed"
IN_A_GRID, BY_PICTURE, TYPED = ON_THE_PAGE = ("grid", "picture", "typed")

Kind = Literal["answer", "complete", "never", "same", "rest", "held", "emptied"]

_ENTRIES = """
SELECT actions.time, entries.id, actions.key, kind, coalesce(hashes.picture, entries.picture),
    image, label, value, how
FROM entries JOIN actions ON actions.id = action LEFT JOIN hashes ON hash = entries.picture
WHERE task = ? AND action > ? AND action <= ?
"""


class Entry(NamedTuple):
    """One statement. The `value` None withdraws an earlier one.

    An "answer" says whether a label is true of a picture. "complete" says of a picture that it has
    no tags but those known and accepted. "never" says of a label whether it is not to be suggested,
    and "same" whether it is one with the tag that stands in `image`. "rest" says of a tag whether
    it is to be written, as the machine's, where it is likely and nobody has answered.
    "held" says that a label left the files in a way that may or may not have been meant, so that it
    is not written again. "emptied" says that a person cleared a picture's labels. A later answer
    ends either.

    `picture` is any of the picture's hashes, and `image` its name at the time. `how` is one of
    `ON_THE_PAGE`, `IMPORTED`, `BY_EDIT`, `OF_A_RUN` for one from a run's own file of answers, or
    `CONFIRMED` for a yes to a label that the data itself gave.
    """

    kind: Kind
    picture: bytes = b""
    image: str = ""
    label: str = ""
    value: bool | None = True
    how: str = IMPORTED


@dataclass
class PictureDecisions:
    """What is in force about one picture. Labels go by their keys, the oldest first."""

    answers: dict[str, Entry] = field(default_factory=dict)
    held: dict[str, Entry] = field(default_factory=dict)
    same: dict[str, Entry] = field(default_factory=dict)
    rest: dict[str, Entry] = field(default_factory=dict)
    complete: Entry | None = None
    is_emptied: bool = False

    @property
    def said(self) -> list[Entry]:
        tables = self.answers, self.same, self.rest
        return [*(e for table in tables for e in table.values()), *filter(None, [self.complete])]


_NOTHING = PictureDecisions()


class Decisions:
    """The entries in force for one task, as of the last `refresh`, or of the action `until`."""

    def __init__(
        self, database: Database, task: str, *, keep_case: bool = False, until: int | None = None
    ) -> None:
        self.database, self.task, self._until = database, task, until
        self.key: Callable[[str], str] = (
            folded if TASKS[task].is_tagging and not keep_case else spaced
        )
        self.reload()

    def reload(self) -> None:
        """Starts over, which is needed once hashes have been found to be of one picture."""
        self.revision, self._generation = 0, self.database.generation
        self.pictures: dict[bytes, PictureDecisions] = {}
        self._log: dict[bytes, list[tuple[float, int, str, Entry]]] = defaultdict(list)
        self._touched: dict[str, set[bytes]] = defaultdict(set)  # by each action
        self._undone: set[str] = set()
        self.refresh()

    def refresh(self) -> set[bytes]:
        """Takes in what was recorded since, by anyone. Gives the pictures that it was about."""
        self.database.catch_up()
        if self._generation != self.database.generation:
            earlier = set(self.pictures)
            self.reload()
            return earlier | self.pictures.keys()
        with self.database.transaction() as connection:
            (newest,) = connection.execute("SELECT coalesce(max(id), 0) FROM actions").fetchone()
            span = self.revision, newest if self._until is None else min(newest, self._until)
            rows = connection.execute(_ENTRIES, (self.task, *span)).fetchall()
            query = "SELECT undoes FROM actions WHERE undoes IS NOT NULL AND id > ? AND id <= ?"
            undone = {key for (key,) in connection.execute(query, span)}
        self.revision, changed = span[1], set()
        for moment, number, action, kind, picture, image, label, value, how in rows:
            entry = Entry(kind, picture, image, label, None if value is None else bool(value), how)
            self._log[picture].append((moment, number, action, entry))
            self._touched[action].add(picture)
            changed.add(picture)
        self._undone |= undone
        changed = changed.union(*(self._touched.get(action, ()) for action in undone))
        for picture in changed:
            self.pictures[picture] = self._replayed(picture)
        return changed

    def of(self, picture: bytes) -> PictureDecisions:
        return self.pictures.get(picture, _NOTHING) if picture else _NOTHING

    def answer(self, picture: bytes, label: str) -> bool | None:
        entry = self.of(picture).answers.get(self.key(label))
        return entry and entry.value

    def ever_accepted(self, picture: bytes) -> set[str]:
        """Also the labels whose answers were changed or undone."""
        entries = (entry for *_, entry in self._log.get(picture, ()))
        return {entry.label for entry in entries if entry.kind == "answer" and entry.value}

    def withdrawn(self) -> set[str]:
        """The keys of the labels that were once accepted for a picture, and now are for none."""
        ever = {self.key(label) for picture in self._log for label in self.ever_accepted(picture)}
        answers = (pair for each in self.pictures.values() for pair in each.answers.items())
        return ever - {key for key, entry in answers if entry.value}

    def suggested(self, picture: bytes) -> set[str]:
        """The keys of the labels that were ever accepted, and that no person is known to have
        thought of."""
        entries = (entry for *_, entry in self._log.get(picture, ()))
        accepted = (entry for entry in entries if entry.kind == "answer" and entry.value)
        return {self.key(e.label) for e in accepted if e.how not in (TYPED, BY_EDIT, CONFIRMED)}

    @property
    def never(self) -> list[str]:
        """The never-suggest list."""
        return [entry.label for entry in self._general.answers.values() if entry.value]

    @property
    def wanted(self) -> list[str]:
        """The labels that are to be suggested, even if no picture has them or a model would set
        them aside."""
        return [entry.label for entry in self._general.answers.values() if not entry.value]

    @property
    def same(self) -> list[Entry]:
        """What was said of tags being one, for or against."""
        return list(self._general.same.values())

    @property
    def taken(self) -> list[str]:
        """The tags whose likely pictures are to get them with no further answer."""
        return [entry.label for entry in self._general.rest.values() if entry.value]

    @property
    def ever_taken(self) -> list[str]:
        entries = (entry for *_, entry in self._log.get(b"", ()))
        return [entry.label for entry in entries if entry.kind == "rest"]

    def settles(self, tag: str, usual: str) -> bool:
        """Whether there is no need to ask if `tag` is one with `usual`."""
        said = self._general.same
        other_way = said.get(self.key(usual))
        return self.key(tag) in said or bool(
            other_way and self.key(other_way.image) == self.key(tag)
        )

    def merger(self) -> Callable[[str], str]:
        """Gives the tag that a tag was made one with, or else itself."""
        usual: dict[str, str] = {}
        for entry in (entry for entry in self.same if entry.value):
            key, into = self.key(entry.label), usual.get(self.key(entry.image), entry.image)
            into = entry.image if self.key(into) == key else into  # the newer of two opposites
            usual = {k: into if self.key(tag) == key else tag for k, tag in usual.items()}
            usual[key] = into
        return (lambda tag: usual.get(self.key(tag), tag)) if usual else str

    @property
    def _general(self) -> PictureDecisions:
        return self.pictures.get(b"", _NOTHING)

    def in_force(self) -> list[Entry]:
        """The answers, the pictures that are complete and what was said of tags, oldest first."""
        kept = {id(entry) for of_picture in self.pictures.values() for entry in of_picture.said}
        rows = (row for rows in self._log.values() for row in rows if id(row[3]) in kept)
        return [row[3] for row in sorted(rows)]

    def record(self, entries: Iterable[Entry], key: str | None = None) -> None:
        """Stores an action, whole, and returns once it is on the disk.

        Its sender may choose its `key`. One that is sent twice is stored once.
        """
        self.database.keep()
        add_action(self.database, [(self.task, entry) for entry in entries], key)

    def undo(self, key: str) -> None:
        """Takes an action out of force, so that whatever it replaced holds again."""
        if self.database.rows("SELECT 1 FROM actions WHERE key = ? AND undoes IS NULL", key):
            add_action(self.database, [], undoes=key)

    def _replayed(self, picture: bytes) -> PictureDecisions:
        of_picture = PictureDecisions()
        for entry in self._standing(picture):
            if entry.kind == "complete":
                of_picture.complete = entry if entry.value else None
            elif entry.kind == "emptied":
                of_picture.is_emptied = bool(entry.value)
            else:
                key = self.key(entry.label)
                of_picture.held.pop(key, None)
                tables = {"held": of_picture.held, "same": of_picture.same, "rest": of_picture.rest}
                table = tables.get(entry.kind, of_picture.answers)
                table.pop(key, None)
                if entry.value or (entry.kind != "held" and entry.value is not None):
                    table[key] = entry
                of_picture.is_emptied &= not (entry.kind == "answer" and entry.value)
        return of_picture

    def _standing(self, picture: bytes) -> Iterator[Entry]:
        rows = sorted(self._log[picture])
        return (entry for _, _, action, entry in rows if action not in self._undone)


def add_action(
    database: Database,
    entries: Iterable[tuple[str, Entry]],
    key: str | None = None,
    *,
    undoes: str | None = None,
    moment: float | None = None,
) -> None:
    """Adds entries, each with its task. A new action is the newest, even if the clock is behind."""
    with database.transaction(writes=True) as connection:
        if moment is None:
            (latest,) = connection.execute("SELECT coalesce(max(time), 0) FROM actions").fetchone()
            moment = max(time.time(), latest)
        row = key or uuid.uuid4().hex, undoes, moment
        added = connection.execute("INSERT OR IGNORE INTO actions VALUES (NULL, ?, ?, ?)", row)
        if added.rowcount:
            connection.executemany(
                "INSERT INTO entries VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?)",
                (
                    (added.lastrowid, task, kind, picture, storable(image), label, value, how)
                    for task, (kind, picture, image, label, value, how) in entries
                ),
            )


def check_label(label: str, place: str) -> str:
    """Gives a label as it is stored, with no space around it. `place` names it in the error."""
    if not label.strip():
        raise LynError(f"{place} is empty: write a label")
    if len(label) > LONGEST_LABEL:
        raise LynError(f"{place} has over {LONGEST_LABEL:,} characters: shorten it")
    if label != storable(label):
        raise LynError(f"{place} holds half of a Unicode character: type it again")
    if "\0" in label:
        raise LynError(f"{place} holds a zero byte, which no file of labels can: type it again")
    return label.strip()


def storable(text: str) -> str:
    """SQLite holds UTF-8, which a file's name need not be."""
    return text.encode("utf-8", "backslashreplace").decode()
