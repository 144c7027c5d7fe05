"""CIDEr between captions that are ids inside a graph, in stock ops."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from lyn_tf.captions.decoding.rules import FIRST_WORD
from lyn_tf.data.text import UNKNOWN
from lyn_tf.evaluation.metrics.cider import LENGTH_SIGMA, SCALE
from lyn_tf.evaluation.metrics.ngrams import ORDERS

_BASE, _MODULUS = 1_000_003, 2**42 - 11  # primes: an n-gram's key is a hash of 42 bits


class Terms(NamedTuple):
    """The n-grams of some captions, one row an occurrence, and the captions' `lengths`."""

    lengths: tf.Tensor
    key: tf.Tensor
    caption: tf.Tensor
    times: tf.Tensor  # how often the caption has this n-gram
    earlier: tf.Tensor  # how many of those come before this one
    weight: tf.Tensor  # its IDF, over the caption's norm


class CiderUtility:
    """An n-gram weighs less the more images have it in `corpus`, [images, captions, T].

    It keeps nothing of an n-gram that fewer than `fewest` images have.
    """

    def __init__(self, corpus: np.ndarray, fewest: int = 2) -> None:
        # The unknown word stands for many rare ones, so its n-grams count as never seen.
        keys = ngram_keys(tf.constant(np.where(corpus >= FIRST_WORD, corpus, 0))).numpy()
        keys = np.sort(keys.reshape(len(corpus), -1))
        keys, images = np.unique(keys[np.diff(keys, prepend=0) > 0], return_counts=True)
        # One that too few images have weighs as much as one that none has: the last entry.
        kept = images >= fewest
        keys, images = np.append(keys[kept], _MODULUS), np.append(images[kept], 1)
        self._keys = tf.Variable(keys, trainable=False)
        self._idf = tf.Variable(np.log(len(corpus) / images).astype(np.float32), trainable=False)
        self.variables: Sequence[tf.Variable] = (self._keys, self._idf)

    def __call__(self, captions: tf.Tensor, candidates: slice, references: slice) -> tf.Tensor:
        """Of `captions` [N, T], each candidate's score against each reference alone: [C, R]."""
        lengths, key, caption, times, earlier, weight = self.terms(captions)
        # A repeated n-gram has a column for each time that it occurs, which clips the counts.
        # One that occurs in a single caption matches no other, and needs none.
        _, column, uses = tf.unique_with_counts(key * 2**16 + earlier)
        shared = tf.where(tf.gather(uses, column) > 1)[:, 0]
        distinct, column = tf.unique(tf.gather(column, shared), tf.int64)
        cells = tf.stack([tf.gather(caption, shared), column], 1)
        shape = tf.cast([tf.size(lengths), tf.size(distinct) + 1], tf.int64)
        left, right = (
            tf.scatter_nd(cells, tf.gather(values, shared), shape)
            for values in (weight, times * weight)
        )
        products = tf.matmul(left[candidates], right[references], transpose_b=True)
        gaps = tf.cast(lengths[candidates, None] - lengths[references], tf.float32)
        return with_length_penalty(products, gaps)

    def terms(self, captions: tf.Tensor) -> Terms:
        words = tf.where(captions >= UNKNOWN, captions, 0)
        lengths = tf.math.count_nonzero(words, 1, dtype=tf.int32)
        keys = ngram_keys(words[:, : tf.reduce_max(lengths)])  # [N, ORDERS, T]
        places = tf.where(keys > 0)
        key, caption = tf.gather_nd(keys, places), places[:, 0]
        same = tf.gather_nd(keys, places[:, :2]) == key[:, None]
        earlier = same & (tf.range(tf.shape(keys, tf.int64)[2]) < places[:, 2:])
        times = tf.math.count_nonzero(same, 1, dtype=tf.float32)

        idf, _ = self.idf(key)
        part = caption * ORDERS + places[:, 1]
        squares = tf.math.unsorted_segment_sum(times * idf**2, part, tf.size(lengths) * ORDERS)
        weight = tf.math.divide_no_nan(idf, tf.gather(tf.sqrt(squares), part))
        return Terms(lengths, key, caption, times, tf.math.count_nonzero(earlier, 1), weight)

    def idf(self, keys: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Of each n-gram, and whether it is among those that were kept."""
        found = tf.searchsorted(self._keys, keys)
        known = tf.gather(self._keys, found) == keys
        return tf.where(known, tf.gather(self._idf, found), self._idf[-1]), known


def with_length_penalty(products: tf.Tensor, gaps: tf.Tensor) -> tf.Tensor:
    """CIDEr, from the summed products of two captions' weights and the gap in their lengths."""
    return SCALE / ORDERS * products * tf.exp(-(gaps**2) / (2 * LENGTH_SIGMA**2))


def ngram_keys(words: tf.Tensor) -> tf.Tensor:
    """From words [..., T] to the n-gram that ends at each, [..., ORDERS, T], or 0 for none."""
    orders = [words := tf.cast(words, tf.int64)]
    for _ in range(ORDERS - 1):
        before = tf.concat([tf.zeros_like(words[..., :1]), orders[-1][..., :-1]], -1)
        orders.append(tf.where((before > 0) & (words > 0), (before * _BASE + words) % _MODULUS, 0))
    return tf.stack(orders, -2)
