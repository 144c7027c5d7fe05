"""Scores of regions for words. Words are packed in rows, and share their image's keys."""

import functools
from collections.abc import Callable
from typing import Any

import tensorflow as tf

from lyn_tf.core.tensors import move_rows, round_up

BLOCK = 8
_LIMIT = 21.0  # of a query or a key, so that exp(2q) exp(2k) fits in float32


class RowsByImage:
    """Moves rows that are sorted by image into [images, most rows of an image, …], and back.

    Rows past the last of `image` are padding: they come back as copies of some other row.
    """

    def __init__(
        self, image: tf.Tensor, images: tf.Tensor, rows: tf.Tensor, differentiable: bool
    ) -> None:
        self.counts = tf.math.unsorted_segment_sum(tf.ones_like(image), image, images)
        starts = tf.cumsum(self.counts, exclusive=True)
        most = round_up(tf.reduce_max(self.counts), BLOCK)
        self._shape = [images, most]
        self._sources = tf.reshape(tf.minimum(starts[:, None] + tf.range(most), rows - 1), [-1])
        places = image * most + tf.range(tf.size(image)) - tf.gather(starts, image)
        self._places = tf.pad(places, [[0, rows - tf.size(image)]])
        self._real_cells = self._real_rows = None
        if differentiable:
            self._real_cells = tf.reshape(tf.sequence_mask(self.counts, most), [-1])
            self._real_rows = tf.range(rows) < tf.size(image)

    def to_image_grid(self, rows: tf.Tensor) -> tf.Tensor:
        moved = move_rows(rows, self._sources, self._real_cells)
        return tf.reshape(moved, [*self._shape, _width(rows)])

    def pack(self, grid: tf.Tensor) -> tf.Tensor:
        rows = tf.reshape(grid, [self._shape[0] * self._shape[1], _width(grid)])
        return move_rows(rows, self._places, self._real_rows)


def _width(rows: tf.Tensor) -> tf.Tensor | int:
    return rows.shape[-1] or tf.shape(rows)[-1]


def additive_scores(
    queries: tf.Tensor,  # [B, M, units]; M is a multiple of BLOCK
    keys: tf.Tensor,  # [B, R, units]
    weights: tf.Tensor,  # [units]
    counts: tf.Tensor,  # [B], the queries of each image that are not padding
    xla: bool,
    differentiable: bool,
) -> tf.Tensor:
    """weights · tanh(query + key), as [B, M, R] in float32.

    The tanh values would be the largest tensor of a step by far. So they are made for one image at
    a time, and made again for the gradient rather than kept. Each costs one division, because
    tanh(q + k) = 1 − 2σ with σ = 1 / (1 + exp(2q) exp(2k)).
    """
    images, most = tf.shape(queries)[0], tf.shape(queries)[1]
    used = round_up(counts, BLOCK)

    def compiled(function: Callable[..., tf.Tensor]) -> Callable[..., tf.Tensor]:
        return _compiled(function) if xla else function

    def padded(rows: tf.Tensor) -> tf.Tensor:
        return tf.pad(rows, [[0, most - tf.shape(rows)[0]], [0, 0]])

    def scores(queries: tf.Tensor, keys: tf.Tensor, weights: tf.Tensor) -> tf.Tensor:
        def one(image: tf.Tensor) -> tf.Tensor:
            return padded(compiled(_scores)(queries[image][: used[image]], keys[image], weights))

        return tf.map_fn(one, tf.range(images), fn_output_signature=tf.float32)

    @tf.custom_gradient
    def with_gradient(queries: tf.Tensor, keys: tf.Tensor, weights: tf.Tensor) -> Any:
        def gradient(d_scores: tf.Tensor) -> Any:
            def one(image: tf.Tensor) -> Any:
                own, d = queries[image][: used[image]], d_scores[image][: used[image]]
                d_own, *others = compiled(_gradients)(own, keys[image], d)
                return padded(d_own), *others

            d_queries, d_keys, d_weights = tf.map_fn(
                one, tf.range(images), fn_output_signature=(tf.float32,) * 3
            )
            return d_queries * weights, d_keys * weights, tf.reduce_sum(d_weights, 0)

        return scores(queries, keys, weights), gradient

    queries, keys = (tf.cast(part, tf.float32) for part in (queries, keys))
    return (with_gradient if differentiable else scores)(queries, keys, weights)


@functools.cache
def _compiled(function: Callable[..., tf.Tensor]) -> Callable[..., tf.Tensor]:
    return tf.function(function, jit_compile=True, autograph=False)


def _sigma(first: tf.Tensor, second: tf.Tensor) -> tf.Tensor:
    first, second = (tf.exp(2 * tf.clip_by_value(x, -_LIMIT, _LIMIT)) for x in (first, second))
    return 1 / (1 + first[:, None] * second)


def _scores(queries: tf.Tensor, keys: tf.Tensor, weights: tf.Tensor) -> tf.Tensor:
    sums = tf.reshape(_sigma(queries, keys), [-1, weights.shape[0]]) @ weights[:, None]
    return tf.reduce_sum(weights) - 2 * tf.reshape(sums, [tf.shape(queries)[0], tf.shape(keys)[0]])


def _gradients(queries: tf.Tensor, keys: tf.Tensor, d_scores: tf.Tensor) -> tuple[tf.Tensor, ...]:
    """Of the queries and the keys, before `weights`, and of the weights.

    Each sum is written as a product, for which XLA has a much quicker kernel.
    """
    by_query, by_key = _sigma(queries, keys), _sigma(keys, queries)
    d_queries = d_scores[:, None] @ (by_query * (1 - by_query))
    d_keys = tf.transpose(d_scores)[:, None] @ (by_key * (1 - by_key))
    d_weights = tf.reduce_sum(d_scores) - 2 * tf.reduce_sum(d_scores[:, None] @ by_query, [0, 1])
    return 4 * d_queries[:, 0], 4 * d_keys[:, 0], d_weights
