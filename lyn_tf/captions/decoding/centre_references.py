"""Pseudo-references that stand for groups of alike training images, and hold no caption.

A group's reference is the mean of its captions' n-gram weights. It has only the words that several
images share, and the longer n-grams that several images of this very group share. So nothing tells
which words came from one caption, or in what order.

Shapes: B images, C candidates, K the centres that an image gets.
"""

import numpy as np
import tensorflow as tf

from lyn_tf.captions.corpus import FEWEST_SHARING
from lyn_tf.captions.decoding.utility import CiderUtility, ngram_keys, with_length_penalty

_AFTER_ALL = np.iinfo(np.int64).max  # the last key, so that every search ends on one


class CentreReferences:
    def __init__(self, corpus: np.ndarray, groups: np.ndarray, utility: CiderUtility) -> None:
        """`corpus` is [images, captions, T]. `utility` must know only its shared n-grams."""
        members = np.split(np.argsort(groups, kind="stable"), np.cumsum(np.bincount(groups))[:-1])
        ngrams, keys, weights, lengths = ngram_keys(tf.constant(corpus)).numpy(), [], [], []
        for centre, images in enumerate(members):
            lengths.append(np.count_nonzero(corpus[images], axis=2).mean())
            own_keys, own_weights = _mean_weights(ngrams[images], utility)
            keys.append(own_keys * len(members) + centre)
            weights.append(own_weights)
        table = np.concatenate([*keys, [_AFTER_ALL]])
        order = np.argsort(table)
        self._keys = tf.Variable(table[order], trainable=False)
        self._weights, self._lengths = (
            tf.Variable(np.asarray(values, np.float32), trainable=False)
            for values in (np.concatenate([*weights, [0]])[order], lengths)
        )
        self._utility, self.variables = utility, (self._keys, self._weights, self._lengths)

    def __call__(self, candidates: tf.Tensor, centres: tf.Tensor) -> tf.Tensor:
        """The CIDEr of each of `candidates` [C, T] against each of `centres` [K] alone: [C, K]."""
        terms = self._utility.terms(candidates)
        wanted = terms.key[:, None] * self._lengths.shape[0] + tf.cast(centres, tf.int64)
        found = tf.reshape(tf.searchsorted(self._keys, tf.reshape(wanted, [-1])), tf.shape(wanted))
        matches = (tf.gather(self._keys, found) == wanted) & (terms.earlier == 0)[:, None]
        products = tf.where(matches, terms.weight[:, None] * tf.gather(self._weights, found), 0.0)
        products = tf.math.unsorted_segment_sum(products, terms.caption, tf.size(terms.lengths))
        gaps = tf.cast(terms.lengths[:, None], tf.float32) - tf.gather(self._lengths, centres)
        return with_length_penalty(products, gaps)


def _mean_weights(ngrams: np.ndarray, utility: CiderUtility) -> tuple[np.ndarray, np.ndarray]:
    """The keys and weights of the n-grams that may be kept of one group's captions.

    `ngrams` is [images, captions, ORDERS, T].
    """
    keys = np.sort(ngrams)
    is_new = np.diff(keys, prepend=0) > 0  # an n-gram counts once in a caption
    (image, caption, order, _), keys = is_new.nonzero(), keys[is_new]
    idf, is_shared = (part.numpy() for part in utility.idf(tf.constant(keys)))
    # Each caption's own norm would mark its n-grams as belonging together, so all get the mean.
    squares = np.zeros(ngrams.shape[:3])
    np.add.at(squares, (image, caption, order), idf**2)
    weights = idf / np.sqrt(squares).sum((0, 1)).clip(1e-9)[order]

    keys, first, place = np.unique(keys, return_index=True, return_inverse=True)
    images = np.bincount(np.unique(place * len(ngrams) + image) // len(ngrams))
    kept = is_shared[first] & ((order[first] == 0) | (images >= FEWEST_SHARING))
    return keys[kept], np.bincount(place, weights)[kept]
