"""Reads the file or folder that a path names, or the research set that it belongs to."""

import dataclasses
from pathlib import Path

from lyn_tf.core.errors import LynError
from lyn_tf.data.images import UNREAD_SUFFIXES, subfolders, unread_note, walk
from lyn_tf.data.listing import Listing, NoLabels
from lyn_tf.data.pairing import Folder
from lyn_tf.data.readers import READERS, flickr, photo_library, read_as, tag_folders, yolo
from lyn_tf.data.readers.annotation_files import TABLES, apply_split_lists
from lyn_tf.data.readers.files import read_file
from lyn_tf.data.readers.tag_lists import LINES, notes_on, separator_of
from lyn_tf.data.reading import Reading

_MOST_TOLD = 5


def read_path(path: Path, reading: Reading) -> Listing:
    if listing := _read_set(path, reading):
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
        return _read_folder(path, reading)
    listing = read_file(path, reading)
    if listing.format == flickr.FORMAT:
        apply_split_lists(listing, path.parent, reading)
    return listing


def _read_set(path: Path, reading: Reading) -> Listing | None:
    """A set of several files, given as its folder, one of those files, or the folder above."""
    sets = [reader for reader in READERS if reader.form == "set"]
    if path.is_dir():
        found = [(reader, path) for reader in sets if reader.module.matches(path)]
        if not found and not any(walk(path, TABLES, 0)):
            found = [(r, sub) for sub in subfolders(path) for r in sets if r.module.matches(sub)]
    else:
        homes = [path.parent, path.parent / "CUB_200_2011"]
        homes += [path.parent.parent] if path.parent.name == "attributes" else []
        readers = [reader for reader in sets if path.name in reader.module.FILES]
        found = [(r, home) for home in homes for r in readers if r.module.matches(home)]
    if len(found) > 1:
        names = ", ".join(str(home) for _, home in found[:5])
        raise LynError(f"{path} has several data sets ({names}); give the path of one")
    if not found:
        return None
    reader, home = found[0]
    if listing := reader.read(Folder(home, reading.images), home, reading):
        listing.home = home
    return listing


def _read_folder(path: Path, reading: Reading) -> Listing:
    folder, asked = Folder(path, reading.images), reading.labels_from
    if not (listing := read_as("folder", folder, path, reading)):
        raise _nothing_found(folder, path, reading)
    if not (reading.needs_labels or reading.task_entry.is_tagging or listing.count_labelled()):
        listing.notes.append(
            f"{path} has no captions. To learn keywords or folders' names, give --task tags."
        )
    if asked not in (None, listing.labels_from):
        listing.notes.append(f"{path} has no labels in {asked}, so others are read.")
    listing.home = listing.home or path
    listing.notes += [f"Not read: {error}" for error in folder.refused[:_MOST_TOLD]]
    if not asked and listing.labels_from != "xmp" and (xmp := photo_library.pairs_in(folder)).files:
        listing.notes.append(
            f"XMP sidecars that are not read: {len(xmp.paired):,}. "
            "To read them in place of these labels, give --labels-from xmp."
        )
    return listing


def _nothing_found(folder: Folder, path: Path, reading: Reading) -> LynError:
    if folder.refused:
        return folder.refused[0]
    pairs = photo_library.pairs_in(folder)
    if not pairs.pictures and (unread := list(walk(pairs.home, UNREAD_SUFFIXES))):
        return LynError(f"{path}: {unread_note(unread)}")
    if not pairs.pictures and not reading.images:
        return LynError(
            f"{path}: found no annotations and no images; give a table or caption file, "
            "or if this holds a file for each image, the images' folder with --images"
        )
    could_be_tags = not reading.task_entry.is_tagging and tag_folders.read(folder, path, reading)
    return NoLabels(
        f"{path}: found no annotations; give a table or caption file, "
        "or put a .txt file of the same name beside each image"
        + ", or give --task tags if keywords or the folders' names are tags" * bool(could_be_tags)
        + ", or start from the tags' names with `lyn review` or --extra-tags"
        * reading.task_entry.is_tagging
    )
