"""Draws part of a data set, the same on every machine and whatever the order of its files."""

import dataclasses
import hashlib
import re
from collections.abc import Callable, Container
from fractions import Fraction

from lyn_tf.core.errors import LynError
from lyn_tf.data.records import SPLITS, Dataset, Example


def draw(*parts: object) -> float:
    """A number in [0, 1) that depends only on `parts`."""
    key = "\0".join(map(str, parts)).encode("utf-8", "surrogatepass")
    return (int.from_bytes(hashlib.blake2b(key, digest_size=8).digest()) >> 11) / 2**53


def select(
    dataset: Dataset,
    *,
    max_images: int | None,
    annotations_per_image: str | None,
    seed: int,
    max_train_images: int | None = None,
    first: Container[str] = (),
) -> Dataset:
    """Caps each split, and keeps some annotations (`"1"`, or `"20%"`) of each training image.

    A smaller selection is part of every larger one with the same seed. The images that are named
    in `first` are kept before any other.
    """
    examples = list(dataset.examples)
    if max_images is not None or max_train_images is not None:
        kept: set[str] = set()
        for split in SPLITS:
            names = [example.name for example in dataset.split(split)]
            names = sorted(names, key=lambda n: (n not in first, draw("cap", seed, n)))[:max_images]
            kept.update(names[:max_train_images] if split == "train" else names)
        examples = [example for example in examples if example.name in kept]
    if annotations_per_image is not None:
        count = _counter(annotations_per_image)
        examples = [
            _thinned(example, count(len(example.annotations)), seed)
            if example.split == "train"
            else example
            for example in examples
        ]
    return dataclasses.replace(dataset, examples=tuple(examples))


def _counter(wanted: str) -> Callable[[int], int]:
    """How many annotations to keep, given how many there are."""
    text = wanted.strip()
    if re.fullmatch(r"[0-9]{1,9}", text) and int(text) > 0:
        return lambda _: int(text)
    if match := re.fullmatch(r"([0-9]{1,3}(?:\.[0-9]{1,9})?) ?%", text):
        share = Fraction(match[1]) / 100
        if 0 < share <= 1:
            return lambda total: max(1, int(share * total + Fraction(1, 2)))
    raise LynError(
        f"--annotations-per-image takes a count such as 1 or a share such as 20%, not {wanted!r}"
    )


def _thinned(example: Example, count: int, seed: int) -> Example:
    drawn = sorted(example.annotations, key=lambda text: draw("text", seed, example.name, text))
    # What is known to be absent would give away the tags that were held back.
    return dataclasses.replace(example, annotations=tuple(drawn[:count]), absent=(), complete=False)
