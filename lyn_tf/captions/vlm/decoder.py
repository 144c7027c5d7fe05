"""A decoder that already relates pictures to sentences, and learns only the user's way of writing.

It is a frozen SmolVLM with low-rank adapters (Hu et al. 2022). They act on the caption's tokens
alone, so no gradient passes through the picture's, which are five times as many. They start at
zero, so that with no training it writes as the published model does, guided by `WordMatch`.

Shapes: B images, G labels an image, T tokens a label, P tokens.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import tensorflow as tf

from lyn_tf.captions.decoder import Decoder, token_losses, unpacked
from lyn_tf.captions.text import Text
from lyn_tf.captions.vlm.duration import minutes
from lyn_tf.captions.vlm.reader import load_reader
from lyn_tf.captions.vlm.subwords import Subwords
from lyn_tf.captions.vlm.word_match import WordMatch
from lyn_tf.core.runtime import Compute
from lyn_tf.core.tensors import NO_DROPOUT, Batch, Dropout, as_written
from lyn_tf.data import Dataset
from lyn_tf.data.tasks import CAPTIONS
from lyn_tf.data.text import START, Vocabulary
from lyn_tf.pretrained.language_families import Adapters
from lyn_tf.pretrained.smolvlm import SmolVlm
from lyn_tf.runs.config import Config
from lyn_tf.runs.registry import DEFAULT_DECODER

RANK = 8
GAIN = 2.0
ADAPTED = ("attn.in", "attn.out", "mlp.out")
# Up to so many images: the epochs, the learning rate and its decay.
SCHEDULES = ((100, 3, 1e-3, 0.7), (200, 2, 1e-3, 0.5), (math.inf, 1, 2e-3, 0.4))
# A logistic regression of a caption's truth. docs/results.md says how it was fitted.
ODDS, ODDS_A_NAT, ODDS_A_MATCH = 2.15, 3.2, 1.1


class VlmDecoder(Decoder):
    samples, most_beams, rows_at_once, scored_at_once, most_ranked = 16, 4, 320, 40, 2500
    takes_word_prior, consults_examples = True, False

    def __init__(
        self,
        *,
        model: SmolVlm,
        request: str = CAPTIONS.request,
        precision: str = "float32",
        gives_confidences: bool = True,
        **sizes: Any,
    ) -> None:
        """`precision` is the language model's. The adapters are small, and use float32."""
        super().__init__("VlmDecoder", **sizes)
        self.reader = load_reader(model, request, precision)
        language = self.reader.language
        self.digest = self._weight("digest", language.digest, False)
        shapes = {k: v for k, v in language.network.adaptable.items() if k.endswith(ADAPTED)}
        self.down = {
            k: self._kernel(f"{k}.down", inputs, RANK) for k, (inputs, _) in shapes.items()
        }
        self.up = {k: self._weight(f"{k}.up", np.zeros((RANK, n))) for k, (_, n) in shapes.items()}
        self.match = WordMatch(self.words, self.width, len(self.reader.pairs.pieces))
        self.gives_confidences, self.built = gives_confidences, True

    @classmethod
    def defaults(cls, images: int, word_prior: bool) -> dict[str, Any]:
        """The rate warms up for an epoch, so a single one needs a higher peak.

        An unusual style takes about 24 steps to learn, so few images come in smaller batches.
        """
        epochs, rate, decay = next(own for most, *own in SCHEDULES if images <= most)
        size = min(4, max(1, 2 * images // 15))
        rates = {"learning_rate": rate, "learning_rate_decay": decay, "weight_decay": 0.0}
        return rates | {"epochs": epochs, "batch_size": size, "dropout": 0.0, "min_count": 1}

    @classmethod
    def options(cls, config: Config, compute: Compute) -> dict[str, Any]:
        asked = {"model": SmolVlm.of(config), "request": config.task_entry.request}
        return asked | {
            "precision": compute.precision,
            "gives_confidences": config.gives_confidences,
        }

    @classmethod
    def forecast(cls, plan: Config, dataset: Dataset) -> str | None:
        seeing, rest = (max(1, round(each)) for each in minutes(plan, dataset))
        return (
            f"{plan.language_model} takes about {seeing:,} min here to look at the pictures, which "
            f"it does only once, and {rest:,} min to learn. --decoder {DEFAULT_DECODER} is much "
            "quicker, but needs hundreds of captions and is wrong more often."
        )

    def text(self, vocabulary: Vocabulary) -> Text:
        return Subwords(vocabulary, self.reader.pairs)

    def adapt_words(
        self, vocabulary: Vocabulary, texts: np.ndarray, images: np.ndarray, captions: Sequence[Any]
    ) -> None:
        self.match.adapt(vocabulary, texts, self.reader.pairs.pieces)

    def confidences(self, words: tf.Tensor, scores: tf.Tensor, vector: tf.Tensor) -> tf.Tensor:
        """Both terms are means over the words, so a caption gains nothing by having fewer."""
        a_word = scores / tf.maximum(tf.math.count_nonzero(words, 2, dtype=tf.float32), 1)
        match = self.match.mean_excess(words, vector)
        return tf.sigmoid(ODDS + ODDS_A_NAT * a_word + ODDS_A_MATCH * match)

    def frozen_variables(self) -> list[tf.Variable]:
        self.reader.language.require_digest(self.digest.numpy())
        return self.reader.variables

    @as_written
    def call(self, batch: Batch, training: bool = False) -> Batch:
        """α is the root of the model's own probability of the token, given this picture."""
        labels, mask, shape = batch["labels"], batch["label_mask"], tf.shape(batch["labels"])
        before = tf.pad(labels[..., :-1], [[0, 0], [0, 0], [1, 0]], constant_values=START)
        tokens, real = (tf.reshape(part, [-1, shape[2]]) for part in (before, mask))
        image, places = tf.repeat(tf.range(shape[0]), shape[1]), tf.cast(tf.where(mask), tf.int32)
        prompts = tuple(tf.gather(x, image) for x in self.reader.prompts(batch["regions"]).layers)
        adapters = _LowRank(self, places[:, 0], Dropout.of(batch, self.dropout if training else 0))
        rows, _ = self.reader.language(self.reader.embed(tokens), real, prompts, adapters)
        guidance = tf.gather(self.match.guidance(batch["vector"]), places[:, 0])
        losses = token_losses(self.reader.logits(rows) + guidance, tf.gather_nd(labels, places))
        return unpacked(losses | {"visual": tf.exp(-losses["loss"] / 2)}, places, shape)

    def start(self, batch: Batch) -> tuple[Any, Any]:
        return self.match.guidance(batch["vector"]), self.reader.prompts(batch["regions"])

    def step(
        self, context: Any, image: tf.Tensor, tokens: tf.Tensor, parents: tf.Tensor, state: Any
    ) -> tuple[tf.Tensor, Any]:
        adapters = _LowRank(self, image, NO_DROPOUT)
        rows, state = self.reader.language.step(self.reader.embed(tokens), parents, state, adapters)
        return self.reader.logits(rows) + tf.gather(context, image), state


@dataclass(frozen=True)
class _LowRank(Adapters):
    decoder: VlmDecoder
    image: tf.Tensor
    drop: Dropout

    def after_product(self, name: str, inputs: tf.Tensor, outputs: tf.Tensor) -> tf.Tensor:
        if name not in self.decoder.down:
            return outputs
        low = self.drop.by_image(tf.cast(inputs, tf.float32) @ self.decoder.down[name], self.image)
        return outputs + (GAIN * low) @ self.decoder.up[name]
