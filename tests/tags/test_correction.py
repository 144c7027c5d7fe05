"""What the answers in a tag's grids do, on made-up features."""

import numpy as np
import pytest
from scipy import sparse, special

from lyn_tf.data.text import Tags
from lyn_tf.pretrained.features import Features
from lyn_tf.review.settling import is_settled
from lyn_tf.tags.linear.correction import DEVIATIONS, changes, fit_correction
from lyn_tf.tags.linear.evidence import ABSENT, ASKED, IN_A_GRID, PRESENT, SKIPPABLE, Evidence
from lyn_tf.tags.linear.learning import Learner
from lyn_tf.tags.linear.lists import TagLists
from lyn_tf.tags.linear.ops import unit
from lyn_tf.tags.linear.predictor import LinearTagPredictor
from lyn_tf.tags.linear.questions import CANDIDATES
from lyn_tf.tags.linear.tagger import LinearTagger
from lyn_tf.tags.linear.trials import trials_of
from lyn_tf.tags.ratings import AT_ONCE, Ratings

COUNT, TAGS, ASKED_ABOUT = 5000, 5, list(range(100, 180))
RNG = np.random.default_rng(0)
TRUE = RNG.random((COUNT, TAGS)) < 0.2
DIRECTIONS = RNG.normal(size=(TAGS, 24))
VECTORS = (TRUE @ DIRECTIONS + RNG.normal(size=(COUNT, 24))).astype("f")


def tagger(asked):
    """The first pictures have one of their tags. The `asked` ones are answered for tag 0."""
    marks = np.zeros((COUNT, TAGS), np.uint8)
    marks[:100] = PRESENT * (TRUE & (TRUE.cumsum(1) == 1))[:100]
    marks[asked, 0] = np.where(TRUE[asked, 0], PRESENT, ABSENT) | ASKED | IN_A_GRID
    known = Evidence(VECTORS, sparse.csr_array(marks), np.zeros(COUNT, bool))
    learner = Learner(known, known[:0], np.zeros((TAGS, 24)))
    return learner.tagger(trials_of(None, True)[0], None, np.zeros(TAGS, np.int8))


def ratings_of(model):
    return Ratings(model, np.split(VECTORS, range(AT_ONCE, COUNT, AT_ONCE)), COUNT)


def test_the_fit_is_that_of_newtons_method():
    features, odds, is_yes = RNG.normal(size=(50, 3)), RNG.normal(size=50), RNG.random(50) < 0.5
    design, values = np.column_stack([features, odds, np.ones(50)]), np.zeros(5)
    precision = np.diag(np.repeat(DEVIATIONS, [3, 1, 1]) ** -2.0)
    for _ in range(20):
        p = special.expit(odds + design @ values)
        curvature = design.T * p * (1 - p) @ design + precision
        values += np.linalg.solve(curvature, design.T @ (is_yes - p) - precision @ values)
    found = fit_correction(features, odds, is_yes)
    np.testing.assert_allclose(changes(found, features, odds), design @ values, atol=2e-3)


def test_one_example_makes_no_name_common_and_one_that_it_does_not_fit_is_not_likely():
    features, odds = unit(RNG.normal(size=(500, 64))), 1.4 * RNG.normal(size=500) - 2.8
    for example, most in ((odds.argmax(), 2 * (odds > 0).sum()), (np.argsort(odds)[250], 0)):
        answer = features[[example]], odds[[example]], np.array([True])
        after = odds + changes(fit_correction(*answer, is_a_name=True), features, odds)
        assert (after > 0).sum() <= most and after[example] > np.median(after)


def test_a_grid_teaches_its_own_tag_and_leaves_the_others():
    plain, taught = tagger([]), tagger(ASKED_ABOUT)
    before, after = (each.confidences(each.space(VECTORS))[200:] for each in (plain, taught))
    errors = [np.square(each - TRUE[200:]).mean(0) for each in (before, after)]
    assert errors[1][0] < 0.95 * errors[0][0]
    assert np.abs(after - before)[:, 1:].mean() < 0.01 and not taught.corrections[:, 1:].any()


