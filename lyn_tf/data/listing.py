"""What a reader found in its files, before images are looked for and splits are settled."""

import re
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from lyn_tf.core.errors import LynError
from lyn_tf.data.packed import Packed
from lyn_tf.data.records import Skipped
from lyn_tf.data.verdicts import Label, Verdict

MAX_ANNOTATION_LENGTH = 10_000
MAX_LINE_LENGTH = 1_000_000

_SPLIT_WORDS = {
    **dict.fromkeys(("train", "training", "restval"), "train"),
    **dict.fromkeys(("val", "valid", "validation", "validate", "dev", "eval"), "val"),
    **dict.fromkeys(("test", "testing", "evaluation"), "test"),
}


class Unrecognised(LynError):
    """A file holds no annotations in a known format, which in a folder is no fault."""


class NoLabels(LynError):
    """The data was read, but has no labels for this task. It may have some for another."""


class OtherLabels(LynError):
    """The data has labels that are, or may be, not those that were asked for."""


@dataclass(slots=True)
class Entry:
    """An image as the annotations name it. `folder` is where they say that it lies."""

    name: str
    place: str
    folder: str = ""
    split: str | None = None
    group: str | None = None
    aliases: tuple[str, ...] = ()
    image: Path | Callable[[], bytes] | None = None
    texts: list[str] = field(default_factory=list)
    absent: list[str] = field(default_factory=list)
    features: Callable[[], np.ndarray] | None = None
    sidecars: tuple[str, ...] = ()


@dataclass(frozen=True)
class TypedLists:
    """The texts that may each list several tags, from which the sign between tags is decided.

    `expected` says that their place suggests lists, and `one_a_row` that images take several rows.
    """

    texts: list[str]
    expected: bool
    one_a_row: bool = False
    parts: tuple["TypedLists", ...] = ()  # if these are the texts of several files

    def __add__(self, other: "TypedLists") -> "TypedLists":
        larger = max(self, other, key=lambda typed: len(typed.texts))
        parts = (*(self.parts or (self,)), *(other.parts or (other,)))
        return TypedLists(self.texts + other.texts, larger.expected, larger.one_a_row, parts)


