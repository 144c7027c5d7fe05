"""Training and rating in blocks, against the same done in one table."""

import tracemalloc

import numpy as np
from scipy import sparse

from lyn_tf.evaluation.metrics.tags import mean_average_precision
from lyn_tf.tags.linear import learning
from lyn_tf.tags.linear.evidence import PRESENT, Evidence
from lyn_tf.tags.linear.learning import Learner, Trial

TRIAL = Trial("assume_negative", 0.2, 0.2, 0.4, 5)


def world(pictures, tags, width=24):
    """Each picture has two true tags, and was given one."""
    rng = np.random.default_rng(0)
    directions, true = rng.normal(size=(tags, width)), rng.integers(tags, size=(pictures, 2))
    vectors = (directions[true].sum(1) + rng.normal(size=(pictures, width))).astype("f")
    marks = np.full(pictures, PRESENT, np.uint8), (np.arange(pictures), true[:, 0])
    known = Evidence(vectors, sparse.csr_array(marks, (pictures, tags)), np.zeros(pictures, bool))
    return known, true


def trained(known):
    tags = known.marks.shape[1]
    learner = Learner(known, known[:0], np.zeros((tags, known.vectors.shape[1])))
    return learner.tagger(TRIAL, None, np.zeros(tags, np.int8))


def test_training_in_blocks_ranks_and_scales_as_well(monkeypatch):
    known, true = world(3000, 30)
    is_true, found = np.eye(30, dtype=bool)[true[2000:]].any(1), []
    for most_pairs in (learning.MOST_PAIRS, 15_000):
        monkeypatch.setattr(learning, "MOST_PAIRS", most_pairs)
        tagger = trained(known[:2000])
        found.append(tagger.confidences(tagger.space(known.vectors[2000:])))
    whole, in_blocks = (mean_average_precision(each, is_true) for each in found)
    assert whole > 0.6 and in_blocks > whole - 0.01
    assert np.abs(found[0] - found[1]).mean() < 0.02


def test_no_table_of_all_pictures_and_tags_is_made(monkeypatch):
    monkeypatch.setattr(learning, "MOST_PAIRS", 200_000)
    monkeypatch.setattr("lyn_tf.tags.linear.space.MOST_KEPT", 200)
    monkeypatch.setattr("lyn_tf.tags.linear.regression._FEWEST_STEPS", 1)
    known, _ = world(40_000, 400)
    tracemalloc.start()
    trained(known)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 40_000 * 400 * 4 / 2
