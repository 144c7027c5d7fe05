"""Features for a vision-language model: the encoder's vector, and then the model's own tokens.

The two have a store each, so a picture that is only compared with others is never given to the
model's tower, which takes ten times as long.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import numpy as np

from lyn_tf.core.cluster import Cluster
from lyn_tf.data import Example
from lyn_tf.pretrained.encoders import Encoder
from lyn_tf.pretrained.extraction import Encoded
from lyn_tf.pretrained.features import Features
from lyn_tf.pretrained.keys import EncoderKey
from lyn_tf.pretrained.networks import image_network
from lyn_tf.pretrained.regions import with_regions
from lyn_tf.pretrained.smolvlm import RESIZING, SmolVlm
from lyn_tf.pretrained.source import WITHOUT_XLA, EncoderSource


class TokenSource(EncoderSource):
    """Gives the model's tokens of a picture."""

    batch_size = 2  # a picture has enough patches to keep a device busy, and padding is dear

    def __init__(self, model: SmolVlm, precision: str) -> None:
        self._tower = tower = model.tower()
        key = EncoderKey(model.name, tower.digest(), tower.config["image_size"], precision)
        key = replace(key, resizing=RESIZING, revision=model.revision, fast=True)
        super().__init__(key, WITHOUT_XLA)  # with XLA, so long a sequence takes a quarter longer

    def _load(self, precision: str) -> Encoder:
        key = replace(self.key, precision=precision)
        return Encoder(key, *image_network(self._tower, precision))


class WithTokens(EncoderSource):
    """The vectors of `base`, with the tokens of `model` as their regions."""

    def __init__(self, base: EncoderSource, model: SmolVlm) -> None:
        super().__init__(base.key, base.compute)
        self._base, self._tokens = base, _token_source(model, base.key.precision)

    def stored(
        self, examples: Sequence[Example], folder: Path, cluster: Cluster | None = None
    ) -> Encoded:
        seen = self._base.stored(examples, folder, cluster)
        return _joined(seen, self._tokens.stored(seen.examples, folder, cluster))

    def fresh(self, examples: Sequence[Example], precision: str) -> Encoded:
        seen = self._base.fresh(examples, precision)
        return _joined(seen, self._tokens.fresh(seen.examples, precision))

    def _load(self, precision: str) -> Encoder:
        base, tokens = self._base.encoder(precision), self._tokens.encoder(precision)
        return replace(base, variables=base.variables + tokens.variables, regions_from=tokens)


_token_source = lru_cache(1)(TokenSource)  # a run asks for its features several times


def _joined(seen: Encoded, tokens: Encoded) -> Encoded:
    """A file may have gone between the two readings, so `tokens` may lack some of `seen`."""
    kept = {id(example) for example in tokens.examples}
    vectors = seen.take(
        n for n, example in enumerate(seen.examples) if id(example) in kept
    ).features

    def load(index: int) -> np.ndarray:
        return with_regions(vectors.load(index)[None], tokens.features.load(index)[None])[0].numpy()

    whole = vectors.vectors(range(len(vectors))) if len(vectors) else None
    features = Features(load, vectors.contents, whole)
    return Encoded(tokens.examples, features, seen.skipped + tokens.skipped)
