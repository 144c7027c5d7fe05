"""Works out which files of a folder hold the annotations, and which split each one is."""

import dataclasses
import re
from collections.abc import Callable, Collection
from functools import cached_property
from pathlib import Path

from lyn_tf.core.errors import LynError
from lyn_tf.core.textfiles import read_text
from lyn_tf.data.images import (
    UNREAD_SUFFIXES,
    is_text_folder,
    stem_of,
    subfolders,
    unread_note,
    walk,
)
from lyn_tf.data.listing import Listing, Unrecognised, lines_of, split_in
from lyn_tf.data.pairing import Pairs
from lyn_tf.data.readers import (
    awa,
    corel,
    cub,
    flickr,
    parquet,
    photo_library,
    picture_files,
    read_file,
    sidecars,
    tag_folders,
    yolo,
)
from lyn_tf.data.readers.tag_lists import LINES, notes_on, separator_of
from lyn_tf.data.reading import Reading
from lyn_tf.data.records import SPLITS
from lyn_tf.data.split_names import plainly_a_split, splits_named

_TAG_SETS = (awa, corel, cub)
_TABLES = (
    ".json",
    ".jsonl",
    ".ndjson",
    ".csv",
    ".tsv",
    ".parquet",
    ".xlsx",
    ".xlsm",
    ".xls",
    ".ods",
)
_SUFFIXES = (*_TABLES, ".txt", ".token", ".mat", ".xml")
_MOST_TOLD = 5
_METADATA = ("metadata.jsonl", "metadata.csv", "metadata.parquet")
# What COCO and Flickr8k ship beside their captions, and the names of rows of features.
_OTHER_FILES = re.compile(
    r"(person_keypoints|stuff|panoptic|image_info)_.*\.json|(readme|licen[cs]e|~\$).*"
    r"|.*\.lemma\.token\.txt|(crowdflower|expert)annotations\.txt|.*\.names\.txt"
    r"|.*class-descriptions.*\.csv|dataset_(infos?|dict)\.json",
    re.IGNORECASE,
)


def read_path(path: Path, reading: Reading) -> Listing:
    if listing := _read_tag_set(path, reading):
        return listing
    if path.is_file() and path.suffix.lower() != ".txt" and yolo.CLASS_FILES.fullmatch(path.name):
        path = path.parent
    listing = _read(path, reading)
    if not listing.typed or reading.list_separator:
        return listing
    # Each of several files was cut by its own sign. If they differ, that of all decides.
    notes, separator = notes_on(listing.typed), separator_of(listing.typed)
    if any(separator_of(part) != separator for part in listing.typed.parts):
        listing = _read(path, dataclasses.replace(reading, list_separator=separator or LINES))
    listing.notes[:0] = notes
    return listing


def _read(path: Path, reading: Reading) -> Listing:
    if path.is_dir():
        return _Folder(path, reading).read()
    listing = read_file(path, reading)
    if listing.format == flickr.FORMAT:
        _apply_split_lists(listing, path.parent, reading)
    return listing


def _read_tag_set(path: Path, reading: Reading) -> Listing | None:
    """A set of several files, given as its folder, one of those files, or the folder above."""
    if path.is_dir():
        found = [(reader, path) for reader in _TAG_SETS if reader.matches(path)]
        if not found and not any(walk(path, _TABLES, 0)):
            found = [(r, sub) for sub in subfolders(path) for r in _TAG_SETS if r.matches(sub)]
    else:
        homes = [path.parent, path.parent / "CUB_200_2011"]
        homes += [path.parent.parent] if path.parent.name == "attributes" else []
        readers = [reader for reader in _TAG_SETS if path.name in reader.FILES]
        found = [(reader, home) for home in homes for reader in readers if reader.matches(home)]
    if len(found) > 1:
        names = ", ".join(str(home) for _, home in found[:5])
        raise LynError(f"{path} has several data sets ({names}); give the path of one")
    if not found:
        return None
    reader, home = found[0]
    listing: Listing = reader.read(home, reading)
    listing.home = home
    return listing


