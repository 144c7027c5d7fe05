"""A run or an export, opened for prediction."""

import io
import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, BinaryIO, Protocol

import numpy as np
from PIL import Image

from lyn_tf.core.console import say
from lyn_tf.core.errors import LynError
from lyn_tf.data import Example, Skipped
from lyn_tf.methods.prediction import Prediction
from lyn_tf.pretrained.transcoding import as_png

Input = str | os.PathLike[str] | bytes | BinaryIO | Image.Image | np.ndarray
AT_ONCE = 64


class Backend(Protocol):
    takes_features: bool

    @property
    def digest(self) -> str:
        """Changes with the weights and with the settings of decoding."""
        ...

    def __call__(self, examples: Sequence[Example]) -> list[Prediction | Skipped]: ...

    def embed(self, examples: Sequence[Example]) -> np.ndarray:
        """Raises an error that names the first example that cannot be read, as `score` does."""
        ...

    def score(self, examples: Sequence[Example], labels: Sequence[str]) -> np.ndarray: ...


class Model:
    """A run or an export that is ready to predict, embed and score. `load` makes one.

    Example:
        >>> (found,) = load("scenes").predict([Image.new("RGB", (64, 64), "red")], top=2)
        >>> len(found.captions)
        2
    """

    def __init__(self, backend: Backend) -> None:
        self._backend = backend

    def predict(self, images: Iterable[Input], *, top: int | None = None) -> list[Prediction]:
        """Captions or tags images.

        Args:
            images: paths, encoded bytes, files opened in binary mode, Pillow images, or arrays of
                pixels: [height, width] or [height, width, 3 or 4], of integers from 0 to 255 or
                floats from 0 to 1. A model trained with `features` takes arrays of those instead.
            top: the most results for each image. A model gives no more than its `beam_size`,
                and says so if that is fewer.

        Returns:
            One `Prediction` for each image.
        """
        predictions = []
        for result in each_prediction(self, self._examples(images, "predict"), top):
            if isinstance(result, Skipped):
                raise result.as_error()
            predictions.append(result)
        if predictions:
            tell_if_fewer(top, max(len(each.labels) for each in predictions), predictions[0].kind)
        return predictions

    def embed(self, images: Iterable[Input]) -> np.ndarray:
        """Gives each image's unit vector in r(·), the space in which neighbors are found.

        Args:
            images: as `predict` takes them.

        Returns:
            An array of [images, width].
        """
        examples = self._examples(images, "embed")
        parts = [self._backend.embed(examples[part]) for part in _parts(len(examples))]
        return np.concatenate(parts) if parts else np.zeros((0, 0), np.float32)

    def score(self, images: Iterable[Input], labels: Iterable[str]) -> np.ndarray:
        """Says how well each image's one label fits it. To score several, repeat the image.

        Args:
            images: as `predict` takes them.
            labels: one for each image.

        Returns:
            A score for each image, of the kind that `Prediction` has. An unknown tag gets 0.
        """
        examples, texts = self._examples(images, "score"), list(labels)
        if isinstance(labels, str) or len(texts) != len(examples):
            raise LynError(f"`labels` is a list with one for each image: give {len(examples):,}")
        parts = (self._backend.score(examples[part], texts[part]) for part in _parts(len(texts)))
        return np.concatenate([np.zeros(0, np.float32), *parts])

    def _examples(self, images: Iterable[Input], method: str) -> list[Example]:
        features, shape = self._backend.takes_features, list(getattr(images, "shape", ()))
        is_picture = not features and len(shape) == 3 and shape[-1] <= 4
        if is_picture or isinstance(images, str | bytes | os.PathLike | io.IOBase | Image.Image):
            raise LynError(f"`images` is a list: write {method}([image])")
        examples = [_example(f"image {n}", image, features) for n, image in enumerate(images)]
        _check_kind(self._backend, examples)
        return examples


def tell_if_fewer(top: int | None, most: int, kind: str) -> None:
    if top is not None and most < top:
        say(
            f"This model gave at most {most:,} {kind} an image, not {top:,}: "
            "for more, use or export its run with a larger --beam-size."
        )


def each_prediction(
    model: Model, examples: Sequence[Example], top: int | None, at_once: int = AT_ONCE
) -> Iterator[Prediction | Skipped]:
    """One result an example, as they are ready."""
    if top is not None and top < 1:
        raise LynError(f"--top must be at least 1, not {top}")
    _check_kind(model._backend, examples)
    for part in _parts(len(examples), at_once):
        for result in model._backend(examples[part]):
            yield result if isinstance(result, Skipped) else result.first(top)


def _check_kind(backend: Backend, examples: Sequence[Example]) -> None:
    for example in examples:
        if backend.takes_features != (example.features is not None):
            wanted = "features (.npy, .npz or .tsv)" if backend.takes_features else "image files"
            raise LynError(f"{example.name}: this model takes {wanted}; give those instead")


def _parts(count: int, size: int = AT_ONCE) -> Iterator[slice]:
    return (slice(start, start + size) for start in range(0, count, size))


def _example(name: str, image: Any, takes_features: bool) -> Example:
    if isinstance(image, str | os.PathLike):
        return Example(os.fspath(image), "", (), Path(image))
    if hasattr(image, "shape"):  # an array, or a tensor of any framework
        array = np.asarray(image)
        if takes_features or array.ndim < 2:
            return Example(name, "", (), features=lambda: array)
        image = _picture(name, array)
    if isinstance(image, Image.Image):
        image = as_png(image)
    data = (
        image.read() if hasattr(image, "read") and not isinstance(image, io.TextIOBase) else image
    )
    if not isinstance(data, bytes | bytearray | memoryview):
        raise LynError(f"{name} is a {type(image).__name__}: give a path, bytes or a picture")
    return Example(name, "", (), lambda: bytes(data))


def _picture(name: str, array: np.ndarray) -> Image.Image:
    scaled = np.round(array * (255.0 if array.dtype.kind in "fb" else 1.0))
    is_shaped = array.size and array.shape[2:] in ((), (1,), (3,), (4,))
    if not (is_shaped and scaled.min() >= 0 and scaled.max() <= 255):
        raise LynError(
            f"{name} is no picture: this model takes image files, or arrays of [height, width, 3] "
            "with integers from 0 to 255 or floats from 0 to 1"
        )
    return Image.fromarray(scaled.astype(np.uint8).squeeze(2 if array.shape[2:] == (1,) else ()))
