"""The linear tagger as a network, through which the encoder's last blocks can be trained."""

import numpy as np
import tensorflow as tf

from lyn_tf.models.base import Batch, ImageModel
from lyn_tf.tagging.losses import Loss, Targets
from lyn_tf.tagging.space import COMPONENTS
from lyn_tf.tagging.tagger import LinearTagger


class LinearTags(ImageModel):
    """It sees each picture by itself, without neighbors. `loss` is one of `tagging.losses`."""

    def __init__(self, *, words: int, width: int, loss: Loss, strength: float) -> None:
        super().__init__("linear_tags", words=words, width=width, units=min(COMPONENTS, width))
        self._tag_loss, self._strength = loss, strength
        self.center = self._weight("center", np.zeros(width), False)
        self.basis = self._weight("basis", np.zeros((width, self.units)), False)
        self.names = self._weight("names", np.zeros((width, words)), False)
        self.output_kernel = self._weight("output_kernel", np.zeros((self.units, words)))
        self.output_bias = self._weight("output_bias", np.zeros(words))
        self.built = True

    def copy_from(self, tagger: LinearTagger) -> None:
        space, weights = tagger.space, tagger.weights
        self.center.assign(space.mean)
        self.basis.assign(space.basis)
        self.names.assign(weights.trust * space.name_vectors)
        self.output_kernel.assign(weights.kernel)
        self.output_bias.assign(weights.bias)

    def tag_logits(self, vector: tf.Tensor) -> tf.Tensor:
        centered = tf.nn.l2_normalize(tf.cast(vector, tf.float32), 1) - self.center
        by_name = tf.nn.l2_normalize(centered, 1) @ self.names
        return self.logits(tf.nn.l2_normalize(centered @ self.basis, 1)) + by_name

    def call(self, inputs: Batch, training: bool = False) -> Batch:
        """An image has one label, that of `label_of`. Its first token takes the whole loss."""
        logits, labels = self.tag_logits(inputs["vector"]), inputs["labels"]
        values, slopes = tf.numpy_function(
            self._each_loss,
            [tf.stop_gradient(logits), labels[:, 0]],
            [tf.float32] * 2,
            stateful=False,
        )
        moved = tf.reshape(slopes, tf.shape(logits)) * (logits - tf.stop_gradient(logits))
        loss = tf.reshape(values, [-1]) + tf.reduce_sum(moved, 1)
        return {"loss": loss[:, None, None] * tf.one_hot(0, tf.shape(labels)[2])}

    def _each_loss(self, logits: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each picture's loss, and its gradient."""
        marked = np.zeros((len(labels), 1, 1 + 2 * self.words), bool)
        np.put_along_axis(marked, labels[:, None], True, 2)
        found = (
            self._tag_loss(row[None], Targets.of(*np.split(marks[:, 1:], 2, 1)), self._strength)
            for row, marks in zip(logits, marked, strict=True)
        )
        values, slopes = zip(*found, strict=True)
        return np.array(values, np.float32), np.concatenate(slopes).astype(np.float32)


def label_of(present: np.ndarray, absent: np.ndarray) -> list[int]:
    """The places of the true values in a row that has a true one first, then these two."""
    return np.flatnonzero(np.r_[True, present, absent]).tolist()
