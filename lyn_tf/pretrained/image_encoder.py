"""Runs an encoder over image files."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import numpy as np
import tensorflow as tf

from lyn_tf.pretrained.encoders import Encoder
from lyn_tf.pretrained.extraction import unreadable
from lyn_tf.pretrained.headers import DAMAGED
from lyn_tf.pretrained.keys import INT8
from lyn_tf.pretrained.pixels import decode
from lyn_tf.pretrained.transcoding import UnreadableImage, transcode

_FLOAT16_MAX = 65504.0
T = TypeVar("T")


def stored_form(rows: tf.Tensor) -> tf.Tensor:
    """Features as the store keeps them. The export rounds its own alike."""
    return tf.cast(tf.clip_by_value(rows, -_FLOAT16_MAX, _FLOAT16_MAX), tf.float16)


class ImageEncoder:
    """Runs an encoder over encoded images, in batches of one shape.

    For a few images it is quicker to run it `eagerly` than to make graphs.
    """

    def __init__(
        self, encoder: Encoder, *, xla: bool, batch_size: int | None = None, eagerly: bool = False
    ) -> None:
        key = encoder.key
        self.batch_size = batch_size or (64 if tf.config.get_visible_devices("GPU") else 8)
        self._shape = (self.batch_size, key.size, key.size, 3)
        self._decode: Any = lambda data: decode(data, key.size, key.resizing, True, key.fast)
        self._encode: Any = lambda pixels: stored_form(encoder.encode(tf.identity(pixels)))
        if not eagerly:
            traced = tf.function(self._decode, autograph=False)
            self._decode = traced.get_concrete_function(tf.TensorSpec([], tf.string))
            compiles = xla and key.precision != INT8
            self._encode = tf.function(self._encode, jit_compile=compiles, autograph=False)

    def __call__(self, loaders: Sequence[Callable[[], bytes]]) -> Iterator[np.ndarray | str]:
        """Gives each image's rows, or the reason why it cannot be read."""
        size = self.batch_size
        with ThreadPoolExecutor(min(size, os.cpu_count() or 1)) as pool:
            ahead = pool.map(self._pixels, loaders[:size])  # decoded while a batch is encoded
            for end in range(size, len(loaders) + size, size):
                images, ahead = list(ahead), pool.map(self._pixels, loaders[end : end + size])
                pixels = np.zeros(self._shape, np.float32)
                for place, image in enumerate(images):
                    if not isinstance(image, str):
                        pixels[place] = image
                for image, rows in zip(images, self._encode(pixels).numpy(), strict=False):
                    yield image if isinstance(image, str) else rows

    def _pixels(self, load: Callable[[], bytes]) -> np.ndarray | str:
        with tf.device("CPU"):
            return decode_or_explain(lambda data: self._decode(data).numpy(), load)


def decode_or_explain(use: Callable[[tf.Tensor], T], load: Callable[[], bytes]) -> T | str:
    """Hands an image's bytes to a graph that decodes them, or says why they are no image."""
    try:
        return use(tf.constant(transcode(load())))
    except UnreadableImage as error:
        return f"the file {error}"
    except tf.errors.InvalidArgumentError:
        return DAMAGED
    except OSError as error:
        return unreadable(error)
