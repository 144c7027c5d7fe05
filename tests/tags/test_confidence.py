"""Confidences against a world whose true probabilities are known."""

import itertools

import numpy as np
import pytest
from scipy import sparse
from scipy.special import expit, logit, softmax

from lyn_tf.data import Example
from lyn_tf.data.text import Tags
from lyn_tf.tags.linear.confidence import fit_scale
from lyn_tf.tags.linear.evidence import ABSENT, ASKED, PRESENT, SKIPPABLE, Evidence
from lyn_tf.tags.linear.leaving_out import Tagged

RNG = np.random.default_rng(0)
LOGITS = RNG.normal(0, 2, (600, 30))
CHANCES = expit(1.5 * LOGITS - 2.5)
TRUE = RNG.random(LOGITS.shape) < CHANCES
NOTHING = np.zeros_like(TRUE)


GIVEN = {
    "one": np.eye(30, dtype=bool)[(TRUE * RNG.random(TRUE.shape)).argmax(1)] & TRUE,
    "some": TRUE & (RNG.random(TRUE.shape) < 0.4),
    "all": TRUE,
}


def fitted(given, asked=NOTHING, skippable=NOTHING, tags_per_image=None):
    marks = PRESENT * np.where(asked, TRUE, given) + ABSENT * (asked & ~TRUE)
    marks = sparse.csr_array(marks + ASKED * asked + SKIPPABLE * skippable)
    return fit_scale(LOGITS, Evidence(LOGITS, marks, asked.all(1)), tags_per_image)


def near_four_in_five(scale):
    return scale.calibration(LOGITS)[np.abs(CHANCES - 0.8) < 0.03].mean()


@pytest.mark.parametrize("style", GIVEN)
def test_confidences_allow_for_the_tags_that_were_left_out(style):
    scale = fitted(GIVEN[style])
    assert near_four_in_five(scale) == pytest.approx(0.8, abs=0.25 if style == "one" else 0.06)
    assert "fully tagged" not in scale.source


def test_what_the_user_knows_sets_the_scale_and_is_named():
    whole = NOTHING | (np.arange(len(TRUE)) < 30)[:, None]
    likely = (LOGITS > 0) & ~GIVEN["one"] & (np.random.default_rng(2).random(TRUE.shape) < 0.02)
    for scale, words in [
        (fitted(GIVEN["one"], whole), "30 fully tagged pictures"),
        (fitted(GIVEN["one"], likely, likely), f"{likely.sum()} yes or no answers"),
        (fitted(GIVEN["one"], tags_per_image=TRUE.sum(1).mean()), "--tags-per-image"),
    ]:
        assert near_four_in_five(scale) == pytest.approx(0.8, abs=0.08) and words in scale.source


def test_no_one_answer_makes_confidences_jump():
    pairs, found = np.argwhere((LOGITS > 1) & ~GIVEN["some"]), []
    for count in (0, 1, 2, 9, 10):
        asked = NOTHING.copy()
        asked[tuple(pairs[:count].T)] = True
        found.append(near_four_in_five(fitted(GIVEN["some"], asked, asked)))
    assert np.abs(np.diff(found)).max() < 0.02


def test_accepting_what_is_true_and_passing_over_the_rest_inflates_nothing():
    early = (np.arange(len(TRUE)) < 200)[:, None] & ~GIVEN["some"]
    asked = early & (TRUE | (np.random.default_rng(3).random(TRUE.shape) < 0.005))
    confidences = fitted(GIVEN["some"], asked, asked).calibration(LOGITS)
    assert TRUE[confidences >= 0.7].mean() > 0.8


def test_classes_that_are_at_times_confused_stay_classes():
    rng = np.random.default_rng(4)
    logits = rng.normal(0, 8, (600, 6))
    classes = np.eye(6, dtype=bool)[(logits + rng.gumbel(size=logits.shape)).argmax(1)]
    known = Evidence(logits, sparse.csr_array(PRESENT * classes), np.zeros(600, bool))
    scale = fit_scale(logits, known, None)
    assert np.abs(scale.calibration(logits) - softmax(logits, 1)).mean() < 0.03


def test_the_likelihood_of_one_tag_is_that_of_drawing_it_from_the_true_ones():
    chances, given = np.array([0.9, 0.6, 0.3, 0.1]), np.array([[False, True, False, False]])
    worlds = np.array(list(itertools.product([0, 1], repeat=4)))[1:]
    each = np.where(worlds, chances, 1 - chances).prod(1) * worlds[:, 1] / worlds.sum(1)
    tagged = Tagged.of(logit(chances)[None], given, np.array([False]))
    only_one = np.array([0, -np.inf, -np.inf])
    found = tagged.log_likelihood(expit(tagged.given), expit(tagged.lacking), 0.5, only_one)
    assert np.exp(found) == pytest.approx(each.sum())


def test_only_pairs_that_could_have_gone_either_way_count_as_asked():
    examples = [
        Example("tagged", "train", ("a",)),
        Example("verified", "train", ("a",), absent=("b",)),
        Example("seen", "train", ("a", "c"), absent=("b",), reviewed=("b", "c"), in_a_grid=("b",)),
        Example("complete", "train", ("b",), complete=True),
    ]
    found = Evidence.of(examples, np.zeros((4, 1)), Tags("abc"))
    assert found.asked.astype(int).tolist() == [[0, 0, 0], [1, 1, 0], [0, 1, 1], [1, 1, 1]]
    assert found.absent.astype(int).tolist() == [[0, 0, 0], [0, 1, 0], [0, 1, 0], [1, 0, 1]]
    assert np.argwhere(found.skippable).tolist() == [[2, 2]]
