"""Scores of regions for words. Words are packed in rows, and share their image's keys."""

from typing import Any

import tensorflow as tf

from lyn_tf.models.kernels import fused, move_rows, round_up

BLOCK = 8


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
        self._filled = self._real = None
        if differentiable:
            self._filled = tf.reshape(tf.sequence_mask(self.counts, most), [-1])
            self._real = tf.range(rows) < tf.size(image)

    def spread(self, rows: tf.Tensor) -> tf.Tensor:
        moved = move_rows(rows, self._sources, self._filled)
        return tf.reshape(moved, [*self._shape, _width(rows)])

    def pack(self, spread: tf.Tensor) -> tf.Tensor:
        rows = tf.reshape(spread, [self._shape[0] * self._shape[1], _width(spread)])
        return move_rows(rows, self._places, self._real)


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
    """weights · tanh(query + key), as [B, M, R].

    The tanh values would be the largest tensor of a step by far. So they are made for one image
    at a time, and made again for the gradient rather than kept.
    """
    images, most = tf.shape(queries)[0], tf.shape(queries)[1]
    used = round_up(counts, BLOCK)

    def padded(rows: tf.Tensor) -> tf.Tensor:
        return tf.pad(rows, [[0, most - tf.shape(rows)[0]], [0, 0]])

    def scores(queries: tf.Tensor, keys: tf.Tensor, weights: tf.Tensor) -> tf.Tensor:
        def one(image: tf.Tensor) -> tf.Tensor:
            return padded(fused(_scores, xla)(queries[image][: used[image]], keys[image], weights))

        return tf.map_fn(one, tf.range(images), fn_output_signature=queries.dtype)

    @tf.custom_gradient
    def with_gradient(queries: tf.Tensor, keys: tf.Tensor, weights: tf.Tensor) -> Any:
        def gradient(d_scores: tf.Tensor) -> Any:
            def one(image: tf.Tensor) -> Any:
                d_queries, d_keys, d_weights = fused(_gradients, xla)(
                    queries[image][: used[image]],
                    keys[image],
                    weights,
                    d_scores[image][: used[image]],
                )
                return padded(d_queries), d_keys, d_weights

            d_queries, d_keys, d_weights = tf.map_fn(
                one, tf.range(images), fn_output_signature=(queries.dtype,) * 3
            )
            return d_queries, d_keys, tf.reduce_sum(d_weights, 0)

        return scores(queries, keys, weights), gradient

    return (with_gradient if differentiable else scores)(queries, keys, weights)


def _scores(queries: tf.Tensor, keys: tf.Tensor, weights: tf.Tensor) -> tf.Tensor:
    return tf.reduce_sum(tf.tanh(queries[:, None] + keys) * weights, -1)


def _gradients(
    queries: tf.Tensor, keys: tf.Tensor, weights: tf.Tensor, d_scores: tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
    values = tf.tanh(queries[:, None] + keys)  # [M, R, units]
    weighted = d_scores[..., None] * values
    d_sums = d_scores[..., None] - weighted * values
    return (
        tf.reduce_sum(d_sums, 1) * weights,
        tf.reduce_sum(d_sums, 0) * weights,
        tf.reduce_sum(weighted, [0, 1]),
    )
