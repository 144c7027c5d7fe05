"""Turns logits into the probability that a tag is true of a picture.

    confidence_t = σ(slope · logit_t − crowding · logsumexp(logits) + shift)

The second term lets a picture's other tags count against this one, as far as the data bears that
out. The three numbers are fitted on pictures that the weights were not trained on.
"""

import math
from dataclasses import dataclass
from types import ModuleType
from typing import NamedTuple

import numpy as np
from scipy import optimize, special

from lyn_tf.tags.linear import ops as numpy_ops
from lyn_tf.tags.linear.evidence import Evidence
from lyn_tf.tags.linear.leaving_out import Tagged

_MOST_PICTURES, _MOST_ANSWERS = 1000, 20_000
# Of the slope, the crowding, the shift, the share's log-odds, two styles' log-odds and the lean.
# The first three suit the names alone, as measured on Corel5k and UC Merced.
_USUAL = np.array([1.4, 0.6, 1.5, 0.0, 0.0, 0.0, 0.0])
_MUCH_LEFT_OUT, _LARGE_LEAN = np.array([1.5, 0.2, 0.0, -1.0, -2.0, -4.0, 0.0]), 3.0  # other starts
_PRECISIONS = np.array([1.0, 4.0, 0.03, 1.0, 0.1, 0.1, 0.0])
# Until answers bear it out, that many true tags were left out is believed with this caution.
_CAUTION, _ANSWERS_THAT_HALVE_IT, _ANSWERS_IN_A_PICTURE = 2.5, 30, 10
_LEAN_COST, _USUAL_LEAN = 2.0, 0.1  # a lean is seldom there, but may then be of any size
_AS_GOOD_AS_ONE, _CLEAR_EVIDENCE = 1.5, 2.0  # true tags in a picture; nats
_SELDOM_NEW = 0.1  # among classes, a picture seldom brings a tag of its own
_WEIGHT_IN_THE_DATA = 0.1  # of a yes or no in the data, whose pairs were chosen in an unknown way
_GUESS = "Confidences are a guess, since too few pictures are tagged."
SHORT_LIST, _USUAL_CROWD = 17, 0.5  # the fewest tags that `_USUAL` was measured with; their crowd
_CERTAIN = 1e3  # a logit
_INSISTENCE = 1e4  # on --tags-per-image


class Calibration(NamedTuple):
    slope: float
    crowding: float
    shift: float

    def __call__(self, logits: np.ndarray, ops: ModuleType = numpy_ops) -> np.ndarray:
        return ops.sigmoid(self.log_odds(logits, ops))

    def log_odds(self, logits: np.ndarray, ops: ModuleType) -> np.ndarray:
        return self.given_crowd(logits, ops.log_sum_exp(logits, 1, keepdims=True))

    def given_crowd(self, logits: np.ndarray, crowd: np.ndarray) -> np.ndarray:
        return self.slope * logits - self.crowding * crowd + self.shift


@dataclass(frozen=True)
class Scale:
    calibration: Calibration
    source: str  # a sentence for the user


def scale_of_names(count: int) -> Scale:
    """For `count` tags whose logits are their names' matches, less the logarithm of `count`.

    A short list cannot be taken to describe every picture, so its tags do not compete.
    """
    slope, crowding, shift = _USUAL[:3].tolist()
    if count < SHORT_LIST:
        shift += slope * math.log(max(count, 1) / SHORT_LIST) - crowding * _USUAL_CROWD
    return Scale(Calibration(slope, crowding * (count >= SHORT_LIST), shift), _GUESS)


