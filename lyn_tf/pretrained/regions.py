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
