"""Pairs pictures with the files of their names: `a.jpg` with `a.txt` or `a.jpg.txt`."""

import re
import unicodedata
from collections import defaultdict
from functools import cache, cached_property, lru_cache
from pathlib import Path

from lyn_tf.data.images import (
    IMAGE_SUFFIXES,
    RAW_SUFFIXES,
    UNREAD_SUFFIXES,
    is_image_folder,
    is_text_folder,
    stem_of,
    walk,
)
from lyn_tf.data.listing import Listing, Unrecognised, split_in, split_named
from lyn_tf.data.records import Skipped

_NOT_SIDECARS = re.compile(r"(readme|licen[cs]e)\b.*|notes|classes|labels|train|val|valid|test")
_DUPLICATE = re.compile(r"_\d\d(?=\.\w+$)")  # darktable's second edit of a.jpg is a_01.jpg.xmp


class Pairs:
    """`files` maps the name of each picture that has such files to their paths."""

    def __init__(self, folder: Path, suffixes: tuple[str, ...], images: str | None) -> None:
        self.home = Path(images or folder)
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
    def pictures(self) -> list[str]:
        """The names of all pictures, with or without files."""
        start = len(str(self.home)) + 1
        return sorted(path[start:] for path in walk(self.home, IMAGE_SUFFIXES))

    def path(self, name: str) -> str:
        return f"{self.home}/{name}"

    @cached_property
    def _unread(self) -> list[str]:
        return list(walk(self.home, UNREAD_SUFFIXES))

    @cached_property
    def raw_twins(self) -> dict[str, list[str]]:
        """For each picture with a raw file of its name, that file's own files: `a.cr2.xmp`."""
        raws = [path for path in self._unread if path.lower().endswith(RAW_SUFFIXES)]
        by_stem = {file.rpartition(".")[0]: file for file in self._all} if raws else {}
        found: dict[str, list[str]] = defaultdict(list)
        for raw in raws:
            found[raw.rpartition(".")[0]] += filter(None, [by_stem.get(raw)])
        stems = ((name, self.path(stem_of(name))) for name in self.pictures if raws)
        return {name: found[stem] for name, stem in stems if stem in found}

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
        stems = {file: file.rpartition(".")[0] for file in self._all if file not in self.paired}
        unread = self._unread if stems else []
        told = {*unread, *(path.rpartition(".")[0] for path in unread)}
        pictures = set(map(self.path, self.pictures)) if stems else set()
        return [
            Skipped(file, "no image has this file's name")
            for file, stem in stems.items()
            if _DUPLICATE.sub("", stem) not in pictures
            if stem not in told and not _NOT_SIDECARS.fullmatch(stem.rpartition("/")[2].lower())
        ]


class Folder:
    """What a folder's readers share, so that each finds the work of those before it."""

    def __init__(self, path: Path, images: str | None) -> None:
        self.pairs = cache(lambda suffixes: Pairs(path, suffixes, images))
        self.listings: dict[Path, Listing] | None = None  # of its files, once they are read
        self.refused: list[Unrecognised] = []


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
