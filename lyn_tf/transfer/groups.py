"""The tf.data pipeline that gathers each image with its own labels and its neighbors'."""

import functools
import math
from collections.abc import Callable, Iterator, Sequence

import numpy as np
import tensorflow as tf

from lyn_tf.pretrained.features import Features
from lyn_tf.pretrained.resident import ResidentFeatures
from lyn_tf.transfer.index import NOBODY, find_neighbors
from lyn_tf.transfer.projection import Projection

Label = int | Sequence[int]


class NeighborGroups:
    """Makes batches in which each image has its own labels and some of its neighbors'.

    A batch depends only on the seed, the step and `table`, and is a dictionary. With B images, G
    labels an image (the last N are the neighbors'), T tokens and R regions, it has `image` [B]
    (rows of `features`), `vector` [B, width], `regions` [B, R, width], `region_mask` [B, R],
    `labels` and `label_mask` [B, G, T], `neighbor_vectors` [B, N, width], and for stateless dropout
    `seed` [2] and `places` [B], each image's place in the batch of all replicas. An epoch's last
    batch is filled with images whose labels are masked.

    Args:
        features: [images, width] or [images, regions, width].
        labels: for each image its labels, at least one. A label is a class or a token sequence.
        neighbors: N. Each neighbor lends one of its labels, chosen anew at every step.
        batch_size: the images in a batch.
        seed: orders the images, and chooses the labels that are lent.

    Example:
        >>> features = np.array([[1.0, 0.0], [0.9, 0.1], [0.0, 1.0], [0.1, 0.9]])
        >>> NeighborGroups(features, [[0], [1], [2], [3]], neighbors=1).table.tolist()
        [[1], [0], [3], [2]]
    """

    def __init__(
        self,
        features: np.ndarray | Features,
        labels: Sequence[Sequence[Label]],
        *,
        neighbors: int = 4,
        batch_size: int = 32,
        seed: int = 0,
    ) -> None:
        self.features = (
            features if isinstance(features, Features) else Features.from_array(features)
        )
        self.neighbors, self.batch_size, self.seed = neighbors, batch_size, seed
        self._counts = np.array([len(own) for own in labels])
        if len(labels) != len(self.features) or not len(labels) or not self._counts.all():
            raise ValueError("`labels` must hold at least one label for each row of `features`")
        self._firsts = np.cumsum(self._counts) - self._counts
        sequences = [np.atleast_1d(label) for own in labels for label in own]
        self._lengths = np.array([len(sequence) for sequence in sequences])
        self._starts = np.cumsum(self._lengths) - self._lengths
        self._tokens = np.concatenate(sequences).astype(np.int32)
        self._order = functools.lru_cache(2)(self._shuffle)

        self.steps_per_epoch = math.ceil(len(labels) / batch_size)
        self.longest = int(self._lengths.max())
        self.epoch = 0
        # Where this is set, batches hold numbers, for its `complete` to turn into features.
        self.resident: ResidentFeatures | None = None

    @functools.cached_property
    def table(self) -> np.ndarray:
        """Each image's neighbors, [images, N]. Until it is set, those of the frozen features."""
        if not self.neighbors:
            return np.zeros((len(self.features), 0), np.int32)
        vectors = self.features.vectors(range(len(self.features)))
        embedded = Projection.of(self.features, 1).initial(vectors).numpy()
        return find_neighbors(embedded, self.neighbors, contents=self.features.contents)

    def dataset(
        self,
        steps: Callable[[], range] | None = None,
        replicas: Sequence[int] = (0,),
        replica_count: int = 1,
    ) -> tf.data.Dataset:
        """Each pass gives the batches of `steps()`, by default the current epoch's.

        Nothing is prefetched past the end of a pass, so a table that is swapped in between passes
        holds from the first batch of the next.
        """

        def batches() -> Iterator[dict[str, np.ndarray]]:
            first = self.epoch * self.steps_per_epoch
            for step in steps() if steps else range(first, first + self.steps_per_epoch):
                for replica in replicas:
                    yield self.batch(step, replica, replica_count)

        dataset = tf.data.Dataset.from_generator(batches, output_signature=self.signature())
        if steps is None:
            dataset = dataset.apply(tf.data.experimental.assert_cardinality(self.steps_per_epoch))
        # There is nothing to tune, and the end of a pass would wait for the tuning thread, which
        # sleeps twice as long each time: up to half of training's time.
        options = tf.data.Options()
        options.autotune.enabled = False
        return dataset.prefetch(2).with_options(options)

    def signature(self) -> dict[str, tf.TensorSpec]:
        width, dtype = self.features.width, self.features.load(0).dtype
        if self.resident:
            images = {"neighbors": tf.TensorSpec([None, self.neighbors], tf.int32)}
        else:
            images = {
                "vector": tf.TensorSpec([None, width], dtype),
                "regions": tf.TensorSpec([None, None, width], dtype),
                "region_mask": tf.TensorSpec([None, None], tf.bool),
                "neighbor_vectors": tf.TensorSpec([None, self.neighbors, width], dtype),
            }
        return images | {
            "image": tf.TensorSpec([None], tf.int32),
            "labels": tf.TensorSpec([None, None, None], tf.int32),
            "label_mask": tf.TensorSpec([None, None, None], tf.bool),
            "seed": tf.TensorSpec([2], tf.int64),
            "places": tf.TensorSpec([None], tf.int32),
        }

    def batch(self, step: int, replica: int = 0, replica_count: int = 1) -> dict[str, np.ndarray]:
        epoch, place = divmod(step, self.steps_per_epoch)
        places = np.arange(place * self.batch_size, (place + 1) * self.batch_size)
        draws = np.random.default_rng([self.seed, 3, step]).random((len(places), self.neighbors))
        share = np.array_split(np.arange(len(places)), replica_count)[replica]
        places, draws = places[share], draws[share]
        batch = self.gather(self._order(epoch)[places % len(self.features)], draws)
        batch["label_mask"][places >= len(self.features)] = False
        return batch | {"seed": np.array([self.seed, step]), "places": share.astype(np.int32)}

    def gather(self, images: np.ndarray, draws: np.ndarray) -> dict[str, np.ndarray]:
        """The groups of `images`. `draws` [B, N], from 0 to 1, choose each neighbor's label."""
        neighbors = self.table[images]
        slots = np.arange(self._counts[images].max())
        own = self._firsts[images, None] + slots
        borrowed = self._firsts[neighbors] + (draws * self._counts[neighbors]).astype(int)
        present = np.hstack([slots < self._counts[images, None], neighbors != NOBODY])
        chosen = np.hstack([own, borrowed]) * present
        lengths = self._lengths[chosen] * present
        positions = np.arange(lengths.max())
        mask = positions < lengths[..., None]
        labels = self._tokens[(self._starts[chosen][..., None] + positions) * mask] * mask

        text = {"image": images.astype(np.int32), "labels": labels, "label_mask": mask}
        neighbors = np.maximum(neighbors, 0)  # an empty place gets any image, and is masked
        if self.resident:
            return text | {"neighbors": neighbors}
        batch = self.features.batch(images)
        vectors = self.features.vectors(neighbors.ravel()) if self.neighbors else batch.vector[:0]
        vectors = vectors.reshape(*neighbors.shape, batch.vector.shape[1])
        return text | batch._asdict() | {"neighbor_vectors": vectors}

    def _shuffle(self, epoch: int) -> np.ndarray:
        return np.random.default_rng([self.seed, 2, epoch]).permutation(len(self.features))
