"""Reads the places that have changed, and records people's edits there as decisions."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from lyn_tf.collection import last_seen, places
from lyn_tf.collection.database import Database
from lyn_tf.collection.decisions import BY_EDIT, Decisions, Entry, add_action, check_label
from lyn_tf.collection.edits import Comparison, Edit
from lyn_tf.collection.last_seen import LastSeen, Places
from lyn_tf.collection.picture_file import PictureFile
from lyn_tf.collection.places import GONE, INSIDE, KIN, XMP, Finder, Unusable, form_of
from lyn_tf.collection.syntax import TEXT, Description, Keywords, Syntax, TextLines, TextTags
from lyn_tf.core.console import progress
from lyn_tf.core.errors import LynError
from lyn_tf.data import keywords
from lyn_tf.data.keywords import LEVELS
from lyn_tf.data.reading import Reading
from lyn_tf.data.tasks import TASKS

_AT_ONCE = 2000  # files, whose changes are stored together


@dataclass(frozen=True)
class Noticed:
    """A decision that was taken from an edit, and the file in which that was made."""

    task: str
    entry: Entry
    path: str


class Watcher:
    """Compares files with what they last said. It watches XMP for tags and for descriptions alike.

    Args:
        database: the collection's.
        reading: its task is the one whose text files are watched.
        decisions: of the tags, of the descriptions, and of the reading's task, by their tasks.
        description: how the fields of descriptions are read, and for which task.
        files: all that the data has.
    """

    def __init__(
        self,
        database: Database,
        reading: Reading,
        decisions: Mapping[str, Decisions],
        description: Description,
        files: Sequence[PictureFile],
    ) -> None:
        self._database, self._reading, self._decisions = database, reading, decisions
        self._files, self._new_texts = files, list[str]()
        self.keywords, self.description = Keywords(), description
        is_tagging = reading.task_entry.is_tagging
        self.text = TextTags(reading, self._texts) if is_tagging else TextLines(reading.task)

    def syntaxes(self, task: str, roles: Sequence[str] | Places) -> dict[str, Syntax]:
        """For each of the roles that can hold the task's labels."""
        of_xmp = {each.task: each for each in (self.keywords, self.description)}.get(task)
        by_form = {XMP: of_xmp, task: self.text if task == self.text.task else None}
        return {role: syntax for role in roles if (syntax := by_form.get(form_of(role)))}

    def notice(
        self,
        files: Sequence[PictureFile],
        finder: Finder,
        more: Callable[[PictureFile], dict[str, str]],
    ) -> list[Noticed]:
        """`more` gives a picture's places besides its XMP and those that are watched already."""
        due = []
        for file in files:
            states = json.loads(file.states)
            watched = [role for role in states if self._is_watched(role)]
            file.places = finder.of_xmp(file.location) | more(file)
            file.places |= finder.resolve(set(watched) - file.places.keys(), file.location)
            now = {role: places.state_as_read(path) for role, path in file.places.items()}
            if "" in now.values() or now != {role: states[role] for role in watched}:
                due.append((file, now))
        self._new_texts = [p for f, _ in due for r, p in f.places.items() if form_of(r) != XMP]

        noticed = []
        with progress("Reading labels", len(due), shown=len(due) > 100) as advance:
            for start in range(0, len(due), _AT_ONCE):
                batch, found = due[start : start + _AT_ONCE], list[Noticed]()
                for file, states in batch:
                    found += self._read_again(file, states)
                    advance(1)
                self.store([file for file, _ in batch], found)
                noticed += found
        return noticed

    def store(self, files: Sequence[PictureFile], noticed: Sequence[Noticed]) -> None:
        with self._database.transaction(writes=True) as connection:
            rows = [(file.states, file.stored, file.id) for file in files]
            connection.executemany("UPDATE files SET states = ?, last_seen = ? WHERE id = ?", rows)
            if noticed:
                add_action(self._database, [(each.task, each.entry) for each in noticed])

    def as_decisions(self, file: PictureFile, task: str, edits: Sequence[Edit]) -> list[Noticed]:
        """Leaves out what is in force already, and what gives way to an answer."""
        decisions, found = self._decisions[task], {}
        of_picture = decisions.of(file.picture)
        for edit in (*edits, *self._superseded(file, task, edits)):
            answer = decisions.answer(file.picture, edit.label)
            is_held = decisions.key(edit.label) in of_picture.held
            if edit.kind == "answer":
                is_the_newest = decisions.key(edit.label) in [*of_picture.answers][-1:]
                is_old = answer == edit.value and not is_held
                is_old &= is_the_newest or not edit.value or TASKS[task].is_tagging
                if (
                    is_old and edit.value and of_picture.is_emptied
                ):  # The answer stays as it was given.
                    edit, is_old = Edit("emptied", "", False, edit.role), False
            else:
                is_old = edit.kind == "held" and (is_held or answer is False)
                is_old |= edit.kind == "held" and file.has_moved and edit.role not in file.places
            if is_old or (edit.yields and answer is not None):
                continue
            with suppress(LynError):  # Such a label cannot be answered either.
                label = edit.label and check_label(edit.label, "")
                entry = Entry(edit.kind, file.picture, file.name, label, edit.value, BY_EDIT)
                found[entry] = Noticed(task, entry, file.places.get(edit.role, file.location))
        return list(found.values())

    def _superseded(self, file: PictureFile, task: str, edits: Sequence[Edit]) -> Iterator[Edit]:
        """Where an accepted description was cleared, none that it had replaced comes back."""
        emptied = [e for e in edits if e.kind == "emptied" and form_of(e.role) == XMP]
        if emptied and task == self.description.task and not any(e.value for e in _answers(edits)):
            answers = self._decisions[task].of(file.picture).answers
            cleared = {self.description.key(edit.label) for edit in _answers(edits)}
            accepted = [key for key, entry in answers.items() if entry.value]
            last = max((at for at, key in enumerate(accepted) if key in cleared), default=0)
            for key in (key for key in accepted[:last] if key not in cleared):
                yield Edit("held", answers[key].label, True, emptied[0].role)

    def _is_watched(self, role: str) -> bool:
        return " " in role and form_of(role) in (XMP, self._reading.task)

    def _is_unused_kin(self, role: str) -> bool:
        return role.startswith(KIN) and self._is_watched(role.removeprefix(KIN))

    def _read_again(self, file: PictureFile, states: dict[str, str]) -> list[Noticed]:
        earlier = json.loads(file.states)
        before = _renamed(file.seen, file.places, self._is_watched)
        now = {role: seen for role, seen in before.items() if not self._is_watched(role)}
        unknown, returned, stripped = [], [], []
        for role, path in file.places.items():
            if role in before and states[role] and states[role] == earlier.get(role):
                now[role] = before[role].copy()
                continue
            try:
                found = places.read(role, path, self._reading)
            except Unusable:  # It may be mended, and says nothing until then.
                now |= {role: before[role]} if role in before else {}
                continue
            if found and role == INSIDE and file.is_saved_anew and not _has_labels(found):
                # Many editors save no metadata, which is no verdict on the labels that were there.
                before = {each: seen for each, seen in before.items() if each != INSIDE}
            if found and role in before and before[role].has_more > found.has_more:
                stripped += [role] * (not _has_labels(found))
            parked = now.pop(GONE + role, None) if found and role not in before else None
            if parked and found and self._has_returned(role, parked, found):
                before[role] = parked
                returned.append(role)
            if found and role in before and found.digest == before[role].digest:
                if TEXT in found.fields:  # It may be decoded otherwise now, which is no edit.
                    before[role] = replace(before[role], fields=found.fields)
                now[role] = before[role].copy()
                continue
            inherited = now.pop(KIN + role, None)
            if found:
                base = before.get(role) or inherited or LastSeen()
                now[role] = replace(base.copy(), fields=found.fields, digest=found.digest)
                now[role].has_more = found.has_more
                has_come = form_of(role) in earlier and role not in earlier
                if role not in before and (not has_come or places.is_a_copy_elsewhere(role)):
                    unknown.append(role)
        now = {r: seen for r, seen in now.items() if not self._is_unused_kin(r)}
        noticed = []
        for task in self._decisions:
            syntaxes = self.syntaxes(task, now | before)
            edits = Comparison(syntaxes, before, now, unknown, returned, stripped).edits()
            noticed += self.as_decisions(file, task, edits)
        now |= {
            GONE + r: seen for r, seen in before.items() if self._is_watched(r) and r not in now
        }
        kept = {role: state for role, state in earlier.items() if not self._is_watched(role)}
        forms = dict.fromkeys(map(form_of, states), "")
        file.reload(json.dumps(kept | forms | states), last_seen.dumps(now))
        return noticed

    def _has_returned(self, role: str, old: LastSeen, new: LastSeen) -> bool:
        """Whether a file is the one that had vanished, rather than a new one of its name."""
        syntaxes = [self.keywords, self.description] if form_of(role) == XMP else [self.text]
        kept = [bool(s.holders(new.fields, x)) for s in syntaxes for x in s.labels(old.fields)]
        has_its_marks = all(old.fields.get(s.mark) == new.fields.get(s.mark) for s in syntaxes)
        return has_its_marks and 2 * sum(kept) > len(kept)

    def _texts(self) -> Iterator[str]:
        """Those of all the task's text files, from which the separator of tags is known.

        The bars of a hierarchy that we wrote separate nothing.
        """
        texts, hierarchies, task = list[str](), set[str](), self._reading.task
        for file in self._files:
            for role, seen in file.seen.items() if f'"{TEXT}"' in file.stored else ():
                if form_of(role) == task:
                    texts += seen.fields.get(TEXT, ())
                    hierarchies.update(x for x in seen.origins.get(task, ()) if LEVELS in x)
        for path in self._new_texts:
            with suppress(Unusable):
                texts.append(places.decoded(places.content_of(path) or b"", self._reading)[0])
        for text in texts:
            is_ours = LEVELS in text and any(each in text for each in hierarchies)
            yield text.replace(LEVELS, " ") if is_ours else text


def _answers(edits: Sequence[Edit]) -> list[Edit]:
    return [edit for edit in edits if edit.kind == "answer"]


def _has_labels(seen: LastSeen) -> bool:
    return any(map(seen.fields.get, (*keywords.KEYWORDS, *keywords.DESCRIPTIONS)))


def _renamed(seen: Places, present: Mapping[str, str], is_watched: Callable[[str], bool]) -> Places:
    """A file that has gone while another of its form has come is taken to have been renamed."""
    seen = dict(seen)
    for role in [role for role in present if role not in seen and role != INSIDE]:
        gone = [r for r in seen if r not in present and is_watched(r)]
        alike = [r for r in gone if form_of(r) == form_of(role)]
        if alike and not places.is_a_copy_elsewhere(role):
            seen[role] = seen.pop(alike[0])
    return seen
