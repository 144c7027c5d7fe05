"""Tells whether a file that was saved anew still shows the same picture.

A *look* is a tiny copy. A turn, a mirror image, other tones and a moderate crop all match it.
"""

import itertools

import numpy as np
from PIL import Image

from lyn_tf.data import Example
from lyn_tf.data.previews import preview

SIDE = 20
ALIKE = 0.93  # the least correlation
_COMPARED = 12  # pixels a side
_PLAIN = 3.0  # levels of 255: with less variation there is no shape, or no colour, to compare
_LUMA = np.array([[0.299], [0.587], [0.114]], np.float32)
_SPANS = [
    (start, start + size)
    for size in (1.0, 0.9, 0.8, 0.7, 0.6)
    for start in np.arange(0, 1.001 - size, 0.05).tolist()
]


def look_of(example: Example) -> bytes | None:
    """None if the picture cannot be decoded."""
    image = preview(example, 4 * SIDE)
    return image.resize((SIDE, SIDE), Image.Resampling.BOX).tobytes() if image else None


def are_alike(earlier: bytes, later: bytes) -> bool:
    old, new = (Image.frombytes("RGB", (SIDE, SIDE), look) for look in (earlier, later))
    crops = np.stack([_part(old, *spans) for spans in itertools.product(_SPANS, _SPANS)])
    whole = _part(new, _SPANS[0], _SPANS[0])
    turns = np.stack([np.rot90(side, k) for side in (whole, whole[::-1]) for k in range(4)])
    if min(each.std((0, 1)).max() for each in (crops[0], whole)) < _PLAIN:
        return bool(np.abs(crops[0] - whole).mean() < _PLAIN)
    if min(each.std(2).mean() for each in (crops[0], whole)) < _PLAIN:
        crops, turns = crops @ _LUMA, turns @ _LUMA
    return bool((_unit(crops) @ _unit(turns).T).max() >= ALIKE)


def _part(image: Image.Image, across: tuple[float, float], down: tuple[float, float]) -> np.ndarray:
    left, right, top, bottom = (min(SIDE * share, SIDE) for share in (*across, *down))
    box = left, top, right, bottom
    return np.asarray(image.resize((_COMPARED,) * 2, Image.Resampling.BILINEAR, box), np.float32)


def _unit(images: np.ndarray) -> np.ndarray:
    rows = (images - images.mean((1, 2), keepdims=True)).reshape(len(images), -1)
    return rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-6)
