"""Batched beam search, in stock TensorFlow ops. Shapes: B images, K beams, V words."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import tensorflow as tf

from lyn_tf.captions.decoder import Step
from lyn_tf.captions.decoding.hypotheses import Hypotheses, with_any_rows
from lyn_tf.captions.decoding.rules import FIRST_WORD, IMPOSSIBLE, Rules
from lyn_tf.data.text import END, PAD, START

BLOCK = 32  # words


@dataclass(frozen=True)
class BeamSearch:
    """Beams are ranked by log-probability / ((5 + words) / 6) ** length_penalty (Wu et al. 2016).

    A finished caption keeps its place until better ones push it out, and costs no more work.

    With several `groups` it is diverse beam search (Vijayakumar et al. 2016): each group searches
    by itself, and pays `diversity` for every earlier group's beam that took its word at this step.
    """

    size: int
    rules: Rules
    length_penalty: float = 0.0
    groups: int = 1
    diversity: float = 0.0

    @property
    def rows(self) -> int:
        return self.size

    def __call__(self, step: Step, state: Any, vector: tf.Tensor) -> Hypotheses:
        beams, rules, images = self.size, self.rules, tf.shape(vector)[0]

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
            history = tf.gather_nd(tokens, places)
            log_probabilities, state = step(places[:, 0], history[:, -1], rows, state)
            log_probabilities = rules.without_barred_words(log_probabilities, history)

            # A beam offers its end and K words. A finished beam offers only itself.
            own = tf.scatter_nd(places, tf.range(tf.shape(places)[0]) + 1, [images, beams]) - 1
            rivals = own if self.groups == 1 else tf.range(tf.shape(places)[0])[:, None]
            so_far = tf.gather_nd(scores, places)
            offers, words = best_words(log_probabilities, so_far, rivals, beams)
            ending = tf.where(rules.may_end(history), log_probabilities[:, END], IMPOSSIBLE)
            offers = tf.where(rules.may_go_on(history), offers, IMPOSSIBLE)
            offers = tf.concat([(ending + so_far)[:, None], offers], 1)
            words = tf.pad(words, [[0, 0], [1, 0]], constant_values=END)
            lengths = length + tf.cast(words != END, tf.int32)
            offer_ranks = tf.where(offers > IMPOSSIBLE / 2, offers / self._penalty(lengths), offers)

            def by_image(of_going: tf.Tensor, of_finished: tf.Tensor, nothing: Any) -> tf.Tensor:
                table = tf.pad(
                    of_finished[..., None], [[0, 0], [0, 0], [0, beams]], "CONSTANT", nothing
                )
                table = tf.tensor_scatter_nd_update(table, places, of_going)
                return tf.reshape(table, [images, beams * (beams + 1)])

            tables = (
                by_image(offer_ranks, ranks, IMPOSSIBLE),
                by_image(offers, scores, IMPOSSIBLE),
                by_image(words, tf.fill([images, beams], PAD), PAD),
            )
            chosen = self._choose(tables[0], tables[2], beams + 1)
            ranks, scores, words = (tf.gather(table, chosen, batch_dims=1) for table in tables)
            parents = chosen // (beams + 1)
            tokens = tf.concat([tf.gather(tokens, parents, batch_dims=1), words[..., None]], 2)

            going = (words >= FIRST_WORD) & (scores > IMPOSSIBLE / 2)
            rows = tf.boolean_mask(tf.gather(own, parents, batch_dims=1), going)
            return length + 1, tokens, scores, ranks, going, rows, state

        starts = [group.start for group in self._groups()]
        first = tf.tile([np.isin(range(beams), starts).tolist()], [images, 1])
        scores = tf.where(first, 0.0, IMPOSSIBLE)
        begun, rows = tf.fill([images, beams, 1], START), tf.repeat(tf.range(images), len(starts))
        shapes = (tf.TensorShape([None] * rank) for rank in (0, 3, 2, 2, 2, 1))
        _, tokens, scores, ranks, *_ = tf.while_loop(
            lambda length, tokens, scores, ranks, going, *_: tf.reduce_any(going),
            advance,
            (tf.constant(0), begun, scores, scores, first, rows, state),
            (*shapes, tf.nest.map_structure(with_any_rows, state)),
        )
        found = Hypotheses(tokens[..., 1:], scores)
        found = found.keep(found.exists())
        return found.best(beams, ranks) if len(starts) > 1 else found

    def _groups(self) -> list[range]:
        parts = np.array_split(range(self.size), min(self.groups, self.size))
        return [range(part[0], part[-1] + 1) for part in parts]

    def _choose(self, ranks: tf.Tensor, words: tf.Tensor, each: tf.Tensor) -> tf.Tensor:
        """The places of the offers that are taken, [B, K]. A beam makes `each` offers."""
        chosen: list[tf.Tensor] = []
        for group in self._groups():
            own = slice(group.start * each, group.stop * each)
            values = ranks[:, own]
            if chosen:
                taken = tf.gather(words, tf.concat(chosen, 1), batch_dims=1)[:, None]
                same = (words[:, own, None] == taken) & (taken >= FIRST_WORD)
                values -= self.diversity * tf.reduce_sum(tf.cast(same, tf.float32), 2)
            chosen.append(tf.math.top_k(values, len(group))[1] + own.start)
        return tf.concat(chosen, 1)

    def _penalty(self, lengths: tf.Tensor) -> tf.Tensor | float:
        if not self.length_penalty:
            return 1.0
        return ((5 + tf.cast(lengths, tf.float32)) / 6) ** self.length_penalty


def best_words(
    log_probabilities: tf.Tensor,  # [P, V]
    scores: tf.Tensor,  # [P]
    rivals: tf.Tensor,  # [N, R], sets of the rows, with -1 for none
    count: int,
) -> tuple[tf.Tensor, tf.Tensor]:
    """The `count` best pairs of row and word in each set: their scores and words, [P, count].

    A pair is in its row, at its rank in the set, and the other places are impossible. Ties go to
    the first. `top_k` is slow, so it sees only the blocks of words that have the highest maxima.
    """
    (rows, words), sets = tf.unstack(tf.shape(log_probabilities)), tf.shape(rivals)[0]
    whole = (words - FIRST_WORD - 1) // BLOCK  # the last block may be short
    rest = FIRST_WORD + whole * BLOCK
    blocks = tf.reshape(log_probabilities[:, FIRST_WORD:rest], [rows, whole, BLOCK])
    last = tf.reduce_max(log_probabilities[:, rest:], 1, keepdims=True)
    maxima = tf.concat([tf.reduce_max(blocks, 2), last], 1) + scores[:, None]
    maxima = tf.gather(tf.pad(maxima, [[1, 0], [0, 0]], constant_values=-np.inf), rivals + 1)
    maxima = tf.reshape(maxima, [sets, -1])
    chosen = tf.sort(tf.math.top_k(maxima, tf.minimum(count, tf.shape(maxima)[1]))[1])

    row = tf.gather(rivals, chosen // (whole + 1), batch_dims=1)
    word = FIRST_WORD + (chosen % (whole + 1) * BLOCK)[..., None] + tf.range(BLOCK)
    real = (row >= 0)[..., None] & (word < words)
    row, word = tf.maximum(row, 0), tf.minimum(word, words - 1)
    sums = tf.gather(tf.reshape(log_probabilities, [-1]), row[..., None] * words + word)
    sums = tf.reshape(tf.where(real, sums + tf.gather(scores, row)[..., None], -np.inf), [sets, -1])
    sums, best = tf.math.top_k(sums, tf.minimum(count, tf.shape(sums)[1]))

    found = tf.cast(tf.where(sums > -np.inf), tf.int32)
    best = tf.gather_nd(best, found)
    row = tf.gather_nd(row, tf.stack([found[:, 0], best // BLOCK], 1))
    word = tf.gather_nd(tf.reshape(word, [sets, -1]), tf.stack([found[:, 0], best], 1))
    places, nothing = tf.stack([row, found[:, 1]], 1), tf.fill([rows, count], IMPOSSIBLE)
    return (
        tf.tensor_scatter_nd_update(nothing, places, tf.gather_nd(sums, found)),
        tf.tensor_scatter_nd_update(tf.fill([rows, count], FIRST_WORD), places, word),
    )
