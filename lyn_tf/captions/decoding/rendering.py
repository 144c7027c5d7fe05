"""`Vocabulary.decode` inside a graph."""

import tensorflow as tf

from lyn_tf.data.text import UNKNOWN, Vocabulary


def render(tokens: tf.Tensor, vocabulary: Vocabulary) -> tf.Tensor:
    """Ids [B, K, T], padded after their end, to text [B, K]."""
    first, rest = tokens[..., :1], tokens[..., 1:]
    joined = tf.gather(tf.constant(vocabulary.joins_right), tokens[..., :-1])
    joined |= tf.gather(tf.constant(vocabulary.joins_left), rest) | (rest < UNKNOWN)
    pieces = [
        tf.gather(tf.constant(vocabulary.first_forms), first),
        tf.where(joined, "", " ") + tf.gather(tf.constant(vocabulary.forms), rest),
        tf.where(first < UNKNOWN, "", vocabulary.ending),
    ]
    return tf.strings.reduce_join(tf.concat(pieces, -1), axis=-1)
