"""The features of an encoder whose last blocks a run has changed.

What goes into those blocks does not change, so the feature store keeps it for training.
"""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np
import tensorflow as tf

from lyn_tf.core.cluster import Cluster
from lyn_tf.data import Example
from lyn_tf.pretrained.encoders import Encoder
from lyn_tf.pretrained.extraction import Encoded, add_in_shards
from lyn_tf.pretrained.features import Features
from lyn_tf.pretrained.image_encoder import stored_form
from lyn_tf.pretrained.networks import Ready, image_network
from lyn_tf.pretrained.quantizing import Arrays
from lyn_tf.pretrained.regions import pooling
from lyn_tf.pretrained.siglip import ImageTower
from lyn_tf.pretrained.source import EncoderSource
from lyn_tf.pretrained.store import FeatureStore

_AT_ONCE = 8


class _Part(EncoderSource):
    """Another view of the encoder of `base`, which has to do with its last `blocks`."""

    def __init__(self, base: EncoderSource, blocks: int, view: str) -> None:
        super().__init__(replace(base.key, view=view), base.compute)
        self.base, self.blocks = base, blocks

    @cached_property
    def tower(self) -> ImageTower:
        tower = self.base.encoder(self.key.precision).tower
        assert tower
        return tower

    @property
    def cut(self) -> int:
        return self.tower.depth - self.blocks


class Activations(_Part):
    """Gives what goes into the last `blocks`."""

    def __init__(self, base: EncoderSource, blocks: int) -> None:
        super().__init__(base, blocks, f"below-{blocks}")

    def bytes_per_image(self) -> int:
        """In the store: these values, and the features before and after fine-tuning."""
        (tokens, width), regions = self.tower.tokens_shape, len(pooling(self.tower.side))
        return np.float16().nbytes * width * (tokens + 2 * (1 + regions))

    def _load(self, precision: str) -> Encoder:
        key = replace(self.key, precision=precision)
        return Encoder(key, *image_network(self.tower, precision, stop=self.cut))


class TunedSource(_Part):
    """`weights` are those of the last `blocks` and the pooling. With none, they are unchanged."""

    def __init__(self, base: EncoderSource, blocks: int, weights: Arrays) -> None:
        digest = hashlib.sha256(b"".join(weights[name].tobytes() for name in sorted(weights)))
        super().__init__(base, blocks, f"tuned-{blocks}-{digest.hexdigest()}")
        self.weights, self.below = weights, Activations(base, blocks)

    def stored(
        self, examples: Sequence[Example], folder: Path, cluster: Cluster | None = None
    ) -> Encoded:
        """Only the last blocks are run for an image whose activations are stored."""
        store, below = FeatureStore(folder, self.key), FeatureStore(folder, self.below.key)
        known = [example.content for example in examples if example.content]
        store.recognize(known)
        below.recognize(known)
        lacking = list(dict.fromkeys(c for c in known if c in below and c not in store))
        if lacking:
            add_in_shards(store, lacking, self._run_last_blocks(below.features(lacking)))
        return self.through(store, examples, cluster)

    def _run_last_blocks(self, activations: Features) -> Iterator[np.ndarray]:
        above, _ = self._above(self.key.precision)
        run = tf.function(lambda x: stored_form(above(tf.cast(x, tf.float32))), autograph=False)
        for chunk in activations.chunks(_AT_ONCE):
            batch = np.stack([activations.load(index) for index in np.resize(chunk, _AT_ONCE)])
            yield from run(batch).numpy()[: len(chunk)]

    def _above(self, precision: str) -> Ready:
        return image_network(self.tower, precision, self.cut, changed=self.weights)

    def _load(self, precision: str) -> Encoder:
        below, (above, variables) = self.below.encoder(precision), self._above(precision)

        def encode(pixels: tf.Tensor) -> tf.Tensor:
            return above(tf.cast(stored_form(below.encode(pixels)), tf.float32))

        return Encoder(replace(self.key, precision=precision), encode, below.variables + variables)
