"""Animals with Attributes 1 and 2: a folder of images a class, and each class's attributes."""

from collections import defaultdict
from pathlib import Path

from lyn_tf.core.errors import LynError
from lyn_tf.data.images import find_images
from lyn_tf.data.listing import Listing
from lyn_tf.data.pairing import Folder
from lyn_tf.data.readers.numbered import class_tags, filled_lines, has_files, read_numbered
from lyn_tf.data.reading import Reading
from lyn_tf.data.records import Skipped

_MATRIX = "predicate-matrix-binary.txt"
_LISTS = {"train": "trainclasses.txt", "test": "testclasses.txt"}
FILES = ("classes.txt", "predicates.txt", _MATRIX, *_LISTS.values())


def matches(folder: Path) -> bool:
    return has_files(folder, _MATRIX)


def read(_: Folder, folder: Path, reading: Reading) -> Listing:
    classes = read_numbered(folder / "classes.txt", reading.encoding)
    predicates = read_numbered(folder / "predicates.txt", reading.encoding)
    tags = class_tags(folder / _MATRIX, classes, predicates, 0.5, reading.encoding)
    splits = _class_splits(folder, set(classes.values()), reading.encoding)
    images = defaultdict(list)
    for path in find_images(reading.images or folder):
        images[path.parent.name.replace(" ", "+")].append(path)

    listing = Listing("Animals with Attributes", ordered=False)
    listing.notes.append("An image has its class's attributes, and the test classes are unseen.")
    any_images = not images.keys().isdisjoint(classes.values())
    for key, name in classes.items():
        place, split = f"{folder / 'classes.txt'}, class {key}", splits.get(name, "")
        if not any_images:  # no file lists the images, so the class stands in for them
            listing.add(name, tags[key], place, split=split)
        elif name not in images:
            listing.skipped.append(Skipped(f"{place} ({name})", "no folder of this class's images"))
        for path in images.get(name, ()):
            listing.add(f"{name}/{path.name}", tags[key], place, split=split, image=path)
    return listing


def _class_splits(folder: Path, classes: set[str], encoding: str | None) -> dict[str, str]:
    splits: dict[str, str] = {}
    for split, file in _LISTS.items():
        for number, name in filled_lines(folder / file, encoding):
            place = f"{folder / file}, line {number}"
            if name not in classes:
                raise LynError(
                    f"{place}: classes.txt has no {name[:60]!r}; mend or remove the line"
                )
            if splits.setdefault(name, split) != split:
                raise LynError(f"{place}: {name!r} is in both train and test; keep it in one")
    return splits
