"""A run's training images, to be searched from any new image."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
import tensorflow as tf

from lyn_tf.methods.caption_vectors import caption_vectors
from lyn_tf.methods.centres import groups_of_alike
from lyn_tf.pretrained.features import Features
from lyn_tf.runs import Run
from lyn_tf.runs.weights import Arrays, arrays_of, assign, by_path, prefixed, under
from lyn_tf.transfer.projection import Projection

_EMBEDDED_AT_ONCE = 4096
WORDS_WEIGHT = 2.0  # against 1 for the picture


class TrainingIndex:
    """Searches exactly, in stock ops: in the space of r(·), or if `frozen` in the encoder's."""

    def __init__(
        self,
        run: Run,
        projection: Projection,
        *,
        frozen: bool = False,
        images: np.ndarray | None = None,
        words: Sequence[Sequence[int]] | None = None,
    ) -> None:
        """`images` are the numbers of those to keep, if not all.

        With each one's `words`, an image is also found by how well they suit the new image.
        """
        self._embed = projection.initial if frozen else projection
        self.examples, vectors = run.training_examples, run.training_vectors()
        if images is not None:
            self.examples, vectors = [self.examples[image] for image in images], vectors[images]
        starts = range(0, len(vectors), _EMBEDDED_AT_ONCE)
        parts = [self._embed(np.array(vectors[at : at + _EMBEDDED_AT_ONCE])) for at in starts]
        known = np.concatenate(parts)
        if words is not None:
            known += WORDS_WEIGHT * caption_vectors(known, words)
        self._known = tf.Variable(known, trainable=False)
        self.variables = [self._known, *(weight.value for weight in projection.weights)]

    def __len__(self) -> int:
        return self._known.shape[0]

    def nearest(self, vector: tf.Tensor, k: int) -> tuple[tf.Tensor, tf.Tensor]:
        """The scores (without `words`, cosines) and numbers of at most the k nearest, [B, k]."""
        cosines = tf.matmul(self._embed(vector), self._known, transpose_b=True)
        return tuple(tf.math.top_k(cosines, min(k, len(self))))

    def search(self, features: Features, k: int) -> tuple[np.ndarray, np.ndarray]:
        chunks = features.chunks(max(1, min(256, 2**27 // len(self))))
        found = [self.nearest(features.vectors(chunk), k) for chunk in chunks]
        return np.concatenate([part[0] for part in found]), np.concatenate([p[1] for p in found])


class CentreIndex(TrainingIndex):
    """Holds and finds only the centres of groups of alike images. `groups` has each image's."""

    def __init__(
        self, run: Run, projection: Projection, images: np.ndarray, words: Sequence[Sequence[int]]
    ) -> None:
        super().__init__(run, projection, images=images, words=words)
        known = self._known.numpy()
        self.groups = groups_of_alike(known)
        centres = tf.math.unsorted_segment_mean(known, self.groups, self.groups.max() + 1)
        self._known = self.variables[0] = tf.Variable(centres, trainable=False)


@lru_cache(1)  # so that a predictor and its export hold one copy
def load_projection(run: Run) -> Projection:
    """r(·) at the run's best epoch. Where nothing is borrowed, it only standardizes."""
    weights = under("projection", run.best())
    projection = Projection(*weights["hidden_kernel"].shape)
    assign(by_path(projection), weights)
    return projection


def untrained_projection(features: Features) -> Arrays:
    """What `best.npz` holds of r(·) for a method that does not train one."""
    return prefixed("projection", arrays_of(by_path(Projection.of(features, 1))))
