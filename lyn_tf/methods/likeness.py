"""Finds pictures that show nearly the same. Features propose the pairs, and their pixels decide."""

import functools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from PIL import Image
from scipy import fft, ndimage, sparse
from scipy.cluster.hierarchy import DisjointSet
from scipy.sparse.csgraph import reverse_cuthill_mckee

from lyn_tf.core.console import progress
from lyn_tf.data import Example
from lyn_tf.data.previews import preview

CANDIDATES = 3  # nearest others that each picture is compared with, whatever comes of it
LEAST_COSINE = 0.6
# The least correlation of pixels at each of two cosines: a moving subject keeps its features.
_COSINES, _CORRELATIONS = (0.8, 0.9), (0.8, 0.6)
PLAIN_FROM = 0.5  # the share of a picture that has one tone, as the background of a drawing has
PLAIN_CORRELATION = 0.99  # with no shift or crop, which would make any two such pictures agree
_SIDE, _BLUR = 24, 2.0
_CROPS = (0.85, 0.81, 0.77, 0.73, 0.69)  # never the edge, where other pictures have the same frame
_SHIFTS = np.arange(-3, 3.1, 0.5)  # in pixels of the small copy
_WAVES = np.exp(2j * np.pi * np.outer(_SHIFTS, fft.fftfreq(_SIDE))).astype(np.complex64)
_KEPT = 20_000  # outlines in memory, of 6 kB each


class Outline(NamedTuple):
    grids: np.ndarray  # [crops, side, side], each of unit length, or zeros if it has no detail
    is_plain: bool


def centered(vectors: np.ndarray) -> np.ndarray:
    """Unit vectors, without what all of them have in common."""
    points = _scale_to_unit(np.array(vectors, np.float32))
    points -= points.mean(0)
    return _scale_to_unit(points)


def alike_pairs(
    examples: Sequence[Example], points: np.ndarray, neighbors: np.ndarray
) -> Iterator[tuple[int, int, float]]:
    """Gives pairs of places, each with the correlation of its pixels.

    `points` are `centered` features. `neighbors` has each one's nearest others, padded with -1.
    Beyond the first `CANDIDATES`, a neighbor is passed over if other pairs already lead to it, and
    the search ends once as many have differed. So the comparisons grow linearly with the pictures.
    """
    near = np.zeros(neighbors.shape, bool)
    for place, others in enumerate(neighbors):
        near[place] = (others >= 0) & (points[others] @ points[place] >= LEAST_COSINE)
    if not near.any():
        return
    links = near[near], (near.nonzero()[0], neighbors[near])
    order = reverse_cuthill_mckee(sparse.csr_array(links, (len(near), len(near))))
    order = order[near[order].any(1)]  # neighbors come together, while their outlines are kept

    outline = functools.lru_cache(_KEPT)(lambda place: _outline(examples[place]))
    joined = DisjointSet(range(len(examples)))
    with progress("Comparing pictures", len(order)) as advance:
        for place in order.tolist():
            misses = 0
            for rank, other in enumerate(neighbors[place, near[place]].tolist()):
                if misses == CANDIDATES:
                    break
                if rank >= CANDIDATES and joined.connected(place, other):
                    continue
                correlation = _correlation(outline(place), outline(other))
                if correlation >= np.interp(points[place] @ points[other], _COSINES, _CORRELATIONS):
                    joined.merge(place, other)
                    yield place, other, correlation
                else:
                    misses += 1
            advance(1)


def _outline(example: Example) -> Outline | None:
    """Small gray central crops, less their blur: any two sunsets agree in their smooth parts."""
    if (picture := preview(example, 4 * _SIDE)) is None:
        return None
    gray, size = picture.convert("F"), np.array(picture.size)
    boxes = ((*size * (1 - kept) / 2, *size * (1 + kept) / 2) for kept in _CROPS)
    smalls = (gray.resize((_SIDE, _SIDE), Image.Resampling.BILINEAR, box) for box in boxes)
    crops = np.stack([np.asarray(small) for small in smalls])
    rows = (crops - ndimage.gaussian_filter(crops, (0, _BLUR, _BLUR))).reshape(len(crops), -1)
    rows *= rows.std(1, keepdims=True) > 0.1
    is_plain = np.mean(np.abs(crops[0] - np.median(crops[0])) <= 2) >= PLAIN_FROM
    return Outline(_scale_to_unit(rows).astype(np.float16).reshape(crops.shape), bool(is_plain))


def _correlation(one: Outline | None, other: Outline | None) -> float:
    """Of either picture with the best crop of the other, at the best of `_SHIFTS`."""
    if one is None or other is None:
        return 0.0
    grids = np.stack([one.grids, other.grids]).astype(np.float32)
    if (one.is_plain or other.is_plain) and np.vdot(*grids[:, 0]) < PLAIN_CORRELATION:
        return 0.0
    ours, theirs = fft.fft2(grids, norm="ortho")
    products = np.concatenate([ours * theirs[0].conj(), theirs * ours[0].conj()])
    return float((_WAVES @ products @ _WAVES.T).real.max())


def _scale_to_unit(rows: np.ndarray) -> np.ndarray:
    """In place, since the rows may fill much of the memory."""
    rows /= np.sqrt(np.vecdot(rows, rows).clip(1e-12))[:, None]
    return rows
