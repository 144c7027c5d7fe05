"""Works out which files would change, and how. Nothing here writes."""

import os
import stat
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from lyn_tf.collection.collection import Collection
from lyn_tf.collection.last_seen import MACHINE, LastSeen
from lyn_tf.collection.picture_file import PictureFile
from lyn_tf.collection.places import INSIDE, XMP, Unusable, form_of
from lyn_tf.collection.syntax import TEXT, Syntax
from lyn_tf.collection.writing.changes import Change
from lyn_tf.collection.writing.rewriting import Rewrite
from lyn_tf.collection.writing.targets import EMBEDDED, TEXT_FILES, Targets
from lyn_tf.collection.writing.wishes import Label, Suggestions, Wisher, Wishes
from lyn_tf.core.console import progress
from lyn_tf.core.errors import LynError
from lyn_tf.data import Example, Skipped, keywords
from lyn_tf.data.images import has_image_suffix, is_raw_name


@dataclass
class Plan:
    """`skipped` names each file or label that is left as it is against the user's answers.

    `held` are the labels, each with its picture, that only --restore would write. `lost` names
    the pictures that have answers and cannot be found.
    """

    changes: list[Change] = field(default_factory=list)
    skipped: list[Skipped] = field(default_factory=list)
    held: list[tuple[str, str]] = field(default_factory=list)
    lost: list[str] = field(default_factory=list)


class Planner:
    """Plans one writing to XMP or text files, for a collection that was surveyed with `targets`."""

    def __init__(
        self,
        collection: Collection,
        targets: Targets,
        suggestions: Suggestions,
        *,
        restores: bool = False,
    ) -> None:
        self._collection, self._targets, self._watcher = collection, targets, collection.watcher
        self._task, self._reading = collection.reading.task, collection.reading
        self._wishers = {task: Wisher(each) for task, each in collection.all_decisions.items()}
        self._wishers[self._task] = Wisher(collection.decisions, suggestions, restores=restores)
        self._plan, self._claimed = Plan(), set[Path]()

    def plan(self) -> Plan:
        pairs = zip(self._collection.examples, self._collection.files, strict=True)
        ordered = sorted(((e, f) for e, f in pairs if f), key=lambda pair: pair[0].name)
        with progress("Planning", len(ordered)) as advance:
            for example, file in ordered:
                has_ours = '"ours"' in file.stored or '"is_our_file"' in file.stored
                if has_ours or self._wishers[self._task].has_any(example):
                    self._picture(example, file)
                advance(1)
        return self._plan

    def _picture(self, example: Example, file: PictureFile) -> None:
        wishes = {task: self._wishes(task, example, file) for task in self._wishers}
        own, after = wishes[self._task], dict(file.seen)
        if own.labels and not (file.location or self._targets.out):
            raise LynError(
                f"{file.name} is no file, so nothing can lie beside it: give --out FOLDER"
            )
        targets = self._targets.of(file) if file.location or self._targets.out else {}
        for number, (role, path) in enumerate(targets.items()):
            rewrite = Rewrite(
                file, role, path, wishes, (self._watcher, self._targets, self._reading)
            )
            reasons = rewrite.change.outcome.remarks
            try:
                if rewrite.run(is_main=not number):
                    self._claim(path, role)
                    self._plan.changes.append(rewrite.change)
                    after[role] = rewrite.change.seen_after or LastSeen()
            except Unusable as error:
                reasons += [str(error)] * bool(own.labels or own.rejected)
            self._plan.skipped += [Skipped(str(path), reason) for reason in reasons]
        self._plan.skipped += self._still_there(example, file, own, after)
        syntaxes = self._watcher.syntaxes(self._task, [r for r in targets if r in after]).items()
        for label in own.held:
            if not any(syntax.holders(after[role].fields, label) for role, syntax in syntaxes):
                self._plan.held.append((file.name, label))

    def _wishes(self, task: str, example: Example, file: PictureFile) -> Wishes:
        """A label that came by an edit must be in this very file, and a machine's in none.

        One that was typed into another format than is being written counts as any accepted label.
        Of another task, only those inside the picture are wanted, which a sidecar would hide.
        """
        syntaxes = self._watcher.syntaxes(task, file.seen)
        inside = syntaxes.get(INSIDE)
        is_emptied = bool(inside and inside.labels(file.seen[INSIDE].fields)) and any(
            keywords.is_emptied(seen.fields, syntax.names) and not seen.is_our_file
            for seen, syntax in ((file.seen[r], s) for r, s in syntaxes.items() if r != INSIDE)
        )
        asked = example if task == self._task else Example("", "", (), picture=example.picture)
        wishes = self._wishers[task].of(asked, is_emptied=is_emptied)

        def is_wanted(label: Label) -> bool:
            if task != self._task:  # Its text files are not watched, and may have lost the label.
                is_hidden = inside and inside.holders(file.seen[INSIDE].fields, label.text)
                return bool(is_hidden) and self._targets.kind != EMBEDDED
            holding = [
                (file.seen[role], syntax)
                for role, syntax in syntaxes.items()
                if syntax.key(label.text) in map(syntax.key, syntax.labels(file.seen[role].fields))
            ]
            if label.by_machine:
                return all(_is_the_machines(label.text, *each) for each in holding)
            return bool(holding)

        def is_in_this_format(label: Label) -> bool:
            kinds = {
                _kind(r) for r, s in syntaxes.items() if s.holders(file.seen[r].fields, label.text)
            }
            return self._targets.kind in kinds or (self._targets.kind == XMP and EMBEDDED in kinds)

        wishes.labels[:] = [
            replace(x, by_edit=False) if task == self._task and not is_in_this_format(x) else x
            for x in wishes.labels
            if not (x.by_edit or x.by_machine) or is_wanted(x)
        ]
        return wishes

    def _still_there(
        self, example: Example, file: PictureFile, wishes: Wishes, after: dict[str, LastSeen]
    ) -> Iterator[Skipped]:
        """Says where each rejected label stays."""
        syntaxes = self._watcher.syntaxes(self._task, [r for r in after if r in file.places])
        for label in wishes.rejected:
            is_in_a_place = False
            for role, syntax in syntaxes.items():
                seen, key = after[role], syntax.key(label)
                is_in_a_place |= key in map(
                    syntax.key, syntax.labels(file.seen.get(role, seen).fields)
                )
                if key in map(syntax.key, syntax.labels(seen.fields)):
                    yield Skipped(file.places[role], _why_it_stays(label, role, seen, syntax))
            if not is_in_a_place:
                yield from in_the_data(self._collection, example, [label])

    def _claim(self, path: Path, role: str) -> None:
        real = path.resolve()
        if has_image_suffix(real.name) and role != INSIDE:
            raise Unusable("it is a link to a picture: remove the link")
        if is_raw_name(real.name):
            raise Unusable("raw files are never changed: use --to xmp for it")
        for each, name in ((real, "it"), (real.parent, "its folder")):
            with suppress(FileNotFoundError):
                if not (each.stat().st_mode & _ANY_WRITER and os.access(each, os.W_OK)):
                    raise Unusable(f"{name} is read-only: make it writable")
        if real in self._claimed:
            raise Unusable("it is another picture's file too: give each its own")
        self._claimed.add(real)


