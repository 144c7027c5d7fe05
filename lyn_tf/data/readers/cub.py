"""CUB-200-2011: birds with attributes, marked for each image or as percentages for each class."""

import os
from collections import defaultdict
from pathlib import Path

from lyn_tf.core.errors import LynError
from lyn_tf.data.listing import Listing
from lyn_tf.data.pairing import Folder
from lyn_tf.data.readers.numbered import class_tags, filled_lines, has_files, look_up, read_numbered
from lyn_tf.data.reading import Reading

_OF_IMAGES = "image_attribute_labels.txt"
_OF_CLASSES = "class_attribute_labels_continuous.txt"
_CLASS_OF_IMAGE = "image_class_labels.txt"
_SPLIT_OF_IMAGE = "train_test_split.txt"
FILES = (
    *("images.txt", "classes.txt", "attributes.txt"),
    *(_OF_IMAGES, _OF_CLASSES, _CLASS_OF_IMAGE, _SPLIT_OF_IMAGE),
)
_SPLITS = {"1": "train", "0": "test"}
_TRUE_ABOVE = 50  # percent


def matches(folder: Path) -> bool:
    return has_files(folder, "images.txt", _SPLIT_OF_IMAGE)


def read(_: Folder, folder: Path, reading: Reading) -> Listing:
    encoding = reading.encoding
    images = read_numbered(folder / "images.txt", encoding)
    splits = read_numbered(folder / _SPLIT_OF_IMAGE, encoding)
    # The archive unpacks attributes.txt beside its folder.
    names = _find(folder, "attributes.txt", "..")
    labels = _find(folder, _OF_IMAGES) or _find(folder, _OF_CLASSES)
    if names is None or labels is None:
        raise LynError(
            f"{folder} is CUB-200-2011 without {_OF_IMAGES if names else 'attributes.txt'}; "
            f"copy that file from the archive into {folder / 'attributes'}"
        )
    attributes = read_numbered(names, encoding)

    listing = Listing("CUB-200-2011")
    if labels.name == _OF_IMAGES:
        tags = _image_tags(labels, attributes, encoding)
    else:
        classes = read_numbered(folder / "classes.txt", encoding)
        of_class = class_tags(labels, classes, attributes, _TRUE_ABOVE, encoding)
        path = folder / _CLASS_OF_IMAGE
        tags = {
            key: look_up(of_class, kind, "classes.txt", f"{path}, image {key}")
            for key, kind in read_numbered(path, encoding).items()
        }
        listing.notes.append(
            f"There is no {_OF_IMAGES}, so an image has its class's attributes, those above "
            f"{_TRUE_ABOVE}%. Scores do not compare with those on image-level labels."
        )
    for key, name in images.items():
        place = f"{folder / 'images.txt'}, image {key}"
        flag = look_up(splits, key, _SPLIT_OF_IMAGE, place)
        if flag not in _SPLITS:
            raise LynError(
                f"{folder / _SPLIT_OF_IMAGE}, image {key}: {flag[:40]!r} is neither 1 (train) "
                "nor 0 (test); mend it"
            )
        own = look_up(
            tags, key, _OF_IMAGES if labels.name == _OF_IMAGES else _CLASS_OF_IMAGE, place
        )
        listing.add(name, own, place, folder="images", split=_SPLITS[flag], alias=key)
    return listing


def _find(folder: Path, name: str, *others: str) -> Path | None:
    paths = (folder / home / name for home in ("attributes", ".", *others))
    return next(filter(os.path.isfile, paths), None)


def _image_tags(
    path: Path, attributes: dict[str, str], encoding: str | None
) -> dict[str, list[str]]:
    """A line is image, attribute, presence, certainty, time. Some have a stray sixth number."""
    tags: dict[str, list[str]] = defaultdict(list)
    for number, line in filled_lines(path, encoding):
        fields = line.split(None, 3)
        if len(fields) < 3 or fields[2] not in ("0", "1"):
            raise LynError(
                f"{path}, line {number}: expected an image's number, an attribute's, and 0 or 1, "
                f"not {line[:60]!r}; mend or remove the line"
            )
        own = tags[fields[0].lstrip("0")]
        if fields[2] == "1":
            own.append(look_up(attributes, fields[1], "attributes.txt", f"{path}, line {number}"))
    return dict(tags)
