"""The encoder's text tower as a second opinion on each word that the decoder may write.

t_w is the text vector of word w, less the mean over words, at unit length. z_w(x) is its cosine
with image x, standardized over the words. So it needs no training images, unlike the LSTM's word
prior. Function words and words that the run's vocabulary lacks have no z.

Shapes: B images, C captions an image, T words a caption, W words, V tokens.
"""

from collections.abc import Sequence

import keras
import numpy as np
import tensorflow as tf

from lyn_tf.data.text import Vocabulary
from lyn_tf.data.text.english import FUNCTION_WORDS

USUAL = 1.5  # about the z of a word in a picture's caption
GUIDANCE = 0.8  # what a unit of z adds to a logit


class WordMatch(keras.layers.Layer):
    """Until it is adapted, it has no opinion on any word."""

    def __init__(self, words: int, width: int, tokens: int) -> None:
        super().__init__(name="WordMatch", dtype="float32")
        shapes = {"vectors": (words, width), "is_content": (words,), "word_of_token": (tokens,)}
        self.vectors, self.is_content, self.word_of_token = (
            self.add_weight(shape, "zeros", name=name, trainable=False)
            for name, shape in shapes.items()
        )
        self.built = True

    def adapt(self, vocabulary: Vocabulary, texts: np.ndarray, pieces: Sequence[bytes]) -> None:
        """`texts` has the vectors of the words, and `pieces` the bytes of the tokens."""
        vectors, specials = (
            tf.nn.l2_normalize(texts - texts.mean(0), 1),
            len(vocabulary) - len(texts),
        )
        self.vectors.assign(tf.pad(vectors, [[specials, 0], [0, 0]]))
        content = {word: n for word, n in vocabulary.ids.items() if word not in FUNCTION_WORDS}
        self.is_content.assign(np.isin(range(len(vocabulary)), list(content.values())).astype("f"))
        spelled = {f" {word}".encode(errors="replace"): n for word, n in content.items()}
        self.word_of_token.assign(np.array([spelled.get(each.lower(), 0) for each in pieces], "f"))

    def guidance(self, images: tf.Tensor) -> tf.Tensor:
        """What is added to the logits, [B, V]. Only a token that spells a whole word gets any."""
        words = tf.cast(self.word_of_token.value, tf.int32)
        return GUIDANCE * tf.gather(self._excess(images), words, axis=1)

    def mean_excess(self, words: tf.Tensor, images: tf.Tensor) -> tf.Tensor:
        """How far the z of each caption's words is above the usual, from [B, C, T] to [B, C]."""
        words = tf.where(words < self.is_content.shape[0], words, 0)
        excess = tf.reduce_sum(tf.gather(self._excess(images), words, batch_dims=1), 2)
        counts = tf.reduce_sum(tf.gather(self.is_content.value, words), 2)
        return tf.math.divide_no_nan(excess, counts)

    def _excess(self, images: tf.Tensor) -> tf.Tensor:
        """z less the usual, [B, W]. The length of an image's vector cancels out."""
        products = tf.matmul(tf.cast(images, tf.float32), self.vectors.value, transpose_b=True)
        centred = products - tf.reduce_mean(products, 1, keepdims=True)
        z = tf.math.divide_no_nan(centred, tf.math.reduce_std(products, 1, keepdims=True))
        return (z - USUAL) * self.is_content.value
