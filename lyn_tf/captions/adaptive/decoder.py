"""The attention LSTM of Lu et al. 2017, with its adaptive gate or a fixed one.

Shapes: B images, G labels an image, T tokens a label, R regions, P packed rows, one a token.
"""

from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from lyn_tf.captions.adaptive import lstm
from lyn_tf.captions.adaptive.attention import RowsByImage, additive_scores
from lyn_tf.captions.decoder import Context, RecurrentDecoder, token_losses, unpacked
from lyn_tf.captions.word_prior import WordPrior
from lyn_tf.core.at_load import at_load
from lyn_tf.core.runtime import Compute
from lyn_tf.core.tensors import (
    NO_DROPOUT,
    ROWS,
    Batch,
    Dropout,
    as_written,
    move_rows,
    pad_rows,
    round_up,
)
from lyn_tf.data.text import START
from lyn_tf.runs.config import Config

COSINE_SCALE = 8.0
# Beside a word prior, the weights that a few hundred captions would overfit count for this much.
BESIDE_PRIOR = 0.3
TEXT_INPUT_GAIN, TEXT_OUTPUT_GAIN = 14.0, 4.0  # of the projections of a word's unit text vector


class EncodedImages(NamedTuple):
    """What is computed once an image, and shared by all of its labels or beams."""

    gates: tf.Tensor  # [B, GATES × units], the whole image's input to the LSTM
    values: tf.Tensor  # [B, R, units]
    keys: tf.Tensor  # [B, R, units]
    prior: tf.Tensor  # [B, R], added to the regions' scores; very negative for padding


class AttentionKernels(NamedTuple):
    """In the precision of products, so that no step of decoding has to convert them."""

    query: tf.Tensor
    sentinel: tf.Tensor | tuple[()]  # empty with a fixed gate


