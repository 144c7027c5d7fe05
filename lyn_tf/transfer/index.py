"""Each vector's nearest others by dot product: exact search or ScaNN, behind one function."""

import functools
import math
import os
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from lyn_tf.core.console import say
from lyn_tf.core.errors import LynError
from lyn_tf.core.runtime import quiet_stderr

NOBODY = -1  # fills a row when there are too few neighbors
SCANN_FROM = 20_000  # ScaNN's own advice: below this, exact search is the quicker
RECALL = 0.97
_SAMPLE = 512
_MOST_CANDIDATES = 1024  # ScaNN is reported to corrupt its heap with very many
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
    """A k-means tree with quantized scoring, whose best candidates are then scored exactly.

    How much of the tree a query needs depends on the data. So the search is widened until, on a
    sample, it finds nearly all that exact search does.
    """
    leaves = round(math.sqrt(len(vectors)))
    builder = _scann().scann_ops_pybind.builder(vectors, k, "dot_product")
    # With a thin sample, k-means leaves clusters scattered, and a query needs many more leaves.
    builder.tree(leaves, 1, min(len(vectors), 300 * leaves), spherical=True, training_iterations=12)
    builder.score_ah(
        min(2, vectors.shape[1]),
        anisotropic_quantization_threshold=math.nan,
        training_sample_size=10_000,
        training_iterations=5,
    )
    with quiet_stderr():
        searcher = builder.reorder(k).set_n_training_threads(os.cpu_count() or 1).build()

    def search(queries: np.ndarray, searched: int, candidates: int) -> np.ndarray:
        found, scores = searcher.search_batched_parallel(queries, k, candidates, searched)
        return np.where(np.isnan(scores), NOBODY, found.astype(np.int32))  # NaN pads a short row

    sample = vectors[:: max(1, len(vectors) // _SAMPLE)]
    last = vectors[search_exact(vectors, k, sample)[:, -1]]
    bar = np.einsum("id,id->i", sample, last)[:, None] - 1e-6  # by product, so that ties count

    def enough(searched: int, candidates: int, recall: float) -> bool:
        found = search(sample, searched, candidates)
        good = (np.einsum("id,ikd->ik", sample, vectors[found]) >= bar) & (found != NOBODY)
        return bool(good[:, min(1, k - 1) :].mean() >= recall)  # the first is the query itself

    # Half of the allowed misses go to leaves not searched, and half to candidates not rescored.
    searched, candidates = 2, max(32, 2 * k)
    while searched < leaves and not enough(searched, _MOST_CANDIDATES, (1 + RECALL) / 2):
        searched = min(math.ceil(1.5 * searched), leaves)
    while candidates < _MOST_CANDIDATES and not enough(searched, candidates, RECALL):
        candidates = min(round(1.3 * candidates), _MOST_CANDIDATES)
    return search(vectors, searched, candidates)


def searcher_of(vectors: np.ndarray) -> Callable[[np.ndarray, int], np.ndarray]:
    """For single queries of any kind, for which no tree suits: gives about the best k rows.

    ScaNN scans a copy in 8 bits, and so takes a quarter of the memory and of the time.
    """
    if len(vectors) < SCANN_FROM or not _scann():
        return lambda query, k: np.argsort(vectors @ -query)[:k]
    builder, count = _scann().scann_ops_pybind.builder(vectors, 1, "dot_product"), len(vectors)
    with quiet_stderr():
        searcher = builder.score_brute_force(quantize=True).build()
    return lambda query, k: searcher.search(query, min(k, count))[0].astype(np.intp)


@functools.cache
def _scann() -> Any:
    try:
        import scann
    except (ImportError, tf.errors.NotFoundError):
        say("ScaNN cannot be loaded here (it needs Linux), so neighbors come from exact search.")
        return None
    return scann
