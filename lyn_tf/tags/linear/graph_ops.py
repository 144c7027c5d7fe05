"""What `ops` has, in stock TensorFlow ops."""

import tensorflow as tf

take, where, clip, sigmoid = tf.gather, tf.where, tf.clip_by_value, tf.sigmoid
mean, norm, log_sum_exp = tf.reduce_mean, tf.norm, tf.reduce_logsumexp
softmax = tf.nn.softmax


def unit(rows: tf.Tensor) -> tf.Tensor:
    return tf.nn.l2_normalize(tf.cast(rows, tf.float32), 1)


def inner(rows: tf.Tensor, others: tf.Tensor) -> tf.Tensor:
    return tf.matmul(rows, others, transpose_b=True)


def largest(rows: tf.Tensor, count: int) -> tf.Tensor:
    return tf.math.top_k(rows, count).indices
