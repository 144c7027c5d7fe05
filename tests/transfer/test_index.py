import numpy as np
import pytest

from lyn_tf.core.errors import LynError
from lyn_tf.transfer.index import NOBODY, find_neighbors


def clustered(count, width, seed=0):
    rng = np.random.default_rng(seed)
    centers = rng.normal(size=(max(2, count // 100), width))
    vectors = centers[rng.integers(len(centers), size=count)] + rng.normal(size=(count, width))
    return (vectors / np.linalg.norm(vectors, axis=1, keepdims=True)).astype("f")


def nearest(vectors, rows, count):
    products = vectors[rows] @ vectors.T
    products[np.arange(len(rows)), rows] = -np.inf
    return np.argsort(-products, axis=1)[:, :count]


def test_exact_search_equals_sorting():
    vectors = clustered(2500, 8)
    found, expected = find_neighbors(vectors, 5, "exact"), nearest(vectors, np.arange(2500), 5)
    products = [np.einsum("id,ikd->ik", vectors, vectors[table]) for table in (found, expected)]
    np.testing.assert_allclose(*products, atol=1e-6)


def test_scanns_tree_finds_nearly_all_exact_neighbors():
    pytest.importorskip("scann")
    vectors, rows = clustered(50_000, 64), np.arange(0, 50_000, 100)
    table = find_neighbors(vectors, 10, "scann")
    assert (table != np.arange(50_000)[:, None]).all() and (table >= 0).all()
    recall = (nearest(vectors, rows, 10)[:, :, None] == table[rows][:, None]).any(-1).mean()
    assert recall >= 0.95


@pytest.mark.parametrize("index", ["exact", "scann"])
class TestEitherIndex:
    def test_equal_vectors_are_still_not_their_own_neighbors(self, index):
        table = find_neighbors(np.repeat(clustered(30, 8), 10, axis=0), 4, index)
        assert (table != np.arange(300)[:, None]).all()
        assert (table // 10 == np.arange(300)[:, None] // 10).all()

    def test_copies_of_a_picture_are_not_neighbors(self, index):
        contents = [row // 2 for row in range(600)]
        table = find_neighbors(np.repeat(clustered(300, 8), 2, axis=0), 4, index, contents)
        assert (table // 2 != np.array(contents)[:, None]).all()
        assert all(len(set(row // 2)) == 4 for row in table)

    @pytest.mark.parametrize("count", [1, 3])
    def test_too_few_images_leave_places_empty(self, index, count):
        table = find_neighbors(clustered(count, 8), 4, index)
        for row, found in enumerate(table):
            assert set(found[: count - 1]) == set(range(count)) - {row}
            assert (found[count - 1 :] == NOBODY).all()

    def test_a_short_result_is_not_padded_with_the_first_image(self, index):
        for row in find_neighbors(clustered(400, 8), 256, index):
            assert len(set(row[row != NOBODY])) == (row != NOBODY).sum() > 0

    def test_a_vector_that_is_not_finite_is_an_error(self, index):
        vectors = clustered(300, 8)
        vectors[7, 0] = np.nan
        with pytest.raises(LynError, match="NaN"):
            find_neighbors(vectors, 4, index)
