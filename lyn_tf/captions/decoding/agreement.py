"""How well each caption of a group agrees with the others, by CIDEr, in stock ops."""

from collections.abc import Sequence

import numpy as np
import tensorflow as tf

from lyn_tf.data.text import tokenize
from lyn_tf.evaluation.metrics.cider import LENGTH_SIGMA, Cider


class Agreement:
    """Of a fixed stock of captions, numbered in the order of `corpus`, which has each image's.

    CIDEr is a sum over the n-grams that two captions share, times a factor for their lengths. So a
    group's n-grams are summed once by length, and no pair of captions is ever formed.
    """

    def __init__(self, corpus: Sequence[Sequence[str]]) -> None:
        terms = Cider([list(map(tokenize, texts)) for texts in corpus]).terms()
        lengths, kinds = np.unique(terms.lengths, return_inverse=True)
        self._keys = int(terms.key.max(initial=0)) + 1
        self._closeness = np.exp(-((lengths[:, None] - lengths) ** 2) / (2 * LENGTH_SIGMA**2))
        arrays = {
            "starts": np.searchsorted(terms.sentence, np.arange(len(kinds) + 1)),
            "kind": kinds,
            "key": terms.key,
            "candidate": terms.as_candidate.astype(np.float32),
            "reference": terms.as_reference.astype(np.float32),
        }
        self._table = {name: tf.Variable(value, trainable=False) for name, value in arrays.items()}
        self.variables = list(self._table.values())

    def __call__(self, captions: tf.Tensor, group: tf.Tensor) -> tf.Tensor:
        """For each of `captions` [C], its summed CIDEr against the others of its `group` [C]."""

        def read(name: str, rows: tf.Tensor) -> tf.Tensor:
            return tf.gather(self._table[name], rows)

        entries = tf.ragged.range(read("starts", captions), read("starts", captions + 1))
        owner, entries = entries.value_rowids(), entries.values
        keys = tf.cast(tf.gather(group, owner), tf.int64) * self._keys + read("key", entries)
        distinct, key = tf.unique(keys, tf.int64)
        kinds, kind = tf.unique(read("kind", captions), tf.int64)
        closeness = tf.gather(tf.gather(self._closeness.astype(np.float32), kinds), kinds, axis=1)

        places, given = tf.stack([key, tf.gather(kind, owner)], 1), read("reference", entries)
        shape = tf.cast([tf.size(distinct), tf.size(kinds)], tf.int64)
        offered = tf.gather_nd(tf.scatter_nd(places, given, shape) @ closeness, places) - given
        earned = read("candidate", entries) * offered
        return tf.math.unsorted_segment_sum(earned, owner, tf.size(captions))
