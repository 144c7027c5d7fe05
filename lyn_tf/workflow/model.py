"""A run or an export, opened for prediction."""

import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

import numpy as np

from lyn_tf.datasets import Example, Skipped
from lyn_tf.errors import LynError

if TYPE_CHECKING:
    from lyn_tf.systems.protocol import Prediction

Input = str | os.PathLike[str] | bytes | np.ndarray
AT_ONCE = 64


class Backend(Protocol):
    @property
    def takes_features(self) -> bool: ...

    def __call__(self, examples: Sequence[Example]) -> "list[Prediction | Skipped]": ...


class Model:
    """What `load` gives."""

    def __init__(self, backend: Backend) -> None:
        self._backend = backend

    def predict(self, images: Iterable[Input], *, top: int | None = None) -> "list[Prediction]":
        """Gives each image's `captions` (or `tags`) and `scores`, best first: at most `top`.

        An image is a path or encoded bytes. A model trained with `features` takes arrays instead.
        """
        if isinstance(images, str | bytes | os.PathLike):
            raise LynError("`images` is a list: write predict([image])")
        examples = [_example(place, image) for place, image in enumerate(images)]
        predictions = []
        for result in each_prediction(self, examples, top):
            if isinstance(result, Skipped):
                raise LynError(f"{result.place}: {result.reason}; mend it or leave it out")
            predictions.append(result)
        return predictions


def each_prediction(
    model: Model, examples: Sequence[Example], top: int | None
) -> "Iterator[Prediction | Skipped]":
    """One result an example, as they are ready."""
    if top is not None and top < 1:
        raise LynError(f"--top must be at least 1, not {top}")
    backend = model._backend
    for example in examples:
        if backend.takes_features != (example.features is not None):
            wanted = "features (.npy, .npz or .tsv)" if backend.takes_features else "image files"
            raise LynError(f"{example.name}: this model takes {wanted}; give those instead")
    for start in range(0, len(examples), AT_ONCE):
        for result in backend(examples[start : start + AT_ONCE]):
            yield result if isinstance(result, Skipped) else result.first(top)


def _example(place: int, image: Input) -> Example:
    if isinstance(image, np.ndarray):
        return Example(f"array {place}", "", (), features=lambda: image)
    if isinstance(image, bytes):
        return Example(f"image {place}", "", (), lambda: image)
    return Example(os.fspath(image), "", (), Path(image))
