import numpy as np
import pytest

from lyn_tf.core.errors import LynError
from lyn_tf.data.tasks import TAG_METRICS
from lyn_tf.evaluation.metrics import score_tags
from lyn_tf.evaluation.metrics.tags import mean_average_precision


@pytest.mark.parametrize("seed", range(5))
def test_equals_a_version_in_matrices(seed):
    rng = np.random.default_rng(seed)
    images, words = 30, 60
    truth = rng.random((images, words)) < np.linspace(0.3, 0, words)
    truth[:, 0] = True
    order = np.argsort(-(truth + rng.normal(size=truth.shape)), axis=1)
    known = rng.random(words) < 0.8

    hits = np.take_along_axis(truth, order, axis=1)
    at_k = {f"precision_at_{k}": hits[:, :k].mean(axis=1) for k in (1, 5, 10)}
    given = np.argsort(order, axis=1) < 5
    common = known & truth.any(axis=0)
    right = (given & truth).sum(axis=0)[common]
    precision = np.mean(right / (given.sum(axis=0)[common] + 1e-12))
    recall = np.mean(right / truth.sum(axis=0)[common])
    expected = [*map(np.mean, at_k.values()), precision, recall]
    expected += [2 / (1 / precision + 1 / recall), np.count_nonzero(right)]

    scores = score_tags(
        {str(i): list(map(str, row)) for i, row in enumerate(order)},
        {str(i): list(map(str, np.flatnonzero(row))) for i, row in enumerate(truth)},
        known=list(map(str, np.flatnonzero(known))),
    )
    assert scores.values == pytest.approx(dict(zip(TAG_METRICS, expected, strict=True)))
    assert type(scores.values["tags_recalled"]) is int
    for i in range(images):
        assert scores.per_image[str(i)] == pytest.approx({k: v[i] for k, v in at_k.items()})


def test_repeats_short_lists_case_and_unscored_images():
    lists = {"a": ["c++", "c++", "new york"], "b": []}
    references = {"a": ["c++", "New York"], "b": ["c++"], "unscored": ["other"]}
    values = score_tags(lists, references).values
    assert list(values.values()) == pytest.approx([0.5, 0.1, 0.05, 0.5, 0.25, 1 / 3, 1])


def test_nothing_right_scores_zero():
    assert set(score_tags({"a": ["x"]}, {"a": ["y"]}).values.values()) == {0}


def test_words_are_not_scored_where_none_is_known():
    scores = score_tags({"a": ["x"]}, {"a": ["x"]}, ["tag_f1", "precision_at_1"], known=[])
    assert scores.values == {"precision_at_1": 1, "tag_f1": None}
    assert list(scores.unavailable) == ["tag_f1"]


@pytest.mark.parametrize(
    ("lists", "metrics", "message"),
    [
        ({}, None, "no tags to score"),
        ({"b": ["x"]}, None, "'b' has no references"),
        ({"a": "x"}, None, "in place of a list"),
        ({"a": ["x"]}, ["cider"], "unknown metric 'cider'"),
    ],
)
def test_refusals(lists, metrics, message):
    with pytest.raises(LynError, match=message):
        score_tags(lists, {"a": ["x"]}, metrics)


def test_mean_average_precision_matches_a_count_at_each_threshold():
    rng = np.random.default_rng(0)
    ratings, true = rng.integers(0, 6, (40, 9)).astype(float), rng.random((40, 9)) < 0.2
    ratings[:, 0], true[:, 1] = 0, False
    expected = [
        np.mean([yes[rated >= threshold].mean() for threshold in rated[yes]])
        for rated, yes in zip(ratings.T, true.T, strict=True)
        if yes.any()
    ]
    assert expected[0] == pytest.approx(true[:, 0].mean())
    assert mean_average_precision(ratings, true) == pytest.approx(np.mean(expected))
