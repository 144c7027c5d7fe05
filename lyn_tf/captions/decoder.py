"""What a decoder is: the network that writes a caption, one token after another.

Shapes: B images, G labels an image, T tokens a label, P captions being written, V words.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from lyn_tf.captions.text import Text
from lyn_tf.captions.word_prior import WordPrior
from lyn_tf.core.runtime import Compute
from lyn_tf.core.tensors import Batch, log_sum_exp, pad_rows
from lyn_tf.data import Dataset
from lyn_tf.data.text import UNKNOWN, Vocabulary
from lyn_tf.methods.image_model import ImageModel
from lyn_tf.runs import Run
from lyn_tf.runs.config import Config

# (each caption's image, its last token, its row of the state; the state)
#   -> (the next token's log-probabilities [P, V], the new state with one row for each caption)
Step = Callable[[tf.Tensor, tf.Tensor, tf.Tensor, Any], tuple[tf.Tensor, Any]]
UNSEEN_COUNT = 0.4


class Decoder(ImageModel):
    """Training needs `call`. Every decoding strategy and the export need `start` and `step`.

    A batch has `vector` [B, width], `regions` [B, R, width] and `region_mask` [B, R]. The state is
    any nest of tensors whose first axis is the caption. An axis that starts empty may grow.
    """

    takes_word_prior = needs_word_prior = False
    word_prior: WordPrior | None = None
    blind = False  # whether it sees no image, and so must retrieve no captions by one
    most_ranked = math.inf  # the pairs of image and caption that it can score in fair time
    samples, rows_at_once = 150, 3000  # the samples that MBR takes, and the captions of a batch
    scored_at_once = 256  # labels
    most_beams = 1000  # among the candidates of MBR
    consults_examples = True  # whether MBR retrieves training captions for it
    gives_confidences = False

    def frozen_variables(self) -> list[tf.Variable]:
        """The variables that an export needs, though no checkpoint holds them."""
        return []

    def text(self, vocabulary: Vocabulary) -> Text:
        """How it spells. By default its tokens are the words of the run's `vocabulary`."""
        return Text(vocabulary)

    def confidences(self, words: tf.Tensor, scores: tf.Tensor, vector: tf.Tensor) -> tf.Tensor:
        """If it `gives_confidences`, the probability that each caption is true of its image.

        `words` is as `Text.words` gives them, and `scores` [B, K] are log-probabilities.
        """
        raise NotImplementedError

    @classmethod
    def forecast(cls, plan: Config, dataset: Dataset) -> str | None:
        """What to tell the user before a training that takes long."""
        return None

    @classmethod
    def defaults(cls, images: int, word_prior: bool) -> dict[str, Any]:
        """The settings under which it trains well on so many images, where the usual do not."""
        return {}

    @classmethod
    def options(cls, config: Config, compute: Compute) -> dict[str, Any]:
        """The arguments that this decoder takes beyond those of `ImageModel`."""
        return {}

    def adapt(
        self, mean: np.ndarray, deviation: np.ndarray, counts: np.ndarray | None = None
    ) -> None:
        if self.word_prior and counts is not None:  # it can write words that training lacks
            counts = np.maximum(counts, UNSEEN_COUNT * (np.arange(self.words) >= UNKNOWN))
        super().adapt(mean, deviation, counts)

    def adapt_words(
        self,
        vocabulary: Vocabulary,
        texts: np.ndarray,
        images: np.ndarray,
        captions: Sequence[Sequence[Sequence[int]]],
    ) -> None:
        """Sets up the word prior from the vectors of the words and of the training images."""
        if self.word_prior:
            self.word_prior.adapt(texts, images)

    def withhold_examples(self, run: Run) -> None:
        """Drops any training captions and images' vectors that are among its weights."""

    def call(self, batch: Batch, training: bool = False) -> Batch:
        """Teacher forcing. Gives `loss`, the negative log-probability of each of `labels`.

        Like `labels` it is [B, G, T], and it is 0 outside `label_mask`. A decoder may also give
        `uniform_loss`, `visual` (α) and `attention`, as `AdaptiveDecoder` does.
        """
        raise NotImplementedError

    def start(self, batch: Batch) -> tuple[Any, Any]:
        """Gives the context, which all steps share, and the state with one row for each image."""
        raise NotImplementedError

    def step(
        self, context: Any, image: tf.Tensor, tokens: tf.Tensor, parents: tf.Tensor, state: Any
    ) -> tuple[tf.Tensor, Any]:
        """Gives the next token's logits [P, V], and the new state with P rows.

        Caption p is of `image[p]`, ends in `tokens[p]`, and goes on from row `parents[p]` of
        `state`. The captions are sorted by image.
        """
        raise NotImplementedError

    def stepper(self, batch: Batch) -> tuple[Step, Any]:
        """The step function and the first state, as the decoding strategies take them."""
        context, first = self.start(batch)

        def step(*inputs: Any) -> tuple[tf.Tensor, Any]:
            logits, state = self.step(context, *inputs)
            return tf.nn.log_softmax(logits), state

        return step, first


