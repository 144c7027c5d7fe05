"""The array operations of the linear tagger's forward pass, in NumPy.

That pass is written once. Training and review run it on these, so they need no TensorFlow. The
export and fine-tuning run it on `graph_ops`, which has the same names.
"""

import numpy as np
from scipy import special
from threadpoolctl import threadpool_limits

# For an optimizer: its products are small, and NumPy's and SciPy's threads would spin and wait.
in_one_thread = threadpool_limits.wrap(limits=1, user_api="blas")
take, where, clip, sigmoid = np.ndarray.__getitem__, np.where, np.clip, special.expit
mean, norm, log_sum_exp = np.mean, np.linalg.norm, special.logsumexp
softmax = special.softmax
_TEETH = 16  # evenly spaced columns, which make a comb


def unit(rows: np.ndarray) -> np.ndarray:
    rows = np.asarray(rows, np.float32)
    return rows / np.sqrt(np.maximum(np.square(rows).sum(-1, keepdims=True), 1e-12))


def inner(rows: np.ndarray, others: np.ndarray) -> np.ndarray:
    return rows @ others.T


def largest(rows: np.ndarray, count: int) -> np.ndarray:
    """The places of each row's `count` largest values, in any order.

    Partitioning is slow, so of a long row it sees only the combs that have the highest maxima.
    """
    if count == 1:
        return rows.argmax(1)[:, None]
    if (combs := rows.shape[1] // _TEETH) < 4 * count:
        return np.argpartition(rows, -count, 1)[:, -count:]
    maxima = rows[:, : _TEETH * combs].reshape(len(rows), _TEETH, combs).max(1)
    places = (largest(maxima, count)[..., None] + combs * np.arange(_TEETH)).reshape(
        len(rows), count * _TEETH
    )
    rest = np.tile(np.arange(_TEETH * combs, rows.shape[1]), (len(rows), 1))
    places = np.concatenate([places, rest], 1)
    return np.take_along_axis(places, largest(np.take_along_axis(rows, places, 1), count), 1)
