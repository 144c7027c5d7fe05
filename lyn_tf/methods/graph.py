"""A predictor whose answers come from one graph, in Python as in its export."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import numpy as np
import tensorflow as tf

from lyn_tf.core.console import progress
from lyn_tf.data.tasks import CAPTIONS
from lyn_tf.methods.prediction import Prediction, predictions_from
from lyn_tf.pretrained.features import Features, ImageBatch

T = TypeVar("T")


class GraphPredictor:
    kind = CAPTIONS.kind
    variables: list[tf.Variable]  # all that `serve` reads, which its export must hold

    def __init__(self, width: int, images_at_once: int) -> None:
        self._images_at_once, self._images = images_at_once, image_specs(width)
        self._serve = tf.function(self.serve, self._images, autograph=False)

    def serve(self, *images: tf.Tensor) -> dict[str, tf.Tensor]:
        """From `vector`, `regions` and `region_mask` to labels and `scores`, in stock ops."""
        raise NotImplementedError

    def predict(self, features: Features) -> list[Prediction]:
        serve = self._serve.get_concrete_function()
        parts = in_threads(
            "Predicting",
            lambda chunk: predictions_from(serve(*tensors(features, chunk))),
            list(features.chunks(self._images_at_once)),
        )
        return [prediction for part in parts for prediction in part]


def in_threads(title: str, work: Callable[[range], T], chunks: Sequence[range]) -> list[T]:
    """While one thread is in Python or in small ops, another's products keep the cores busy."""
    results = []
    threads = ThreadPoolExecutor(min(4, (os.cpu_count() or 1) + 1))
    try:
        with progress(title, sum(map(len, chunks))) as advance:
            for chunk, result in zip(chunks, threads.map(work, chunks), strict=True):
                results.append(result)
                advance(len(chunk))
    finally:
        threads.shutdown(cancel_futures=True)
    return results


def image_specs(width: int) -> list[tf.TensorSpec]:
    """Of `tensors`. Features are cast there, so that a function is traced once for any type."""
    return [
        tf.TensorSpec([None, width]),
        tf.TensorSpec([None, None, width]),
        tf.TensorSpec([None, None], tf.bool),
    ]


def tensors(features: Features, images: Sequence[int]) -> tuple[tf.Tensor, ...]:
    vector, regions, mask = map(tf.constant, features.batch(images))
    return tf.cast(vector, tf.float32), tf.cast(regions, tf.float32), mask


def image_batch(images: Sequence[tf.Tensor]) -> dict[str, tf.Tensor]:
    return dict(zip(ImageBatch._fields, images, strict=True))


def padded(labels: Sequence[Sequence[Sequence[int]]]) -> np.ndarray:
    """Each image's labels, as [B, G, T]."""
    longest = max(len(label) for own in labels for label in own)
    table = np.zeros((len(labels), max(map(len, labels)), max(longest, 1)), np.int32)
    for rows, own in zip(table, labels, strict=True):
        for row, label in zip(rows, own, strict=False):
            row[: len(label)] = label
    return table
