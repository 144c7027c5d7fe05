"""The toy problem of Kalyan et al. 2018, section 4.1, whose true posterior is known.

A point comes from one of two Gaussians. Each Gaussian has two true tags, and a point shows one.
A random ReLU network, each layer twice as wide as the last, hides the plane in many dimensions.
"""

import functools
from collections.abc import Mapping

import numpy as np

from lyn_tf.data import tasks
from lyn_tf.data.records import Dataset, Example

TAGS = ("a", "b", "c", "d")
MEANS = np.array([[-1.0, -1.0], [1.0, 1.0]])
VARIANCE = 0.2
WIDTH = 2**13
SIZES = {"train": 512, "val": 128, "test": 1408}


def dataset() -> Dataset:
    splits = [split for split, count in SIZES.items() for _ in range(count)]
    examples = (
        Example(f"{row:04}", split, (TAGS[tag],), features=lambda row=row: _hidden()[row])  # type: ignore[misc]
        for row, (split, tag) in enumerate(zip(splits, _sample()[1], strict=True))
    )
    return Dataset("toy", "the toy problem", tuple(examples), task=tasks.TAGS.name)


def posterior(name: str) -> dict[str, float]:
    """The true probability of each tag for the point `name`."""
    density = np.exp(-np.square(_sample()[0][int(name)] - MEANS).sum(1) / (2 * VARIANCE))
    return dict(zip(TAGS, np.repeat(density / density.sum() / 2, 2).tolist(), strict=True))


def kl(name: str, predicted: Mapping[str, float]) -> float:
    """KL(true ‖ predicted), in nats. A tag that was not predicted counts as having 1e-12."""
    pairs = ((true, max(predicted.get(tag, 0), 1e-12)) for tag, true in posterior(name).items())
    return float(sum(true * np.log(true / other) for true, other in pairs))


@functools.cache
def _sample() -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.default_rng(0)
    tags = rng.integers(len(TAGS), size=sum(SIZES.values()))
    return MEANS[tags // 2] + rng.normal(0, VARIANCE**0.5, (len(tags), 2)), tags


@functools.cache
def _hidden() -> np.ndarray:
    rng, values = np.random.default_rng(1), _sample()[0].astype(np.float32)
    while (width := values.shape[1]) < WIDTH:
        kernel = rng.standard_normal((width, 2 * width), np.float32) * (2 / width) ** 0.5
        values = np.maximum(values @ kernel + 0.1 * rng.standard_normal(2 * width, np.float32), 0)
    return values
