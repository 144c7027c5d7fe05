"""One folder a tag. Folders inside those make a hierarchy, and those named like splits are such."""

import re
from pathlib import Path

from lyn_tf.core.errors import LynError
from lyn_tf.data.keywords import LEVELS
from lyn_tf.data.listing import Entry, Listing, OtherLabels, Unrecognised
from lyn_tf.data.pairing import Folder
from lyn_tf.data.readers import photo_library
from lyn_tf.data.reading import Reading
from lyn_tf.data.split_names import plainly_a_split, shared_depth, split_level
from lyn_tf.data.splitting import identical

_CONTAINER = re.compile(r"images?|imgs?|photos|pictures", re.IGNORECASE)
_NO_TAG = re.compile(r"un(labell?ed|tagged|sorted)", re.IGNORECASE)
_ALBUM = re.compile(r"(?<![\w.])(19|20)\d\d(\d{4})?(?![^\W_])|DCIM|\b\d{3}[A-Z_]{5}\b")


def read(folder: Folder, path: Path, reading: Reading) -> Listing | None:
    pairs = photo_library.pairs_in(folder)
    listing = pairs.listing("one folder a tag")
    level, splits = split_level(pairs.pictures)
    found = []
    for entry in listing.entries:
        folders = entry.name.split("/")[:-1]
        if splits:
            entry.split = splits.get("".join(folders[level : level + 1]))
            folders = folders[level + 1 :]
        folders = [name for name in folders if not _CONTAINER.fullmatch(name)]
        if folders and not any(map(_NO_TAG.fullmatch, folders)):
            found.append((entry, folders))

    shared = shared_depth([folders for _, folders in found])
    for entry, folders in found:
        if len(folders) > shared:
            entry.texts.append(LEVELS.join(folders[shared:]))
    if all(plainly_a_split(tag) for entry in listing.entries for tag in entry.texts):
        return None
    if splits:
        listing.notes.append(f"The splits are from the folders {', '.join(sorted(splits))}.")
    if count := _merge_copies(listing):
        listing.notes.append(f"Pictures in several folders, each with all their tags: {count:,}.")
    return listing


def read_keywords_or_folders(folder: Folder, path: Path, reading: Reading) -> Listing | None:
    """Any pictures may have keywords inside, and any lie in folders. Which is meant?"""
    pairs = photo_library.pairs_in(folder)
    if not pairs.pictures:
        return None
    library = photo_library.read_all(folder, reading)
    library.labels_from = "xmp"
    if library.format != photo_library.INSIDE:
        return library
    inside = library.count_labelled()
    folders = read(folder, path, reading) if reading.task_entry.is_tagging else None
    if folder.refused:
        other = "xmp" if inside else "folders" if folders else ""
        hint = f"; or pass it over with --labels-from {other}" if other else ""
        raise Unrecognised(f"{folder.refused[0]}{hint}")
    if not reading.needs_labels and (not folders or _are_albums(folders)):
        return library
    if not folders:  # a library without labels has the cause
        return (
            library if inside or library.left_out or pairs.files or folder.exports.files else None
        )
    if inside and (2 * inside > len(library.entries) or _are_albums(folders)):
        return library
    if inside:
        raise OtherLabels(
            f"{path}: {inside:,} of {len(library.entries):,} pictures have keywords "
            "inside, and the folders' names could be tags too; "
            "choose with --labels-from xmp or --labels-from folders"
        )
    if _are_albums(folders):
        raise LynError(
            f"{path}: no picture has keywords, and the folders are named like albums; "
            "to take their names as tags all the same, give --labels-from folders"
        )
    folders.labels_from = "folders"
    return folders


def _are_albums(listing: Listing) -> bool:
    """Whether the folders are mostly named for dates, or by a camera."""
    tags = {tag for entry in listing.entries for tag in entry.texts}
    return 2 * sum(bool(_ALBUM.search(tag)) for tag in tags) > len(tags)


def _merge_copies(listing: Listing) -> int:
    """Makes one entry of a split's identical files. Returns how many pictures had such copies."""
    gone, merged = set(), set()
    for group in identical([entry for entry in listing.entries if entry.texts]):
        firsts: dict[str | None, Entry] = {}
        for entry in group:
            first = firsts.setdefault(entry.split, entry)
            if entry.texts[0] not in first.texts:
                first.texts += entry.texts
                first.aliases += (entry.name,)
                gone.add(entry.name)
                merged.add(first.name)
    listing.entries = [entry for entry in listing.entries if entry.name not in gone]
    return len(merged)
