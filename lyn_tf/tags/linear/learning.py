"""Trains a linear tagger: chooses its settings, fits its weights and scales its confidences."""

import copy
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from lyn_tf.tags.linear import losses
from lyn_tf.tags.linear.confidence import SHORT_LIST, Scale, fit_scale, scale_of_names
from lyn_tf.tags.linear.correction import fit_correction
from lyn_tf.tags.linear.evidence import ABSENT, ASKED, IN_A_GRID, PRESENT, SKIPPABLE, Evidence
from lyn_tf.tags.linear.names import likely_shares, most_likely, with_names_trusted, within
from lyn_tf.tags.linear.regression import (
    Block,
    Weights,
    by_names_alone,
    fit_in_batches,
    fit_weights,
)
from lyn_tf.tags.linear.space import Space, kept_pictures
from lyn_tf.tags.linear.tagger import REACH_QUANTILE, LinearTagger, no_corrections

ENOUGH_HELD_OUT = 150  # with fewer validation pictures, the training set is cross-validated too
MOST_PAIRS = 8_000_000  # of a picture and a tag, that are ever in one table
FEWEST_TAUGHT = 10  # pictures; fewer only correct what the tags' names say
_FEWEST_ANSWERED, _YESES_TO_A_NO = 300, 3  # the first is pictures too
_FOLDS, _FOLDS_OF_MANY, _MANY = 4, 2, 1500
_NEVER_HELD_OUT = -1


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

    def __init__(
        self, train: Evidence, val: Evidence, names: np.ndarray, *, seen_in_training: bool = False
    ) -> None:
        self._names, self._seen_in_training = names, seen_in_training
        self._most = max(MOST_PAIRS // max(len(names), 1), 2 * _FOLDS)  # pictures
        self._take(train, val)
        contrasts = len(names) >= SHORT_LIST or not self._goes_by_names
        self.space = Space.of(train.vectors, train.is_tagged, names, contrasts=contrasts)
        self._tags_in_space = train.pairs(PRESENT)[kept_pictures(train.is_tagged)]

    def _take(self, train: Evidence, val: Evidence) -> None:
        self.known = _with_any(train)
        self.train, val = _with_any(self.known.without(IN_A_GRID)), val.without(IN_A_GRID)
        self.val = val[_sample(val, self._most)]
        self._goes_by_names = (
            _is_little(self.train) if self._names.any() else not self.train.is_tagged.any()
        )
        self._mixes: dict[tuple[int, float], tuple[np.ndarray, np.ndarray]] = {}
        self._fits: dict[tuple[Trial, int | None], Weights] = {}

    def score(self, trial: Trial, measure: Callable[[np.ndarray, np.ndarray], float]) -> float:
        """`measure` takes the logits and the present tags of pictures that were held out."""
        if self._goes_by_names:
            return np.nan
        logits, held_out = self._tuner._held_out(trial, len(self.val) < ENOUGH_HELD_OUT)
        is_tagged = held_out.is_tagged
        return (
            measure(logits[is_tagged], held_out.present[is_tagged]) if is_tagged.any() else np.nan
        )

    def tagger(
        self,
        trial: Trial,
        tags_per_image: float | None,
        aside: np.ndarray,
        *,
        all_occur: bool = True,
    ) -> LinearTagger:
        """`aside` is as the tagger has it. Those tags have no say in the others' confidences.

        Unless `all_occur`, a name may be that of something which no picture shows.
        """
        learner = self._without(aside != 0) if aside.any() else self
        tagger = learner._tagger(trial, tags_per_image, aside)
        if aside.any() and not self._goes_by_names:  # They can still be looked at and scored.
            ours, (kernel, bias, _) = tagger.weights, self._weights(trial, None)
            kernel, bias = np.where(aside, kernel, ours.kernel), np.where(aside, bias, ours.bias)
            tagger = replace(tagger, weights=Weights(kernel, bias, ours.trust))
        if not all_occur:
            tagger = learner._bounded(tagger, trial, tags_per_image)
        return _corrected(tagger, self.known) if trial.loss else tagger

    def _bounded(
        self, tagger: LinearTagger, trial: Trial, tags_per_image: float | None
    ) -> LinearTagger:
        """With no tag likely in more pictures than its name and its examples bear out."""
        shares = most_likely(tagger, self._names, None if tags_per_image else self.train)
        is_taught = tagger.weights.kernel.any(0) & (shares < 1)
        if is_taught.any() and (likely_shares(tagger) > shares)[is_taught].any():
            scale = self._scale(trial, tags_per_image, tagger.aside, compete=False)
            tagger = replace(tagger, scale=scale)
        tagger = tagger if self._goes_by_names else with_names_trusted(tagger, self._names)
        return within(tagger, shares)

    def _without(self, is_gone: np.ndarray) -> "Learner":
        """As if nobody had given these tags. A picture with only those says nothing of others."""
        other = copy.copy(self)
        vars(other).pop("_folds", None)
        other._take(self.known.without_tags(is_gone), _with_any(self.val.without_tags(is_gone)))
        other.space = self.space.retagged(self._tags_in_space @ ~is_gone)
        if other._goes_by_names and (~is_gone).sum() < SHORT_LIST:
            other.space = other.space.named(self._names, contrasts=False)
        return other

    def _tagger(
        self, trial: Trial, tags_per_image: float | None, aside: np.ndarray
    ) -> LinearTagger:
        space = self._mixing(trial.neighbors, trial.transfer_weight)
        reach = max(float(np.quantile(space.tagged_distances(), REACH_QUANTILE)), 1e-3)
        if self._goes_by_names:
            offered = int((aside == 0).sum())
            weights = by_names_alone(space.basis.shape[1], len(aside), offered)
            scale = scale_of_names(offered)
        else:
            weights, scale = self._weights(trial, None), self._scale(trial, tags_per_image, aside)
        return LinearTagger(space, weights, scale, reach, aside, no_corrections(weights))

    def _scale(
        self, trial: Trial, tags_per_image: float | None, aside: np.ndarray, *, compete: bool = True
    ) -> Scale:
        crossed = len(self.val) < ENOUGH_HELD_OUT or bool(_is_answered(self.train).any())
        (logits, held_out), offered = self._held_out(trial, crossed), np.flatnonzero(aside == 0)
        is_single = self.train.pairs(PRESENT).sum(0) == 1
        logits[len(self.val) :][(held_out.present & is_single)[len(self.val) :]] = np.nan
        return fit_scale(
            logits[:, offered], held_out.of_tags(offered), tags_per_image, compete=compete
        )

    @cached_property
    def _tuner(self) -> "Learner":
        """A large set's settings are chosen on a sample."""
        if len(self.train) <= self._most:
            return self
        sample = self.train[_sample(self.train, self._most)]
        return Learner(sample, self.val, self._names, seen_in_training=self._seen_in_training)

    def _held_out(self, trial: Trial, crossed: bool) -> tuple[np.ndarray, Evidence]:
        """The validation pictures, and if `crossed` training pictures too, fold by fold."""
        train, val = self._mixed(trial.neighbors, trial.transfer_weight)
        logits, known = [self._weights(trial, None).logits(self.space.project(val))], self.val
        if crossed and len(self.train) > 1 and not (self._seen_in_training and len(val)):
            for fold in range(self._folds.max() + 1):
                seen = self.space.project(train[self._folds == fold])
                logits.append(self._weights(trial, fold).logits(seen))
                known += self.train[self._folds == fold]
        return np.concatenate(logits), known

    @cached_property
    def _folds(self) -> np.ndarray:
        """Each training picture's. A large set has one small fold."""
        if (count := len(self.train)) > self._most:
            folds = np.full(count, _NEVER_HELD_OUT)
            folds[_sample(self.train, min(self._most, count // _FOLDS))] = 0
            return folds
        order = np.random.default_rng(0).permutation(count)
        return order % (_FOLDS_OF_MANY if count > _MANY else _FOLDS)

    def _weights(self, trial: Trial, without_fold: int | None) -> Weights:
        if (key := (trial, without_fold)) not in self._fits:
            self._fits[key] = self._fitted(*key)
        return self._fits[key]

    def _fitted(self, trial: Trial, without_fold: int | None) -> Weights:
        kept = np.flatnonzero(self._folds != without_fold)
        mixed = self._mixed(trial.neighbors, trial.transfer_weight)[0]
        loss: losses.Loss = getattr(losses, trial.loss) if trial.loss else losses.cross_entropy
        taught = (self.train.pairs(PRESENT)[kept].sum(0) > 0) & bool(trial.loss)

        def block(places: np.ndarray | slice) -> Block:
            known = self.train[kept[places]]
            targets = losses.Targets.of(known.present, known.absent)
            seen = self.space.project(mixed[kept[places]])
            return seen, lambda logits: loss(logits, targets, trial.strength)

        if len(self.train) > self._most:
            return fit_in_batches(block, len(kept), taught, trial.weight_decay)
        return fit_weights(*block(slice(None)), taught, trial.weight_decay)

    def _mixing(self, neighbors: int, weight: float) -> Space:
        return self.space.mixing(neighbors, weight / (1 + weight))

    def _mixed(self, neighbors: int, weight: float) -> tuple[np.ndarray, np.ndarray]:
        if (key := (neighbors, weight)) not in self._mixes:
            space = self._mixing(*key)
            self._mixes[key] = space.mix_all(self.train.vectors), space.mix_all(self.val.vectors)
        return self._mixes[key]


def _with_any(known: Evidence) -> Evidence:
    return known[known.has_any(PRESENT | ABSENT) | known.is_complete]


def _is_little(known: Evidence) -> bool:
    """Whether it teaches more as corrections of what the names say than as weights.

    That lasts longer for answers by picture, which leave most of a picture's tags unasked. But a
    correction needs rejections too, or it makes its tag likely everywhere.
    """
    tagged, given = (each.is_tagged.sum() for each in (known, known.without(SKIPPABLE)))
    has_both = _YESES_TO_A_NO * known.pairs(ABSENT).nnz >= known.pairs(PRESENT).nnz
    return given < FEWEST_TAUGHT and tagged < (_FEWEST_ANSWERED if has_both else FEWEST_TAUGHT)


def _corrected(tagger: LinearTagger, known: Evidence) -> LinearTagger:
    """By the answers in grids, and for a tag without weights of its own by all that is known."""
    marks, corrections = known.marks.tocoo(), no_corrections(tagger.weights)
    counts = (marks.data & IN_A_GRID > 0) | ~np.any(tagger.weights.kernel, axis=0)[marks.col]
    if not (counts := counts & (marks.data & (PRESENT | ABSENT) > 0)).any():
        return tagger
    pictures, rows = np.unique(marks.row[counts], return_inverse=True)
    tags, is_yes = marks.col[counts], marks.data[counts] & PRESENT > 0
    features, odds, start = [], np.empty(len(rows), np.float32), 0
    for seen in tagger.space.blocks(known.vectors[pictures]):
        here = (start <= rows) & (rows < start + len(seen.features))
        odds[here] = tagger.log_odds(seen)[rows[here] - start, tags[here]]
        features.append(seen.features)
        start += len(seen.features)
    table = np.concatenate(features)
    for tag in np.unique(tags):
        own = tags == tag
        answers, is_a_name = (
            (table[rows[own]], odds[own], is_yes[own]),
            not tagger.weights.kernel[:, tag].any(),
        )
        corrections[:, tag] = fit_correction(*answers, is_a_name=is_a_name)
    return replace(tagger, corrections=corrections)


def _is_answered(known: Evidence) -> np.ndarray:
    return known.has_any(ASKED) | known.is_complete


def _sample(known: Evidence, count: int) -> np.ndarray:
    """At most `count` places, in order. Up to half are pictures with answers, which say most."""
    drawn = np.random.default_rng(0).permutation(len(known))
    first = drawn[_is_answered(known)[drawn]][: count // 2]
    return np.sort(np.r_[first, drawn[~np.isin(drawn, first)]][:count])
