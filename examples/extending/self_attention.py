"""A decoder with one layer of self-attention, whose state is a cache of the tokens so far."""

from typing import Any

import keras
import tensorflow as tf

from lyn_tf.captions.decoder import Decoder
from lyn_tf.core.tensors import Batch
from lyn_tf.data.text import START


class SelfAttentionDecoder(Decoder):
    def __init__(self, **sizes: Any) -> None:
        super().__init__("self_attention", **sizes)
        self.image = self._layer("image", self.width, self.units, seed=0)
        self.token = self._layer("token", self.words, self.units, seed=1)
        self.query = self._layer("query", self.units, self.units, seed=2)
        self.next_token = self._layer("next_token", self.units, self.words, seed=3)
        self.built = True

    def call(self, batch: Batch, training: bool = False) -> Batch:
        labels, (image, _) = batch["labels"], self.start(batch)
        before = tf.pad(labels[..., :-1], [[0, 0], [0, 0], [1, 0]], constant_values=START)
        inputs = self._inputs(before, image[:, None, None])  # [B, G, T, units]
        places = tf.range(tf.shape(labels)[2])
        logits = self._logits(inputs, inputs, places <= places[:, None])
        loss = tf.nn.sparse_softmax_cross_entropy_with_logits(labels, logits)
        return {"loss": loss * tf.cast(batch["label_mask"], tf.float32)}

    def start(self, batch: Batch) -> tuple[Any, Any]:
        image = self.image(self.standardize(batch["vector"]))
        return image, {"cache": tf.zeros([tf.shape(image)[0], 0, self.units])}

    def step(
        self, context: Any, image: tf.Tensor, tokens: tf.Tensor, parents: tf.Tensor, state: Any
    ) -> tuple[tf.Tensor, Any]:
        inputs = self._inputs(tokens, tf.gather(context, image))[:, None]  # [P, 1, units]
        cache = tf.concat([tf.gather(state["cache"], parents), inputs], 1)
        return self._logits(inputs, cache, True)[:, 0], {"cache": cache}

    def _inputs(self, tokens: tf.Tensor, image: tf.Tensor) -> tf.Tensor:
        return tf.tanh(self.token(tf.one_hot(tokens, self.words)) + image)

    def _logits(self, inputs: tf.Tensor, cache: tf.Tensor, visible: Any) -> tf.Tensor:
        scores = tf.where(visible, tf.matmul(self.query(inputs), cache, transpose_b=True), -1e9)
        return self.next_token(inputs + tf.nn.softmax(scores) @ cache)

    def _layer(self, name: str, inputs: int, outputs: int, seed: int) -> keras.layers.Dense:
        start = keras.initializers.GlorotUniform(seed=4 * self.seed + seed)
        layer = keras.layers.Dense(outputs, kernel_initializer=start, name=name)
        layer.build((None, inputs))
        return layer
