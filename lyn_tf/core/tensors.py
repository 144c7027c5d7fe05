"""Small tensor helpers that keep a step fast: few distinct shapes, cheap gradients and draws."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import tensorflow as tf

Batch = dict[str, tf.Tensor]

ROWS = 64  # packed rows are padded to a multiple of this
_MASKS, _STRIDE = 509, 193  # primes, so that the images of a batch take different masks

# For code that has no Python branch on a tensor: AutoGraph would be most of the time of tracing it.
as_written = tf.autograph.experimental.do_not_convert


def round_up(count: tf.Tensor, multiple: int) -> tf.Tensor:
    """oneDNN and XLA generate code for each new shape, so sizes are kept to a few values."""
    return (count + multiple - 1) // multiple * multiple


def pad_rows(rows: tf.Tensor, multiple: int, value: tf.Tensor | int = 0) -> tf.Tensor:
    count = tf.shape(rows)[0]
    widths = [[0, round_up(count, multiple) - count]] + [[0, 0]] * (rows.shape.rank - 1)
    return tf.pad(rows, widths, constant_values=value)


def log_sum_exp(rows: tf.Tensor, shares: tf.Tensor | None = None) -> tf.Tensor:
    """Of each row, by way of its softmax, `shares`. oneDNN's is quicker than TensorFlow's exp."""
    shares = tf.nn.softmax(rows) if shares is None else shares
    return tf.reduce_max(rows, 1) - tf.math.log(tf.reduce_max(shares, 1))


def move_rows(rows: tf.Tensor, sources: tf.Tensor, real: tf.Tensor | None = None) -> tf.Tensor:
    """`tf.gather`, where the places that are `real` each take a different row.

    The other places are padding, which must not reach the loss. The gradient is then a gather too,
    several times quicker than the sum over repeated rows that `tf.gather` has to allow for.
    """

    @tf.custom_gradient
    def move(rows: tf.Tensor) -> Any:
        def gradient(d_moved: tf.Tensor) -> tf.Tensor:
            places = tf.cast(tf.where(real), tf.int32)
            targets = tf.gather(sources, places)
            place_of_row = tf.scatter_nd(targets, places[:, 0] + 1, tf.shape(rows)[:1])
            return tf.gather(tf.pad(d_moved, [[1, 0], [0, 0]]), place_of_row)

        return tf.gather(rows, sources), gradient

    return tf.gather(rows, sources) if real is None else move(rows)


class Dropout:
    """Stateless dropout that does not depend on how a batch is shared among replicas.

    Each use draws a pool of masks from the seed and from how many uses came before it. A row takes
    the mask that its key names. Gathering masks is also quicker than drawing one for every row.
    """

    def __init__(
        self, rate: float = 0.0, seed: tf.Tensor | None = None, places: tf.Tensor | None = None
    ) -> None:
        """`places` [B] says where each image stands in the batch of all replicas."""
        self._threshold = round(rate * 256) if seed is not None else 0
        self._seed, self._places = seed, places
        self._uses = 0

    @classmethod
    def of(cls, batch: dict[str, tf.Tensor], rate: float) -> "Dropout":
        return cls(rate, batch["seed"], batch["places"]) if rate else cls()

    def __call__(self, rows: tf.Tensor, keys: tf.Tensor) -> tf.Tensor:
        if not self._threshold:
            return rows
        self._uses += 1
        seed = self._seed + tf.constant([self._uses << 32, 0], tf.int64)
        # Drawing is the slow part, so each random number is split into four bytes.
        width = rows.shape[1]
        numbers = tf.random.stateless_uniform(
            [_MASKS, (width + 3) // 4], seed, None, None, tf.int32
        )
        draws = tf.reshape(tf.bitcast(numbers, tf.uint8), [_MASKS, -1])[:, :width]
        masks = tf.cast(draws >= self._threshold, rows.dtype) * (256 / (256 - self._threshold))
        return rows * tf.gather(masks, keys % _MASKS)

    def by_image(self, rows: tf.Tensor, image: tf.Tensor | None = None) -> tf.Tensor:
        """`image` is sorted, and may stop short of padded rows. By default an image has one row."""
        if not self._threshold:
            return rows
        if image is None:
            return self(rows, self._places)
        rank = tf.range(tf.size(image)) - tf.searchsorted(image, image)
        keys = tf.gather(self._places, image) * _STRIDE + rank
        return self(rows, tf.pad(keys, [[0, tf.shape(rows)[0] - tf.size(image)]]))


NO_DROPOUT = Dropout()


def look_up(texts: tf.Tensor, ids: Mapping[str, int]) -> tf.Tensor:
    """Each text's id, or -1. It needs no table, which a server would have to set up."""

    def hashed(strings: tf.Tensor | list[bytes]) -> tf.Tensor:
        return tf.strings.to_hash_bucket_fast(strings, 2**62)

    if not ids:
        return tf.fill(tf.shape(texts), -1)
    with tf.init_scope():
        keys = hashed([text.encode(errors="replace") for text in ids]).numpy()
    order, wanted = np.argsort(keys), hashed(texts)
    places = tf.minimum(tf.searchsorted(keys[order], wanted), len(keys) - 1)
    found = tf.gather(np.array(list(ids.values()), np.int32)[order], places)
    return tf.where(tf.gather(keys[order], places) == wanted, found, -1)
