"""The plain captioner of Devlin et al. 2015: the image is a GRU's first state, and no more."""

import numpy as np
import tensorflow as tf

from lyn_tf.models.base import WordModel
from lyn_tf.models.kernels import NO_DROPOUT, ROWS, Dropout, pad_rows
from lyn_tf.text import START


class GruCaptioner(WordModel):
    """It has the methods of `Captioner`. Its context is the first state."""

    def __init__(
        self, *, words: int, width: int, units: int, dropout: float = 0.0, seed: int = 0
    ) -> None:
        super().__init__(
            "gru", width=width, units=units, dropout=dropout, precision="float32", seed=seed
        )
        self.image_kernel = self._kernel("image_kernel", width, units)
        self.image_bias = self._weight("image_bias", np.zeros(units))
        self.embedding, self.gru = self._embedding(words), self._gru()
        self.output_kernel = self._kernel("output_kernel", units, words)
        self.output_bias = self._weight("output_bias", np.zeros(words))
        self.built = True

    def look(self, vector: tf.Tensor, *regions: tf.Tensor, drop: Dropout = NO_DROPOUT) -> tf.Tensor:
        seen = drop.by_image(self._standard(vector))
        return tf.tanh(self._dense(seen, self.image_kernel, self.image_bias))

    def call(self, inputs: dict[str, tf.Tensor], training: bool = False) -> dict[str, tf.Tensor]:
        labels, shape = inputs["labels"], tf.shape(inputs["labels"])
        drop = Dropout.of(inputs, self.dropout if training else 0)
        first = tf.repeat(self.look(inputs["vector"], drop=drop), shape[1], 0)
        captions = tf.reshape(labels, [-1, shape[2]])
        before = tf.reshape(tf.pad(captions[:, :-1], [[0, 0], [1, 0]], constant_values=START), [-1])
        embedded = drop(tf.gather(self.embedding.value, before), before)
        hidden = self.gru(tf.reshape(embedded, [-1, shape[2], self.units]), initial_state=first)

        places = tf.cast(tf.where(inputs["label_mask"]), tf.int32)
        hidden = tf.gather_nd(tf.reshape(hidden, [*tf.unstack(shape), self.units]), places)
        hidden = drop.by_image(pad_rows(hidden, ROWS), places[:, 0])
        loss = tf.nn.sparse_softmax_cross_entropy_with_logits(
            pad_rows(tf.gather_nd(labels, places), ROWS),
            self.logits(hidden),
        )
        return {"loss": tf.scatter_nd(places, loss[: tf.shape(places)[0]], shape)}

    def word_gates(self) -> tf.Tensor:
        return tf.convert_to_tensor(self.embedding.value)

    def start(self, context: tf.Tensor) -> tuple[tf.Tensor]:
        return (context,)

    def read(
        self,
        context: tf.Tensor,
        word_gates: tf.Tensor,
        image: tf.Tensor,
        words: tf.Tensor,
        parents: tf.Tensor,
        state: tuple[tf.Tensor],
    ) -> tuple[tf.Tensor, tuple[tf.Tensor]]:
        count, words, parents = tf.size(words), pad_rows(words, 16), pad_rows(parents, 16)
        hidden, _ = self.gru.cell(tf.gather(word_gates, words), [tf.gather(state[0], parents)])
        return hidden, (hidden[:count],)
