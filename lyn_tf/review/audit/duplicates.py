"""Finds pictures that repeat another. Features propose the pairs, and their pixels decide."""

from collections.abc import Iterator, Sequence

import numpy as np
from PIL import Image
from scipy import fft, ndimage

from lyn_tf.core.console import progress
from lyn_tf.data import SPLITS, Example
from lyn_tf.data.previews import preview
from lyn_tf.review.audit.finding import Finding
from lyn_tf.tags.linear.ops import unit

CANDIDATES = 3  # nearest others of each picture
LEAST_COSINE, LEAST_CORRELATION = 0.6, 0.8
WITHIN_A_SPLIT = 0.5  # multiplies the score, because such a copy flatters no evaluation
_SIDE, _BLUR = 24, 2.0
_CROPS = (0.85, 0.81, 0.77, 0.73, 0.69)  # never the edge, where other pictures have the same frame
_SHIFTS = np.arange(-3, 3.1, 0.5)  # in pixels of the small copy
_WAVES = np.exp(2j * np.pi * np.outer(_SHIFTS, fft.fftfreq(_SIDE))).astype(np.complex64)


def duplicates(
    examples: Sequence[Example], points: np.ndarray, neighbors: np.ndarray
) -> Iterator[Finding]:
    """At most one finding a picture. Of a pair, it names the one that is held out or comes later.

    `points` are `centered` features. `neighbors` has each one's nearest others, padded with -1.
    """
    rank = [(SPLITS.index(example.split), example.name) for example in examples]
    first: dict[bytes, int] = {}
    pairs: dict[tuple[int, int], float] = {}
    for place in sorted(range(len(examples)), key=rank.__getitem__):
        if (original := first.setdefault(examples[place].content, place)) != place:
            pairs[original, place] = 1.0

    near = {
        (place, int(other))
        for place in first.values()
        for other in neighbors[place]
        if other >= 0 and points[place] @ points[other] >= LEAST_COSINE
    }
    wanted, outlines = sorted({place for pair in near for place in pair}), {}
    with progress("Comparing pictures", len(wanted)) as advance:
        for place in wanted:
            outlines[place] = _outlines(examples[place])
            advance(1)
    for one, other in sorted(near):
        if (correlation := _correlation(outlines[one], outlines[other])) >= LEAST_CORRELATION:
            one, other = sorted((one, other), key=rank.__getitem__)
            score = np.interp(correlation, [LEAST_CORRELATION, 1], [0.5, 1])
            pairs.setdefault((one, other), min(float(score), 0.99))

    found = (_finding(examples[one], examples[other], c) for (one, other), c in pairs.items())
    yield from {each.image: each for each in sorted(found, key=lambda f: f.score)}.values()


def _finding(original: Example, copy: Example, likeness: float) -> Finding:
    what = "is a copy of" if original.content == copy.content else "is nearly the same picture as"
    reason = f"It {what} {original.name}"
    if original.split == copy.split:
        reason, likeness = f"{reason}.", WITHIN_A_SPLIT * likeness
    else:
        reason += f", but is in the {copy.split} split and that one in {original.split}."
    return Finding("duplicate", copy.name, "", likeness, reason, original.name)


def _outlines(example: Example) -> np.ndarray:
    """A grid of unit length for each of some central crops, or zeros if it has no pixels.

    Each is a small gray copy less its blur, because any two sunsets agree in their smooth parts.
    """
    if (picture := preview(example, 4 * _SIDE)) is None:
        return np.zeros((len(_CROPS), _SIDE, _SIDE), np.float16)
    gray, size, rows = picture.convert("F"), np.array(picture.size), []
    for kept in _CROPS:
        box = (*size * (1 - kept) / 2, *size * (1 + kept) / 2)
        small = np.asarray(gray.resize((_SIDE, _SIDE), Image.Resampling.BILINEAR, box))
        rows.append((small - ndimage.gaussian_filter(small, _BLUR)).ravel())
    has_detail = np.std(rows, 1, keepdims=True) > 0.1
    return (unit(np.array(rows)) * has_detail).astype(np.float16).reshape(-1, _SIDE, _SIDE)


def _correlation(one: np.ndarray, other: np.ndarray) -> float:
    """Of either picture with the best crop of the other, at the best of `_SHIFTS` on each axis."""
    ours, theirs = fft.fft2(np.stack([one, other]).astype(np.float32), norm="ortho")
    products = np.concatenate([ours * theirs[0].conj(), theirs * ours[0].conj()])
    return float((_WAVES @ products @ _WAVES.T).real.max())
