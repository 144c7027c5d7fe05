"""Keeps the training features on a GPU, so that a batch need only name its images."""

import tensorflow as tf

from lyn_tf.pretrained.features import Features

# TensorFlow does not tell a device's free memory, so this is what any current GPU can spare.
RESIDENT_BYTES = 2 * 2**30


class ResidentFeatures:
    """A copy of `features` in variables. Under a strategy, each replica has its own."""

    def __init__(self, features: Features) -> None:
        batch = features.batch(range(len(features)))
        self._parts = {
            name: tf.Variable(part, trainable=False) for name, part in batch._asdict().items()
        }

    def vectors(self, indices: tf.Tensor) -> tf.Tensor:
        return tf.gather(self._parts["vector"], indices)

    def complete(self, batch: dict[str, tf.Tensor]) -> dict[str, tf.Tensor]:
        """Adds the features of the images and neighbors that a batch names."""
        rest = {name: part for name, part in batch.items() if name != "neighbors"}
        own = {name: tf.gather(part, batch["image"]) for name, part in self._parts.items()}
        return rest | own | {"neighbor_vectors": self.vectors(batch["neighbors"])}


def fits(features: Features) -> bool:
    """Whether the features, padded to the most regions, are within the budget."""
    sizes = (features.load(index).nbytes for index in range(len(features)))
    return all(size * len(features) <= RESIDENT_BYTES for size in sizes)
