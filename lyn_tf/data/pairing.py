"""Pairs pictures with the files of their names: `a.jpg` with `a.txt` or `a.jpg.txt`."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from functools import cache, cached_property, lru_cache
from pathlib import Path

from lyn_tf.data.exports import Exports, exports_among
from lyn_tf.data.images import (
    IMAGE_SUFFIXES,
    UNREAD_SUFFIXES,
    is_image_folder,
    is_raw_name,
    is_text_folder,
    raw_twins,
    slashed,
    stem_of,
    walk,
)
from lyn_tf.data.listing import Entry, Listing, Unrecognised, split_in, split_named
from lyn_tf.data.records import Skipped

_NOT_SIDECARS = re.compile(r"(readme|licen[cs]e)\b.*|notes|classes|labels|train|val|valid|test")
_DUPLICATE = re.compile(r"_\d{2,3}(?=\.\w+$)")  # darktable's second edit of a.jpg is a_01.jpg.xmp


class Pairs:
    """`files` maps the name of each picture that has such files to their paths.

    Those of its raw file, as `a.cr2.txt`, come last.
    """

    def __init__(self, folder: Path, suffixes: tuple[str, ...], images: str | None) -> None:
        self.home = Path(images or folder)
        self._top = slashed(self.home)
        self._all = list(walk(folder, suffixes))
        by_key = defaultdict(list)
        for file in self._all:
            place, _, name = file[len(str(folder)) + 1 :].rpartition("/")
            by_key[_key(place, name.rpartition(".")[0])].append((file, _split(place)))

        self.files: dict[str, list[str]] = {}
        apart = {}
        for name in self.pictures if by_key else ():
            place, _, file = name.rpartition("/")
            key, split = _key(place, file), _split(place)
            found = by_key.get(stem_of(key), []) + by_key.get(key, [])
            for raw in self.raw_files.get(name, ()):
                found += by_key.get(_key(place, raw.rpartition("/")[2]), [])
            parent = self.path(name).rpartition("/")[0]
            if beside := [path for path, _ in found if path.rpartition("/")[0] == parent]:
                self.files[name] = beside
            elif found:
                apart[name] = [path for path, own in found if not split or own in (None, split)]
        self.paired = {file for files in self.files.values() for file in files}
        for name, files in apart.items():  # a file beside its picture belongs to no other
            if free := [file for file in files if file not in self.paired]:
                self.files[name] = free
        self.paired.update(file for name in apart for file in self.files.get(name, ()))

    @cached_property
    def _names(self) -> list[str]:
        return sorted(path[len(self._top) + 1 :] for path in walk(self.home, IMAGE_SUFFIXES))

    @cached_property
    def pictures(self) -> list[str]:
        """The names of all pictures, with or without files."""
        twins = {raw for raws in self.raw_files.values() for raw in raws}
        return [name for name in self._names if name not in twins]

    @cached_property
    def raw_files(self) -> dict[str, list[str]]:
        """For each picture with raw files of its name, their names."""
        found = defaultdict(list)
        for raw, picture in raw_twins(self._names).items():
            found[picture].append(raw)
        return dict(found)

    @cached_property
    def duplicates(self) -> dict[str, list[str]]:
        """For each picture of which darktable keeps further edits, the files of those."""
        strays = [file for file in self._all if file not in self.paired]
        owners = {self.path(name): name for name in self.pictures} if strays else {}
        owners |= {self.path(raw): name for name, raws in self.raw_files.items() for raw in raws}
        found = defaultdict(list)
        for file in strays:
            if name := owners.get(_DUPLICATE.sub("", file.rpartition(".")[0])):
                found[name].append(file)
        return dict(found)

    def path(self, name: str) -> str:
        return f"{self._top}/{name}"

    def cover_most_pictures(self) -> bool:
        return bool(self.files) and 2 * len(self.files) > len(self.pictures)

    def listing(self, format: str) -> Listing:
        """A listing of every picture, as yet without labels."""
        listing = Listing(format, ordered=False, home=self.home)
        for name in self.pictures:
            listing.add(name, (), self.path(name), image=Path(self.path(name)))
        return listing

    def orphans(self) -> list[Skipped]:
        """The files without a picture. Those of a picture that is not read go with its report."""
        known = self.paired.union(*self.duplicates.values())
        stems = {file: file.rpartition(".")[0] for file in self._all if file not in known}
        unread = list(walk(self.home, UNREAD_SUFFIXES)) if stems else []
        told = {*unread, *(path.rpartition(".")[0] for path in unread)}
        return [
            Skipped(file, "no image has this file's name")
            for file, stem in stems.items()
            if stem not in told and not _NOT_SIDECARS.fullmatch(stem.rpartition("/")[2].lower())
        ]


class Folder:
    """What a folder's readers share, so that each finds the work of those before it."""

    def __init__(self, path: Path, images: str | None) -> None:
        self.pairs = cache(lambda suffixes: Pairs(path, suffixes, images))
        self.listings: dict[Path, Listing] | None = None  # of its files, once they are read
        self.refused: list[Unrecognised] = []
        self._path = path

    @cached_property
    def exports(self) -> Exports:
        """What the JSON files of photo libraries' exports say, by the paths of their pictures."""
        return exports_among(walk(self._path, (".json",)))


def unite_raw_twins(listing: Listing, entries: Sequence[Entry]) -> None:
    """Gives what a table says of a raw file to the picture of its name, if there is one."""
    found = [(slashed(entry.image), entry) for entry in entries if isinstance(entry.image, Path)]
    folders = {path.rpartition("/")[0] or "." for path, _ in found if is_raw_name(path)}
    twins = raw_twins([path for each in folders for path in walk(each, IMAGE_SUFFIXES, 0)])
    twins = {slashed(Path(raw)): slashed(Path(twin)) for raw, twin in twins.items()}
    by_path, gone = dict(found), set()
    for path, entry in found:
        if not (twin := twins.get(path)):
            continue
        first, entry.image = by_path.setdefault(twin, entry), Path(twin)
        first.aliases += (entry.name,)
        if first is entry:
            entry.name = stem_of(entry.name) + entry.image.suffix
            continue
        first.texts += [text for text in entry.texts if text not in first.texts]
        first.absent += entry.absent
        first.group = first.group or entry.group
        if entry.split:
            listing.assign(first, entry.split, entry.place)
        gone.add(id(entry))
    listing.entries = [entry for entry in listing.entries if id(entry) not in gone]


def _key(place: str, name: str) -> str:
    return unicodedata.normalize("NFC", f"{_telling(place)}/{name}")


@lru_cache(maxsize=4096)
def _telling(place: str) -> str:
    """A path without folders that only part pictures from text, as `images/` and `captions/`."""
    return "/".join(
        part
        for part in place.split("/")
        if split_named(part) or not (is_image_folder(part) or is_text_folder(part))
    )


_split = lru_cache(maxsize=4096)(split_in)