class Context(NamedTuple):
    """What the steps of a recurrent decoder share."""

    images: Any  # what `encode_images` gives
    tables: Any  # what `word_tables` gives for `advance`
    kernel: tf.Tensor  # what `with_word_scores` gives


class RecurrentDecoder(Decoder):
    """A decoder whose state is a tuple of [P, units], and whose output layer is linear.

    That lets `CandidateRanker` rank many captions without scoring most of them.
    """

    def word_tables(self) -> tuple[Any, tf.Tensor]:
        """What is the same for any image, ready for use at every step.

        That is the `tables` of the context, and the kernel of the output layer, [units, V].
        """
        raise NotImplementedError

    def encode_images(self, batch: Batch) -> tuple[Any, tuple[tf.Tensor, ...]]:
        """Gives all that is computed once for an image, and the first state."""
        raise NotImplementedError

    def advance(self, context: Context, *inputs: Any) -> tuple[tf.Tensor, Any]:
        """As `step`, but gives the input of `word_logits`, perhaps with padding after it."""
        raise NotImplementedError

    def word_scores(self, vector: tf.Tensor) -> tf.Tensor:
        return self.word_prior.scores(vector) if self.word_prior else tf.zeros_like(vector[:, :0])

    def with_word_scores(self, kernel: tf.Tensor, word_scores: tf.Tensor) -> tf.Tensor:
        """The output kernel, and below it the word prior's scores, with a row for each image.

        One product then gives the logits with the prior in them.
        """
        if not self.word_prior:
            return self._low(kernel)
        return tf.concat([self._low(kernel), self._low(pad_rows(word_scores, 2))], 0)

    def word_logits(self, outputs: tf.Tensor, kernel: tf.Tensor, image: tf.Tensor) -> tf.Tensor:
        """Of as many words as `kernel` has columns. `image` may stop short of padded rows."""
        if self.word_prior:
            image = tf.pad(image, [[0, tf.shape(outputs)[0] - tf.size(image)]])
            own = tf.one_hot(image, tf.shape(kernel)[0] - self.units)
            outputs = tf.concat([outputs, self._low(own * self.word_prior.gate(outputs))], 1)
        return self.logits(outputs, kernel)

    def start(self, batch: Batch) -> tuple[Any, Any]:
        (images, state), (tables, kernel) = self.encode_images(batch), self.word_tables()
        kernel = self.with_word_scores(kernel, self.word_scores(batch["vector"]))
        return Context(images, tables, kernel), state

    def step(self, context: Any, image: tf.Tensor, *inputs: Any) -> tuple[tf.Tensor, Any]:
        outputs, state = self.advance(context, image, *inputs)
        return self.word_logits(outputs, context.kernel, image)[: tf.size(image)], state


def token_losses(logits: tf.Tensor, targets: tf.Tensor) -> Batch:
    """For each row of `logits`, the loss of its target and the mean loss of all words."""

    @tf.custom_gradient
    def losses(logits: tf.Tensor) -> Any:
        """Written out, it makes fewer passes over the logits than TensorFlow's would."""
        shares, places = tf.nn.softmax(logits), tf.stack([tf.range(tf.size(targets)), targets], 1)
        total, words = log_sum_exp(logits, shares), tf.cast(tf.shape(logits)[1], tf.float32)

        def gradient(d_loss: tf.Tensor, d_uniform: tf.Tensor) -> tf.Tensor:
            d_logits = shares * (d_loss + d_uniform)[:, None] - d_uniform[:, None] / words
            return tf.tensor_scatter_nd_sub(d_logits, places, d_loss)

        return (total - tf.gather_nd(logits, places), total - tf.reduce_mean(logits, 1)), gradient

    targets = tf.cast(targets, tf.int32)
    return dict(zip(("loss", "uniform_loss"), losses(logits), strict=True))


def unpacked(rows: Batch, places: tf.Tensor, shape: tf.Tensor) -> Batch:
    """Puts one row for each real token at its place in `shape`. Further rows are padding."""
    count = tf.shape(places)[0]
    return {
        name: tf.scatter_nd(places, values[:count], tf.concat([shape, tf.shape(values)[1:]], 0))
        for name, values in rows.items()
    }
