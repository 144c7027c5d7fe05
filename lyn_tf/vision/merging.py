"""Token merging (Bolya et al. 2023), with the tokens that stay chosen as density peaks.

Shapes: B images, T tokens, W the width.
"""

import tensorflow as tf


def groups_of(tokens: tf.Tensor, attended: tf.Tensor, count: int) -> tf.Tensor:
    """Divides `tokens` [B, T, W] into `count` groups. Gives [B, count, T], ones for the members.

    A token leads a group if much attention goes to it, `attended` [B, T], and it is unlike every
    token that gets more. Each of the others joins the leader that is most like it.
    """
    units = tf.nn.l2_normalize(tokens, -1)
    cosines = tf.matmul(units, units, transpose_b=True)
    likest = tf.reduce_max(tf.where(attended[:, None] > attended[..., None], cosines, -1.0), 2)
    leaders = tf.one_hot(tf.math.top_k((1 - likest) * tf.sqrt(attended), count)[1], tokens.shape[1])
    joined = tf.argmax(
        leaders @ cosines + leaders, 1, tf.int32
    )  # a leader stays, even beside its twin
    return tf.one_hot(joined, count, axis=1)