@numpy_ops.in_one_thread
def fit_scale(
    logits: np.ndarray, held_out: Evidence, tags_per_image: float | None, *, compete: bool = True
) -> Scale:
    """Fits one model to all that is known of the `held_out` pictures, whose `logits` these are.

    Tags that people thought of, in the data or typed, are only ever true, and `leaving_out` has
    their likelihood. An answer to a question could have gone either way. But on the page, people
    may pass over what is false rather than reject it, so those answers may lean to yes.

    A logit is NaN where the tag would not be among the tags but for this picture. That says nothing
    of how often the known tags are true of a new picture.

    Unless the tags `compete`, one does not get likelier where the others are unlikely.
    """
    rng, is_complete = np.random.default_rng(0), held_out.is_complete
    is_its_own = np.isnan(logits)
    asked = held_out.asked & ~is_complete[:, None] & ~is_its_own
    logits = np.where(is_its_own, -_CERTAIN, logits)
    given = held_out.present & ~asked
    drawn = rng.permutation(np.flatnonzero(given.any(1) | is_complete))
    kept = drawn[np.argsort(~is_complete[drawn], kind="stable")][:_MOST_PICTURES]
    tagged = Tagged.of(logits[kept], given[kept], is_complete[kept])
    tagged.given[is_its_own[kept][given[kept]]] = _CERTAIN
    rows, columns = rng.permutation(np.argwhere(asked))[:_MOST_ANSWERS].T
    answers = _Answers(
        logits[rows, columns],
        special.logsumexp(logits, 1)[rows],
        held_out.present[rows, columns],
        held_out.skippable[rows, columns],
        given[rows].any(1),
    )
    calibration = _fitted(tagged, answers, tags_per_image, compete)
    if tags_per_image is not None:
        return Scale(calibration, f"Confidences are scaled by --tags-per-image {tags_per_image:g}.")
    have_one = len(kept) and (given[kept].sum(1) == 1).all()
    are_closed = compete and have_one and is_its_own[kept].any(1).mean() < _SELDOM_NEW
    if are_closed and calibration(logits[kept]).sum(1).mean() < _AS_GOOD_AS_ONE:
        # Classes that are easily confused look just like tags that are true together.
        classes = _fitted(
            tagged._replace(is_complete=np.ones(len(kept), bool)), answers, None, compete
        )
        if answers.loss(classes) <= answers.loss(calibration) + _CLEAR_EVIDENCE:
            calibration = classes
    counts = {
        "tagged pictures": given[~is_complete].any(1).sum(),
        "fully tagged pictures": is_complete.sum(),
        "yes or no answers": asked.sum(),
    }
    said = " and ".join(f"{count:,} {what}" for what, count in counts.items() if count)
    if not said:
        return Scale(calibration, _GUESS)
    true = (calibration(logits) + is_its_own).sum(1).mean()
    return Scale(
        calibration, f"Confidences are scaled by {said}: a picture has about {true:.1f} true tags."
    )


class _Answers(NamedTuple):
    """Each field has one value for each pair of a picture and a tag that was asked about."""

    logits: np.ndarray
    crowd: np.ndarray
    is_yes: np.ndarray
    is_skippable: np.ndarray
    was_passed_over: np.ndarray  # by whoever gave the picture its other tags

    def loss(self, calibration: Calibration, offsets: np.ndarray | float = 0.0) -> float:
        odds = calibration.given_crowd(self.logits, self.crowd) + offsets
        weights = np.where(self.is_skippable, 1, _WEIGHT_IN_THE_DATA)
        return -weights @ special.log_expit(np.where(self.is_yes, odds, -odds))


def _fitted(
    tagged: Tagged, answers: _Answers, tags_per_image: float | None, compete: bool
) -> Calibration:
    """The most probable calibration. The share, the styles and the lean are fitted with it."""
    pictures, given_count = max(len(tagged.crowd), 1), max(len(tagged.given), 1)
    known = len(answers.logits) + _ANSWERS_IN_A_PICTURE * tagged.is_complete.sum()
    caution = _CAUTION / (1 + known / _ANSWERS_THAT_HALVE_IT)

    def loss(values: np.ndarray) -> float:
        calibration, (share, one, every, lean) = Calibration(*values[:3]), values[3:]
        pairs = (tagged.given, tagged.crowd[tagged.owners, 0]), (tagged.lacking, tagged.crowd)
        given, lacking = (special.expit(calibration.given_crowd(*x).clip(-20, 20)) for x in pairs)
        styles = special.log_softmax([one, 0, every])
        total = -tagged.log_likelihood(given, lacking, special.expit(share), styles)
        true_count = max(given.sum() + np.vdot(lacking, tagged.sizes), 1e-9)

        passed_over = np.log1p(-min(given_count / true_count, 0.9)) * answers.was_passed_over
        total += answers.loss(calibration, lean * answers.is_skippable + passed_over)

        if len(tagged.given) and tags_per_image:
            total += _INSISTENCE * np.log(true_count / pictures / tags_per_image) ** 2 / 2
        elif len(tagged.given):
            total += caution * (true_count / given_count - 1) ** 2 / 2
        total += _LEAN_COST * np.log1p((lean / _USUAL_LEAN) ** 2)
        return total + _PRECISIONS @ (values - _USUAL) ** 2 / 2

    def fit(start: np.ndarray) -> optimize.OptimizeResult:
        bounds = [(0.05, None), (0, None if compete else 0), *[(None, None)] * 4, (0, None)]
        return optimize.minimize(loss, start, bounds=bounds, tol=1e-8, options={"maxcor": 20})

    best = min(map(fit, (_USUAL, _MUCH_LEFT_OUT)), key=lambda found: found.fun)
    if answers.is_skippable.any():
        best = min(best, fit(np.r_[best.x[:-1], _LARGE_LEAN]), key=lambda found: found.fun)
    return Calibration(*best.x[:3].tolist())
