"""Settles which split each image is in, and looks for the same picture on both sides."""

import hashlib
import os
from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Sequence
from pathlib import Path

from lyn_tf.data.listing import Entry
from lyn_tf.data.records import SPLITS
from lyn_tf.data.selection import draw

HELD_OUT = 0.1  # the share of val, and of test
_GLIMPSE_BYTES = 1024
_NO_VAL = "No val split was given: a hash of each name takes 10% of train for it."


def hashed_splits(entries: Sequence[Entry]) -> tuple[str, ...]:
    """The splits among which `settle_splits` will divide these entries."""
    given = {entry.split for entry in entries}
    if None in given:
        return SPLITS
    return ("train", "val") if "train" in given and "val" not in given else ()


def settle_splits(entries: Sequence[Entry]) -> list[str]:
    """Gives a split to every entry that has none. Returns what to tell the user."""
    notes = []
    copies = identical(entries)
    hashed = hashed_splits(entries)
    if hashed == SPLITS and (given := [entry for entry in entries if entry.split]):
        notes += _settle_the_rest(entries, given, copies)
    elif hashed == SPLITS:
        notes.append("No splits were given: a hash of each name puts 80/10/10% in train/val/test.")
        notes += _divide(entries, copies, test_share=HELD_OUT)
        if copies:
            count = sum(len(group) - 1 for group in copies)
            notes.append(f"Copies of a picture share its split ({count:,} found).")
    elif entries and not any(entry.split == "train" for entry in entries):
        notes.append("No image is in the train split, so this data can only be scored against.")
    elif hashed:
        notes.append(_NO_VAL)
        notes += _divide([e for e in entries if e.split == "train"], copies, test_share=0)

    if crossing := [group for group in copies if len({entry.split for entry in group}) > 1]:
        first = crossing[0][0]
        second = next(entry for entry in crossing[0] if entry.split != first.split)
        notes.append(
            f"Identical pictures are in more than one split ({len(crossing):,} in all), which "
            f"flatters scores: for one, {first.name} ({first.split}) and {second.name} "
            f"({second.split})."
        )
    groups = _alike([[e for e in entries if e.group is not None]], lambda entry: entry.group)
    if divided := [group for group in groups if len({entry.split for entry in group}) > 1]:
        notes.append(
            f"The given splits divide {len(divided):,} of the groups, such as "
            f"{divided[0][0].group}; remove the splits to keep groups together."
        )
    return notes


def _settle_the_rest(
    entries: Sequence[Entry], given: list[Entry], copies: list[list[Entry]]
) -> list[str]:
    """Where only some sources have splits. A copy or a group follows a member that has one."""
    notes = []
    if hashed_splits(given):
        notes.append(_NO_VAL)
        notes += _divide([e for e in given if e.split == "train"], copies, test_share=0)
    groups = _alike([[e for e in entries if e.group is not None]], lambda entry: entry.group)
    for group in (*copies, *groups):
        split = next((entry.split for entry in group if entry.split), None)
        for entry in group:
            entry.split = entry.split or split
    if rest := [entry for entry in entries if not entry.split]:
        notes.append(
            f"Images with no split: {len(rest):,}. A hash of each name puts 80/10/10% in "
            "train/val/test."
        )
        notes += _divide(rest, copies, HELD_OUT, filled={entry.split for entry in given})
    return notes


def _divide(
    entries: Sequence[Entry],
    copies: list[list[Entry]],
    test_share: float,
    filled: Collection[str | None] = (),
) -> list[str]:
    """Splits by a hash of the group or name. A copy follows the first of its kind.

    `filled` are the splits that have other images.
    """
    keys = {entry.name: entry.name if entry.group is None else entry.group for entry in entries}
    for group in copies:
        members = [entry for entry in group if entry.name in keys]
        for entry in members:
            if entry.group is None:
                keys[entry.name] = keys[members[0].name]
    draws = {key: draw("split", key) for key in set(keys.values())}
    splits = {
        key: "val" if value < HELD_OUT else "test" if value < HELD_OUT + test_share else "train"
        for key, value in draws.items()
    }

    notes = []
    if not {"train", "val"} <= {*splits.values(), *filled}:
        order = sorted(draws, key=draws.__getitem__)
        splits[order[0]] = "val"
        splits[order[-1]] = "train"
        notes.append("There are so few images that their splits may change as more are added.")
    for entry in entries:
        entry.split = splits[keys[entry.name]]
    return notes


def identical(entries: Sequence[Entry]) -> list[list[Entry]]:
    """Sets of byte-identical files, grouped entries first. Few files are read, and fewer whole."""
    groups = _alike([[entry for entry in entries if entry.image is not None]], _size)
    groups = [group for group in groups if _size(group[0])]  # an empty file is no picture
    for key in (_glimpse, _digest):
        groups = _alike(groups, key)
    return [sorted(group, key=lambda e: (e.group is None, e.name)) for group in groups]


def _alike(groups: Iterable[list[Entry]], key: Callable[[Entry], Hashable]) -> list[list[Entry]]:
    """Divides each group by `key`, and keeps the parts that have several members."""
    parts = []
    for group in groups:
        by_key = defaultdict(list)
        for entry in group:
            try:
                by_key[key(entry)].append(entry)
            except OSError:  # encoding reports the files that cannot be read
                continue
        parts += [part for part in by_key.values() if len(part) > 1]
    return parts


def _size(entry: Entry) -> int:
    if isinstance(entry.image, Path):
        return entry.image.stat().st_size
    return getattr(entry.image, "size", 0)


def _glimpse(entry: Entry) -> bytes:
    if not isinstance(entry.image, Path):
        return b""
    with entry.image.open("rb", buffering=0) as file:
        file.seek(file.seek(0, os.SEEK_END) // 2)
        return file.read(_GLIMPSE_BYTES)


def _digest(entry: Entry) -> bytes:
    assert entry.image is not None
    data = entry.image.read_bytes() if isinstance(entry.image, Path) else entry.image()
    return hashlib.sha256(data).digest()
