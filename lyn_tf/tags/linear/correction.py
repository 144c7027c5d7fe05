"""Lets the answers in one tag's grids correct that tag's confidences.

    corrected log-odds = log-odds + [features, log-odds, 1] · correction

A grid asks about one tag, of pictures that the model chose. So it says nothing of their other tags,
nor of how common this one is, and the tagger's weights and scale must not learn from it. A logistic
regression is right whichever pictures were asked about, and takes milliseconds to fit.
"""

from typing import Any

import numpy as np
from scipy import optimize, special

from lyn_tf.tags.linear.ops import in_one_thread

# The prior deviations of each feature's weight, of the log-odds' weight and of the bias.
DEVIATIONS = (4.0, 0.3, 2.0)
# A name with a few examples and no rejection may be one such as "to print". Those say what it looks
# like, and not how common it is. If it does not fit them, its log-odds are mostly taken away.
_FEW, _OF_FEW, _FITS, _OF_A_MISFIT = 5, (1.5, 0.0, 0.0), -1.4, (-0.7, -2.5)
_MOST_ANSWERS = 5000


def changes(corrections: Any, features: Any, log_odds: Any) -> Any:
    """[pictures, tags], given `corrections` [D + 2, tags]."""
    return features @ corrections[:-2] + log_odds * corrections[-2] + corrections[-1]


@in_one_thread
def fit_correction(
    features: np.ndarray, log_odds: np.ndarray, is_yes: np.ndarray, *, is_a_name: bool = False
) -> np.ndarray:
    """The most probable correction of one tag, [D + 2]. The arrays have a row an answer.

    The tag `is_a_name` if the tagger has no weights for it.
    """
    has_few = is_a_name and 0 < len(is_yes) < _FEW and is_yes.all()
    start = np.zeros(features.shape[1] + 2)
    start[-2:] = _OF_A_MISFIT if has_few and log_odds.mean() < _FITS else 0
    every = slice(None, None, len(is_yes) // _MOST_ANSWERS + 1)
    deviations = np.repeat(_OF_FEW if has_few else DEVIATIONS, [features.shape[1], 1, 1])
    design = np.column_stack([features, log_odds, np.ones(len(is_yes))])[every] * deviations
    signs, offsets = (
        np.where(is_yes[every], 1, -1),
        (log_odds + changes(start, features, log_odds))[every],
    )

    def loss(values: np.ndarray) -> tuple[float, np.ndarray]:
        margins = signs * (offsets + design @ values)
        gradient = values - (signs * special.expit(-margins)) @ design
        return values @ values / 2 - special.log_expit(margins).sum(), gradient

    found = optimize.minimize(loss, np.zeros(len(deviations)), method="L-BFGS-B", jac=True)
    return (start + found.x * deviations).astype(np.float32)
