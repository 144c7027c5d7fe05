"""Some pictures, with all that was decided about them."""

import dataclasses
import os
from bisect import bisect, bisect_left
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

from lyn_tf.collection import joining, location, migration, reading, tracking
from lyn_tf.collection.database import Database
from lyn_tf.collection.decisions import BY_EDIT, CONFIRMED, Decisions, Entry
from lyn_tf.collection.fingerprints import identified
from lyn_tf.collection.last_seen import MACHINE
from lyn_tf.collection.location import Location, Whereabouts
from lyn_tf.collection.picture_file import PictureFile
from lyn_tf.collection.places import Finder
from lyn_tf.collection.syntax import Description
from lyn_tf.collection.watching import Noticed, Watcher
from lyn_tf.collection.writing.journal import Journal
from lyn_tf.data import Dataset, Example
from lyn_tf.data.images import slashed
from lyn_tf.data.meaning import speller
from lyn_tf.data.readers import photo_library
from lyn_tf.data.reading import Reading
from lyn_tf.data.tasks import CAPTIONS, TAGS, TASKS

NAMED = 5  # pictures in a note
_EDITS_TOLD = 20

MorePlaces = Callable[[PictureFile, Finder], dict[str, str]]


class Tally(str):
    """The note that counts the answers. Unlike the others, it is no news."""


