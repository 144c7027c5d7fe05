"""Stage 5: minimum error rate training (Och 2003) of the weights that rank a list, on BLEU-4.

Shapes: I images, M captions an image, F features. A short list is padded with copies of its first.
"""

from collections.abc import Sequence

import numpy as np

from lyn_tf.baselines.melm.search import COVERED, Candidates
from lyn_tf.evaluation.metrics.bleu import bleu

NAMES = (
    "log_likelihood",
    "length",
    "log_likelihood_per_word",
    "log_rank",
    *(f"covers_{count}" for count in range(COVERED + 1)),
)
RESTARTS = 3
MOST_SWEEPS = 8
LEAST_GAIN = 1e-4  # of BLEU, for another sweep


def sentence_features(candidates: Candidates, *extras: np.ndarray) -> np.ndarray:
    """[M, F]: those of `NAMES`, and then other models' scores."""
    scores, lengths = candidates.scores, np.array(list(map(len, candidates.captions)))
    ranks = np.log(np.arange(1, len(scores) + 1))
    covers = np.eye(COVERED + 1)[np.minimum(candidates.covered, COVERED)]
    return np.column_stack([scores, lengths, scores / lengths, ranks, covers, *extras])


def stack_padded(lists: Sequence[np.ndarray]) -> np.ndarray:
    most = max(map(len, lists))
    return np.stack([rows[np.pad(range(len(rows)), (0, most - len(rows)))] for rows in lists])


def bleu_of(scores: np.ndarray, statistics: np.ndarray) -> float:
    """Of the captions with the highest `scores` [I, M]. `statistics` are `bleu_statistics`'."""
    return float(bleu(statistics[np.arange(len(scores)), scores.argmax(1)].sum(0))[-1])


def line_search(scores: np.ndarray, slopes: np.ndarray, statistics: np.ndarray) -> float:
    """The step t at which `scores + t * slopes` gives the highest BLEU, exactly.

    Each caption is a line in t, and an image's choice changes only at the corners of their upper
    envelope. So BLEU is constant between the corners of all the images.
    """
    images = np.arange(len(scores))
    top = np.where(slopes == slopes.min(1, keepdims=True), scores, -np.inf).argmax(1)
    leftmost = statistics[images, top].sum(0)
    corners, changes = [], []
    while len(images):
        rows = np.arange(len(images))
        steeper = slopes - slopes[rows, top, None]
        crossings = np.full(scores.shape, np.inf)
        np.divide(scores[rows, top, None] - scores, steeper, crossings, where=steeper > 0)
        following = crossings.argmin(1)
        going = np.isfinite(corner := crossings[rows, following])
        corners.append(corner[going])
        changes.append((statistics[images, following] - statistics[images, top])[going])
        images, top, scores, slopes = (part[going] for part in (images, following, scores, slopes))
    steps = np.concatenate(corners)
    if not len(steps):
        return 0.0
    order = np.argsort(steps)
    totals = np.cumsum(np.vstack([leftmost, np.concatenate(changes)[order]]), 0)
    edges = np.concatenate([[steps.min() - 1], steps[order], [steps.max() + 1]])
    best = np.where(np.diff(edges) > 1e-9, bleu(totals)[:, -1], -1).argmax()
    return float(edges[best : best + 2].mean())


def tune(features: np.ndarray, statistics: np.ndarray, seed: int) -> np.ndarray:
    """Weights for `features` [I, M, F]. The first try starts from the log-likelihood alone."""
    rng, count = np.random.default_rng(seed), features.shape[-1]
    spreads = features.std(1).mean(0)
    units = np.divide(1, spreads, np.zeros(count), where=spreads > 1e-9)
    starts = [np.eye(count)[0], *(units * rng.uniform(size=(RESTARTS - 1, count)))]
    tries = []
    for weights in starts:
        score = bleu_of(features @ weights, statistics)
        for _ in range(MOST_SWEEPS):
            before = score
            for direction in units * np.vstack([np.eye(count), rng.normal(size=(4, count))]):
                scores, slopes = features @ weights, features @ direction
                step = line_search(scores, slopes, statistics)
                if (found := bleu_of(scores + step * slopes, statistics)) > score:
                    weights, score = weights + step * direction, found
            if score < before + LEAST_GAIN:
                break
        tries.append((score, weights))
    return max(tries, key=lambda each: each[0])[1]
