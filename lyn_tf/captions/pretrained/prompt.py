"""The pretrained decoder's prompt: the training captions and the words that best match an image.

Shapes: B images, N training captions, L the prompt's tokens.
"""

from collections.abc import Sequence

import keras
import numpy as np
import tensorflow as tf

from lyn_tf.captions.word_prior import WordPrior
from lyn_tf.data.text import END, PAD

KEYWORDS, RETRIEVED_TOKENS, RETRIEVED_CAPTIONS = 8, 24, 6
MOST_CAPTIONS, LONGEST = 2048, 16  # the table has a fixed size, so that any checkpoint fits it
SAME_PICTURE = 0.999  # a cosine


class Prompt(keras.layers.Layer):
    """A caption matches an image by the sum of the prior's z over its words, weighted by rarity.

    That sum is linear in the image's unit vector, so each caption is kept as one key.
    """

    def __init__(self, width: int, retrieves: bool) -> None:
        super().__init__(name="Prompt", dtype="float32")
        self.retrieves = retrieves
        sizes = {"captions": LONGEST, "keys": width, "offsets": 1, "images": width}
        self.captions, self.keys, self.offsets, self.images = (
            self.add_weight((MOST_CAPTIONS, size), "zeros", name=name, trainable=False)
            for name, size in sizes.items()
        )
        self.built = True

    def adapt(
        self, prior: WordPrior, images: np.ndarray, captions: Sequence[Sequence[int]]
    ) -> None:
        """`captions` has one for each of the training `images`, with its end token."""
        if not self.retrieves:
            return
        kept = np.linspace(0, len(images) - 1, min(MOST_CAPTIONS, len(images))).astype(int)
        table, bags = np.zeros(self.captions.shape), np.zeros((MOST_CAPTIONS, prior.mean.shape[0]))
        for row, image in enumerate(kept):
            caption = [*captions[image][:-1][: LONGEST - 1], END]
            table[row, : len(caption)], bags[row, caption] = caption, 1
        bags *= np.log(len(kept) / bags.sum(0).clip(1))
        bags /= np.linalg.norm(bags, axis=1, keepdims=True).clip(1e-9) * prior.deviation.numpy()
        self.captions.assign(table)
        self.keys.assign(bags @ prior.vectors.numpy())
        self.offsets.assign(np.where(table.any(1), -bags @ prior.mean.numpy(), -1e4)[:, None])
        units = tf.nn.l2_normalize(images[kept].astype(np.float32), 1)
        self.images.assign(tf.pad(units, [[0, MOST_CAPTIONS - len(kept)], [0, 0]]))

    def keep_only(self, prior: WordPrior, phrases: Sequence[Sequence[int]]) -> None:
        """Forgets the training set, and retrieves from the first of `phrases` instead.

        With too few to fill a prompt it retrieves nothing, which does less harm than padding.
        """
        for weight in self.weights:
            weight.assign(tf.zeros(weight.shape))
        self.retrieves &= len(phrases) >= RETRIEVED_CAPTIONS
        captions = [[*phrase, END] for phrase in phrases[:MOST_CAPTIONS]]
        self.adapt(prior, np.zeros((len(captions), self.images.shape[1])), captions)

    def tokens(self, vector: tf.Tensor, z: tf.Tensor) -> tf.Tensor:
        """[B, L]: PAD, the last tokens of the best captions, and the best words, the best last."""
        parts = [self._retrieved(vector)] if self.retrieves else []
        parts.append(tf.math.top_k(z, min(KEYWORDS, z.shape[1]))[1][:, ::-1])
        return tf.pad(tf.concat(parts, 1), [[0, 0], [1, 0]], constant_values=PAD)

    def _retrieved(self, vector: tf.Tensor) -> tf.Tensor:
        units = tf.nn.l2_normalize(tf.cast(vector, tf.float32), 1)
        match = tf.matmul(units, self.keys.value, transpose_b=True) + self.offsets.value[:, 0]
        # A training image must not be shown its own caption.
        same = tf.matmul(units, self.images.value, transpose_b=True) > SAME_PICTURE
        best = tf.math.top_k(tf.where(same, -1e5, match), RETRIEVED_CAPTIONS)[1][:, ::-1]
        tokens = tf.cast(tf.gather(self.captions.value, best), tf.int32)
        tokens = tf.reshape(tokens, [-1, RETRIEVED_CAPTIONS * LONGEST])
        order = tf.where(tokens > PAD, tf.range(tokens.shape[1]), -1)  # padding goes first
        last = tf.math.top_k(order, RETRIEVED_TOKENS)[1][:, ::-1]
        return tf.gather(tokens, last, batch_dims=1)