_ANY_WRITER = stat.S_IWUSR | stat.S_IWGRP | stat.S_IWOTH


def in_the_data(collection: Collection, example: Example, rejected: Sequence[str]) -> list[Skipped]:
    """Names each rejected label that the data still gives, as from a table."""
    key = collection.decisions.key
    return [
        Skipped(
            collection.as_read.source,
            f"{label!r} was rejected for {example.name}, but is still there: remove it yourself",
        )
        for label in rejected
        if key(label) in map(key, example.annotations)
    ]


def _kind(role: str) -> str:
    """The value of --to that writes to a place."""
    return EMBEDDED if role == INSIDE else XMP if form_of(role) == XMP else TEXT_FILES


def _is_the_machines(label: str, seen: LastSeen, syntax: Syntax) -> bool:
    origins = seen.origins.get(syntax.task, {}).items()
    return any(how == MACHINE and syntax.key(x) == syntax.key(label) for x, how in origins)


def _why_it_stays(label: str, role: str, seen: LastSeen, syntax: Syntax) -> str:
    names = syntax.holders(seen.fields, label)
    where = "" if names == [TEXT] else f" in {', '.join(names)}"
    if all(syntax.item_key(label, name) in seen.ours.get(name, ()) for name in names):
        return f"{label!r} was rejected, but stays{where} until --to {_kind(role)} takes it out"
    return f"{label!r} was rejected, but stays{where}, since lyn did not write it"