@dataclass
class Listing:
    """Entries in the order of their first mention. `ordered` says that this order is a file's.

    A format that holds one kind of annotation sets `task`, and one with its own folder `home`.
    """

    format: str
    ordered: bool = True
    task: str | None = None
    home: Path | None = None
    entries: list[Entry] = field(default_factory=list)
    skipped: list[Skipped] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    left_out: Counter[Verdict] = field(default_factory=Counter)
    typed: TypedLists | None = None
    labels_from: str | None = None
    people: set[str] = field(default_factory=set)  # the names of faces
    canned: set[str] = field(default_factory=set)  # descriptions that proved to be a camera's
    _known: dict[tuple[str, str], Entry] = field(default_factory=dict)

    def add(
        self,
        name: str,
        texts: Iterable[Label],
        place: str,
        *,
        folder: str = "",
        split: str = "",
        group: str = "",
        alias: str = "",
        image: Path | Callable[[], bytes] | None = None,
    ) -> Entry | None:
        """Adds annotations to an image, which may have been mentioned before."""
        if not isinstance(image, Path):
            name = name.strip().replace("\\", "/").removeprefix("./")
        if not name:
            self.skipped.append(Skipped(place, "no image is named"))
            return None
        entry = self._known.get((folder, name))
        if entry is None:
            entry = self._known[folder, name] = Entry(name, place, folder)
            self.entries.append(entry)
        elif _differ(image, entry.image):  # a packed picture's name may be that of many
            assert isinstance(image, Packed)
            name = f"{image.digest}/{name}"
            return self.add(
                name, texts, place, folder=folder, split=split, group=group, image=image
            )
        entry.image = entry.image or image
        if alias and alias != name and alias not in entry.aliases:
            entry.aliases += (alias,)
        if group := group.strip():
            if entry.group not in (None, group):
                raise LynError(
                    f"{place}: {name!r} is in the groups {entry.group!r} and {group!r}; "
                    "give each image one value of --group-column"
                )
            entry.group = group
        if split.strip():
            self.assign(entry, _split(split, place), place)
        for label in texts:
            text, verdict = (label, None) if isinstance(label, str) else label
            if len(text) > MAX_ANNOTATION_LENGTH:
                raise LynError(
                    f"{place}: an annotation has {len(text):,} characters, over the limit of "
                    f"{MAX_ANNOTATION_LENGTH:,}; shorten it, or look for an unclosed quote"
                )
            if "\0" in text:  # JSON can hold it, but no text file, table or XMP can
                text = text.replace("\0", " ")
            if not text.isascii():  # JSON can hold half of a character, which UTF-8 cannot
                text = re.sub("[\ud800-\udfff]", "\ufffd", text)
            text = text.strip()
            if verdict is None and text:
                entry.texts.append(text)
            elif verdict is None:
                self.skipped.append(Skipped(f"{place} ({name})", "empty annotation"))
            elif text:
                self.left_out[verdict] += 1
                if verdict is Verdict.ABSENT:
                    entry.absent.append(text)
        return entry

    def assign(self, entry: Entry, split: str, place: str) -> None:
        """Puts an image in a split. One that is put in two would leak, so that is refused."""
        if entry.split not in (None, split):
            raise LynError(
                f"{place}: {entry.name!r} is in both {entry.split} and {split}; "
                "keep all of an image's annotations in one split"
            )
        entry.split = split

    def merge(self, other: "Listing", *, split: str | None, folder: str, prefix: str) -> None:
        """Takes in another file's entries, with what that file's name and place say of them."""
        for entry in other.entries:
            name = entry.name if is_absolute(entry.name) else prefix + entry.name
            place = entry.folder or (folder if entry.image is None else split or "")
            group, image = entry.group or "", entry.image
            merged = self.add(
                name, entry.texts, entry.place, folder=place, group=group, image=image
            )
            assert merged is not None
            merged.aliases = merged.aliases or entry.aliases
            merged.absent += entry.absent
            if given := entry.split or split:
                self.assign(merged, given, entry.place)
        self.task = self.task or other.task
        if other.typed:
            self.typed = self.typed + other.typed if self.typed else other.typed
        self.take_remarks(other)

    def count_labelled(self) -> int:
        return sum(bool(entry.texts) for entry in self.entries)

    def take_remarks(self, other: "Listing") -> None:
        self.skipped += other.skipped
        self.left_out += other.left_out
        self.people |= other.people
        self.canned |= other.canned
        self.notes += [note for note in other.notes if note not in self.notes]


def _differ(one: object, other: object) -> bool:
    return isinstance(one, Packed) and isinstance(other, Packed) and one.digest != other.digest


def is_absolute(name: str) -> bool:
    """Whether a name is a full path on any system, or an address."""
    return re.match(r"/|[A-Za-z]+:/", name) is not None


def split_named(word: str) -> str | None:
    """The split that a word such as `Validation` or `train2017` means."""
    return _SPLIT_WORDS.get(word.strip().lower().rstrip("0123456789"))


def split_in(name: str) -> str | None:
    """The one split that a file's name has as a word: `trainImages`, but not `contest`."""
    found = {split_named(word) for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+", name)} - {None}
    return found.pop() if len(found) == 1 else None


def lines_of(text: str, path: Path) -> list[str]:
    """Splits at `\\n` alone: the other line separators of Unicode belong to the text."""
    lines = text.split("\n")
    if max(map(len, lines)) > MAX_LINE_LENGTH:
        number = next(n for n, line in enumerate(lines, 1) if len(line) > MAX_LINE_LENGTH)
        raise LynError(
            f"{path}, line {number}: longer than the limit of {MAX_LINE_LENGTH:,} characters; "
            "put one record on each line"
        )
    return lines


def _split(word: str, place: str) -> str:
    if split := split_named(word):
        return split
    raise LynError(
        f"{place}: the split {word[:40]!r} is not train, val or test; "
        "change it, or name another column with --split-column"
    )
