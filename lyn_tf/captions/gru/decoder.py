"""The plain decoder of Devlin et al. 2015: the image is a GRU's first state, and no more."""

from typing import Any

import numpy as np
import tensorflow as tf

from lyn_tf.captions.decoder import Context, RecurrentDecoder, token_losses, unpacked
from lyn_tf.core.tensors import NO_DROPOUT, ROWS, Batch, Dropout, pad_rows
from lyn_tf.data.text import START


class GruDecoder(RecurrentDecoder):
    def __init__(self, **sizes: Any) -> None:
        super().__init__("GruDecoder", **sizes)
        self.image_kernel = self._kernel("image_kernel", self.width, self.units)
        self.image_bias = self._weight("image_bias", np.zeros(self.units))
        self.embedding, self.gru = self._embedding(), self._gru()
        self.output_kernel = self._kernel("output_kernel", self.units, self.words)
        self.output_bias = self._weight("output_bias", np.zeros(self.words))
        self.built = True

    def encode_images(self, batch: Batch, drop: Dropout = NO_DROPOUT) -> tuple[Any, Any]:
        seen = drop.by_image(self.standardize(batch["vector"]))
        return (), (tf.tanh(self._dense(seen, self.image_kernel, self.image_bias)),)

    def call(self, batch: Batch, training: bool = False) -> Batch:
        labels, shape = batch["labels"], tf.shape(batch["labels"])
        drop = Dropout.of(batch, self.dropout if training else 0)
        _, (first,) = self.encode_images(batch, drop)
        first = tf.repeat(first, shape[1], 0)
        captions = tf.reshape(labels, [-1, shape[2]])
        before = tf.reshape(tf.pad(captions[:, :-1], [[0, 0], [1, 0]], constant_values=START), [-1])
        embedded = drop(tf.gather(self.embedding.value, before), before)
        hidden = self.gru(tf.reshape(embedded, [-1, shape[2], self.units]), initial_state=first)

        places = tf.cast(tf.where(batch["label_mask"]), tf.int32)
        hidden = tf.gather_nd(tf.reshape(hidden, [*tf.unstack(shape), self.units]), places)
        logits = self.logits(drop.by_image(pad_rows(hidden, ROWS), places[:, 0]))
        losses = token_losses(logits, pad_rows(tf.gather_nd(labels, places), ROWS))
        return unpacked(losses, places, shape)

    def word_tables(self) -> tuple[tf.Tensor, tf.Tensor]:
        return tf.identity(self.embedding.value), tf.identity(self.output_kernel.value)

    def advance(self, context: Context, *inputs: Any) -> tuple[tf.Tensor, tuple[tf.Tensor]]:
        embeddings, (_, words, parents, (before,)) = context.tables, inputs
        count, words, parents = tf.size(words), pad_rows(words, 16), pad_rows(parents, 16)
        hidden, _ = self.gru.cell(tf.gather(embeddings, words), [tf.gather(before, parents)])
        return hidden, (hidden[:count],)
