"""Confidences against a world whose true probabilities are known."""

import numpy as np
import pytest
from scipy.special import expit

from lyn_tf.data import Example
from lyn_tf.data.text import Tags
from lyn_tf.tags.linear.confidence import fit_scale
from lyn_tf.tags.linear.evidence import Evidence

RNG = np.random.default_rng(0)
LOGITS = RNG.normal(0, 2, (1500, 30))
CHANCES = expit(1.5 * LOGITS - 2.5)
TRUE = RNG.random(LOGITS.shape) < CHANCES
NOTHING = np.zeros_like(TRUE)


def scaled(present, asked=NOTHING, tags_per_image=None):
    evidence = Evidence(np.zeros((len(TRUE), 1)), present, asked & ~present, asked)
    scale = fit_scale(LOGITS, evidence, tags_per_image)
    return scale.calibration(LOGITS)[np.abs(CHANCES - 0.8) < 0.03].mean(), scale.source


def test_each_source_of_the_scale_finds_the_true_probability_and_is_named():
    given = TRUE & (np.random.default_rng(1).random(TRUE.shape) < 0.4)
    whole = NOTHING | (np.arange(len(TRUE)) < 30)[:, None]
    likely = (LOGITS > 0) & (np.random.default_rng(2).random(TRUE.shape) < 0.02)
    for (confidence, source), words in [
        (scaled(np.where(whole, TRUE, given), whole), "30 fully tagged pictures"),
        (scaled(np.where(likely, TRUE, given), likely), f"{likely.sum()} yes or no answers"),
        (scaled(given, tags_per_image=TRUE.sum(1).mean()), "--tags-per-image"),
    ]:
        assert confidence == pytest.approx(0.8, abs=0.06) and words in source
    confidence, source = scaled(given)
    assert confidence < 0.5 and "too low" in source


def test_only_pairs_that_could_have_gone_either_way_count_as_asked():
    examples = [
        Example("tagged", "train", ("a",)),
        Example("verified", "train", ("a",), absent=("b",)),
        Example("reviewed", "train", ("a", "c"), absent=("b",), reviewed=("b", "c")),
        Example("complete", "train", ("b",), complete=True),
    ]
    found = Evidence.of(examples, np.zeros((4, 1)), Tags("abc"))
    assert found.asked.astype(int).tolist() == [[0, 0, 0], [1, 1, 0], [0, 1, 1], [1, 1, 1]]
    assert found.absent.astype(int).tolist() == [[0, 0, 0], [0, 1, 0], [0, 1, 0], [1, 0, 1]]
