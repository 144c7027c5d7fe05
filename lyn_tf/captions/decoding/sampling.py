"""Draws captions from a model, word by word, in stock TensorFlow ops."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import tensorflow as tf

from lyn_tf.captions.decoder import Step
from lyn_tf.captions.decoding.hypotheses import Hypotheses, with_any_rows
from lyn_tf.captions.decoding.rules import IMPOSSIBLE, Rules
from lyn_tf.data.text import END, START


class Samples(NamedTuple):
    tokens: tf.Tensor  # [C, T]; the end token is among them, unless the caption was cut
    mask: tf.Tensor  # [C, T]


@dataclass(frozen=True)
class Sampler:
    """By default the draws follow the model exactly, with no token barred. Temperature 0 is greedy.

    `top_k` keeps that many words a step, and `top_p` the fewest that have that much probability.
    """

    max_length: int
    temperature: float = 1.0
    top_k: int | None = None
    top_p: float | None = None
    rules: Rules | None = None

    def __call__(
        self,
        step: Step,
        state: Any,  # one row an image
        image: tf.Tensor,  # [C], sorted: the image of each caption
        seed: tf.Tensor,
        prefix: Samples | None = None,  # tokens that are given rather than drawn
        each: int | None = None,
    ) -> tuple[Samples, tf.Tensor]:
        """Gives the captions, and their log-probabilities under the model.

        Where every image has `each` captions, all images use the same random numbers, so that
        what one gets does not depend on its batch.
        """
        # Where a caller fixes the batch size, Grappler would take it to hold throughout the loop.
        image = tf.raw_ops.PlaceholderWithDefault(input=image, shape=[None])
        count, most = tf.size(image), self.max_length + 1

        def advance(
            length: tf.Tensor,
            drawn: Samples,
            scores: tf.Tensor,
            going: tf.Tensor,  # the captions that have not ended
            rows: tf.Tensor,  # of `state`, one for each of those
            state: Any,
        ) -> Any:
            history = tf.gather(drawn.tokens[:, :length], going)
            history = tf.pad(history, [[0, 0], [1, 0]], constant_values=START)
            # Captions that are alike so far share one row of the model's work.
            keys = tf.cast(rows, tf.int64) * 2**31 + tf.cast(history[:, -1], tf.int64)
            distinct, shared = tf.unique(keys)
            first = tf.math.unsorted_segment_min(tf.range(tf.size(keys)), shared, tf.size(distinct))
            images, history, rows = (
                tf.gather(part, first) for part in (tf.gather(image, going), history, rows)
            )
            log_probabilities, state = step(images, history[:, -1], rows, state)
            if self.rules:
                log_probabilities = self.rules.allowed(log_probabilities, history)

            logits, fresh = self._likeliest(log_probabilities), tf.random.fold_in(seed, length)
            words = self._choose(tf.gather(logits, shared), fresh, going, each)
            places = tf.stack([going, tf.fill(tf.shape(going), length)], 1)
            if prefix is not None:
                given = tf.gather_nd(drawn.mask, places)
                words = tf.where(given, tf.gather_nd(drawn.tokens, places), words)
            drawn = Samples(
                tf.tensor_scatter_nd_update(drawn.tokens, places, words),
                tf.tensor_scatter_nd_update(drawn.mask, places, tf.ones_like(words, tf.bool)),
            )
            gains = tf.gather_nd(log_probabilities, tf.stack([shared, words], 1))
            scores = tf.tensor_scatter_nd_add(scores, going[:, None], gains)
            kept = tf.where(words != END)[:, 0]
            return length + 1, drawn, scores, tf.gather(going, kept), tf.gather(shared, kept), state

        tokens, mask = prefix or Samples(
            tf.zeros([count, 0], tf.int32), tf.zeros([count, 0], tf.bool)
        )
        rest = [[0, 0], [0, most - tf.shape(tokens)[1]]]
        drawn = Samples(tf.pad(tokens * tf.cast(mask, tf.int32), rest), tf.pad(mask, rest))
        begun = (tf.constant(0), drawn, tf.zeros([count]), tf.range(count), image, state)
        shapes = tf.nest.map_structure(with_any_rows, begun)
        length, drawn, scores, *_ = tf.while_loop(
            lambda length, drawn, scores, going, *_: (length < most) & (tf.size(going) > 0),
            advance,
            begun,
            shapes,
        )
        return Samples(drawn.tokens[:, :length], drawn.mask[:, :length]), scores

    def _likeliest(self, logits: tf.Tensor) -> tf.Tensor:
        """Applies `top_k` and `top_p`."""
        if self.top_k is None and self.top_p is None:
            return logits
        words = tf.shape(logits)[1]
        best = tf.math.top_k(logits, tf.minimum(self.top_k or words, words))[0]
        if self.top_p is not None:
            kept = (
                tf.cumsum(tf.nn.softmax(best / (self.temperature or 1.0)), 1, exclusive=True)
                <= self.top_p
            )
            best = tf.where(kept, best, best[:, :1])
        return tf.where(logits >= tf.reduce_min(best, 1, keepdims=True), logits, IMPOSSIBLE)

    def _choose(
        self, logits: tf.Tensor, seed: tf.Tensor, captions: tf.Tensor, each: int | None
    ) -> tf.Tensor:
        if self.temperature and each is None:
            return tf.random.stateless_categorical(logits / self.temperature, 1, seed, tf.int32)[
                :, 0
            ]
        if self.temperature:  # with Gumbel noise, a change in the last bits rarely changes a word
            needed, row = tf.unique(captions % each)
            shape = [tf.reduce_max(needed) + 1, tf.shape(logits)[1]]  # later rows change no earlier
            uniform = tf.gather(tf.random.stateless_uniform(shape, seed), needed) + 1e-12
            logits -= tf.gather(self.temperature * tf.math.log(-tf.math.log(uniform)), row)
        return tf.math.top_k(logits, 1)[1][:, 0]


@dataclass(frozen=True)
class Sampling:
    """`size` draws an image, each caption once, the most probable first."""

    size: int
    sampler: Sampler
    seed: int

    @property
    def rows(self) -> int:
        return self.size

    def __call__(self, step: Step, state: Any, vector: tf.Tensor) -> Hypotheses:
        drawn = self.draw(step, state, tf.shape(vector)[0])
        return drawn.best(self.size, drawn.scores)

    def draw(self, step: Step, state: Any, images: tf.Tensor) -> Hypotheses:
        """As they were drawn, with any copies."""
        image, seed = tf.repeat(tf.range(images), self.size), tf.constant([self.seed, 0])
        (tokens, _), scores = self.sampler(step, state, image, seed, each=self.size)
        shape = [images, self.size, tf.shape(tokens)[1]]
        found = Hypotheses(tf.reshape(tokens, shape), tf.reshape(scores, shape[:2]))
        return found.keep(found.exists())
