"""Text in a language model's subwords, which can spell any word, with capitals and punctuation.

Shapes: B images, K captions an image, P unfinished captions, T tokens, V the kinds of token.
"""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import accumulate, pairwise

import numpy as np
import tensorflow as tf

from lyn_tf.captions.decoding.graph_text import with_end, word_ids
from lyn_tf.captions.decoding.rules import IMPOSSIBLE, Rules
from lyn_tf.captions.text import Text
from lyn_tf.data.text import END, Vocabulary
from lyn_tf.pretrained.byte_pairs import BytePairs

TOKENS_A_WORD = 4  # at most, over a whole caption; it also ends one in a script without spaces
LONGEST_READ = 4096  # characters; encoding takes time for each, and no caption is so long
# Data sets that were split into words, as Flickr8k was, have spaces that no writer meant.
_TIDYING = (
    (r"[\pZ\p{Cc}]+", " "),
    (r"^ | $", ""),
    (r" ([.,]|'s|n't)( |$)", r"\1\2"),
    (r"^(.)", r" \1"),  # the prompt ends in a colon
)


class Subwords(Text):
    def __init__(self, vocabulary: Vocabulary, pairs: BytePairs) -> None:
        super().__init__(vocabulary)
        self._pairs, self.variables = pairs, pairs.variables
        shown = [piece.decode(errors="replace").lower() for piece in pairs.pieces]
        is_part = np.array([any(x.isalnum() or x == "\ufffd" for x in own) for own in shown])
        # A lone space begins a number, or a word whose first letter is rare.
        self._begins = np.array([own[:1] == " " for own in shown]) & (
            is_part | np.equal(shown, " ")
        )
        keys = [zlib.crc32(own.strip().encode()) >> 8 for own in shown]
        self._keys = np.where(is_part, keys, 0).astype(np.int32)
        self._parse = tf.function(self.parse, [tf.TensorSpec([None], tf.string)], autograph=False)

    def __len__(self) -> int:
        return len(self._pairs.pieces)

    def labels(self, texts: Sequence[str], most_words: int | None = None) -> list[list[int]]:
        rows = self._parse(tf.constant([t.encode(errors="replace") for t in texts], tf.string))
        labels = [row[row > 0].tolist() for row in rows.numpy()]
        if most_words is None:
            return labels
        counts = (accumulate(self._begins[label].tolist()) for label in labels)
        kept = (sum(count <= most_words for count in own) for own in counts)
        return [
            own[: min(n, TOKENS_A_WORD * most_words + 1)]
            for own, n in zip(labels, kept, strict=True)
        ]

    def spans(self, label: Sequence[int]) -> list[tuple[str, int]]:
        pieces = [self._pairs.pieces[token] for token in label if token != END]
        starts = [at for at in range(len(pieces)) if not at or self._begins[label[at]]]
        return [
            (b"".join(pieces[start:end]).decode(errors="ignore").strip(), start)
            for start, end in pairwise([*starts, len(pieces)])
        ]

    def rules(self, of_words: Rules) -> Rules:
        """Any word may come twice: a model that knows the language needs no such rule."""
        spelled = self.labels([self.vocabulary.forms[word] for word in of_words.open_words])
        open_words = tuple(label[0] for label in spelled if len(label) == 2)
        limits = of_words.max_length, of_words.min_length, of_words.no_repeat
        return SubwordRules(*limits, open_words, begins=self._begins, keys=self._keys)

    def parse(self, texts: tf.Tensor) -> tf.Tensor:
        texts = tf.strings.unicode_transcode(texts, "UTF-8", "UTF-8")
        texts = tf.strings.substr(texts, 0, LONGEST_READ, unit="UTF8_CHAR")
        for pattern, replacement in _TIDYING:
            texts = tf.strings.regex_replace(texts, pattern, replacement)
        return with_end(self._pairs.encode(texts))

    def render(self, tokens: tf.Tensor) -> tf.Tensor:
        return tf.strings.strip(self._pairs.decode(tokens))

    def words(self, tokens: tf.Tensor) -> tf.Tensor:
        texts = tf.reshape(self.render(tokens), [-1])
        words = with_end(word_ids(texts, self.vocabulary, tells_apart=True))
        return tf.reshape(words, [tf.shape(tokens)[0], tf.shape(tokens)[1], tf.shape(words)[1]])


@dataclass(frozen=True, kw_only=True)
class SubwordRules(Rules):
    """A word lasts from one token that `begins` one to the next.

    It is known by the sum of its tokens' `keys`, in which case and punctuation count for nothing.
    A word that would end a repeat is barred by its first token.
    """

    begins: np.ndarray = field(compare=False)  # [V]
    keys: np.ndarray = field(compare=False)  # [V]

    @property
    def max_tokens(self) -> int:
        return TOKENS_A_WORD * self.max_length

    def words_in(self, history: tf.Tensor) -> tf.Tensor:
        return tf.math.count_nonzero(tf.gather(self.begins, history), 1, dtype=tf.int32)

    def without_barred_words(self, log_probabilities: tf.Tensor, history: tf.Tensor) -> tf.Tensor:
        """A full caption may finish its last word, and ends when it would begin another."""
        allowed = super().without_barred_words(log_probabilities, history)
        is_full = self.words_in(history)[:, None] >= self.max_length

        def at_the_limit() -> tf.Tensor:
            would_go_on = tf.gather(self.begins, tf.argmax(log_probabilities, 1))[:, None]
            barred = tf.where(would_go_on, np.arange(len(self.begins)) != END, self.begins)
            return tf.where(is_full & barred, IMPOSSIBLE, allowed)

        return tf.cond(tf.reduce_any(is_full), at_the_limit, lambda: allowed)

    def _repeats(self, history: tf.Tensor) -> tf.Tensor:
        begins = tf.gather(self.begins, history)
        word = tf.cumsum(tf.cast(begins, tf.int32), 1)  # of each token, from 1
        is_of = word[:, None] == tf.range(tf.shape(history)[1])[:, None]
        keys = tf.reduce_sum(tf.where(is_of, tf.gather(self.keys, history)[:, None], 0), 2)

        def key_of(words: tf.Tensor) -> tf.Tensor:
            return tf.gather(keys, tf.maximum(words, 0), batch_dims=1)

        barred = begins & (word >= self.no_repeat)
        for distance in range(1, self.no_repeat):
            barred &= key_of(word - distance) == key_of(word[:, -1:] + 1 - distance)
        places = tf.cast(tf.where(barred), tf.int32)
        return tf.stack([places[:, 0], tf.gather_nd(history, places)], 1)
