"""Pools an encoder's grid of outputs into the regions that a model sees."""

import math

import numpy as np
import tensorflow as tf

GRID = 7  # regions are pooled to at most GRID × GRID


def pooling(side: int) -> np.ndarray:
    """[regions, side × side]: the share that each place of the grid has in each region."""
    grid = min(side, GRID)
    cells = np.zeros((grid, side), np.float32)
    for cell in range(grid):
        cells[cell, cell * side // grid : math.ceil((cell + 1) * side / grid)] = 1
    cells /= cells.sum(axis=1, keepdims=True)
    return np.kron(cells, cells)


def rows_of(output: tf.Tensor) -> tf.Tensor:
    """The whole image is a transformer's class token, or else the mean of the regions."""
    width, whole = output.shape[-1], None
    if output.shape.rank == 3:
        side = math.isqrt(output.shape[1])
        extra = output.shape[1] - side * side
        whole = output[:, :1] if extra else None
        output = tf.reshape(output[:, extra:], [-1, side, side, width])
    side = output.shape[1]
    regions = tf.matmul(pooling(side), tf.reshape(output, [-1, side * side, width]))
    if whole is None:
        whole = tf.reduce_mean(regions, axis=1, keepdims=True)
    return tf.concat([whole, regions], axis=1)


def with_regions(rows: tf.Tensor, tokens: tf.Tensor) -> tf.Tensor:
    """Row 0 of `rows`, and then `tokens` of any shape, laid out in rows of that width."""
    size, width = math.prod(tokens.shape[1:]), rows.shape[2]
    flat = tf.pad(tf.reshape(tokens, [-1, size]), [[0, 0], [0, -size % width]])
    return tf.concat([rows[:, :1], tf.reshape(flat, [-1, math.ceil(size / width), width])], 1)


def tokens_in(regions: tf.Tensor, shape: tuple[int, ...]) -> tf.Tensor:
    """Undoes `with_regions`. Too few regions, as those of a refused input, are filled up."""
    size, flat = math.prod(shape), tf.reshape(regions, [tf.shape(regions)[0], -1])
    flat = tf.pad(flat[:, :size], [[0, 0], [0, tf.maximum(size - tf.shape(flat)[1], 0)]])
    return tf.reshape(tf.cast(flat, tf.float32), [-1, *shape])
