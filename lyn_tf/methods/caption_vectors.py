"""Where in the space of images a caption points, by a linear map that the training set gives."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

RIDGE = 1000.0  # for features of unit variance


def caption_vectors(vectors: np.ndarray, words: Sequence[Sequence[int]]) -> np.ndarray:
    """For each image, the unit vector along which images are most likely to get its `words`.

    A ridge regression predicts each image's TF-IDF vector from its unit vector in `vectors`.
    Its transpose takes the words back.
    """
    images, width = vectors.shape
    rows = np.repeat(np.arange(images), [len(own) for own in words])
    columns = np.array([word for own in words for word in own], int)
    shape = images, columns.max(initial=0) + 1
    bags = sparse.csr_array((np.ones(len(rows)), (rows, columns)), shape)
    bags = bags @ sparse.diags_array(np.log(images / (bags > 0).sum(0).clip(1)))
    bags = sparse.diags_array(1 / np.sqrt((bags * bags).sum(1)).clip(1e-9)) @ bags
    mean = bags.mean(0)
    products = (bags.T @ vectors).T - np.outer(vectors.sum(0), mean)
    kernel = np.linalg.solve(vectors.T @ vectors + RIDGE / width * np.eye(width), products)
    vectors = bags @ kernel.T - kernel @ mean
    return (vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-9)).astype(np.float32)
