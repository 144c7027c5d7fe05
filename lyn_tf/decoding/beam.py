"""Batched beam search, in stock TensorFlow ops. Shapes: B images, K beams, V words."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import tensorflow as tf

from lyn_tf.text import END, PAD, START, UNKNOWN

# The score of a beam that holds nothing, when fewer than K captions exist. JSON has no infinity.
IMPOSSIBLE = -1e9

# (each row's image, its last word, its row of the state; the state)
#   -> (log-probabilities [rows, V], the new state with one row for each)
Step = Callable[[tf.Tensor, tf.Tensor, tf.Tensor, Any], tuple[tf.Tensor, Any]]


@dataclass(frozen=True)
class BeamSearch:
    """Beams are ranked by log-probability / ((5 + words) / 6) ** length_penalty (Wu et al. 2016).

    A finished caption keeps its place until better ones push it out, and costs no more work.
    """

    beams: int
    max_length: int
    min_length: int = 1
    length_penalty: float = 0.0

    def __call__(self, step: Step, state: Any, images: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """`state` has one row an image. Gives tokens [B, K, T] and scores [B, K], best first.

        A score is the caption's log-probability, end token included, whatever the penalty.
        """
        beams = self.beams

        def advance(
            length: tf.Tensor,
            tokens: tf.Tensor,  # [B, K, length + 1], from START on
            scores: tf.Tensor,  # [B, K]
            ranks: tf.Tensor,  # [B, K], the scores after the length penalty
            going: tf.Tensor,  # [B, K]
            rows: tf.Tensor,  # of `state`, one for each beam that is going
            state: Any,
        ) -> Any:
            places = tf.cast(tf.where(going), tf.int32)
            log_probabilities, state = step(
                places[:, 0], tf.gather_nd(tokens[:, :, -1], places), rows, state
            )

            # A beam offers its end and its K best words. A finished beam offers only itself.
            words_from = UNKNOWN + 1
            count = tf.minimum(beams, tf.shape(log_probabilities)[1] - words_from)
            gains, words = tf.math.top_k(log_probabilities[:, words_from:], count)
            ending = tf.where(length >= self.min_length, log_probabilities[:, END], IMPOSSIBLE)
            gains = tf.where(length < self.max_length, gains, IMPOSSIBLE)
            offers = tf.concat([ending[:, None], gains], 1) + tf.gather_nd(scores, places)[:, None]
            words = tf.pad(words + words_from, [[0, 0], [1, 0]], constant_values=END)
            lengths = length + tf.cast(words != END, tf.int32)
            offer_ranks = tf.where(offers > IMPOSSIBLE / 2, offers / self._penalty(lengths), offers)

            def by_image(of_going: tf.Tensor, of_finished: tf.Tensor, nothing: Any) -> tf.Tensor:
                table = tf.pad(
                    of_finished[..., None], [[0, 0], [0, 0], [0, count]], "CONSTANT", nothing
                )
                table = tf.tensor_scatter_nd_update(table, places, of_going)
                return tf.reshape(table, [images, beams * (count + 1)])

            ranks, chosen = tf.math.top_k(by_image(offer_ranks, ranks, IMPOSSIBLE), beams)
            scores = tf.gather(by_image(offers, scores, IMPOSSIBLE), chosen, batch_dims=1)
            words = tf.gather(
                by_image(words, tf.fill([images, beams], PAD), PAD), chosen, batch_dims=1
            )
            parents = chosen // (count + 1)
            tokens = tf.concat([tf.gather(tokens, parents, batch_dims=1), words[..., None]], 2)

            rows = tf.scatter_nd(places, tf.range(tf.shape(places)[0]), [images, beams])
            going = (words >= words_from) & (scores > IMPOSSIBLE / 2)
            rows = tf.boolean_mask(tf.gather(rows, parents, batch_dims=1), going)
            return length + 1, tokens, scores, ranks, going, rows, state

        first = tf.tile([tf.range(beams) == 0], [images, 1])
        scores = tf.where(first, 0.0, IMPOSSIBLE)
        any_rows = tf.nest.map_structure(
            lambda part: tf.TensorShape([None, *part.shape[1:]]), state
        )
        begun = tf.fill([images, beams, 1], START)
        shapes = (tf.TensorShape([None] * rank) for rank in (0, 3, 2, 2, 2, 1))
        _, tokens, scores, *_ = tf.while_loop(
            lambda length, tokens, scores, ranks, going, *_: tf.reduce_any(going),
            advance,
            (tf.constant(0), begun, scores, scores, first, tf.range(images), state),
            (*shapes, any_rows),
        )
        exists = scores > IMPOSSIBLE / 2
        return tf.where(exists[..., None], tokens[..., 1:], PAD), tf.where(
            exists, scores, IMPOSSIBLE
        )

    def _penalty(self, lengths: tf.Tensor) -> tf.Tensor | float:
        if not self.length_penalty:
            return 1.0
        return ((5 + tf.cast(lengths, tf.float32)) / 6) ** self.length_penalty