def test_more_answers_by_picture_never_leave_it_worse_than_its_names():
    names, errors = unit(DIRECTIONS + np.random.default_rng(1).normal(size=(TAGS, 24))), []
    for count in (0, 20, 30, 40, 120):
        marks, asked = np.zeros((600, TAGS), np.uint8), np.arange(count)
        tags = asked % TAGS  # as in Worth asking, one tag of each picture, and half of them true
        asked = [
            np.flatnonzero(TRUE[:600, t] == n % 2)[n] for n, t in zip(asked // 2, tags, strict=True)
        ]
        marks[asked, tags] = np.where(TRUE[asked, tags], PRESENT, ABSENT) | ASKED | SKIPPABLE
        known = Evidence(VECTORS[:600], sparse.csr_array(marks), np.zeros(600, bool))
        model = Learner(known, known[:0], names).tagger(
            trials_of(None, True)[0], None, np.zeros(TAGS, np.int8)
        )
        assert not model.weights.kernel.any()
        errors.append(np.square(model.confidences(model.space(VECTORS[600:])) - TRUE[600:]).mean())
    assert max(errors[1:]) < errors[0] and errors[-1] == min(errors)


def test_a_name_that_no_picture_matches_is_likely_in_none_and_the_others_keep_theirs():
    vectors = np.c_[VECTORS[:600], np.full(600, 3)]  # the last axis is what "something" matches
    names, trial = np.c_[unit(DIRECTIONS[:2]) * [[1], [0.02]], [0, -0.1]], trials_of(None, True)[0]
    known = Evidence(vectors, sparse.csr_array((600, 2), dtype=np.uint8), np.zeros(600, bool))
    models = [
        Learner(known, known[:0], names).tagger(trial, None, np.zeros(2, "b"), all_occur=each)
        for each in (True, False)
    ]
    trusting, wary = (model.confidences(model.space(vectors)) for model in models)
    assert (trusting >= 0.5).any(0).all() and wary[:, 1].max() < 0.5
    np.testing.assert_allclose(wary[:, 0], trusting[:, 0])
    ratings = Ratings(models[1], [vectors], 600)
    assert [ratings.of_new_tag(x, [], []).confidences[0] >= 0.5 for x in names] == [True, False]


@pytest.mark.parametrize("are_aside", [False, True])
def test_albums_among_the_tags_take_nothing_from_a_name(are_aside):
    rng, marks = np.random.default_rng(2), np.zeros((600, 5), np.uint8)
    names = unit(np.r_[DIRECTIONS[:2], rng.normal(size=(3, 24))])
    marks[range(600), rng.integers(2, 5, 600)], marks[0, 0] = PRESENT, ABSENT * (not TRUE[0, 0])
    known = Evidence(VECTORS[:600], sparse.csr_array(marks), np.zeros(600, bool))
    aside = np.array([0, 0, 1, 1, 1], "b") * are_aside
    model = Learner(known, known[:0], names).tagger(
        trials_of(None, True)[0], None, aside, all_occur=False
    )
    is_likely = model.confidences(model.space(VECTORS[600:]))[:, :2] >= 0.5
    assert (is_likely.sum(0) > 50).all() and TRUE[600:, :2][is_likely].mean() > 0.9
    assert model.weights.kernel[:, 2:].any(0).all()


def test_a_few_tags_are_not_given_to_the_many_pictures_that_show_none():
    rng, kinds = np.random.default_rng(3), np.arange(600) % 20  # only three kinds have a tag
    directions = unit(rng.normal(size=(20, 64)))
    vectors = unit(directions[kinds] + rng.normal(0, 0.2, (600, 64)))
    true = kinds[:, None] == np.arange(3)
    marks = sparse.csr_array(PRESENT * (true & (np.arange(600) < 200)[:, None]), dtype=np.uint8)
    known = Evidence(vectors, marks, np.zeros(600, bool))
    learner, trial = Learner(known, known[:0], directions[:3] / 15), trials_of(None, True)[0]
    closed, bounded = (
        model.confidences(model.space(vectors[200:])) >= 0.5
        for model in (learner.tagger(trial, None, np.zeros(3, "b"), all_occur=x) for x in (1, 0))
    )
    assert true[200:][bounded].mean() > 0.7 and bounded[true[200:]].mean() > 0.8
    assert bounded.sum() < closed.sum()


def test_rankings_equal_the_whole_table_and_a_quick_correction_equals_a_whole_fit():
    taught = tagger(ASKED_ABOUT)
    table, ratings = taught.confidences(taught.space(VECTORS)), ratings_of(taught)
    ratings.correct(0, [], [])
    assert not ratings.tagger.corrections.any() and taught.corrections.any()
    ratings.correct(0, ASKED_ABOUT, TRUE[ASKED_ABOUT, 0].tolist())
    for column, (pictures, confidences) in zip(table.T, ratings.rankings, strict=True):
        assert len(pictures) == pytest.approx(max(CANDIDATES, (column >= 0.05).sum()), abs=3)
        np.testing.assert_allclose(confidences, column[pictures], atol=2e-3)
        np.testing.assert_allclose(confidences, np.sort(column)[::-1][: len(pictures)], atol=2e-3)


def test_the_stored_tagger_and_its_graph_keep_the_correction():
    taught, tags = tagger(ASKED_ABOUT), Tags(list("abcde"))
    graph = LinearTagPredictor(LinearTagger.from_arrays(taught.to_arrays()), tags, TAGS)
    features = Features.from_array(VECTORS[-20:])
    lists = graph.predict(features), TagLists(taught, tags, TAGS).predict(features)
    for one, other in zip(*lists, strict=True):
        assert one.tags == other.tags
        np.testing.assert_allclose(
            one.confidences + one.scores, other.confidences + other.scores, atol=1e-3
        )


@pytest.mark.parametrize(
    ("confidences", "rejected", "expected"),
    [
        ([0.97] * 200 + [0.05] * 9000, 12, True),
        ([0.97] * 200, 0, False),  # Nothing has shown where it ends.
        ([0.97] * 200 + [0.45] * 200, 50, False),
        ([0.02] * 300, 0, True),
    ],
)
def test_a_tag_is_settled_once_its_rest_is_clear(confidences, rejected, expected):
    assert is_settled(np.array(confidences), 20, rejected) == expected
