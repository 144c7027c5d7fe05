"""The frozen part of the decoder: SmolVLM's language model, asked to describe a picture.

Shapes: B images, P tokens, W the model's width, V the tokens that a caption can hold.
"""

from functools import lru_cache

import numpy as np
import tensorflow as tf

from lyn_tf.captions.decoding.rules import FIRST_WORD
from lyn_tf.data.text import END, START
from lyn_tf.pretrained import smolvlm
from lyn_tf.pretrained.byte_pairs import BytePairs
from lyn_tf.pretrained.language_families import OUTPUT, frozen_layers
from lyn_tf.pretrained.language_model import Cache, LanguageModel, explaining_failure
from lyn_tf.pretrained.quantizing import quantize_kernel
from lyn_tf.pretrained.regions import tokens_in

_NEVER = -1e4  # the logit of a special token other than the end


class Reader:
    """Its matrices are rounded to 8 bits, so that a run computes just what its export does.

    The start token stands for the prompt's last, and so is the first that adapters see.
    """

    def __init__(self, model: smolvlm.SmolVlm, request: str, precision: str) -> None:
        self._tokens_shape = model.tokens_shape
        with explaining_failure(model.name):
            self.language = language = LanguageModel(
                model.name, precision, model.revision, is_rounded=True
            )
            self.pairs = BytePairs(language.tokenizer_file, FIRST_WORD)
        *after, last = language.tokenize(smolvlm.AFTER_PICTURE.format(request=request))
        published = np.array([0] * FIRST_WORD + self.pairs.published)
        published[[START, END]] = last, *language.tokenize(smolvlm.END_OF_ANSWER)

        kernel, scale = quantize_kernel(language.output_embeddings[published])
        ids = np.arange(len(published))
        bias = np.where((ids < FIRST_WORD) & (ids != END), _NEVER, 0)
        output = {f"{OUTPUT}.weight": kernel.T, f"{OUTPUT}.scale": scale, f"{OUTPUT}.bias": bias}
        self._output = frozen_layers(output, 0.0, precision)

        before = language.embeddings[None, language.tokenize(smolvlm.BEFORE_PICTURE)]
        fixed = (
            *quantize_kernel(language.embeddings[published]),
            language.embeddings[None, after],
            *language(tf.constant(before), tf.ones(before.shape[:2], tf.bool))[1],
        )
        own = [tf.Variable(each, trainable=False) for each in fixed]
        self._embeddings, self._scales, self._after, *self._before = own
        self.variables = [*own, *language.weights.values(), *self._output.weights.values()]

    def prompts(self, regions: tf.Tensor) -> Cache:
        """What precedes the picture was read once, for all pictures."""
        tokens = tokens_in(regions, self._tokens_shape)
        after = tf.tile(self._after, [tf.shape(tokens)[0], 1, 1])
        return self.language.start(tf.concat([tokens, after], 1), tuple(self._before))

    def embed(self, tokens: tf.Tensor) -> tf.Tensor:
        rows = tf.cast(tf.gather(self._embeddings, tokens), tf.float32)
        return rows * tf.gather(self._scales, tokens)[..., None]

    def logits(self, rows: tf.Tensor) -> tf.Tensor:
        """From [P, W] to [P, V]."""
        return self._output.dense(rows, OUTPUT)


@lru_cache(1)  # a decoder and its running average share one copy
def load_reader(model: smolvlm.SmolVlm, request: str, precision: str) -> Reader:
    with tf.init_scope():
        return Reader(model, request, precision)
