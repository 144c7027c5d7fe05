import numpy as np
import pytest

from lyn_tf.methods.centres import FEWEST_IN_A_CENTRE, groups_of_alike


def scattered(rows, width=16):
    return np.random.default_rng(0).normal(size=(rows, width)).astype(np.float32)


@pytest.mark.parametrize(("rows", "fewest"), [(20, 10), (29, 10), (103, 5), (7, 1), (1611, 10)])
def test_every_group_has_enough_rows_and_not_many_more(rows, fewest):
    sizes = np.bincount(groups_of_alike(scattered(rows), fewest))
    assert len(sizes) == rows // fewest and fewest <= sizes.min() <= sizes.max() < 2 * fewest


@pytest.mark.parametrize("rows", [0, 1, 2 * FEWEST_IN_A_CENTRE - 1])
def test_too_few_rows_for_two_groups_make_one(rows):
    assert groups_of_alike(scattered(rows)).tolist() == [0] * rows


def test_rows_that_point_the_same_way_come_together():
    truth = np.random.default_rng(1).permutation(np.repeat(np.arange(13), 10))
    vectors = scattered(13, 32)[truth] + 0.3 * scattered(143, 32)[13:]
    groups = groups_of_alike(vectors * np.arange(1, 131)[:, None], 10)
    assert len(set(zip(truth, groups, strict=True))) == 13


def test_copies_of_a_row_count_once_and_stay_together():
    vectors = scattered(30)
    groups = groups_of_alike(np.concatenate([vectors, *[2 * vectors[:1]] * 20]), 10)
    assert np.bincount(groups[:30]).tolist() == [10, 10, 10]
    assert set(groups[30:]) == {groups[0]}
    assert not groups_of_alike(np.zeros((50, 4))).any()


def test_the_groups_do_not_depend_on_the_order_of_the_rows():
    vectors = scattered(100)
    assert groups_of_alike(vectors).tolist() == groups_of_alike(vectors[::-1])[::-1].tolist()
