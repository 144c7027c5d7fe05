"""Fits the linear tagger's weights.

    logit_t(x) = features(x) · kernel_t + bias_t + trust · names_t(x)

A tag with no example has no kernel of its own, and so keeps what its name says.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import optimize

from lyn_tf.tags.linear.space import EmbeddedPictures

ITERATIONS = 40
_BIAS_DECAY = 1.0

Objective = Callable[[np.ndarray], tuple[float, np.ndarray]]


class Weights(NamedTuple):
    kernel: np.ndarray  # [D, T]
    bias: np.ndarray  # [T]
    trust: np.ndarray  # [], in the names

    def logits(self, seen: EmbeddedPictures) -> np.ndarray:
        return seen.features @ self.kernel + self.bias + seen.names * self.trust


def fit_weights(
    seen: EmbeddedPictures, objective: Objective, taught: np.ndarray, decay: float
) -> Weights:
    """Minimizes `objective` of the logits, plus an L2 penalty, by L-BFGS.

    Only the tags that are `taught`, a boolean [T], get a kernel and a bias of their own.
    """
    (count, width), own = seen.features.shape, int(taught.sum())
    decays = np.repeat([decay, _BIAS_DECAY, 0], [width * own, own, 2])
    shared = 3 / np.sqrt(count, dtype=np.float32)  # evens out the curvature of the last two values

    def unpacked(values: np.ndarray) -> Weights:
        kernel = np.zeros((width, len(taught)), np.float32)
        bias = np.full(len(taught), shared * values[-1] - np.log(len(taught)), np.float32)
        kernel[:, taught] = values[: width * own].reshape(width, own)
        bias[taught] += values[width * own : -2]
        return Weights(kernel, bias, np.asarray(1 + shared * values[-2], np.float32))

    def total(values: np.ndarray) -> tuple[float, np.ndarray]:
        loss, by_logit = objective(unpacked(values).logits(seen))
        by_bias = by_logit.sum(0)
        by_shared = shared * np.array([np.vdot(by_logit, seen.names), by_bias.sum()])
        gradient = np.r_[
            (seen.features.T @ by_logit)[:, taught].ravel(), by_bias[taught], by_shared
        ]
        return loss + decays @ np.square(values) / 2, gradient + decays * values

    options = {"maxiter": ITERATIONS, "maxcor": 6, "ftol": 1e-6}
    start = np.zeros(len(decays))
    return unpacked(optimize.minimize(total, start, jac=True, method="L-BFGS-B", options=options).x)
