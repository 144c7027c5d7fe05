"""Makes one listing of several sources, each of which has found its own pictures."""

import os
from collections.abc import Hashable, Mapping
from pathlib import Path

from lyn_tf.core.errors import LynError
from lyn_tf.data.listing import Entry, Listing, split_in
from lyn_tf.data.reading import Reading
from lyn_tf.data.split_names import plainly_a_split


def joined(parts: Mapping[str, Listing], reading: Reading) -> Listing:
    """A picture file that several sources name is one entry, with the labels of all.

    An earlier source's names never change, so to add a source moves no picture to another split.
    """
    whole = Listing(" + ".join(dict.fromkeys(part.format for part in parts.values())))
    for source, part in parts.items():
        if part.task not in (None, reading.task):
            raise LynError(f"{source} holds {part.task}: give --task {part.task}, or leave it out")
        whole.take_remarks(part)
    kinds = {part.labels_from for part in parts.values()} - {None}
    whole.labels_from = kinds.pop() if len(kinds) == 1 else None
    whole.notes += _split_by_names(parts)

    listed = [(source, entry) for source, part in parts.items() for entry in part.entries]
    listed.sort(key=lambda pair: not pair[1].texts)  # a picture is named by who labels it
    known: dict[Hashable, Entry] = {}
    names: set[str] = set()
    for source, entry in listed:
        first = known.setdefault(_identity(entry), entry)
        if first is entry:
            entry.name = _free_name(entry.name, source, names)
            names.add(entry.name)
            whole.entries.append(entry)
            continue
        first.texts += [text for text in entry.texts if text not in first.texts]
        first.absent += entry.absent
        first.sidecars += entry.sidecars
        first.group = first.group or entry.group
        first.aliases = tuple(dict.fromkeys((*first.aliases, *entry.aliases)))
        if entry.split:
            whole.assign(first, entry.split, entry.place)
    return whole


def _split_by_names(parts: Mapping[str, Listing]) -> list[str]:
    """A source without splits, such as `test.csv` or `val/`, is the split that its name says."""
    paths = {source: Path(source).absolute() for source in parts}
    named = {source: split_in(path.stem) for source, path in paths.items()}
    if None in named.values() or len(set(named.values())) < 2:
        named = {
            source: plainly_a_split(path.stem) or plainly_a_split(path.parent.name * path.is_file())
            for source, path in paths.items()
        }
    if set(named.values()) <= {None, "train"}:
        return []
    notes = []
    for source, part in parts.items():
        if named[source] and not any(entry.split for entry in part.entries):
            notes.append(f"{source} is in the {named[source]} split, as its name says.")
            for entry in part.entries:
                entry.split = named[source] if entry.texts or entry.absent else None
    return notes


def _identity(entry: Entry) -> Hashable:
    if isinstance(entry.image, Path):
        return os.path.realpath(entry.image)
    return entry.name if entry.image is None else id(entry)


def _free_name(name: str, source: str, taken: set[str]) -> str:
    """Puts as much of the source's path before a name as tells it from those that are taken."""
    folders = list(Path(source).absolute().parts[1:])
    while name in taken:
        name = f"{folders.pop() if folders else '_'}/{name}"
    return name
