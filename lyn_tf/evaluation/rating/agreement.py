"""How far raters agree."""

from collections.abc import Iterable, Sequence

import numpy as np


def ordinal_alpha(units: Iterable[Sequence[float]]) -> float | None:
    """Krippendorff's α of the answers about each unit: 1 is full agreement, and 0 is chance.

    None if no unit has two answers, or all answers are the same.
    """
    shared = [unit for unit in units if len(unit) > 1]
    values, counts = np.unique([value for unit in shared for value in unit], return_counts=True)
    if len(values) < 2:
        return None
    # The ordinal distance between two answers is that between their mean ranks.
    ranks = np.cumsum(counts) - counts / 2
    ranked = [ranks[np.searchsorted(values, unit)] for unit in shared]
    within = sum(len(unit) * unit.var(ddof=1) for unit in ranked) / counts.sum()
    return float(1 - within / np.concatenate(ranked).var(ddof=1))
