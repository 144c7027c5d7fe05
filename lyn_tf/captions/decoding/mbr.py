"""Minimum Bayes risk decoding: chooses the list that would score best against likely references.

The candidates are beams and samples. The pseudo-references are the samples, and captions retrieved
from training images that suit this one, or else the centres of groups of such images. Deguchi and
Nagata (arXiv 2509.12677) is closely related.

Shapes: B images, C candidates, R pseudo-references.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import tensorflow as tf

from lyn_tf.captions.decoder import Step
from lyn_tf.captions.decoding.beam import BeamSearch
from lyn_tf.captions.decoding.centre_references import CentreReferences
from lyn_tf.captions.decoding.hypotheses import Hypotheses
from lyn_tf.captions.decoding.rules import FIRST_WORD
from lyn_tf.captions.decoding.sampling import Sampling
from lyn_tf.captions.decoding.utility import CiderUtility, ngram_keys

RETRIEVED_SHARE = 3 / 4  # of the pseudo-references' weight
SOFTENING = 0.7  # a power of each utility, so that one close match counts for less than many fair
# A sample that is this many nats less probable than the best beam is too often no sentence.
FARTHEST, FARTHER_A_WORD = 9.0, 0.5  # the second for each word by which it is longer
# With a word prior: the match below which a word is in doubt, what each unit of doubt costs a
# candidate, and what its log-probability counts for.
SURE, DOUBT_WEIGHT, SCORE_WEIGHT = 2.0, 0.2, 0.04
CONFIDENCE_POWER, _FLOOR = 2.0, 1e-3


@dataclass(frozen=True)
class _AmongCandidates:
    """A strategy that writes beams and samples, and chooses among them by `utility`."""

    search: BeamSearch
    samples: Sampling
    utility: CiderUtility

    @property
    def rows(self) -> int:
        return max(self.search.size, self.samples.size)

    def _write(
        self, step: Step, state: Any, vector: tf.Tensor
    ) -> tuple[Hypotheses, Hypotheses, tf.Tensor]:
        """The beams, the samples, and the tokens of both, [B, C, T]."""
        beams = self.search(step, state, vector)
        samples = self.samples.draw(step, state, tf.shape(vector)[0])
        return beams, samples, _concat_padded([beams.tokens, samples.tokens])


@dataclass(frozen=True)
class MinimumBayesRisk(_AmongCandidates):
    """`retrieve` gives `retrieved` captions for each image's vector, [B, retrieved, T].

    With `centres`, which scores candidates against them, it gives centres instead: [B, retrieved].
    Without `retrieve`, the samples are the only pseudo-references.

    `word_match` gives how well each word suits each image, [B, V], for the words with `content`.
    """

    retrieve: Callable[[tf.Tensor], tf.Tensor] | None = None
    retrieved: int = 0
    centres: CentreReferences | None = None
    word_match: Callable[[tf.Tensor], tf.Tensor] | None = None
    content: np.ndarray | None = None  # [V], 0 or 1
    caution: float = 1.0  # the power to which `trust` is raised

    @property
    def size(self) -> int:
        return self.search.size

    def __call__(self, step: Step, state: Any, vector: tf.Tensor) -> Hypotheses:
        beams, samples, written = self._write(step, state, vector)
        tokens, scores = self._scored(written, vector)
        count = self.search.size + self.samples.size
        sizes = self.samples.size, self.retrieved
        shares = np.divide([1 - RETRIEVED_SHARE, RETRIEVED_SHARE], np.maximum(sizes, 1))
        weights = np.repeat(shares, sizes)
        # A sample does not vouch for itself.
        weights = (weights * (1 - np.eye(count, sum(sizes), -self.search.size))).astype(np.float32)
        offered = tf.concat([beams.scores, without_unlikely(samples, beams).scores], 1)
        candidates = Hypotheses(tokens, offered)
        utilities = weights * scores**SOFTENING
        if self.word_match:
            trusted = trust(candidates, self.word_match(vector), self.content)
            utilities *= trusted[..., None] ** self.caution
        return greedy_list(candidates.distinct(), utilities, self.size)

    def _scored(self, written: tf.Tensor, vector: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """The candidates, [B, C, T], perhaps padded, and their scores against each reference."""
        count, centres = self.search.size + self.samples.size, self.centres
        retrieved = [self.retrieve(vector)] if self.retrieve else []
        tokens = written if centres else _concat_padded([written, *retrieved])

        def score(own: Sequence[tf.Tensor]) -> tf.Tensor:
            scores = self.utility(own[0], slice(count), slice(self.search.size, None))
            return tf.concat([scores, centres(*own)], 1) if centres else scores

        each = tf.TensorSpec([count, self.samples.size + self.retrieved])
        inputs = [tokens, *retrieved] if centres else [tokens]
        return tokens[:, :count], tf.map_fn(score, inputs, fn_output_signature=each)


@dataclass(frozen=True)
class MutualRisk(_AmongCandidates):
    """The candidates are each other's only pseudo-references, so it needs no training captions.

    `words` turns a decoder's tokens, [B, C, T], into words. `confidences` is a decoder's too.
    """

    size: int
    words: Callable[[tf.Tensor], tf.Tensor]
    confidences: Callable[[tf.Tensor, tf.Tensor, tf.Tensor], tf.Tensor] | None = None

    def __call__(self, step: Step, state: Any, vector: tf.Tensor) -> Hypotheses:
        beams, samples, tokens = self._write(step, state, vector)
        count = self.search.size + self.samples.size
        candidates = Hypotheses(self.words(tokens), tf.concat([beams.scores, samples.scores], 1))
        scores = tf.map_fn(
            lambda own: self.utility(own, slice(count), slice(count)),
            candidates.tokens,
            fn_output_signature=tf.TensorSpec([count, count]),
        )
        # Without a floor, captions that share no phrase would be listed in no order of confidence.
        utilities = (1 - tf.eye(count)) * (scores**SOFTENING + _FLOOR)
        if self.confidences:
            utilities *= self.confidences(*candidates, vector)[..., None] ** CONFIDENCE_POWER
        return greedy_list(candidates.distinct(), utilities, self.size, tokens)


def trust(candidates: Hypotheses, word_match: tf.Tensor, content: Any) -> tf.Tensor:
    """A factor for each candidate, [B, C]. Without it, MBR pads a caption with likely guesses."""
    doubts = tf.gather(content * tf.nn.relu(SURE - word_match), candidates.tokens, batch_dims=1)
    return tf.exp(SCORE_WEIGHT * candidates.scores - DOUBT_WEIGHT * tf.reduce_sum(doubts, 2))


def without_unlikely(samples: Hypotheses, beams: Hypotheses) -> Hypotheses:
    """Empties the samples that are too far below the best beam."""
    best = beams.take(tf.math.top_k(beams.scores, 1)[1])
    ours, its = (
        tf.math.count_nonzero(each.tokens, 2, dtype=tf.float32) for each in (samples, best)
    )
    return samples.keep(samples.scores >= best.scores - FARTHEST - FARTHER_A_WORD * (ours - its))


def greedy_list(
    candidates: Hypotheses, utilities: tf.Tensor, count: int, spelled: tf.Tensor | None = None
) -> Hypotheses:
    """Greedily adds the candidate that most raises the sum of each reference's best utility.

    `utilities` is [B, C, R]. So the first has the highest sum. What a later one adds is discounted
    for the 4-grams that the list already has. Ties go to the earlier candidate.

    The candidates' tokens are words. The list has those of any `spelled` in their place.
    """
    phrases, is_phrase = _four_grams(candidates.tokens)
    in_all = tf.reduce_sum(tf.gather(is_phrase, phrases), 2)

    def take(
        place: tf.Tensor, free: tf.Tensor, best: tf.Tensor, new: tf.Tensor, chosen: tf.TensorArray
    ) -> Any:
        gains = tf.reduce_sum(tf.nn.relu(utilities - best[:, None]), 2)
        gains *= tf.sqrt((tf.reduce_sum(tf.gather(new, phrases), 2) + 1) / (in_all + 1))
        winner = tf.math.top_k(tf.where(free, gains, -1.0), 1)[1][:, 0]
        chosen = chosen.write(place, tf.where(tf.reduce_any(free, 1), winner, -1))
        free &= tf.range(tf.shape(free)[1]) != winner[:, None]
        best = tf.maximum(best, tf.gather(utilities, winner, batch_dims=1))
        said = tf.gather(phrases, winner, batch_dims=1)
        new = tf.tensor_scatter_nd_update(new, said[..., None], tf.zeros_like(said, tf.float32))
        return place + 1, free, best, new, chosen

    none_yet = tf.zeros_like(utilities[:, 0])
    begun = (0, candidates.exists(), none_yet, is_phrase, tf.TensorArray(tf.int32, count))
    shapes = (*(tf.TensorShape([None] * rank) for rank in (0, 2, 2, 1)), None)
    *_, chosen = tf.while_loop(lambda place, *_: place < count, take, begun, shapes)
    places = tf.transpose(chosen.stack())
    candidates = candidates if spelled is None else candidates._replace(tokens=spelled)
    return candidates.take(tf.maximum(places, 0)).keep(places >= 0)


def _concat_padded(parts: Sequence[tf.Tensor]) -> tf.Tensor:
    """Lists of tokens [B, K, T] of any lengths, as one."""
    longest = tf.reduce_max([tf.shape(part)[2] for part in parts])
    padded = [tf.pad(part, [[0, 0], [0, 0], [0, longest - tf.shape(part)[2]]]) for part in parts]
    return tf.concat(padded, 1)


def _four_grams(tokens: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Numbers what ends at each token, [B, C, T], each image's apart.

    Also gives, for each number, 1 if it is of a 4-gram and 0 if it stands for none.
    """
    words = tf.where(tokens >= FIRST_WORD, tokens, 0)
    keys = ngram_keys(words[..., : tf.reduce_max(tf.math.count_nonzero(words, 2))])[:, :, -1]
    images = tf.shape(keys, tf.int64)[0]
    distinct, numbers = tf.unique(tf.reshape(keys * images + tf.range(images)[:, None, None], [-1]))
    return tf.reshape(numbers, tf.shape(keys)), tf.cast(distinct >= images, tf.float32)
