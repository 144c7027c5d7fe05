"""Works out which files of a folder hold the annotations, and which split each one is."""

import re
from collections.abc import Collection
from pathlib import Path

from lyn_tf.core.errors import LynError
from lyn_tf.core.textfiles import read_text
from lyn_tf.data.images import is_text_folder, stem_of, subfolders, walk
from lyn_tf.data.listing import Listing, Unrecognised, lines_of, split_in
from lyn_tf.data.pairing import Folder
from lyn_tf.data.readers import parquet, picture_files, sidecars
from lyn_tf.data.readers.files import read_file
from lyn_tf.data.reading import Reading
from lyn_tf.data.records import SPLITS
from lyn_tf.data.split_names import plainly_a_split, splits_named

TABLES: tuple[str, ...] = (".json", ".jsonl", ".ndjson", ".csv", ".tsv", ".parquet")
TABLES += (".xlsx", ".xlsm", ".xls", ".ods")
_SUFFIXES = (*TABLES, ".txt", ".token", ".mat", ".xml")
_OF_ONE_PICTURE = (picture_files.LABELME, picture_files.VOC)
_METADATA = ("metadata.jsonl", "metadata.csv", "metadata.parquet")
# What COCO and Flickr8k ship beside their captions, and the names of rows of features.
_OTHER_FILES = re.compile(
    r"(person_keypoints|stuff|panoptic|image_info)_.*\.json|(readme|licen[cs]e|~\$).*"
    r"|.*\.lemma\.token\.txt|(crowdflower|expert)annotations\.txt|.*\.names\.txt"
    r"|.*class-descriptions.*\.csv|dataset_(infos?|dict)\.json",
    re.IGNORECASE,
)


def read_metadata(_: Folder, path: Path, reading: Reading) -> Listing | None:
    """Hugging Face's layout: metadata names the images below it, and folders are splits."""
    if not (files := [f for f in map(Path, walk(path, _METADATA, 2)) if f.name in _METADATA]):
        return None
    if len({file.parent for file in files}) < len(files):
        raise LynError(f"{path} has several metadata files in one folder; give the path of one")
    joined = Listing("image folder with metadata", ordered=len(files) == 1)
    for file in files:
        prefix = "".join(f"{part}/" for part in file.relative_to(path).parts[:-1])
        joined.merge(read_file(file, reading), split=None, folder="", prefix=prefix)
    return joined


def read_tables(folder: Folder, path: Path, reading: Reading) -> Listing | None:
    listings = _listings(folder, path, reading).items()
    if not (found := {file: own for file, own in listings if own.format not in _OF_ONE_PICTURE}):
        return None
    listing = _join(path, found)
    apply_split_lists(listing, next(iter(found)).parent, reading)
    return listing


def read_one_a_picture(folder: Folder, path: Path, reading: Reading) -> Listing | None:
    """The files beside their pictures, and labelme's and VOC's whose pictures are elsewhere."""
    pairs = folder.pairs(picture_files.SUFFIXES)
    if pairs.paired and not reading.text_column and _are_an_exports(pairs.paired, folder):
        return None
    try:
        listing = picture_files.read_pairs(pairs, reading)
    except Unrecognised as error:
        folder.refused.append(error)
        return None
    for stray in _listings(folder, path, reading).values():
        if stray.format in _OF_ONE_PICTURE:
            listing = listing or Listing(stray.format, ordered=False)
            listing.merge(stray, split=None, folder="", prefix="")
    return listing


def _are_an_exports(files: set[str], folder: Folder) -> bool:
    """Whether most are a photo library's sidecars, which are read with the rest of that."""
    return 2 * len(files & folder.exports.files) > len(files)


def _listings(folder: Folder, path: Path, reading: Reading) -> dict[Path, Listing]:
    """Reads, once, each file that may hold annotations and is not paired with a picture."""
    if folder.listings is not None:
        return folder.listings
    subs = subfolders(path)
    splits = splits_named({sub.name: 1 for sub in subs})
    homes = [
        s for s in subs if is_text_folder(s.name) or plainly_a_split(s.name) or s.name in splits
    ]
    names = [name for home in (path, *homes) for name in walk(home, _SUFFIXES, 0)]
    names += walk(path / "data", (".parquet",), 1)
    paired = folder.pairs(sidecars.SUFFIXES).paired | folder.pairs(picture_files.SUFFIXES).paired
    if any(name.lower().endswith(".json") and name not in paired for name in names):
        paired |= folder.exports.files
    features = Path(reading.features).resolve() if reading.features else None
    folder.listings = {}
    for file in _cocos_for_the_task([Path(name) for name in names if name not in paired], reading):
        try:
            if not _OTHER_FILES.fullmatch(file.name) and file.resolve() != features:
                folder.listings[file] = read_file(file, reading)
        except Unrecognised as error:
            folder.refused += [error] * (file.suffix != ".txt")
    return folder.listings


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


def apply_split_lists(listing: Listing, folder: Path, reading: Reading) -> None:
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
