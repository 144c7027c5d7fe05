"""Intervals and paired tests that count the luck of images and seeds, and raters' agreement."""

import dataclasses
import functools
import itertools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy import special

LEVEL = 0.05
RESAMPLES = 2000

_ROUNDING = 1e-9
_MOST_ENUMERATED = 13


def weighted_mean(sums: np.ndarray) -> np.ndarray:
    """The score of statistics [..., 2] that are a weighted value and its weight."""
    with np.errstate(invalid="ignore"):
        return sums[..., 0] / sums[..., 1]


@dataclass(frozen=True)
class Sample:
    """One system's score as statistics [seeds, images, width].

    The score of any set of images is `score` of the sum of their rows. `seeds` are the runs'
    own, where they are known.
    """

    statistics: np.ndarray
    score: Callable[[np.ndarray], np.ndarray] = weighted_mean
    seeds: tuple[int, ...] = ()

    @classmethod
    def of_means(
        cls, values: np.ndarray, weights: np.ndarray | float = 1.0, seeds: tuple[int, ...] = ()
    ) -> Self:
        """From scores [seeds, images], in which NaN marks an image that has none."""
        weights = np.where(np.isnan(values), 0.0, weights)
        return cls(np.stack([np.nan_to_num(values) * weights, weights], axis=-1), seeds=seeds)

    def take(self, images: np.ndarray) -> Self:
        return dataclasses.replace(self, statistics=self.statistics[:, images])

    @functools.cached_property
    def by_seed(self) -> np.ndarray:
        return self.score(self.statistics.sum(axis=1))

    @functools.cached_property
    def by_image(self) -> np.ndarray:
        return self.score(self.statistics)

    @property
    def value(self) -> float:
        return float(self.by_seed.mean())

    @functools.cached_property
    def influence(self) -> np.ndarray:
        """The jackknife's pseudo-values [seeds, images], centered. A mean's are its own scores."""
        without = self.score(self.statistics.sum(axis=1, keepdims=True) - self.statistics)
        return (without.shape[1] - 1) * (without.mean(axis=1, keepdims=True) - without)


class Estimate(NamedTuple):
    """A value, its 95% interval and, for a difference, its two-sided p-value."""

    value: float
    low: float
    high: float
    p: float | None = None


def interval(sample: Sample) -> Estimate:
    """The percentile bootstrap over images, each side widened by the t interval over seeds."""
    counts = _resamples(sample.statistics.shape[1])
    batches = np.array_split(counts, 1 + counts.size // 2**22)
    draws = np.concatenate([sample.score(b @ sample.statistics).mean(axis=0) for b in batches])
    low, high = np.nanquantile(draws, [LEVEL / 2, 1 - LEVEL / 2]) - sample.value
    variance, degrees = _between_seeds(sample.by_seed, sample.influence)
    reach = special.stdtrit(degrees, 1 - LEVEL / 2) * np.sqrt(variance)
    return Estimate(
        sample.value,
        sample.value - float(np.hypot(low, reach)),
        sample.value + float(np.hypot(high, reach)),
    )


def paired_test(first: Sample, second: Sample) -> Estimate:
    """`first` less `second`, by a t test whose variance is that of images plus that of seeds.

    For a mean and one seed each, it is the paired t test. Where only seeds vary, it is Welch's,
    or the paired one if both have the same `seeds`: such runs share their start and their batches.
    """
    gap = first.value - second.value
    each = first.influence.mean(axis=0) - second.influence.mean(axis=0)
    between_images = (each.var(ddof=1) / len(each), len(each) - 1)
    if first.seeds and sorted(first.seeds) == sorted(second.seeds):
        mates = [second.seeds.index(seed) for seed in first.seeds]
        gaps = first.by_seed - second.by_seed[mates]
        varying = [(gaps, first.influence - second.influence[mates])]
    else:
        varying = [(sample.by_seed, sample.influence) for sample in (first, second)]
    variances, degrees = np.transpose([between_images, *(_between_seeds(*v) for v in varying)])
    error = float(np.sqrt(variances.sum()))
    if error < _ROUNDING:
        return Estimate(gap, gap, gap, float(abs(gap) < _ROUNDING))
    freedom = variances.sum() ** 2 / (variances**2 / degrees).sum()  # Satterthwaite's
    reach = float(special.stdtrit(freedom, 1 - LEVEL / 2)) * error
    p = float(2 * special.stdtr(freedom, -abs(gap) / error))
    return Estimate(gap, gap - reach, gap + reach, p)


def signed_rank(differences: np.ndarray) -> float:
    """The two-sided p-value of Wilcoxon's test. Zeros are dropped, so only zeros give 1."""
    from scipy.stats import rankdata, wilcoxon  # seconds to import, and only ratings need it

    differences = differences.round(9)  # or rounding errors would break ties
    nonzero = differences[differences != 0]
    if nonzero.size and differences.size > _MOST_ENUMERATED:
        return float(wilcoxon(differences).pvalue)
    # SciPy also tries every choice of signs here, but takes seconds where there are ties.
    ranks = rankdata(np.abs(nonzero))
    signs = np.array(list(itertools.product((-1, 1), repeat=nonzero.size)))
    return float(np.mean(np.abs(signs @ ranks) >= abs(np.sign(nonzero) @ ranks)))


def holm(p_values: Sequence[float]) -> list[float]:
    """Holm's adjusted p-values, in the order given."""
    order = np.argsort(p_values)
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(np.sort(p_values) * np.arange(len(order), 0, -1))
    return adjusted.clip(max=1).tolist()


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


def _between_seeds(by_seed: np.ndarray, influence: np.ndarray) -> tuple[float, int]:
    """The variance that seeds add to their mean, and its degrees of freedom.

    Seeds also differ image by image. The variance over images counts that, so it is taken out.
    """
    seeds, images = influence.shape
    if seeds == 1:
        return 0.0, 1
    counted = influence.var(axis=0, ddof=1).sum() / (images * (images - 1))
    return max(0.0, by_seed.var(ddof=1) - counted) / seeds, seeds - 1


@functools.lru_cache(maxsize=4)
def _resamples(images: int) -> np.ndarray:
    """How often each resample holds each image: [RESAMPLES, images], the same at every call."""
    rng = np.random.default_rng(0)
    counts = np.empty((RESAMPLES, images), np.uint8)
    for row in counts:
        row[:] = np.bincount(rng.integers(images, size=images), minlength=images)
    return counts
