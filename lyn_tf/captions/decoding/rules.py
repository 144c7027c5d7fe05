"""What a caption may be, whichever way it is found. Shapes: P unfinished captions, V words."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import tensorflow as tf

from lyn_tf.data.text import END, UNKNOWN

# The score of a place that holds nothing, when too few captions exist. JSON has no infinity.
IMPOSSIBLE = -1e9
FIRST_WORD = UNKNOWN + 1

# A word is taken to need a sequel if it is this common, and yet so rarely the last.
OPEN_USES, OPEN_SHARE = 50, 0.005
# Another word may come twice if it does so in this share of the captions that have it.
REPEATED_SHARE = 0.08  # any higher bars a second "dog" on Flickr8k: "a brown dogs" grows commoner


@dataclass(frozen=True)
class Rules:
    """No `no_repeat` words in a row come twice, and a caption does not end in an open word.

    If `repeatable` is given, no other word comes twice, and no word follows itself.
    `history` is [P, 1 + words so far], from START on.
    """

    max_length: int
    min_length: int = 1
    no_repeat: int = 0
    open_words: tuple[int, ...] = ()
    repeatable: tuple[int, ...] | None = None

    @property
    def max_tokens(self) -> int:
        return self.max_length

    def may_go_on(self, history: tf.Tensor) -> tf.Tensor:
        return tf.shape(history)[1] <= self.max_tokens

    def words_in(self, history: tf.Tensor) -> tf.Tensor:
        return tf.shape(history)[1] - 1

    def may_end(self, history: tf.Tensor) -> tf.Tensor:
        """At `max_length` a caption must end, whatever its last word."""
        long_enough = self.words_in(history) >= self.min_length
        if not self.open_words:
            return long_enough
        is_open = tf.reduce_any(history[:, -1:] == self.open_words, 1)
        return long_enough & ~(is_open & self.may_go_on(history))

    def without_barred_words(self, log_probabilities: tf.Tensor, history: tf.Tensor) -> tf.Tensor:
        if not self.no_repeat and self.repeatable is None:
            return log_probabilities
        return _without(log_probabilities, self._repeats(history))

    def allowed(self, log_probabilities: tf.Tensor, history: tf.Tensor) -> tf.Tensor:
        """Applies all the rules, and bars the special tokens. It writes only barred places."""
        tokens = tf.range(
            tf.where(self.may_go_on(history), FIRST_WORD, tf.shape(log_probabilities)[1])
        )
        barred = (tokens != END) | ~tf.reshape(self.may_end(history), [-1, 1])
        barred = tf.broadcast_to(barred, [tf.shape(history)[0], tf.size(tokens)])
        return _without(self.without_barred_words(log_probabilities, history), tf.where(barred))

    def _repeats(self, history: tf.Tensor) -> tf.Tensor:
        """The pairs of row and word that would be a repeat."""
        # A word is barred if it has already followed the last `no_repeat - 1` words.
        padded = tf.pad(history, [[0, 0], [self.no_repeat, 0]])
        barred, length = tf.fill(tf.shape(history), self.no_repeat > 0), tf.shape(history)[1]
        for distance in range(1, self.no_repeat):
            before = padded[:, self.no_repeat - distance :][:, :length]
            barred &= before == padded[:, -distance, None]
        if self.repeatable is not None:
            barred |= tf.reduce_all(
                history[..., None] != tf.constant(self.repeatable, tf.int32), -1
            )
            barred |= tf.range(length) == length - 1
        barred &= history >= FIRST_WORD
        places = tf.cast(tf.where(barred), tf.int32)
        return tf.stack([places[:, 0], tf.gather_nd(history, places)], 1)


def _without(log_probabilities: tf.Tensor, places: tf.Tensor) -> tf.Tensor:
    nothing = tf.fill([tf.shape(places)[0]], IMPOSSIBLE)
    return tf.tensor_scatter_nd_update(log_probabilities, places, nothing)


def open_words(captions: Sequence[Sequence[int]]) -> tuple[int, ...]:
    """Such as "a" and "on". They are found in the training captions, so in any language."""
    uses = Counter(word for caption in captions for word in caption)
    endings = Counter(caption[-1] for caption in captions if caption)
    return tuple(
        word
        for word, count in sorted(uses.items())
        if count >= OPEN_USES and endings[word] <= OPEN_SHARE * count
    )


def repeatable_words(captions: Sequence[Sequence[int]]) -> tuple[int, ...]:
    """The open words, and any other that people often say twice in a caption."""
    counts = list(map(Counter, captions))
    uses = Counter(word for own in counts for word in own)
    repeats = Counter(word for own in counts for word in own if own[word] > 1)
    often = (word for word, count in repeats.items() if count >= REPEATED_SHARE * uses[word])
    return tuple(sorted({*open_words(captions), *often}))
