"""Measures of how well a term suits a picture. A term is a tag, or a word of a caption.

No measure looks at the picture's own labels, so a wrong label cannot speak for itself.

Shapes: N pictures, W the encoder's width, T terms, P pairs of a picture and a term, M measures.
"""

import numpy as np
from scipy import sparse, special

from lyn_tf.methods.likeness import centered
from lyn_tf.tags.linear.ops import unit

RIDGE = 8.0  # times the mean variance of a feature
NAME_SHARPNESS, NEIGHBOR_SHARPNESS = 1.5, 12.0
AT_ONCE = 1024  # pairs
MEASURES = (
    "log_count",  # of the term
    "name cosine",  # with the picture
    "name rank",  # that cosine, standardized for the term and set against the other names
    "name nearby",  # the standardized cosine with the pictures around this one
    "name quality",  # the standardized cosine with the term's other pictures
    "ridge",  # what a ridge regression on the other pictures predicts
    "closest",  # a soft maximum of the cosines with the term's other pictures
    "density",  # the same over all other pictures
    "coherence",  # the mean cosine among the term's other pictures
)
BY_NAME = [MEASURES.index(each) for each in ("name cosine", "name rank", "name nearby")]
BY_OTHERS = [MEASURES.index(each) for each in ("log_count", "ridge", "closest", "density")]


class Evidence:
    """Gives the `MEASURES` of any pair of a picture and a term.

    Args:
        vectors: the pictures' features, [N, W].
        has: 1 where a picture has a term, [N, T].
        names: each term's vector from the text tower, [T, W], with zeros where there is none.
    """

    def __init__(self, vectors: np.ndarray, has: sparse.csr_array, names: np.ndarray) -> None:
        self._units, self._points = unit(vectors), (points := centered(vectors))
        self._has, self._counts, self._sums = has, has.sum(0), has.T @ points  # [T], [T, W]
        self._mean = points.mean(0)
        covariance = (points - self._mean).T @ points / len(points)

        def deviation_along(directions: np.ndarray) -> np.ndarray:
            """The deviation of the pictures along each row."""
            return np.sqrt(((directions @ covariance) * directions).sum(1).clip(1e-9))

        known = names.any(1, keepdims=True)
        self._names = names.astype(np.float32)
        directions = unit(names - names.sum(0) / max(known.sum(), 1)) * known
        self._directions = directions / deviation_along(directions).clip(1e-3)[:, None]

        penalty = RIDGE * len(points) / points.shape[1] * np.eye(points.shape[1], dtype="f")
        self._inverse = np.linalg.inv(points.T @ points + penalty)
        self._deviation = deviation_along(
            (self._sums - np.outer(self._counts, self._mean)) @ self._inverse
        )

    def __call__(self, pictures: np.ndarray, terms: np.ndarray, sources: np.ndarray) -> np.ndarray:
        """The measures of each pair, [pairs, M].

        `sources` are the pictures that the terms were taken from. A source is left out as the
        pair's own picture is, or else a rare term would have one witness more wherever it is moved.
        """
        order = np.argsort(pictures, kind="stable")
        parts = np.array_split(order, len(order) // AT_ONCE + 1)
        found = [self._measure(pictures[part], terms[part], sources[part]) for part in parts]
        return np.concatenate(found, dtype=np.float32)[np.argsort(order)]

    def _measure(self, pictures: np.ndarray, terms: np.ndarray, sources: np.ndarray) -> np.ndarray:
        distinct, rows = np.unique(pictures, return_inverse=True)
        points, count = self._points[distinct], len(self._points)
        own, moved = self._has[pictures, terms], (sources != pictures).astype(np.float32)
        others = self._counts[terms] - own - moved  # [P], the term's other pictures
        sums = self._sums[terms] - own[:, None] * points[rows]
        sums -= moved[:, None] * self._points[sources]  # [P, W], their points added up
        offsets = sums - np.outer(others, self._mean)

        cosines = points @ self._points.T
        cosines[range(len(distinct)), distinct] = -1
        closeness = np.exp(NEIGHBOR_SHARPNESS * cosines, dtype=np.float64)
        total = closeness.sum(1)
        closest = (closeness @ self._has)[rows, terms] - moved * closeness[rows, sources]
        around = (closeness / total[:, None]).astype(np.float32) @ self._points

        named = NAME_SHARPNESS * (points - self._mean) @ self._directions.T
        rivals = special.logsumexp(named, axis=1, b=self._counts / count)
        directions = self._directions[terms]

        # By Sherman and Morrison's formula, this is the regression that never saw the picture.
        solved = points @ self._inverse
        solved /= 1 - np.vecdot(solved, points)[:, None]

        # The squared length of a sum of unit vectors is their number plus the cosines of all pairs.
        coherence = (np.vecdot(sums, sums) - others) / (others * (others - 1) + 2)
        measures = [
            np.log1p(others),
            np.vecdot(self._units[pictures], self._names[terms]),
            named[rows, terms] - rivals[rows],
            np.vecdot(around[rows] - self._mean, directions),
            np.vecdot(offsets, directions) / (others + 1),
            np.vecdot(solved[rows], offsets) / self._deviation[terms],
            np.log1p(closest.clip(0)),
            np.log1p(total[rows]),
            coherence,
        ]
        return np.column_stack(measures)
