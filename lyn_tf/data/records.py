"""What every reader gives."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np

from lyn_tf.core.errors import LynError

SPLITS = ("train", "val", "test")


def check_split(split: object) -> None:
    if split not in SPLITS:
        raise LynError(f"unknown split {split!r}: choose from {', '.join(SPLITS)}")


@dataclass(frozen=True, slots=True)
class Example:
    """An image and its annotations, with the text as it was read.

    `image` is a file, a loader of encoded bytes, or None where the data has no pictures.
    `features` loads the user's own floats in place of an image: [width] or [regions, width].
    `aliases` are other ids by which a results file may name the image, such as COCO's numbers.
    `sidecars` are the files of its own from which its annotations were read.
    `absent` are tags that the data says are not true of it. Any other tag is unknown, unless
    a reviewer said that the annotations are `complete`. `reviewed` are the tags that a reviewer
    was asked about, and `in_a_grid` those of them that could not be passed over.

    The hashes are empty until the example has been `identified`. `content` is that of the file's
    bytes and of any conversion that they need, or of the features. `rendering` is that of all that
    the encoder sees, and so ignores metadata. `picture` also stays through a turn and, in a
    collection, through a new save. `earlier` are the other hashes by which it has been known.
    """

    name: str
    split: str
    annotations: tuple[str, ...]
    image: Path | Callable[[], bytes] | None = None
    features: Callable[[], np.ndarray] | None = None
    aliases: tuple[str, ...] = ()
    content: bytes = b""
    absent: tuple[str, ...] = ()
    complete: bool = False
    reviewed: tuple[str, ...] = ()
    sidecars: tuple[str, ...] = ()
    rendering: bytes = b""
    picture: bytes = b""
    earlier: tuple[bytes, ...] = ()
    in_a_grid: tuple[str, ...] = ()

    @property
    def hashes(self) -> list[str]:
        """Each hash by which a run may remember it."""
        return [each.hex() for each in (self.picture, self.content, *self.earlier) if each]

    def read(self) -> bytes:
        """The encoded image. Raises OSError if it cannot be had."""
        if self.image is None:
            raise FileNotFoundError(f"{self.name} has no image")
        return self.image.read_bytes() if isinstance(self.image, Path) else self.image()


@dataclass(frozen=True, slots=True)
class Skipped:
    """Something that was left out: where it stands, and why."""

    place: str
    reason: str

    def as_error(self) -> LynError:
        return LynError(f"{self.place}: {self.reason}; mend it or leave it out")


@dataclass(frozen=True)
class Dataset:
    """`examples` have annotations and `unlabelled` have none. Both are sorted by name.

    `task` is set where the format holds only one kind of annotation, whatever was asked for.
    `hashed` are the splits among which a hash of each name divided the images.
    `labels_from` is the kind of labels that a folder gave, as the setting of that name calls it.
    `has_splits` is false if the data gave no image a split. `people` are the names that its files
    give to faces, and `wanted` the tags that are to be suggested in any case. `canned` are the
    descriptions that only the library as a whole shows to be a camera's.
    """

    source: str
    format: str
    examples: tuple[Example, ...]
    unlabelled: tuple[Example, ...] = ()
    skipped: tuple[Skipped, ...] = ()
    notes: tuple[str, ...] = ()
    task: str | None = None
    hashed: tuple[str, ...] = ()
    labels_from: str | None = None
    has_splits: bool = True
    people: tuple[str, ...] = ()
    wanted: tuple[str, ...] = ()
    canned: tuple[str, ...] = ()

    def split(self, name: str) -> list[Example]:
        return [example for example in self.examples if example.split == name]

    def holding(self, examples: Iterable[Example]) -> Self:
        """With these in place of its own, labelled or not."""
        ordered = sorted(examples, key=lambda example: example.name)
        labelled = tuple(example for example in ordered if example.annotations)
        others = tuple(example for example in ordered if not example.annotations)
        return replace(self, examples=labelled, unlabelled=others)
