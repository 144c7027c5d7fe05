"""Turns an encoder's vectors into what the linear tagger sees.

A picture's vector is scaled to unit length and centered on the collection. It is then mixed with
the mean of its nearest pictures there, tagged or not. Pictures that look alike so come to share
their features, and with them whatever is learned from one of them. From that mix come

    features    its leading principal components, partly whitened, at unit length
    names       its cosine with each tag's name in the text tower, standardized for each tag

Shapes: B pictures, C pictures of the collection, W the encoder's width, D components, T tags.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from types import ModuleType
from typing import Any, NamedTuple, Self

import numpy as np

from lyn_tf.tags.linear import ops as numpy_ops
from lyn_tf.tags.linear.ops import unit

COMPONENTS = 256
MOST_KEPT = 10_000  # pictures of the collection, among which neighbors are sought
_WHITENING = 0.25  # 0.5 would give every component the same variance
_AT_ONCE, _SAMPLED = 1024, 2000


class EmbeddedPictures(NamedTuple):
    features: np.ndarray  # [B, D]
    names: np.ndarray  # [B, T], zeros if the encoder has no text tower
    distance: np.ndarray  # [B], to the nearest tagged picture


@dataclass(frozen=True)
class Space:
    mean: np.ndarray  # [W]
    basis: np.ndarray  # [W, D]
    name_vectors: np.ndarray  # [W, T]
    collection: np.ndarray  # [C, W], centered; the tagged pictures come first
    tagged: int  # how many those are
    neighbors: int = 0
    share: float = 0.0  # of the neighbors in the mix

    @classmethod
    def of(
        cls,
        vectors: np.ndarray,
        is_tagged: np.ndarray,
        names: np.ndarray,
        *,
        contrasts: bool = True,
    ) -> Self:
        """`names` has each tag's text vector, [T, W], or zeros. It `contrasts` them."""
        units = unit(vectors[kept := kept_pictures(is_tagged)])
        centered = units - (mean := units.mean(0))
        variances, axes = np.linalg.eigh(centered.T @ centered / len(kept))
        variances, axes = np.maximum(variances[::-1][:COMPONENTS], 0), axes[:, ::-1][:, :COMPONENTS]
        basis = axes * (variances + variances.mean() + 1e-12) ** -_WHITENING
        unnamed = cls(mean, basis, np.empty(0), centered, int(is_tagged[kept].sum()))
        return unnamed.named(names, contrasts=contrasts)

    def named(self, names: np.ndarray, *, contrasts: bool) -> Self:
        directions = (_distinctive(names) if contrasts else unit(names)).T
        deviation = np.maximum((unit(self.collection) @ directions).std(0), 1e-2)
        return replace(self, name_vectors=directions / deviation)

    def retagged(self, is_tagged: np.ndarray) -> Self:
        """With these rows of the collection as its tagged pictures."""
        collection = self.collection[np.argsort(~is_tagged, kind="stable")]
        return replace(self, collection=collection, tagged=int(is_tagged.sum()))

    def direction_of(self, name: np.ndarray) -> np.ndarray:
        """The column of `name_vectors` for a tag that is contrasted with no other."""
        return unit(name) / max(float((unit(self.collection) @ unit(name)).std()), 1e-2)

    def mixing(self, neighbors: int, share: float) -> Self:
        """The same space, with `share` of each picture taken from its `neighbors` nearest."""
        count = min(neighbors, len(self.collection) // 10) if share else 0  # more are not near
        return replace(self, neighbors=count, share=share if count else 0.0)

    @cached_property
    def keys(self) -> np.ndarray:
        """The collection as it is searched, by cosine, [C, D]."""
        return unit(self.collection @ self.basis)

    @cached_property
    def sample(self) -> EmbeddedPictures:
        """An even spread of the collection's pictures, without distances."""
        pictures = self.collection[:: len(self.collection) // _SAMPLED + 1] + self.mean
        return self.project(self.mix_all(pictures))

    def __call__(self, vectors: np.ndarray) -> EmbeddedPictures:
        return EmbeddedPictures(*map(np.concatenate, zip(*self.blocks(vectors), strict=True)))

    def blocks(self, vectors: np.ndarray) -> Iterator[EmbeddedPictures]:
        for start in range(0, len(vectors), _AT_ONCE):
            yield self.embed(vectors[start : start + _AT_ONCE], self.keys)

    def embed(self, vectors: Any, keys: Any, ops: ModuleType = numpy_ops) -> EmbeddedPictures:
        """Without `keys`, no other picture is looked at, and the distance is None."""
        return self.project(*self.mix(vectors, keys, ops), ops)

    def mix_all(self, vectors: np.ndarray) -> np.ndarray:
        """What `project` takes, in a form whose size does not grow with the tags, [B, W]."""
        mixed = np.empty(vectors.shape, np.float16)
        for start in range(0, len(vectors), _AT_ONCE):
            part = slice(start, start + _AT_ONCE)
            keys = self.keys if self.neighbors else None
            mixed[part] = unit(self.mix(vectors[part], keys)[0])
        return mixed

    def project(
        self, mixed: Any, distance: Any = None, ops: ModuleType = numpy_ops
    ) -> EmbeddedPictures:
        mixed = ops.unit(mixed)
        return EmbeddedPictures(ops.unit(mixed @ self.basis), mixed @ self.name_vectors, distance)

    def around(self, cosines: Any, ops: ModuleType) -> Any:
        """What pictures are mixed with, given their cosines with the collection."""
        return ops.mean(ops.take(self.collection, ops.largest(cosines, self.neighbors)), 1)

    def mix(self, vectors: Any, keys: Any, ops: ModuleType = numpy_ops) -> tuple[Any, Any]:
        """What `project` takes."""
        mixed = centered = ops.unit(vectors) - self.mean
        if keys is None:
            return mixed, None
        cosines = ops.inner(ops.unit(centered @ self.basis), keys)
        nearest_tagged = ops.take(self.collection, ops.largest(cosines[:, : self.tagged or 1], 1))
        if self.neighbors:
            mixed = (1 - self.share) * centered + self.share * self.around(cosines, ops)
        return mixed, ops.norm(centered - nearest_tagged[:, 0], axis=1)

    def tagged_distances(self) -> np.ndarray:
        """From some tagged pictures to the nearest other one. Copies are left out."""
        own = self.collection[: min(self.tagged or 1, 2 * _AT_ONCE)]
        cosines = self.keys[: len(own)] @ self.keys[: self.tagged or 1].T
        others = np.where(cosines < 0.9999, cosines, -2).argmax(1)
        return np.linalg.norm(own - self.collection[others], axis=1)


def kept_pictures(is_tagged: np.ndarray) -> np.ndarray:
    """The places of the pictures that make a space's collection, in its order."""
    drawn = np.random.default_rng(0).permutation(len(is_tagged))
    return drawn[np.argsort(~is_tagged[drawn], kind="stable")][:MOST_KEPT]


def _distinctive(names: np.ndarray) -> np.ndarray:
    """Unit vectors in which what many names have in common counts for less."""
    centered = unit(names - names.mean(0) if len(names) > 1 else names)
    left, sizes, right = np.linalg.svd(centered, full_matrices=False)
    return unit((left * sizes / np.sqrt(1 + sizes**2)) @ right)
