"""Trains a linear tagger: chooses its settings, fits its weights and scales its confidences."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
from threadpoolctl import threadpool_limits

from lyn_tf.tags.linear import losses
from lyn_tf.tags.linear.confidence import fit_scale
from lyn_tf.tags.linear.evidence import Evidence
from lyn_tf.tags.linear.regression import Weights, fit_weights
from lyn_tf.tags.linear.space import EmbeddedPictures, Space
from lyn_tf.tags.linear.tagger import LinearTagger

ENOUGH_HELD_OUT = 150  # with fewer validation pictures, the training set is cross-validated too
_FOLDS, _FOLDS_OF_MANY, _MANY = 4, 2, 1500
_REACH_QUANTILE = 0.99
# The products are small, and NumPy's and SciPy's threads would spin while they wait for each other.
_in_one_thread = threadpool_limits.wrap(limits=1, user_api="blas")


@dataclass(frozen=True)
class Trial:
    """One choice of settings. All but `loss` and its `strength` are also flags."""

    loss: str | None  # names one of `losses`; None goes by the tags' names alone
    weight_decay: float = 0.0
    strength: float = 0.0
    transfer_weight: float = 0.0  # the neighbors' weight, against 1 for the picture itself
    neighbors: int = 0


class Learner:
    """`train` may hold pictures without any tag. `names` has each tag's text vector, or zeros.

    If the encoder has learned the tags of `train`, those pictures are `seen_in_training`. They
    then cannot stand in for new ones, however few the validation pictures are.
    """

    @_in_one_thread
    def __init__(
        self, train: Evidence, val: Evidence, names: np.ndarray, *, seen_in_training: bool = False
    ) -> None:
        self._may_cross = not (seen_in_training and len(val))
        self._space = Space.of(train.vectors, train.is_tagged, names)
        self._train, self._val = train[train.is_tagged | train.absent.any(1)], val
        self._seen, self._weights = cache(self._seen_with), cache(self._fitted)

    @_in_one_thread
    def score(self, trial: Trial, measure: Callable[[np.ndarray, np.ndarray], float]) -> float:
        """`measure` takes the logits and the present tags of pictures that were held out."""
        logits, held_out = self._held_out(trial, len(self._val) < ENOUGH_HELD_OUT)
        return measure(logits[held_out.is_tagged], held_out.present[held_out.is_tagged])

    @_in_one_thread
    def tagger(self, trial: Trial, tags_per_image: float | None) -> LinearTagger:
        crossed = len(self._val) < ENOUGH_HELD_OUT or bool(self._train.asked.any())
        scale = fit_scale(*self._held_out(trial, crossed), tags_per_image)
        space = self._mixing(trial.neighbors, trial.transfer_weight)
        reach = max(float(np.quantile(space.tagged_distances(), _REACH_QUANTILE)), 1e-3)
        return LinearTagger(space, self._weights(trial, None), scale, reach)

    def _held_out(self, trial: Trial, crossed: bool) -> tuple[np.ndarray, Evidence]:
        """The validation pictures, and if `crossed` the training pictures too, fold by fold."""
        train, val = self._seen(trial.neighbors, trial.transfer_weight)
        logits = self._weights(trial, None).logits(val)
        if not (crossed and self._may_cross) or len(self._train) < 2 * _FOLDS:
            return logits, self._val
        folds, own = self._folds(), np.empty(self._train.present.shape, np.float32)
        for fold in np.unique(folds).tolist():
            own[folds == fold] = self._weights(trial, fold).logits(train.take(folds == fold))
        return np.concatenate([logits, own]), self._val + self._train

    def _folds(self) -> np.ndarray:
        count = len(self._train)
        order = np.random.default_rng(0).permutation(count)
        return order % (_FOLDS_OF_MANY if count > _MANY else _FOLDS)

    def _fitted(self, trial: Trial, without_fold: int | None) -> Weights:
        kept = self._folds() != without_fold
        seen, known = self._seen(trial.neighbors, trial.transfer_weight)[0], self._train[kept]
        targets = losses.Targets.of(known.present, known.absent)
        loss: losses.Loss = getattr(losses, trial.loss) if trial.loss else losses.cross_entropy
        rejected = known.absent[~known.asked.all(1)].any(0)
        taught = np.asarray((known.present.any(0) | rejected) & bool(trial.loss))
        return fit_weights(
            seen.take(kept),
            lambda logits: loss(logits, targets, trial.strength),
            taught,
            trial.weight_decay,
        )

    def _mixing(self, neighbors: int, weight: float) -> Space:
        return self._space.mixing(neighbors, weight / (1 + weight))

    def _seen_with(self, neighbors: int, weight: float) -> Sequence[EmbeddedPictures]:
        seen = self._mixing(neighbors, weight)(np.r_[self._train.vectors, self._val.vectors])
        is_train = np.arange(len(seen.features)) < len(self._train)
        return seen.take(is_train), seen.take(~is_train)
