"""What all decoding strategies share. Shapes: B images, K captions an image, T tokens."""

from typing import Any, NamedTuple, Protocol

import tensorflow as tf

from lyn_tf.captions.decoder import Step
from lyn_tf.captions.decoding.rules import IMPOSSIBLE
from lyn_tf.data.text import PAD


class Hypotheses(NamedTuple):
    tokens: tf.Tensor  # [B, K, T], with the end token and then padding
    scores: tf.Tensor  # [B, K], log-probabilities, end token included

    def exists(self) -> tf.Tensor:
        return self.scores > IMPOSSIBLE / 2

    def keep(self, kept: tf.Tensor) -> "Hypotheses":
        """Empties the other places."""
        return Hypotheses(
            tf.where(kept[..., None], self.tokens, PAD), tf.where(kept, self.scores, IMPOSSIBLE)
        )

    def take(self, places: tf.Tensor) -> "Hypotheses":
        return Hypotheses(*(tf.gather(part, places, batch_dims=1) for part in self))

    def distinct(self) -> "Hypotheses":
        """Empties each place whose caption an earlier place has, or that has none."""
        shape = tf.shape(self.tokens)
        rows = tf.reshape(self.tokens, [shape[0] * shape[1], shape[2]])
        _, kinds = tf.raw_ops.UniqueV2(x=rows, axis=[0])
        kinds, places = tf.reshape(kinds, shape[:2]), tf.range(shape[1])
        earlier = (kinds[..., None] == kinds[:, None]) & (places < places[:, None])
        return self.keep(self.exists() & ~tf.reduce_any(earlier, -1))

    def best(self, count: int, ranks: tf.Tensor) -> "Hypotheses":
        """The distinct captions with the highest `ranks`."""
        found = self.distinct()
        return found.take(tf.math.top_k(tf.where(found.exists(), ranks, IMPOSSIBLE), count)[1])


class Strategy(Protocol):
    """A way to find K captions for each image, with any decoder."""

    @property
    def size(self) -> int:
        """K."""

    @property
    def rows(self) -> int:
        """The most captions of one image that it writes at once."""

    def __call__(self, step: Step, state: Any, vector: tf.Tensor) -> Hypotheses:
        """`state` and `vector`, the features of the whole image, have one row an image."""


def with_any_rows(part: tf.Tensor) -> tf.TensorShape:
    """The shape of a loop's variable that has a row for each unfinished caption.

    Any other axis that starts empty may grow, as that of a key-value cache does.
    """
    return tf.TensorShape([None, *(size or None for size in part.shape[1:])][: part.shape.rank])
