"""Losses for pictures of which only some true tags are known.

Each takes logits [pictures, tags], the targets, and one number, `strength`. It gives the summed
loss and its gradient by the logits.
"""

from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np
from scipy import special

_REACH, _KNOTS = 16.0, 4097  # of the table of a loss that has no closed form


class Targets(NamedTuple):
    """Zeros and ones. A picture with no present tag has no `unknown`: nobody passed them over."""

    present: np.ndarray
    absent: np.ndarray
    unknown: np.ndarray

    @classmethod
    def of(cls, present: np.ndarray, absent: np.ndarray) -> Self:
        unknown = ~(present | absent) & present.any(1, keepdims=True)
        return cls(*(part.astype(np.float32) for part in (present, absent, unknown)))


Valued = tuple[float, np.ndarray]
Loss = Callable[[np.ndarray, Targets, float], Valued]


def cross_entropy(logits: np.ndarray, targets: Targets, strength: float) -> Valued:
    """Of a softmax over tags. An absent tag adds the unlikelihood −log(1 − p)."""
    shifted = logits - logits.max(1, keepdims=True)
    weights = np.exp(shifted)
    total = weights.sum(1, keepdims=True)
    p, pull = weights / total, targets.present
    loss = _sum(pull * (np.log(total) - shifted))
    if targets.absent.any():
        rest = np.maximum(1 - targets.absent * p, 1e-6)
        loss, pull = loss - _sum(np.log(rest)), pull - targets.absent * p / rest
    return loss, p * pull.sum(1, keepdims=True) - pull


def assume_negative(logits: np.ndarray, targets: Targets, strength: float) -> Valued:
    """Cole et al. 2021: an unknown tag counts as false, with the weight `strength`."""
    p, softplus = _sigmoid(logits)
    weights = targets.present + targets.absent + strength * targets.unknown
    return _sum(weights * softplus - targets.present * logits), weights * p - targets.present


def entropy_maximization(logits: np.ndarray, targets: Targets, strength: float) -> Valued:
    """Zhou et al. 2022: an unknown tag is rewarded, by `strength`, for staying undecided."""
    p, softplus = _sigmoid(logits)
    known, unknown = targets.present + targets.absent, strength * targets.unknown
    loss = known * softplus - targets.present * logits - unknown * (softplus - p * logits)
    return _sum(loss), known * p - targets.present + unknown * logits * p * (1 - p)


def generalized_robust(logits: np.ndarray, targets: Targets, strength: float) -> Valued:
    """Chen et al. 2024, with the constants at which their schedule ends.

    An unknown tag costs v · (k · (1 − p^q) / q + (1 − k) · p). The pseudo-label k rises with p from
    `strength`, and the weight v is a Gaussian of p. No gradient passes through k and v, so the loss
    that is minimized is the integral of that gradient.
    """
    grid, step = np.linspace(-_REACH, _REACH, _KNOTS, retstep=True, dtype=np.float32)
    p = special.expit(grid[:-1] + step / 2)
    k, v = special.expit(2 * p + special.logit(strength)), np.exp(-2 * (p - 0.8) ** 2)
    slopes = (v * (1 - p) * ((1 - k) * p - k * p**0.01)).astype(np.float32)
    intercepts = ((np.cumsum(slopes) - slopes) * step - slopes * grid[:-1]).astype(np.float32)
    knot = np.clip((logits + _REACH) / float(step), 0, _KNOTS - 2).astype(np.intp)
    slope = slopes[knot]
    loss, gradient = assume_negative(logits, targets, 0.0)
    loss += _sum(targets.unknown * (intercepts[knot] + slope * logits))
    return loss, gradient + targets.unknown * slope


def _sigmoid(logits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """σ and log(1 + exp)."""
    softplus = np.maximum(logits, 0) + np.log1p(np.exp(-np.abs(logits)))
    return np.exp(logits - softplus), softplus


def _sum(values: np.ndarray) -> float:
    return float(values.sum(1).sum(dtype=np.float64))
