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


def unit(rows: np.ndarray) -> np.ndarray:
    rows = np.asarray(rows, np.float32)
    return rows / np.sqrt(np.maximum(np.square(rows).sum(-1, keepdims=True), 1e-12))


def inner(rows: np.ndarray, others: np.ndarray) -> np.ndarray:
    return rows @ others.T


def largest(rows: np.ndarray, count: int) -> np.ndarray:
    """The places of each row's `count` largest values, in any order."""
    return rows.argmax(1)[:, None] if count == 1 else np.argpartition(rows, -count, 1)[:, -count:]
