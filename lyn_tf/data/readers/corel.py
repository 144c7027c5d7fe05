"""Corel5k: a file of words, and for each split lines of an image's id and its words' numbers."""

from pathlib import Path

from lyn_tf.core.errors import LynError
from lyn_tf.data.images import find_images
from lyn_tf.data.listing import Listing
from lyn_tf.data.pairing import Folder
from lyn_tf.data.readers.numbered import filled_lines, has_files, look_up
from lyn_tf.data.reading import Reading

_LABELS = {"train": "training_label", "test": "test_label"}
FILES = ("words", *_LABELS.values())


def matches(folder: Path) -> bool:
    return any(has_files(folder, name) for name in _LABELS.values())


def read(_: Folder, folder: Path, reading: Reading) -> Listing:
    lines = _lines(folder / "words", reading.encoding)
    if gap := next((n for n, (number, _) in enumerate(lines, 1) if number != n), None):
        raise LynError(
            f"{folder / 'words'}, line {gap}: empty, though a word's number is its line; "
            "remove the line, or put its word back"
        )
    words = {str(number): word for number, word in lines}
    files = {path.stem: path.name for path in find_images(reading.images or folder)}

    listing = Listing("Corel5k", ordered=False)
    for split, name in _LABELS.items():
        for number, line in _lines(folder / name, reading.encoding):
            place = f"{folder / name}, line {number}"
            image, *keys = line.split()
            if not image.isdecimal():
                raise LynError(
                    f"{place}: expected an image's id and its words' numbers with spaces between, "
                    f"not {line[:60]!r}; mend or remove the line"
                )
            tags = [look_up(words, key, "the file `words`", place) for key in keys]
            file = files.get(image, f"{image}.jpeg")
            listing.add(file, tags, place, split=split, alias=image)
    for entry in listing.entries:  # only now, so that an id in both splits is refused
        entry.folder = entry.split or ""
    return listing


def _lines(path: Path, encoding: str | None) -> list[tuple[int, str]]:
    if lines := list(filled_lines(path, encoding)):
        return lines
    raise LynError(f"{path} is empty; get the file again")
