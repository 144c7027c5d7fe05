"""Puts alike pictures into small groups, whose centres can stand in for them."""

import numpy as np
from scipy.optimize import linear_sum_assignment

FEWEST_IN_A_CENTRE = 10
_ROUNDS = 8
_TRADING_ROWS = 1000  # the most rows whose groups are improved together, at a cubic cost


def groups_of_alike(vectors: np.ndarray, fewest: int = FEWEST_IN_A_CENTRE) -> np.ndarray:
    """Each row's group, numbered from 0. Rows are alike by their cosine.

    A group has at least `fewest` distinct rows, and under twice as many. Copies of a row count once
    and stay together. Rows that are too few for two groups make one, which may be short.
    """
    if not len(vectors):
        return np.zeros(0, int)
    units = _units(np.asarray(vectors, np.float32))
    first, copies = distinct_rows(units)
    return _grouped(units[first], max(1, len(first) // fewest), trades=True)[copies]


def distinct_rows(vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The number of the first row of each kind, and each row's kind."""
    rows = np.ascontiguousarray(vectors + 0)  # the sum turns -0.0 into 0.0
    return np.unique(rows.view(f"V{rows[0].nbytes}")[:, 0], return_index=True, return_inverse=True)[
        1:
    ]


def _grouped(units: np.ndarray, count: int, trades: bool) -> np.ndarray:
    """Makes `count` groups of nearly equal size, by cutting the rows in two again and again."""
    groups = np.zeros(len(units), int)
    if count == 1:
        return groups
    if trades and len(units) <= _TRADING_ROWS:
        return _traded(units, _grouped(units, count, trades=False))
    half = count // 2
    left = _cut(units, len(units) * half // count)
    groups[left] = _grouped(units[left], half, trades)
    groups[~left] = half + _grouped(units[~left], count - half, trades)
    return groups


def _cut(units: np.ndarray, size: int) -> np.ndarray:
    """Marks the `size` rows at one end of the direction that best parts them from the rest."""
    centred = units - units.mean(0)
    direction = centred[np.argmax((centred**2).sum(1))]
    for _ in range(_ROUNDS):
        direction = _units(centred @ direction @ centred)
    for _ in range(_ROUNDS):
        left = np.zeros(len(units), bool)
        left[np.argsort(centred @ direction, kind="stable")[:size]] = True
        direction = (~left).astype(np.float32) @ centred
    return left


def _traded(units: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Rounds of k-means in which rows only trade places, so that each group keeps its size."""
    for _ in range(_ROUNDS):
        members = groups == np.arange(groups.max() + 1)[:, None]
        sums = members.astype(np.float32) @ units
        cosines = units @ _units(sums).T
        # A row would cling to a centre that it is part of, so there it is compared with the others.
        cosines[np.arange(len(units)), groups] = (units * _units(sums[groups] - units)).sum(1)
        groups = groups[linear_sum_assignment(cosines[:, groups], maximize=True)[1]]
    return groups


def _units(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True).clip(1e-20)