class _Folder:
    """The places in a folder where labels may be. Each method gives None if it has none."""

    def __init__(self, path: Path, reading: Reading) -> None:
        self.path, self.reading = path, reading
        self._refused: list[Unrecognised] = []
        self._strays: list[Listing] = []  # labelme's and VOC's files whose pictures are elsewhere

    def read(self) -> Listing:
        """Tries the kind that --labels-from names, and then each in its turn."""
        turns: list[tuple[str, Callable[[], Listing | None]]] = [
            ("tables", self.metadata),
            ("text", self.mostly_text),
            ("tables", self.tables),
            ("text", self.text),
            ("annotations", self.annotations),
        ]
        named = [*turns, ("xmp", self.labelled_library), ("folders", self.folders)]
        asked = self.reading.labels_from
        for kind, reader in [
            *(pair for pair in named if pair[0] == asked),
            *turns,
            ("", self.unsure),
        ]:
            if listing := reader():
                listing.labels_from = kind or (
                    "folders" if listing.format == tag_folders.FORMAT else "xmp"
                )
                break
        else:
            raise self._nothing_found()
        if asked not in (None, listing.labels_from):
            listing.notes.append(f"{self.path} has no labels in {asked}, so others are read.")
        listing.home = listing.home or self.path
        listing.notes += [f"Not read: {error}" for error in self._refused[:_MOST_TOLD]]
        if not asked and listing.labels_from != "xmp" and self._xmp.files:
            listing.notes.append(
                f"XMP sidecars that are not read: {len(self._xmp.paired):,}. "
                "To read them in place of these labels, give --labels-from xmp."
            )
        return listing

    @cached_property
    def _texts(self) -> Pairs:
        return Pairs(self.path, sidecars.SUFFIXES, self.reading.images)

    @cached_property
    def _annotations(self) -> Pairs:
        return Pairs(self.path, picture_files.SUFFIXES, self.reading.images)

    @cached_property
    def _xmp(self) -> Pairs:
        return Pairs(self.path, photo_library.SUFFIXES, self.reading.images)

    def metadata(self) -> Listing | None:
        files = [
            path for path in map(Path, walk(self.path, _METADATA, 2)) if path.name in _METADATA
        ]
        return _read_metadata(self.path, files, self.reading) if files else None

    def mostly_text(self) -> Listing | None:
        return self.text() if self._texts.cover_most_pictures() else None

    def text(self) -> Listing | None:
        return sidecars.read(self._texts, self.path, self.reading) if self._texts.files else None

    def tables(self) -> Listing | None:
        found = self._tables
        if not found:
            return None
        listing = _join(self.path, found)
        _apply_split_lists(listing, next(iter(found)).parent, self.reading)
        return listing

    @cached_property
    def _tables(self) -> dict[Path, Listing]:
        subs = subfolders(self.path)
        splits = splits_named({sub.name: 1 for sub in subs})
        homes = [
            sub
            for sub in subs
            if is_text_folder(sub.name) or plainly_a_split(sub.name) or sub.name in splits
        ]
        names = [name for home in (self.path, *homes) for name in walk(home, _SUFFIXES, 0)]
        names += walk(self.path / "data", (".parquet",), 1)
        paired = self._texts.paired | self._annotations.paired
        files = [Path(name) for name in names if name not in paired]
        features = Path(self.reading.features).resolve() if self.reading.features else None
        found = {}
        for file in _cocos_for_the_task(files, self.reading):
            if _OTHER_FILES.fullmatch(file.name) or file.resolve() == features:
                continue
            try:
                listing = read_file(file, self.reading)
            except Unrecognised as error:
                self._refused += [error] * (file.suffix != ".txt")
                continue
            if listing.format in (picture_files.LABELME, picture_files.VOC):
                self._strays.append(listing)
            else:
                found[file] = listing
        return found

    def annotations(self) -> Listing | None:
        try:
            listing = picture_files.read(self._annotations, self.reading)
        except Unrecognised as error:
            self._refused.append(error)
            return None
        _ = self._tables
        for stray in self._strays:
            listing = listing or Listing(stray.format, ordered=False)
            listing.merge(stray, split=None, folder="", prefix="")
        return listing

    def library(self) -> Listing | None:
        return photo_library.read(self._xmp, self.reading) if self._xmp.pictures else None

    def labelled_library(self) -> Listing | None:
        listing = self.library()
        return listing if listing and _labelled(listing) else None

    def folders(self) -> Listing | None:
        listing = tag_folders.read(self._xmp)
        return listing if _labelled(listing) else None

    def unsure(self) -> Listing | None:
        """Any pictures may have keywords inside, and any lie in folders. Which is meant?"""
        library = self.library()
        if library and library.format == photo_library.WITH_SIDECARS:
            return library
        inside = _labelled(library) if library else 0
        folders = self.folders() if self.reading.task_entry.is_tagging else None
        if library and inside and not self._refused:
            if not folders or 2 * inside > len(library.entries) or tag_folders.are_albums(folders):
                return library
            raise LynError(
                f"{self.path}: {inside:,} of {len(library.entries):,} pictures have keywords "
                "inside, and the folders' names could be tags too; "
                "choose with --labels-from xmp or --labels-from folders"
            )
        if self._refused:
            other = "xmp" if inside else "folders" if folders else ""
            hint = f"; or pass it over with --labels-from {other}" if other else ""
            raise Unrecognised(f"{self._refused[0]}{hint}")
        if folders and tag_folders.are_albums(folders):
            raise LynError(
                f"{self.path}: no picture has keywords, and the folders are named like albums; "
                "to take their names as tags all the same, give --labels-from folders"
            )
        if library and not folders and (library.left_out or self._xmp.files):
            return library  # which has the cause
        return folders

    def _nothing_found(self) -> LynError:
        if self._refused:
            return self._refused[0]
        if not self._xmp.pictures and (unread := list(walk(self._xmp.home, UNREAD_SUFFIXES))):
            return LynError(f"{self.path}: {unread_note(unread)}")
        if not self._xmp.pictures and not self.reading.images:
            return LynError(
                f"{self.path}: found no annotations and no images; give a table or caption file, "
                "or if this holds a file for each image, the images' folder with --images"
            )
        could_be_tags = not self.reading.task_entry.is_tagging and self.folders()
        return LynError(
            f"{self.path}: found no annotations; give a table or caption file, "
            "or put a .txt file of the same name beside each image"
            + ", or give --task tags if keywords or the folders' names are tags"
            * bool(could_be_tags)
        )


