"""The built-in encoder: how much of each color there is, where, and which way its edges face.

It has no weights, so it needs no download. It suits the drawn scenes, not photographs.
"""

import itertools

import numpy as np
import tensorflow as tf

SIZE = 64
GRID = 4
_DIRECTIONS = 8
_ANGLES = np.arange(_DIRECTIONS) * 2 * np.pi / _DIRECTIONS
# The corners of the color cube, less white, which is the background.
_CORNERS = np.array(list(itertools.product([0, 1], repeat=3))[:-1], np.float32)


def encode(pixels: tf.Tensor) -> tf.Tensor:
    size, colors = pixels.shape[1], len(_CORNERS)
    rgb = pixels[..., None, :] / 255
    shares = tf.reduce_prod(_CORNERS * rgb + (1 - _CORNERS) * (1 - rgb), -1)  # [B, S, S, colors]
    shares = tf.nn.relu(2 * shares - 1)

    slopes = tf.image.sobel_edges(shares) / 4  # [B, S, S, colors, 2]
    strength = tf.norm(slopes, axis=-1, keepdims=True)
    facing = np.stack([np.sin(_ANGLES), np.cos(_ANGLES)]).astype(np.float32)
    agreement = tf.nn.relu(tf.tensordot(slopes / (strength + 1e-6), facing, 1))
    agreement = tf.square(tf.square(tf.square(tf.square(agreement))))
    edges = strength * agreement  # [B, S, S, colors, directions]

    y, x = np.meshgrid(*[np.linspace(-1, 1, size, dtype=np.float32)] * 2, indexing="ij")
    moments = shares[..., None] * np.stack([np.ones_like(x), x, y], -1)[:, :, None]
    maps = tf.reshape(tf.concat([moments, edges], -1), [-1, size, size, colors * (3 + _DIRECTIONS)])
    cell = max(1, size // GRID)
    cells = tf.nn.avg_pool2d(maps, cell, cell, "VALID")
    cells = tf.reshape(cells, [-1, (size // cell) ** 2, colors, 3 + _DIRECTIONS])
    rows = tf.concat([tf.reduce_mean(cells, 1, keepdims=True), cells], 1)

    # A place is told apart from an amount, and a shape from a size, by dividing.
    amount, place, edges = tf.split(rows, [1, 2, _DIRECTIONS], -1)
    outline = edges / (tf.reduce_sum(edges, -1, keepdims=True) + 1e-3)
    features = tf.concat([tf.sqrt(amount), place / (amount + 1e-3), outline], -1)
    return tf.reshape(features, [-1, rows.shape[1], colors * (3 + _DIRECTIONS)])
