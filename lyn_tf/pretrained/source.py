"""Where a run's features come from: its encoder, loaded only when needed, or the user."""

import copy
import dataclasses
from collections.abc import Callable, Sequence
from functools import cache, cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from lyn_tf.collection.fingerprints import content_of
from lyn_tf.core.cluster import Cluster
from lyn_tf.core.errors import LynError
from lyn_tf.core.runtime import Compute, choose_compute
from lyn_tf.data import Example, Skipped
from lyn_tf.pretrained.extraction import Encoded, encode_images
from lyn_tf.pretrained.features import Features
from lyn_tf.pretrained.keys import EncoderKey
from lyn_tf.pretrained.store import FeatureStore
from lyn_tf.pretrained.text_tower import TextTower, has_text_tower

if TYPE_CHECKING:
    from lyn_tf.pretrained.encoders import Encoder
    from lyn_tf.pretrained.image_encoder import ImageEncoder

WITHOUT_XLA = partial(choose_compute, xla=False)
_FEW = 8


class EncoderSource:
    """The encoder that `key` names, with the very weights that the key was made from.

    TensorFlow is imported only once a picture has to be encoded. `compute` is asked first.
    """

    batch_size: int | None = None  # by default it follows the hardware
    has_regions = True

    def __init__(
        self, key: EncoderKey, compute: Callable[[], Compute], loaded: "Encoder | None" = None
    ) -> None:
        self.key, self.compute = key, compute
        self._loaded = {key.precision: loaded} if loaded else {}
        self._stores: dict[Path, FeatureStore] = {}
        self._text_tower = cache(partial(TextTower, key))
        self._in_batches = cache(self._image_encoder)

    @cached_property
    def in_float32(self) -> "EncoderSource":
        """The same weights with the products of an export."""
        if self.key.precision == "float32":
            return self
        return EncoderSource(dataclasses.replace(self.key, precision="float32"), WITHOUT_XLA)

    @cached_property
    def without_regions(self) -> "EncoderSource":
        """The same encoder, which stores only the vector of each whole image."""
        if not self.has_regions:
            return self
        other = copy.copy(self)
        other.has_regions, other._stores = False, {}
        return other

    def text_tower(self, folder: Path) -> TextTower | None:
        """The encoder's own, if it has one. `folder` is the cache."""
        return self._text_tower(folder) if has_text_tower(self.key) else None

    def to_json(self) -> dict[str, Any]:
        return dataclasses.asdict(self.key)

    def encoder(self, precision: str) -> "Encoder":
        if precision not in self._loaded:
            self.compute()
            self._loaded[precision] = self._load(precision)
        return self._loaded[precision]

    def _image_encoder(self, precision: str, *, eagerly: bool = False) -> "ImageEncoder":
        encoder, xla = self.encoder(precision), self.compute().xla_encoder
        from lyn_tf.pretrained.image_encoder import ImageEncoder

        size = 1 if eagerly else self.batch_size
        return ImageEncoder(encoder, xla=xla, batch_size=size, eagerly=eagerly)

    def _load(self, precision: str) -> "Encoder":
        from lyn_tf.pretrained.encoders import load_encoder

        encoder = load_encoder(self.key.name, self.key.size, precision, self.key)
        if encoder.key.weights != self.key.weights:
            raise LynError(
                f"the encoder {self.key.name!r} now has other weights than the run was trained "
                "with: put back that version, or train into a new --out"
            )
        return encoder

    def stored(
        self, examples: Sequence[Example], folder: Path, cluster: Cluster | None = None
    ) -> Encoded:
        return self.through(self.store(folder), examples, cluster)

    def store(self, folder: Path) -> FeatureStore:
        if folder not in self._stores:  # to open it again for each picture would take long
            self._stores[folder] = FeatureStore(folder, self.key, has_regions=self.has_regions)
        self._stores[folder].refresh()
        return self._stores[folder]

    def through(
        self, store: FeatureStore, examples: Sequence[Example], cluster: Cluster | None = None
    ) -> Encoded:
        """As `stored`, with a store that is open already."""
        encoder = partial(self._in_batches, self.key.precision)
        return encode_images(examples, store, encoder, cluster)

    def fresh(self, examples: Sequence[Example], precision: str) -> Encoded:
        """Features in memory, for images that are seen once."""
        kept, rows, skipped = [], list[np.ndarray](), []
        if len(examples) < _FEW:  # compiling, or filling up a batch, would take longer than they
            encoder = self._image_encoder(precision, eagerly=True)
        else:
            encoder = self._in_batches(precision)
        results = encoder([example.read for example in examples])
        for example, result in zip(examples, results, strict=True):
            if isinstance(result, str):
                skipped.append(Skipped(example.name, result))
            else:
                kept.append(example)
                rows.append(result)
        return Encoded(kept, Features(rows.__getitem__, list(map(content_of, kept))), skipped)