def _labelled(listing: Listing) -> int:
    return sum(bool(entry.texts) for entry in listing.entries)


def _cocos_for_the_task(files: Collection[Path], reading: Reading) -> list[Path]:
    """COCO ships its objects beside its captions."""
    objects = {file for file in files if re.fullmatch(r"instances_.*\.json", file.name)}
    captions = {file for file in files if re.fullmatch(r"captions_.*\.json", file.name)}
    if reading.task_entry.is_tagging:
        others = captions if objects else set()
    else:
        others = objects if len(objects) < len([f for f in files if f.suffix != ".txt"]) else set()
    return [file for file in files if file not in others]


def _join(folder: Path, found: dict[Path, Listing]) -> Listing:
    """One file as it is, or several whose names each give a split."""
    if len(found) == 1:
        return next(iter(found.values()))
    names = {file: str(file.relative_to(folder)) for file in found}
    together = splits_named(dict.fromkeys(names.values(), 1))
    splits = {file: together.get(name) or split_in(name) for file, name in names.items()}
    are_shards = {listing.format for listing in found.values()} == {parquet.FORMAT} and all(
        re.search(r"\d{3}|part", file.stem) for file in found
    )
    is_told = None not in splits.values() or (are_shards and not any(splits.values()))
    if not is_told or len({file.with_suffix("") for file in found}) < len(found):
        raise LynError(
            f"{folder} has several files of annotations ({', '.join(list(names.values())[:5])}); "
            "give the path of each that you want, or keep one for each of train, val and test"
        )
    joined = Listing(next(iter(found.values())).format, ordered=False)
    for file, listing in found.items():
        split = splits[file]
        homes = [file.parent.name] if split_in(file.parent.name) and file.parent != folder else []
        homes += [file.stem, f"{split}", f"images/{split}", f"{split}_images"]
        homes += [
            sub.name for sub in subfolders(folder) if plainly_a_split(sub.name) == (split or "")
        ]
        home = next((name for name in homes if (folder / name).is_dir()), "")
        joined.merge(listing, split=split, folder=home, prefix="")
    return joined


def _read_metadata(folder: Path, files: list[Path], reading: Reading) -> Listing:
    """Hugging Face's layout: metadata names the images below it, and folders are splits."""
    if len({file.parent for file in files}) < len(files):
        raise LynError(f"{folder} has several metadata files in one folder; give the path of one")
    joined = Listing("image folder with metadata", ordered=len(files) == 1)
    for file in files:
        prefix = "".join(f"{part}/" for part in file.relative_to(folder).parts[:-1])
        joined.merge(read_file(file, reading), split=None, folder="", prefix=prefix)
    return joined


def _apply_split_lists(listing: Listing, folder: Path, reading: Reading) -> None:
    """Text files such as `Flickr_8k.trainImages.txt` or `val.txt` list a split's images."""
    if any(entry.split for entry in listing.entries):
        return
    entries = {stem_of(entry.name): entry for entry in listing.entries}
    entries |= {entry.name: entry for entry in listing.entries}
    lists = []
    for file in map(Path, walk(folder, (".txt",), 0)):
        if split := split_in(file.stem):
            lines = lines_of(read_text(file, reading.encoding), file)
            names = [line.strip().replace("\\", "/") for line in lines if line.strip()]
            listed = [entries[name] for name in names if name in entries]
            if listed:
                lists.append((file, split, listed))
    for file, split, listed in lists:
        for entry in listed:
            listing.assign(entry, split, str(file))
    if lists:
        files = [file.name for file, split, _ in sorted(lists, key=lambda x: SPLITS.index(x[1]))]
        listing.notes.append(f"The splits are from {', '.join(files)}.")
