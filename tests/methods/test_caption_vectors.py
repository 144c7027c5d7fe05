import numpy as np

from lyn_tf.methods.caption_vectors import RIDGE, caption_vectors


def unit(rows):
    return rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-9)


def test_it_is_dense_ridge_regression_and_its_transpose():
    rng = np.random.default_rng(0)
    vectors = unit(rng.normal(size=(300, 40)))
    words = [rng.integers(4, 30, rng.integers(0, 8)).tolist() for _ in vectors]
    counts = np.array([np.bincount(own, minlength=30) for own in words])
    bags = unit(counts * np.log(300 / np.maximum((counts > 0).sum(0), 1)))
    bags -= bags.mean(0)
    stacked = np.vstack([vectors, np.sqrt(RIDGE / 40) * np.eye(40)])
    kernel = np.linalg.lstsq(stacked, np.vstack([bags, np.zeros((40, 30))]))[0]
    np.testing.assert_allclose(caption_vectors(vectors, words), unit(bags @ kernel.T), atol=1e-5)


def test_a_caption_points_to_the_kind_of_image_that_gets_it_whatever_its_own_image():
    kinds = np.arange(60) % 3
    words = [[4 + kind] for kind in kinds]
    words[0] = [5]
    assert caption_vectors(np.eye(3)[kinds], words).argmax(1).tolist() == [1, *kinds[1:]]


def test_words_that_tell_nothing_point_nowhere():
    for words in ([[4], [4], [4]], [[], [], []]):
        assert not caption_vectors(np.eye(3), words).any()
