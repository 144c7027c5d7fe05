"""A decoder that starts out knowing English: a frozen language model with small adapters.

It writes whole words of the run's vocabulary, each of which stands for the model's embeddings of
its tokens. So once it is set up it needs no tokenizer, in Python or in the export. The picture
reaches it through the word prior on its logits, through its prompt, and through its first token.

Shapes: B images, P tokens.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import tensorflow as tf

from lyn_tf.captions.corpus import shared_phrases, training_corpus
from lyn_tf.captions.decoder import Decoder, token_losses, unpacked
from lyn_tf.captions.pretrained.prompt import Prompt
from lyn_tf.captions.word_prior import WordPrior
from lyn_tf.core.runtime import Compute
from lyn_tf.core.tensors import NO_DROPOUT, Batch, Dropout, as_written
from lyn_tf.data.text import END, PAD, START, Vocabulary
from lyn_tf.pretrained.language_families import Adapters
from lyn_tf.pretrained.language_model import load_language_model
from lyn_tf.runs import Run
from lyn_tf.runs.config import Config

ADAPTER_UNITS = 64
# Each learned part is scaled down, or it would memorize a few hundred captions within an epoch.
ADAPTER_GAIN, IMAGE_GAIN, TEXT_GAIN = 0.2, 0.01, 1.4
FREQUENCY_WEIGHT = 0.3  # of a word's log-frequency in training, in its first bias
SPLIT_WORD_COST = 1.0  # the model scores only the first token of a word that has several
PROMPT_PHRASE_LENGTHS = (3, 4)  # of those that stand in for withheld captions


class PretrainedDecoder(Decoder):
    takes_word_prior = needs_word_prior = True
    samples, rows_at_once, most_ranked = 30, 480, 15_000
    word_prior: WordPrior

    def __init__(
        self,
        *,
        language_model: str,
        revision: str | None = None,
        retrieves: bool = True,
        precision: str = "float32",
        **sizes: Any,
    ) -> None:
        """`precision` is the language model's. The learned parts are small, and use float32."""
        super().__init__("PretrainedDecoder", **sizes)
        self.language = load_language_model(language_model, precision, revision)
        words, width, inner = self.words, self.width, self.language.width
        self.word_prior, self.prompt = WordPrior(words, width, inner), Prompt(width, retrieves)
        self.word_prior.gate_bias.assign([1.0])
        self.digest = self._weight("digest", self.language.digest, False)
        self.word_inputs = self._weight("word_inputs", np.zeros((words, inner)), False)
        self.word_outputs = self._weight("word_outputs", np.zeros((words, inner)), False)
        self.image_kernel = self._weight("image_kernel", np.zeros((width, inner)))
        self.start_bias = self._weight("start_bias", np.zeros(inner))
        depth = range(self.language.depth)
        self.down = [self._kernel(f"down_kernel_{n}", inner, ADAPTER_UNITS) for n in depth]
        self.up = [self._weight(f"up_kernel_{n}", np.zeros((ADAPTER_UNITS, inner))) for n in depth]
        self.text_kernel = self._kernel("text_kernel", width, ADAPTER_UNITS)
        self.hidden_kernel = self._weight("hidden_kernel", np.zeros((inner, ADAPTER_UNITS)))
        self.output_bias = self._weight("output_bias", np.zeros(words))
        self.built = True

    @classmethod
    def defaults(cls, images: int, word_prior: bool) -> dict[str, Any]:
        epochs = min(max(round(3 * (300 / images) ** 0.5), 3), 8)
        schedule = {"epochs": epochs, "batch_size": 16, "learning_rate_decay": 0.75}
        return schedule | {"min_count": 1, "dropout": 0.4}

    @classmethod
    def options(cls, config: Config, compute: Compute) -> dict[str, Any]:
        options = {"language_model": str(config.language_model), "retrieves": config.neighbors > 0}
        return options | {"revision": config.language_revision, "precision": compute.precision}

    def frozen_variables(self) -> list[tf.Variable]:
        self.language.require_digest(self.digest.numpy())
        return list(self.language.weights.values())

    def adapt_words(
        self,
        vocabulary: Vocabulary,
        texts: np.ndarray,
        images: np.ndarray,
        captions: Sequence[Sequence[Sequence[int]]],
    ) -> None:
        super().adapt_words(vocabulary, texts, images, captions)
        self.prompt.adapt(self.word_prior, images, [own[0] for own in captions])
        language, new = self.language, ~self.word_inputs.numpy().any(1)
        tokens = [language.tokenize(f" {form}") for form in vocabulary.forms]
        tokens[PAD] = [language.first_token]  # it opens the prompt
        tokens[START] = tokens[END] = language.tokenize(".")
        self.word_inputs.assign(np.stack([language.embeddings[own].mean(0) for own in tokens]))
        self.word_outputs.assign(language.output_embeddings[[own[0] for own in tokens]])
        # A word that comes from the run of --init-from keeps the bias that it learned there.
        is_split, bias = np.array([len(own) > 1 for own in tokens]), self.output_bias.numpy()
        first = FREQUENCY_WEIGHT * bias - SPLIT_WORD_COST * is_split
        first[[PAD, START]] = -30.0
        self.output_bias.assign(np.where(new, first, bias))

    def withhold_examples(self, run: Run) -> None:
        _, corpus = training_corpus(run)
        self.prompt.keep_only(self.word_prior, shared_phrases(corpus, PROMPT_PHRASE_LENGTHS))

    @as_written
    def call(self, batch: Batch, training: bool = False) -> Batch:
        labels, mask, shape = batch["labels"], batch["label_mask"], tf.shape(batch["labels"])
        drop = Dropout.of(batch, self.dropout if training else 0)
        (first, *context), prompts = self.start(batch, drop)
        before = tf.pad(labels[..., :-1], [[0, 0], [0, 0], [1, 0]], constant_values=START)
        tokens, real = (tf.reshape(part, [-1, shape[2]]) for part in (before, mask))
        image, places = tf.repeat(tf.range(shape[0]), shape[1]), tf.cast(tf.where(mask), tf.int32)
        inputs, owner = self._inputs(tokens, tf.gather(first, image)[:, None]), places[:, 0]
        prompt = tuple(tf.gather(part, image) for part in prompts.layers)
        rows, _ = self.language(inputs, real, prompt, _Bottlenecks(self, owner, drop))
        logits = self._logits(context, rows, owner, drop)
        return unpacked(token_losses(logits, tf.gather_nd(labels, places)), places, shape)

    def start(self, batch: Batch, drop: Dropout = NO_DROPOUT) -> tuple[Any, Any]:
        """The prompt passes through no adapter, so training needs no gradient of it."""
        vector, prior = batch["vector"], self.word_prior
        tokens = self.prompt.tokens(vector, prior.z(vector))
        prompts = self.language.start(tf.gather(self.word_inputs.value, tokens))
        seen = drop.by_image(self.standardize(vector))
        first = IMAGE_GAIN * (seen @ self.image_kernel) + self.start_bias
        texts = TEXT_GAIN * (prior.vectors @ self.text_kernel)
        return (first, prior.scores(vector), texts), prompts

    def step(
        self, context: Any, image: tf.Tensor, tokens: tf.Tensor, parents: tf.Tensor, state: Any
    ) -> tuple[tf.Tensor, Any]:
        inputs = self._inputs(tokens, tf.gather(context[0], image))
        rows, state = self.language.step(
            inputs, parents, state, _Bottlenecks(self, image, NO_DROPOUT)
        )
        return self._logits(context[1:], rows, image, NO_DROPOUT), state

    def _inputs(self, tokens: tf.Tensor, first: tf.Tensor) -> tf.Tensor:
        opening = tf.cast(tokens == START, tf.float32)[..., None] * first
        return tf.gather(self.word_inputs.value, tokens) + opening

    def _logits(self, context: Any, rows: tf.Tensor, image: tf.Tensor, drop: Dropout) -> tf.Tensor:
        """From the language model's outputs, [P, width]."""
        scores, texts = context
        logits = tf.matmul(rows, self.word_outputs.value, transpose_b=True) + self.output_bias
        hidden = drop.by_image(tf.clip_by_value(rows, -3.0, 3.0), image)  # GPT-2 has huge outliers
        logits += tf.matmul(hidden @ self.hidden_kernel, texts, transpose_b=True)
        return logits + self.word_prior.gate(hidden) * tf.gather(scores, image)


@dataclass(frozen=True)
class _Bottlenecks(Adapters):
    decoder: PretrainedDecoder
    image: tf.Tensor
    drop: Dropout

    def after_layer(self, layer: int, rows: tf.Tensor) -> tf.Tensor:
        size = tf.stop_gradient(tf.sqrt(tf.reduce_mean(tf.square(rows), 1, keepdims=True)))
        hidden = self.drop.by_image(tf.nn.relu(rows @ self.decoder.down[layer] / size), self.image)
        return rows + (ADAPTER_GAIN * size * hidden) @ self.decoder.up[layer]
