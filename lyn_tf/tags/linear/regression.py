"""Fits the linear tagger's weights.

    logit_t(x) = features(x) · kernel_t + bias_t + trust · names_t(x)

A tag with no example has no kernel of its own, and so keeps what its name says.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import optimize

from lyn_tf.tags.linear.ops import in_one_thread
from lyn_tf.tags.linear.space import EmbeddedPictures

ITERATIONS = 40
_BIAS_DECAY = 1.0
_BATCH, _FEWEST_EPOCHS, _FEWEST_STEPS, _RATE = 1024, 2, 300, 0.2

Objective = Callable[[np.ndarray], tuple[float, np.ndarray]]  # of logits, with its gradient
Block = tuple[EmbeddedPictures, Objective]


class Weights(NamedTuple):
    kernel: np.ndarray  # [D, T]
    bias: np.ndarray  # [T]
    trust: np.ndarray  # [], in the names

    def logits(self, seen: EmbeddedPictures) -> np.ndarray:
        return seen.features @ self.kernel + self.bias + seen.names * self.trust


def by_names_alone(width: int, count: int, offered: int) -> Weights:
    """For `count` tags, of which so many are `offered`."""
    bias = np.full(count, -math.log(max(offered, 1)), np.float32)
    return Weights(np.zeros((width, count), np.float32), bias, np.ones((), np.float32))


@in_one_thread
def fit_weights(
    seen: EmbeddedPictures, objective: Objective, taught: np.ndarray, decay: float
) -> Weights:
    """Minimizes `objective` of the logits, plus an L2 penalty, by L-BFGS.

    Only the tags that are `taught`, a boolean [T], get a kernel and a bias of their own.
    """
    count, width = seen.features.shape
    # The scale evens out the curvature of the shared values.
    problem = _Problem(width, taught, decay, 3 / np.sqrt(count, dtype=np.float32))
    start = np.zeros(len(problem.decays))
    options = {"maxiter": ITERATIONS, "maxcor": 6, "ftol": 1e-6}
    found = optimize.minimize(
        problem.loss, start, ((seen, objective),), "L-BFGS-B", jac=True, options=options
    )
    return problem.weights(found.x)


def fit_in_batches(
    block: Callable[[np.ndarray], Block], count: int, taught: np.ndarray, decay: float
) -> Weights:
    """The same by Adam, for `count` pictures that do not fit in one table. `block` takes places."""
    rng, batches = np.random.default_rng(0), math.ceil(count / _BATCH)
    epochs = max(_FEWEST_EPOCHS, math.ceil(_FEWEST_STEPS / batches))
    order = (
        part for _ in range(epochs) for part in np.array_split(rng.permutation(count), batches)
    )
    width = block(np.arange(1))[0].features.shape[1]
    problem = _Problem(width, taught, decay, 0.5, share=1 / batches)
    values, mean, square = np.zeros((3, len(problem.decays)), np.float32)
    for step, places in enumerate(order, 1):
        gradient = problem.loss(values, block(places))[1]
        mean += (gradient - mean) * max(0.1, 1 / step)
        square += (np.square(gradient) - square) * max(0.01, 1 / step)
        values -= _RATE * (1 - step / (epochs * batches)) * mean / (np.sqrt(square) + 1e-8)
    return problem.weights(values)


class _Problem:
    """The loss of one vector: the kernel, the biases, and the shared trust and bias by `scale`.

    A block that is a `share` of the pictures bears that share of the penalty.
    """

    def __init__(
        self, width: int, taught: np.ndarray, decay: float, scale: float, share: float = 1.0
    ) -> None:
        self._width, self._taught, self._scale, own = width, taught, scale, int(taught.sum())
        self.decays = share * np.repeat([decay, _BIAS_DECAY, 0], [width * own, own, 2])

    def weights(self, values: np.ndarray) -> Weights:
        taught, size = self._taught, self._width * int(self._taught.sum())
        kernel = np.zeros((self._width, len(taught)), np.float32)
        bias = np.full(len(taught), self._scale * values[-1] - np.log(len(taught)), np.float32)
        kernel[:, taught] = values[:size].reshape(self._width, -1)
        bias[taught] += values[size:-2]
        return Weights(kernel, bias, np.asarray(1 + self._scale * values[-2], np.float32))

    def loss(self, values: np.ndarray, block: Block) -> tuple[float, np.ndarray]:
        (seen, objective), taught = block, self._taught
        loss, by_logit = objective(self.weights(values).logits(seen))
        by_bias = by_logit.sum(0)
        by_shared = self._scale * np.array([np.vdot(by_logit, seen.names), by_bias.sum()])
        gradient = np.r_[
            (seen.features.T @ by_logit)[:, taught].ravel(), by_bias[taught], by_shared
        ]
        return loss + self.decays @ np.square(values) / 2, gradient + self.decays * values
