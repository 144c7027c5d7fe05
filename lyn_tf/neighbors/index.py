"""Each vector's nearest others by dot product: exact search or ScaNN, behind one function."""

import functools
import math
from collections.abc import Sequence
from types import ModuleType

import numpy as np
import tensorflow as tf

from lyn_tf.console import say
from lyn_tf.errors import LynError

NOBODY = -1  # fills a row when there are too few neighbors
SCANN_FROM = 20_000  # ScaNN's own advice: below this, exact search is the quicker
_TREE_NEEDS = 256  # ScaNN cannot train its quantizer on a handful of points


def find_neighbors(
    vectors: np.ndarray, count: int, index: str = "auto", contents: Sequence[object] | None = None
) -> np.ndarray:
    """Gives [len(vectors), count] row numbers, nearest first.

    A row is never its own neighbor. Rows with equal `contents` are copies of one picture: they are
    not each other's neighbors, and only the first is anyone else's.
    """
    if not np.isfinite(vectors).all():  # ScaNN would end the process without a word
        raise LynError("r(·) gave NaN or infinity: start again with a lower --learning-rate")
    first: dict[object, int] = {}
    originals = [
        first.setdefault(key, row) for row, key in enumerate(contents or range(len(vectors)))
    ]
    distinct, original_of = np.unique(originals, return_inverse=True)
    if len(distinct) < len(vectors):
        vectors = vectors[distinct]

    wanted = min(count + 1, len(vectors))
    by_tree = len(vectors) >= {"auto": SCANN_FROM, "scann": _TREE_NEEDS, "exact": math.inf}[index]
    found = search_scann(vectors, wanted) if by_tree and _scann() else search_exact(vectors, wanted)

    # A query is not always its own first hit, so it is removed by its number.
    found = np.where(found == np.arange(len(found))[:, None], NOBODY, found)
    found = np.take_along_axis(found, np.argsort(found == NOBODY, axis=1, kind="stable"), 1)
    table = np.full((len(found), count), NOBODY, np.int32)
    found = found[:, :count]
    table[:, : found.shape[1]] = np.where(found == NOBODY, NOBODY, distinct[found])
    return table[original_of]


def search_exact(vectors: np.ndarray, k: int, queries: np.ndarray | None = None) -> np.ndarray:
    queries = vectors if queries is None else queries
    chunk = max(64, 2**22 // len(vectors), min(1024, 2**27 // len(vectors)))
    with tf.device("CPU"):
        known = tf.constant(vectors)
        found = [
            tf.math.top_k(tf.matmul(queries[start : start + chunk], known, transpose_b=True), k)[1]
            for start in range(0, len(queries), chunk)
        ]
    return np.concatenate(found)


def search_scann(vectors: np.ndarray, k: int) -> np.ndarray:
    """A k-means tree with quantized scoring, whose best candidates are then scored exactly."""
    leaves = round(math.sqrt(len(vectors)))
    searcher = (
        _scann()
        .scann_ops_pybind.builder(vectors, k, "dot_product")
        .tree(
            num_leaves=leaves,
            num_leaves_to_search=min(leaves, max(12, leaves // 12)),
            training_sample_size=min(len(vectors), 100 * leaves),
            spherical=True,
        )
        .score_ah(min(2, vectors.shape[1]), anisotropic_quantization_threshold=0.2)
        .reorder(max(100, 4 * k))
        .build()
    )
    found, scores = searcher.search_batched_parallel(vectors)
    return np.where(np.isnan(scores), NOBODY, found.astype(np.int64))  # NaN pads a short result


@functools.cache
def _scann() -> ModuleType | None:
    try:
        import scann
    except (ImportError, tf.errors.NotFoundError):
        say("ScaNN cannot be loaded here (it needs Linux), so neighbors come from exact search.")
        return None
    return scann