class AdaptiveDecoder(RecurrentDecoder):
    """A `blind` one sees no image. One with `noise` also reads that many random numbers.

    An `adaptive` one learns how to share its attention between the regions and the sentinel.
    Otherwise each has half. With a `word_prior`, a word's input and output embeddings are
    mostly projections of its text vector.
    """

    takes_word_prior = True

    def __init__(
        self,
        *,
        attention: str = "cosine",
        adaptive: bool = True,
        xla: bool = False,
        word_prior: bool = False,
        blind: bool = False,
        noise: int = 0,
        **sizes: Any,
    ) -> None:
        super().__init__("AdaptiveDecoder", **sizes)
        words, width, units = self.words, self.width, self.units
        self.attention, self.xla, self.blind, self.noisy = attention, xla, blind, noise > 0
        self.adaptive = adaptive
        weight, kernel, gates = self._weight, self._kernel, lstm.GATES * units
        self.image_kernel = kernel("image_kernel", width, units)
        self.image_bias = weight("image_bias", np.zeros(units))
        self.region_kernel = kernel("region_kernel", width, units)
        self.region_bias = weight("region_bias", np.zeros(units))
        self.embedding = self._embedding()
        self.word_gate_kernel = kernel("word_gate_kernel", units, gates)
        self.image_gate_kernel = kernel("image_gate_kernel", units, gates)
        self.recurrent_kernel = kernel("recurrent_kernel", units, gates)
        self.gate_bias = weight("gate_bias", np.zeros(gates))
        self.key_kernel = kernel("key_kernel", units, units)
        self.query_kernel = kernel("query_kernel", units, units)
        if adaptive:
            self.sentinel_kernel = kernel("sentinel_kernel", units, units)
        if attention == "additive":
            self.score_kernel = kernel("score_kernel", units, 1)
        self.output_kernel = kernel("output_kernel", units, words)
        self.output_bias = weight("output_bias", np.zeros(words))
        if noise:  # it starts out small, so that a trained captioner stays much as it was
            self.noise_kernel = weight("noise_kernel", self._rng.normal(0, 0.01, (noise, gates)))
            self.fixed_noise = weight("fixed_noise", self._rng.normal(size=(1, noise)), False)
        if word_prior:
            self.word_prior = WordPrior(words, width, units)
            self.text_input_kernel = kernel("text_input_kernel", width, units)
            self.text_output_kernel = kernel("text_output_kernel", width, units)
            for own in (self.embedding, self.output_kernel):
                own.assign(BESIDE_PRIOR * own)
        self.built = True

    @classmethod
    def defaults(cls, images: int, word_prior: bool) -> dict[str, Any]:
        few = min(max(round(14 * (300 / images) ** 0.3), 10), 24)
        epochs = few if images <= 2000 else 16  # with more images, validation ends it in time
        return {"min_count": 1, "dropout": 0.6, "epochs": epochs} if word_prior else {}

    @classmethod
    def options(cls, config: Config, compute: Compute) -> dict[str, Any]:
        shape = {"attention": config.attention, "adaptive": config.gate == "adaptive"}
        shape |= {"word_prior": bool(config.word_prior)}
        return shape | {"precision": compute.precision, "xla": compute.xla_attention}

    def encode_images(
        self, batch: Batch, drop: Dropout = NO_DROPOUT
    ) -> tuple[EncodedImages, tuple[tf.Tensor, tf.Tensor]]:
        vector, regions, region_mask = batch["vector"], batch["regions"], batch["region_mask"]
        if self.blind:
            vector, regions = tf.zeros_like(vector), tf.zeros_like(regions[:, :1])
            region_mask = region_mask[:, :1]
        whole = drop.by_image(self.standardize(vector))
        whole = self._dense(self._damped(whole), self.image_kernel, self.image_bias)
        whole = drop.by_image(tf.nn.relu(whole))
        gates = self._dense(whole, self.image_gate_kernel, self.gate_bias)
        if self.noisy:
            noise = batch.get("noise", self.fixed_noise.value)
            gates += self._dense(self._low(noise), self.noise_kernel)
        shape = [tf.shape(regions)[0], tf.shape(regions)[1], self.units]
        regions = self.standardize(tf.reshape(regions, [-1, self.width]), regions=True)
        values = self._dense(self._damped(regions), self.region_kernel, self.region_bias)
        values = tf.nn.relu(values)
        values = drop.by_image(values, tf.range(shape[0] * shape[1]) // shape[1])
        keys = self._comparable(self._dense(values, self.key_kernel))
        # The regions together start out as likely as the sentinel, however many they are.
        count = tf.reduce_sum(tf.cast(region_mask, tf.float32), 1, keepdims=True)
        prior = tf.where(region_mask, -tf.math.log(count), -1e9)
        encoded = EncodedImages(gates, tf.reshape(values, shape), tf.reshape(keys, shape), prior)
        zeros = tf.zeros([tf.shape(gates)[0], self.units])
        return encoded, (self._low(zeros), zeros)

    @as_written
    def call(self, batch: Batch, training: bool = False) -> Batch:
        """Teacher forcing. Gives, for each token of `labels` [B, G, T]:

        `loss`, its negative log-probability; `uniform_loss`, the mean loss of all words there;
        `attention`, by region; and if `adaptive`, `visual`, its sum over the regions.
        """
        labels, mask = batch["labels"], batch["label_mask"]
        drop = Dropout.of(batch, self.dropout if training else 0)
        context, _ = self.encode_images(batch, drop)

        # The LSTM takes captions longest first, so that each step runs on the first few alone.
        shape = tf.shape(labels)
        captions = tf.reshape(labels, [-1, shape[2]])
        lengths = tf.reshape(tf.reduce_sum(tf.cast(mask, tf.int32), -1), [-1])
        order = tf.argsort(lengths, direction="DESCENDING", stable=True)
        steps = tf.maximum(tf.reduce_max(lengths), 1)
        going = tf.reduce_sum(tf.cast(lengths > tf.range(steps)[:, None], tf.int32), 1)
        sizes = tf.minimum(round_up(tf.maximum(going, 1), 8), tf.size(order))
        before = tf.pad(tf.gather(captions, order), [[0, 0], [1, 0]], constant_values=START)
        distinct, words = tf.unique(tf.reshape(tf.transpose(before[:, :steps]), [-1]))
        distinct = pad_rows(distinct, ROWS)
        embedded = drop(self._low(self._embeddings(distinct)), distinct)
        hidden, sentinel = lstm.unroll(
            self._dense(embedded, self.word_gate_kernel),
            tf.gather(context.gates, order // shape[1]),
            self._low(self.recurrent_kernel.value),
            tf.reshape(words, [steps, -1]),
            sizes,
        )

        # The rest takes real tokens alone, in the order of their images.
        places = tf.cast(tf.where(mask), tf.int32)  # [P, 3]
        image, label, position = tf.unstack(places, axis=1)
        rank = tf.gather(tf.math.invert_permutation(order), image * shape[1] + label)
        rows = pad_rows(tf.gather(tf.cumsum(sizes, exclusive=True), position) + rank, ROWS)
        real = tf.range(tf.size(rows)) < tf.size(image) if training else None
        hidden, sentinel = move_rows(hidden, rows, real), move_rows(sentinel, rows, real)
        kernels = self._attention_kernels()
        outputs, attention = self._attend(context, kernels, image, hidden, sentinel, training)
        outputs, scores = drop.by_image(outputs, image), self.word_scores(batch["vector"])
        kernel = self.with_word_scores(self._output_kernel(), scores)
        logits = self.word_logits(outputs, kernel, image)
        packed = token_losses(logits, pad_rows(tf.gather_nd(labels, places), ROWS))
        packed["attention"] = attention[:, :-1]
        if self.adaptive:
            packed["visual"] = 1 - attention[:, -1]
        return unpacked(packed, places, shape)

    def word_tables(self) -> tuple[Any, tf.Tensor]:
        recurrent = self._low(self.recurrent_kernel.value)
        tables = at_load(self._word_gates), recurrent, self._attention_kernels()
        return tables, at_load(self._output_kernel)

    def advance(self, context: Context, *inputs: Any) -> tuple[tf.Tensor, tuple[tf.Tensor, ...]]:
        images, (word_gates, recurrent, kernels), _ = context
        image, words, parents, state = inputs
        count, multiple = tf.size(image), 16
        words, padded_parents = pad_rows(words, multiple), pad_rows(parents, multiple)
        distinct, parent_of = tf.unique(parents)  # rows that go on from one prefix share a product
        hidden = tf.gather(state[0], pad_rows(distinct, multiple))
        owners = tf.math.unsorted_segment_max(image, parent_of, tf.size(distinct))
        shared = hidden @ recurrent + tf.gather(images.gates, pad_rows(owners, multiple))
        gates = tf.gather(word_gates, words) + tf.gather(shared, pad_rows(parent_of, multiple))
        new, _ = lstm.cell(gates, tf.gather(state[1], padded_parents))
        outputs, _ = self._attend(images, kernels, image, new.hidden, new.sentinel, False)
        return outputs, (new.hidden[:count], new.memory[:count])

    def _damped(self, features: tf.Tensor) -> tf.Tensor:
        return BESIDE_PRIOR * features if self.word_prior else features

    def _embeddings(self, words: tf.Tensor) -> tf.Tensor:
        # Gathering from a variable itself would have TensorFlow copy it at every later read.
        own = tf.gather(tf.identity(self.embedding.value), words)
        if not self.word_prior:
            return own
        texts = tf.gather(tf.identity(self.word_prior.vectors.value), words)
        return own + TEXT_INPUT_GAIN * (texts @ self.text_input_kernel)

    def _word_gates(self) -> tf.Tensor:
        """Of every word, so that a step only looks its words up."""
        return self._dense(self._low(self._embeddings(tf.range(self.words))), self.word_gate_kernel)

    def _output_kernel(self) -> tf.Tensor:
        own = tf.identity(self.output_kernel.value)
        if not self.word_prior:
            return own
        texts, kernel = self.word_prior.vectors.value, self.text_output_kernel.value
        return own + TEXT_OUTPUT_GAIN * tf.matmul(kernel, texts, transpose_a=True, transpose_b=True)

    def _attention_kernels(self) -> AttentionKernels:
        sentinel = self._low(self.sentinel_kernel.value) if self.adaptive else ()
        return AttentionKernels(self._low(self.query_kernel.value), sentinel)

    def _attend(
        self,
        context: EncodedImages,
        kernels: AttentionKernels,
        image: tf.Tensor,
        hidden: tf.Tensor,
        sentinel: tf.Tensor,
        training: bool,
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """Gives outputs [P, units], and attention [P, R + 1] with the sentinel's last."""
        rows = RowsByImage(image, tf.shape(context.keys)[0], tf.shape(hidden)[0], training)
        query = self._comparable(hidden @ kernels.query)
        if self.attention == "additive":
            weights = self.score_kernel.value[:, 0]
            scores = additive_scores(
                rows.to_image_grid(query), context.keys, weights, rows.counts, self.xla, training
            )
        else:
            scores = tf.matmul(rows.to_image_grid(query), context.keys, transpose_b=True)
            scores = COSINE_SCALE * tf.cast(scores, tf.float32)
        scores = rows.pack(tf.cast(scores, tf.float32) + context.prior[:, None])
        if self.adaptive:
            last = self._sentinel_score(query, self._comparable(sentinel @ kernels.sentinel))
            attention = tf.nn.softmax(tf.concat([scores, last], 1))
        else:
            attention = tf.pad(tf.nn.softmax(scores), [[0, 0], [0, 1]], constant_values=1) / 2

        on_regions, on_sentinel = self._low(attention[:, :-1]), self._low(attention[:, -1:])
        seen = rows.pack(rows.to_image_grid(on_regions) @ context.values) + on_sentinel * sentinel
        return seen + hidden, attention

    def _sentinel_score(self, query: tf.Tensor, key: tf.Tensor) -> tf.Tensor:
        if self.attention == "additive":
            terms, scale = tf.tanh(query + key) * self._low(self.score_kernel.value[:, 0]), 1.0
        else:
            terms, scale = query * key, COSINE_SCALE
        return scale * tf.reduce_sum(tf.cast(terms, tf.float32), 1, keepdims=True)

    def _comparable(self, rows: tf.Tensor) -> tf.Tensor:
        if self.attention == "additive":
            return rows
        return self._low(tf.nn.l2_normalize(tf.cast(rows, tf.float32), 1, epsilon=1e-6))