class Collection:
    """A data set and its database. Nothing is stored until there is a decision to keep.

    Attributes:
        as_read: the data as its reader gave it.
        dataset: the same until `survey`, and then as people have edited it, with hashes.
        examples: after `survey`, all of `dataset` in the order of `files`.
        files: each example's row, or None if it cannot be read.
        decisions: those of the reading's task.
        is_whole: false for a `part` that lacks some of the pictures.
        notes: sentences for the user, which `take_notes` hands over once.
    """

    def __init__(
        self,
        dataset: Dataset,
        reading: Reading,
        place: Location,
        cache: Path,
        database: Database | None = None,
    ) -> None:
        self.as_read = self.dataset = dataset
        self.reading, self.location, self._cache = reading, place, cache
        self.database, self.is_whole = database or Database(place.folder, place.root), True
        self.journal = Journal(self.database)
        self.decisions = self.new_decisions()
        self.all_decisions = {reading.task: self.decisions}
        self.examples, self.files = list[Example](), list[PictureFile | None]()
        self.notes, self.is_surveyed, self._by_picture = list[str](), False, list[int]()

    @classmethod
    def read(
        cls, asked: Whereabouts, settings: Reading, cache: Path, *, needs_pictures: bool = False
    ) -> "Collection":
        """Reads the data, and finds its collection.

        With the user's own features, the pictures are looked for only if there is a collection, or
        with `needs_pictures`.
        """
        near, notes = location.locate(asked), list[str]()
        if near.exists() and not settings.labels_from:
            query = "SELECT labels_from FROM sources WHERE task = ?"
            for (kind,) in Database(near.folder, near.root).rows(query, settings.task):
                settings = dataclasses.replace(settings, labels_from=kind)
                notes.append(
                    f"The labels are still read from {kind}, and not from the files that were "
                    "written back. --labels-from chooses another kind."
                )
        dataset = reading.read(asked.sources or None, settings, cache)
        if settings.features and (needs_pictures or near.exists()):
            dataset = reading.with_pictures(dataset, asked.sources, settings)
        collection = cls(dataset, settings, location.locate(asked, folders_of(dataset)), cache)
        collection.notes += notes
        return collection

    def part(self, examples: Sequence[Example], *, is_whole: bool) -> "Collection":
        """With only these of the examples of `as_read`, and not yet surveyed."""
        dataset = self.as_read.holding(examples)
        part = Collection(dataset, self.reading, self.location, self._cache, self.database)
        part.is_whole = is_whole
        return part

    def new_decisions(self, until: int | None = None) -> Decisions:
        """A view of the task's decisions that is refreshed on its own."""
        task, keep_case = self.reading.task, self.reading.keep_case
        return Decisions(self.database, task, keep_case=keep_case, until=until)

    def rewind(self, revision: int) -> None:
        """Makes `decisions` and `dataset` what they were after that action, to resume a run."""
        self.decisions = self.new_decisions(revision)
        if self.is_surveyed:
            self._update_dataset()

    @property
    def is_from_xmp(self) -> bool:
        return any(each in self.as_read.format for each in photo_library.FORMATS)

    def join_others(self, *, keeps: bool) -> bool:
        """Takes in the other collections of these pictures, and says if there are any.

        With `keeps`, this one is made if it does not exist.
        """
        found = location.others(self.location, folders_of(self.as_read))
        for other in found:
            if keeps:
                self.keep()
            source = Database(other.folder, other.root)
            is_the_same = other.root == self.location.root
            is_beside = self.location.folder.name == location.FOLDER
            if is_beside and self.location.root in other.root.parents:
                joining.take_over(source, self.database)
                self.notes.append(f"{other.folder} is now part of {self.location.folder}.")
            elif (joining.succeed if is_the_same else joining.copy_decisions)(
                source, self.database
            ):
                self.notes.append(f"The answers in {other.folder} are used too.")
        return bool(found)

    def keep(self) -> None:
        """Makes the collection's file, if there is none yet."""
        if not self.database.is_on_disk:
            for example in (*self.as_read.examples, *self.as_read.unlabelled):
                if isinstance(example.image, Path) and example.image.exists():
                    self.database.mode &= example.image.stat().st_mode
            self.database.keep()

    def survey(self, more: MorePlaces | None = None, *, describes: bool = False) -> None:
        """Finds out which picture each file shows, and what people have changed in the files.

        Args:
            more: gives further places of a picture to watch.
            describes: whether the fields of descriptions are about to get this task's labels.
        """
        task, finder = self.reading.task, Finder(self.database)
        takes_descriptions = not TASKS[task].is_tagging and (describes or self.is_from_xmp)
        described = task if takes_descriptions else CAPTIONS.name
        for other in {TAGS.name, described} - self.all_decisions.keys():
            self.all_decisions[other] = Decisions(self.database, other)
        examples = identified([*self.as_read.examples, *self.as_read.unlabelled], self._cache)
        with self.database.locked():
            self.journal.recover()
            tracked = tracking.track(examples, self.database, finder, are_all=self.is_whole)
            self._as_read, self.files = tracked.examples, tracked.files
            self._by_picture = sorted(range(len(examples)), key=self._picture_at)
            self._sidecars = {f.id: e.sidecars for e, f in self._pairs(self._as_read) if e.sidecars}
            files = [file for _, file in self._pairs(self._as_read)]
            description = Description(described, self.as_read.canned)
            self.watcher = Watcher(
                self.database, self.reading, self.all_decisions, description, files
            )
            for decisions in self.all_decisions.values():
                decisions.reload()
            claims = migration.Claims(self.database, self.decisions, self.reading)

            def places(file: PictureFile, finder: Finder) -> dict[str, str]:
                return claims.places(file, finder) | (more(file, finder) if more else {})

            self._notice(files, finder, places)
            self._tell(claims.settle(files, self.watcher))
        self.is_surveyed = True
        if names := tracked.by_name_alone:
            self.notes.append(
                "Pictures that have changed since a run stored answers on them, and are known by "
                f"their names alone: {_counted(names)}."
            )
        self._update_dataset()
        if self.database.is_on_disk:
            answered = set().union(*(each.pictures for each in self.all_decisions.values()))
            self.remember(e for e in self.examples if e.picture in answered)

    def look_again(self, more: MorePlaces | None = None) -> None:
        """Notices the edits that were made since `survey`."""
        with self.database.locked():
            self._notice(self._reloaded(filter(None, self.files)), Finder(self.database), more)
        self._update_dataset()

    def record(self, entries: Sequence[Entry], key: str | None = None) -> None:
        """Stores answers. An edit that was made before them is noticed first, and so is older."""
        self.keep()
        pictures = {entry.picture for entry in entries}
        with self.database.locked(waits=False) as is_free:
            if is_free and self.is_surveyed:
                files = filter(None, (self.files[at] for at in self._places_of(pictures)))
                there = [f for f in files if f.location and Path(f.location).exists()]
                self._notice(self._reloaded(there), Finder(self.database), None)
        self.decisions.record(self._with_confirmations(entries), key)
        self._refresh()

    def remember(self, examples: Iterable[Example]) -> None:
        """Keeps how these pictures look, so that their answers outlast a new save."""
        tracking.remember_looks(examples, self.database)

    def lost(self) -> dict[str, list[Entry]]:
        """The answers whose pictures cannot be found, by the names that those last had."""
        present = {example.picture for example in self.examples} | {b""}
        absent = {p: d.said for p, d in self.decisions.pictures.items() if p not in present}
        names, found = tracking.last_names(absent, self.database), dict[str, list[Entry]]()
        for picture, said in absent.items():
            if said and (name := names.get(picture, said[-1].image)) is not None:
                found.setdefault(name, []).extend(said)
        return dict(sorted(found.items()))

    def summary(self) -> list[str]:
        """Says that the collection is in use, and which of its answers have lost their pictures."""
        count = sum(len(of_picture.said) for of_picture in self.decisions.pictures.values())
        kind, lost = self.reading.task_entry.kind, self.lost() if self.is_surveyed else {}
        lines: list[str] = [
            Tally(f"Answers on {kind} in the collection {self.location.folder}: {count:,}.")
        ]
        if lost:
            lines.append(
                f"Answers whose pictures cannot be found: {sum(map(len, lost.values())):,}. They "
                f"are kept, and hold again if those come back. Pictures: {_counted(list(lost))}."
            )
        return lines

    def take_notes(self) -> list[str]:
        notes, self.notes = self.notes, []
        return notes

    def _with_confirmations(self, entries: Sequence[Entry]) -> list[Entry]:
        """Marks each yes to a label that the data gave, which is then no model's suggestion."""
        key, pictures = self.decisions.key, {entry.picture for entry in entries}
        given = (self.examples[at] for at in self._places_of(pictures))
        own = {(e.picture, key(label)) for e in given for label in e.annotations}
        return [
            e._replace(how=CONFIRMED) if e.value and (e.picture, key(e.label)) in own else e
            for e in entries
        ]

    def _picture_at(self, place: int) -> bytes:
        return self._as_read[place].picture

    def _places_of(self, pictures: Iterable[bytes]) -> Iterator[int]:
        """Where these pictures are in `examples`."""
        order, key = self._by_picture, self._picture_at
        for picture in filter(None, pictures):
            yield from order[bisect_left(order, picture, key=key) : bisect(order, picture, key=key)]

    def _pairs(self, examples: Sequence[Example]) -> list[tuple[Example, PictureFile]]:
        return [(e, file) for e, file in zip(examples, self.files, strict=True) if file]

    def _reloaded(self, files: Iterable[PictureFile]) -> list[PictureFile]:
        """As they are stored now, since another process may have written meanwhile."""
        self.journal.recover()
        self._refresh()
        found = []
        with self.database.transaction() as connection:
            for file in files:
                query = "SELECT states, last_seen FROM files WHERE id = ? AND path = ?"
                if row := connection.execute(query, (file.id, file.path)).fetchone():
                    file.reload(*row)
                    file.has_moved = file.is_saved_anew = False
                    found.append(file)
        return found

    def _notice(self, files: list[PictureFile], finder: Finder, more: MorePlaces | None) -> None:
        def places(file: PictureFile) -> dict[str, str]:
            read = (p for p in self._sidecars.get(file.id, ()) if Path(p).exists())
            found = {finder.role_of(self.reading.task, file.location, p): p for p in read}
            return found | more(file, finder) if more else found

        self._tell(self.watcher.notice(files, finder, places))

    def _refresh(self) -> None:
        for decisions in self.all_decisions.values():
            decisions.refresh()

    def _tell(self, noticed: Sequence[Noticed]) -> None:
        self._refresh()
        lines = []
        for each in noticed:
            kind, _, _, label, value, _ = each.entry
            if kind == "answer":
                done = "added, which counts as a yes" if value else "removed, which counts as a no"
                lines.append(f"{each.path}: {label!r} was {done}.")
            elif kind == "held":
                lines.append(
                    f"{each.path}: {label!r} is no longer there, and is not written again."
                )
        self.notes += lines[:_EDITS_TOLD]
        if more := len(lines[_EDITS_TOLD:]):
            self.notes.append(f"… and {more:,} more edits, which `lyn review --export` lists.")

    def _update_dataset(self) -> None:
        is_tagging = self.reading.task_entry.is_tagging and not self.reading.keep_case
        tags = {t for e in self._as_read for t in e.annotations} if is_tagging else ()
        spell, is_from_xmp = speller(tags), self.is_from_xmp
        self.examples = [
            self._as_edited(example, file, spell, is_from_xmp) if file else example
            for example, file in zip(self._as_read, self.files, strict=True)
        ]
        self.dataset = self.as_read.holding(self.examples)

    def _as_edited(
        self, example: Example, file: PictureFile, spell: Callable[[str], str], is_from_xmp: bool
    ) -> Example:
        """Without the machine's labels and those that a person removed from any one field."""
        answers, key = self.decisions.of(example.picture).answers, self.decisions.key
        edited = [e for e in answers.values() if e.how == BY_EDIT] if is_from_xmp else []
        reads_our_files = is_from_xmp or example.sidecars
        if not (edited or (reads_our_files and f'"{MACHINE}"' in file.stored)):
            return example
        origins = (seen.origins.get(self.reading.task, {}) for seen in file.seen.values())
        machines = {key(x) for each in origins for x, origin in each.items() if origin == MACHINE}
        out = {k for k in machines if not (k in answers and answers[k].value)}
        out |= {key(entry.label) for entry in edited if not entry.value}
        syntaxes = self.watcher.syntaxes(self.reading.task, file.seen).items()
        there = {key(x) for role, each in syntaxes for x in each.labels(file.seen[role].fields)}
        out |= there - {key(x) for role, each in syntaxes for x in each.meant(file.seen[role])}
        labels = {key(label): label for label in example.annotations if key(label) not in out}
        for label in (entry.label for entry in edited if entry.value):
            if any(syntax.holders(file.seen[role].fields, label) for role, syntax in syntaxes):
                labels.setdefault(key(label), spell(label))
        if tuple(labels.values()) == example.annotations:
            return example
        split = example.split or "train"
        if not labels and split in self.as_read.hashed:
            split = ""
        return dataclasses.replace(example, annotations=tuple(labels.values()), split=split)


def folders_of(dataset: Dataset) -> set[str]:
    """Those in which its pictures lie."""
    images = (e.image for e in (*dataset.examples, *dataset.unlabelled))
    folders = {slashed(image).rpartition("/")[0] for image in images if isinstance(image, Path)}
    return {slashed(os.path.abspath(folder)) for folder in folders}  # noqa: PTH100 (it resolves `..`)


def _counted(names: Sequence[str]) -> str:
    more = f" and {len(names) - NAMED:,} more" if names[NAMED:] else ""
    return f"{len(names):,} ({', '.join(names[:NAMED])}{more})"
