"""Chooses a list of captions by how well it would score against likely references.

Beams and draws are the candidates. The draws, and captions borrowed from training images
that suit this one, stand in for the references.

Shapes: B images, C candidates, R stand-ins.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import tensorflow as tf

from lyn_tf.decoding.beam import BeamSearch
from lyn_tf.decoding.lists import Listed, Step, joined
from lyn_tf.decoding.overlap import Overlap
from lyn_tf.decoding.sampling import SampledList

BORROWED_SHARE = 3 / 4  # of the stand-ins' weight
# A draw that is this many nats less probable than the best beam is too often no sentence.
FARTHEST = 10.0


@dataclass(frozen=True)
class ConsensusList:
    """`borrow` gives `borrowed` captions for each image's vector, [B, borrowed, T]."""

    search: BeamSearch
    draws: SampledList
    overlap: Overlap
    borrow: Callable[[tf.Tensor], tf.Tensor]
    borrowed: int

    @property
    def size(self) -> int:
        return self.search.size

    @property
    def rows(self) -> int:
        return max(self.search.size, self.draws.size)

    def __call__(self, step: Step, state: Any, vector: tf.Tensor) -> Listed:
        beams = self.search(step, state, vector)
        draws = self.draws.draw(step, state, tf.shape(vector)[0])
        tokens = joined([beams.tokens, draws.tokens, self.borrow(vector)])
        count = self.size + self.draws.size
        sizes = self.draws.size, self.borrowed
        weights = np.repeat(np.divide([1 - BORROWED_SHARE, BORROWED_SHARE], sizes), sizes)
        # A draw does not vouch for itself.
        weights = (weights * (1 - np.eye(count, sum(sizes), -self.size))).astype(np.float32)
        scores = tf.map_fn(
            lambda captions: weights * self.overlap(captions, slice(count), slice(self.size, None)),
            tokens,
            fn_output_signature=tf.TensorSpec(weights.shape),
        )
        likely = draws.scores >= tf.reduce_max(beams.scores, 1, keepdims=True) - FARTHEST
        offered = tf.concat([beams.scores, draws.keep(likely).scores], 1)
        candidates = Listed(tokens[:, :count], offered)
        return choose(candidates.distinct(), scores, self.size)


def choose(candidates: Listed, verdicts: tf.Tensor, count: int) -> Listed:
    """Takes each time the candidate that adds most to the sum of each stand-in's best verdict.

    `verdicts` is [B, C, R]. So the first has the highest sum. Ties go to the earlier candidate.
    """

    def take(place: tf.Tensor, free: tf.Tensor, best: tf.Tensor, chosen: tf.TensorArray) -> Any:
        gains = tf.reduce_sum(tf.nn.relu(verdicts - best[:, None]), 2)
        winner = tf.math.top_k(tf.where(free, gains, -1.0), 1)[1][:, 0]
        chosen = chosen.write(place, tf.where(tf.reduce_any(free, 1), winner, -1))
        free &= tf.range(tf.shape(free)[1]) != winner[:, None]
        return place + 1, free, tf.maximum(best, tf.gather(verdicts, winner, batch_dims=1)), chosen

    begun = (0, candidates.exists(), tf.zeros_like(verdicts[:, 0]), tf.TensorArray(tf.int32, count))
    shapes = (tf.TensorShape([]), *[tf.TensorShape([None, None])] * 2, None)
    *_, chosen = tf.while_loop(lambda place, *_: place < count, take, begun, shapes)
    places = tf.transpose(chosen.stack())
    return candidates.take(tf.maximum(places, 0)).keep(places >= 0)
