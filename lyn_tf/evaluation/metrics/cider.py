"""CIDEr-D (Vedantam, Zitnick and Parikh 2015), which pycocoevalcap reports as CIDEr."""

from typing import NamedTuple

import numpy as np

from lyn_tf.evaluation.metrics.ngrams import (
    ORDERS,
    Counts,
    Groups,
    Ngrams,
    NgramTable,
    find,
    flatten,
    pair,
    spans,
    tally,
)

LENGTH_SIGMA = 6.0
SCALE = 10.0


class Terms(NamedTuple):
    """A corpus's n-grams, one row an occurrence, sorted by sentence.

    Apart from the factor for their `lengths`, the score of one sentence against another is the sum
    of `as_candidate` times `as_reference` over their rows with equal `key`. A repeated n-gram has a
    key for each time that it occurs, which clips the counts.
    """

    lengths: np.ndarray
    sentence: np.ndarray
    key: np.ndarray
    as_candidate: np.ndarray
    as_reference: np.ndarray


class Cider:
    """Scores tokenized sentences, with the document frequencies of one corpus.

    `corpus` holds each image's references. An n-gram weighs less the more images have it.
    """

    def __init__(self, corpus: Groups) -> None:
        sentences, self._image_of = flatten(corpus)
        self._table = NgramTable(sentences)
        self._idf = []
        for counts, size in zip(self._table.corpus.orders, self._table.sizes, strict=True):
            in_images = tally(self._image_of[counts.sentence], counts.gram)
            # The last entry serves every n-gram that the corpus lacks.
            frequency = np.bincount(in_images.gram, minlength=size + 1).clip(min=1)
            self._idf.append(np.log(max(len(corpus), 1)) - np.log(frequency))
        self._images = len(corpus)

    def score(self, candidates: Groups, references: Groups | None = None) -> list[np.ndarray]:
        """For each image, the score of each of its candidates.

        The references are the corpus's own, image by image, unless others are given.
        """
        return [matrix.mean(axis=1) for matrix in self.pairwise(candidates, references)]

    def terms(self) -> Terms:
        corpus, parts = self._table.corpus, []
        for order, (idf, counts) in enumerate(zip(self._idf, corpus.orders, strict=True)):
            weight, norm = _weights(counts, idf, len(corpus.lengths))
            row, time = spans(np.zeros_like(counts.times), counts.times)
            sentence, gram = counts.sentence[row], counts.gram[row]
            left, right = SCALE / ORDERS * idf[gram] / norm[sentence], weight[row] / norm[sentence]
            parts.append((sentence, pair(gram, time * ORDERS + order), left, right))
        sentence, key, left, right = map(np.concatenate, zip(*parts, strict=True))
        rows, key = np.argsort(sentence, kind="stable"), np.unique(key, return_inverse=True)[1]
        return Terms(corpus.lengths, sentence[rows], key[rows], left[rows], right[rows])

    def pairwise(self, candidates: Groups, references: Groups | None = None) -> list[np.ndarray]:
        """For each image, the score of each candidate against each reference alone: [C, R]."""
        images = self._images if references is None else len(references)
        if len(candidates) != images:
            raise ValueError(f"candidates has {len(candidates)} images, the references {images}")
        sentences, image_of = flatten(candidates)
        if references is None:
            ours, theirs = self._table.count(sentences), self._table.corpus
            their_image = self._image_of
        else:
            others, their_image = flatten(references)
            ours, theirs = _divided(self._table.count(sentences + others), len(sentences))

        # Every (candidate, reference) of one image has a cell, in the order of the matrices.
        widths = np.bincount(their_image, minlength=images)
        firsts = np.cumsum(widths) - widths
        candidate, reference = spans(firsts[image_of], widths[image_of])
        row_offset = np.cumsum(widths[image_of]) - widths[image_of] - firsts[image_of]

        cells = np.zeros(len(candidate))
        for idf, left, right in zip(self._idf, ours.orders, theirs.orders, strict=True):
            left_weight, left_norm = _weights(left, idf, len(ours.lengths))
            right_weight, right_norm = _weights(right, idf, len(theirs.lengths))
            i, j = _matches(
                pair(image_of[left.sentence], left.gram),
                pair(their_image[right.sentence], right.gram),
            )
            clipped = np.minimum(left_weight[i], right_weight[j]) * right_weight[j]
            cell = row_offset[left.sentence[i]] + right.sentence[j]
            products = np.bincount(cell, clipped, minlength=len(cells))
            cells += products / (left_norm[candidate] * right_norm[reference])

        gap = ours.lengths[candidate] - theirs.lengths[reference]
        cells *= SCALE / ORDERS * np.exp(-(gap**2) / (2 * LENGTH_SIGMA**2))
        shapes = list(zip(map(len, candidates), widths.tolist(), strict=True))
        blocks = np.split(cells, np.cumsum([rows * columns for rows, columns in shapes]))
        return [block.reshape(shape) for block, shape in zip(blocks, shapes, strict=False)]


def _weights(counts: Counts, idf: np.ndarray, sentences: int) -> tuple[np.ndarray, np.ndarray]:
    """Each row's TF-IDF weight, and each sentence's norm (1 in place of 0)."""
    weight = counts.times * idf.take(counts.gram, mode="clip")
    norm = np.sqrt(np.bincount(counts.sentence, weight**2, minlength=sentences))
    return weight, np.where(norm > 0, norm, 1.0)


def _matches(left: np.ndarray, right: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """All the (i, j) with left[i] == right[j]."""
    order = np.argsort(right)
    keys, starts, sizes = np.unique(right[order], return_index=True, return_counts=True)
    places, found = find(keys, left)
    which, place = spans(starts[places[found]], sizes[places[found]])
    return np.flatnonzero(found)[which], order[place]


def _divided(ngrams: Ngrams, at: int) -> tuple[Ngrams, Ngrams]:
    """The first `at` sentences, and the rest."""
    heads, tails = [], []
    for sentence, gram, times in ngrams.orders:
        row = np.searchsorted(sentence, at)
        heads.append(Counts(sentence[:row], gram[:row], times[:row]))
        tails.append(Counts(sentence[row:] - at, gram[row:], times[row:]))
    return Ngrams(ngrams.lengths[:at], heads), Ngrams(ngrams.lengths[at:], tails)
