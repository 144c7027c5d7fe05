"""Draws captions from a model, word by word, in stock TensorFlow ops."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import tensorflow as tf

from lyn_tf.decoding.beam import Step
from lyn_tf.text import END, START


class Drawn(NamedTuple):
    tokens: tf.Tensor  # [C, T]; the end token is among them, unless the caption was cut
    mask: tf.Tensor  # [C, T]


@dataclass(frozen=True)
class Sampler:
    """At temperature 1 the draws follow the model exactly: no word is banned. At 0 it is greedy."""

    max_length: int
    temperature: float = 1.0

    def __call__(
        self,
        step: Step,
        state: Any,  # one row an image
        image: tf.Tensor,  # [C], sorted: the image of each caption
        seed: tf.Tensor,
        prefix: Drawn | None = None,  # tokens that are given rather than drawn
    ) -> Drawn:
        count, most = tf.size(image), self.max_length + 1

        def advance(
            length: tf.Tensor,
            drawn: Drawn,
            going: tf.Tensor,  # the captions that have not ended
            words: tf.Tensor,
            rows: tf.Tensor,
            state: Any,
        ) -> Any:
            log_probabilities, state = step(tf.gather(image, going), words, rows, state)
            words = self._choose(log_probabilities, tf.random.fold_in(seed, length))
            places = tf.stack([going, tf.fill(tf.shape(going), length)], 1)
            if prefix is not None:
                given = tf.gather_nd(drawn.mask, places)
                words = tf.where(given, tf.gather_nd(drawn.tokens, places), words)
            drawn = Drawn(
                tf.tensor_scatter_nd_update(drawn.tokens, places, words),
                tf.tensor_scatter_nd_update(drawn.mask, places, tf.ones_like(words, tf.bool)),
            )
            rows = tf.cast(tf.where(words != END)[:, 0], tf.int32)
            return length + 1, drawn, tf.gather(going, rows), tf.gather(words, rows), rows, state

        tokens, mask = prefix or Drawn(
            tf.zeros([count, 0], tf.int32), tf.zeros([count, 0], tf.bool)
        )
        rest = [[0, 0], [0, most - tf.shape(tokens)[1]]]
        drawn = Drawn(tf.pad(tokens * tf.cast(mask, tf.int32), rest), tf.pad(mask, rest))
        begun = (tf.constant(0), drawn, tf.range(count), tf.fill([count], START), image, state)
        shapes = tf.nest.map_structure(_with_any_rows, begun)
        length, drawn, *_ = tf.while_loop(
            lambda length, drawn, going, *_: (length < most) & (tf.size(going) > 0),
            advance,
            begun,
            shapes,
        )
        return Drawn(drawn.tokens[:, :length], drawn.mask[:, :length])

    def _choose(self, log_probabilities: tf.Tensor, seed: tf.Tensor) -> tf.Tensor:
        if not self.temperature:
            return tf.argmax(log_probabilities, 1, tf.int32)
        logits = log_probabilities / self.temperature
        return tf.random.stateless_categorical(logits, 1, seed, tf.int32)[:, 0]


def _with_any_rows(part: tf.Tensor) -> tf.TensorShape:
    return tf.TensorShape([None, *part.shape[1:]][: part.shape.rank])
