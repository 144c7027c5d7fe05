"""Says when a tag needs no more answers."""

import numpy as np

from lyn_tf.review.state import LIKELY

GOOD_F1 = 0.92
FEWEST_REJECTED = 10  # With fewer, the model has not been shown where the tag ends.
_NEGLIGIBLE = 0.1  # Confidences below this are too high, and their sum grows with the collection.


def is_settled(confidences: np.ndarray, having: int, rejected: int) -> bool:
    """Whether taking the likely pictures, and no others, can be expected to give a `GOOD_F1`.

    Args:
        confidences: those of the pictures that are still open.
        having: the pictures that have the tag.
        rejected: those for which it was rejected in a grid.
    """
    likely = confidences[confidences >= LIKELY]
    right = having + likely.sum()
    wrong = np.minimum(confidences, 1 - confidences)[confidences > _NEGLIGIBLE].sum()
    is_good = wrong < 1 or 2 * right / (2 * right + wrong) >= GOOD_F1
    return bool(is_good and (rejected >= FEWEST_REJECTED or not len(likely)))
