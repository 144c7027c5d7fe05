"""A system whose predictions come from one graph, in Python as in its export."""

from collections.abc import Sequence

import tensorflow as tf

from lyn_tf.console import progress
from lyn_tf.systems.protocol import Prediction, predictions_from
from lyn_tf.vision.features import Features


class GraphSystem:
    def __init__(self, width: int, images_at_once: int) -> None:
        self._images_at_once = images_at_once
        # Features are cast outside, so that each function is traced once whatever their type.
        self._images = [
            tf.TensorSpec([None, width]),
            tf.TensorSpec([None, None, width]),
            tf.TensorSpec([None, None], tf.bool),
        ]
        self._serve = tf.function(self.serve, self._images)

    def serve(
        self, vector: tf.Tensor, regions: tf.Tensor, region_mask: tf.Tensor
    ) -> dict[str, tf.Tensor]:
        raise NotImplementedError

    def predict(self, features: Features) -> list[Prediction]:
        predictions = []
        with progress("Predicting", len(features)) as advance:
            for chunk in features.chunks(self._images_at_once):
                predictions += predictions_from(self._serve(*tensors(features, chunk)))
                advance(len(chunk))
        return predictions


def tensors(features: Features, images: Sequence[int]) -> tuple[tf.Tensor, ...]:
    vector, regions, mask = map(tf.constant, features.batch(images))
    return tf.cast(vector, tf.float32), tf.cast(regions, tf.float32), mask
