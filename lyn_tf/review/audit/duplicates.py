"""Lists the pictures that repeat another, exactly or nearly."""

from collections.abc import Iterator, Sequence

import numpy as np

from lyn_tf.data import SPLITS, Example
from lyn_tf.methods.likeness import alike_pairs
from lyn_tf.review.audit.finding import Finding

LEAST_CORRELATION = 0.8  # of the pixels; with less, it is another frame and no copy
WITHIN_A_SPLIT = 0.5  # multiplies the score, because such a copy flatters no evaluation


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

    searched = np.full_like(neighbors, -1)
    searched[list(first.values())] = neighbors[list(first.values())]
    for one, other, correlation in sorted(alike_pairs(examples, points, searched)):
        if correlation >= LEAST_CORRELATION:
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
