"""Gives examples their features, encoding only the images that the store lacks."""

import hashlib
import json
import time
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from lyn_tf.collection.fingerprints import Fingerprint, fingerprints_of
from lyn_tf.core.cluster import Cluster
from lyn_tf.core.console import ENCODING, progress
from lyn_tf.core.errors import LynError
from lyn_tf.data import Example, Skipped
from lyn_tf.data.features import with_whole
from lyn_tf.pretrained.features import Features
from lyn_tf.pretrained.store import FeatureStore

if TYPE_CHECKING:
    from lyn_tf.pretrained.image_encoder import ImageEncoder

SHARD_SECONDS = 30
SHARD_BYTES = 256 * 2**20


@dataclass(frozen=True)
class Encoded:
    """The examples that could be read, with their features in the same order."""

    examples: list[Example]
    features: Features
    skipped: list[Skipped]

    def take(self, indices: Iterable[int]) -> "Encoded":
        chosen = list(indices)
        return Encoded([self.examples[index] for index in chosen], self.features.take(chosen), [])

    def without_regions(self) -> "Encoded":
        return Encoded(self.examples, self.features.without_regions(), [])

    def digest(self) -> str:
        return digest_of(self.examples, self.features.contents)

    def split(self, name: str) -> "Encoded":
        return self.take(i for i, example in enumerate(self.examples) if example.split == name)


def digest_of(examples: Sequence[Example], contents: Sequence[object]) -> str:
    """Changes with any picture, annotation or split."""
    digest = hashlib.sha256()
    for example, content in zip(examples, contents, strict=True):
        digest.update(json.dumps([example.split, example.annotations, str(content)]).encode())
    return digest.hexdigest()


def encode_images(
    examples: Sequence[Example],
    store: FeatureStore,
    encoder: Callable[[], "ImageEncoder"],
    cluster: Cluster | None = None,
) -> Encoded:
    """`encoder` is called only if the store lacks an image.

    Each worker of a `cluster` encodes its share first. Where they have one store, that is all.
    """
    found = fingerprints_of(examples, store.cache)
    contents = [x.content if isinstance(x, Fingerprint) else unreadable(x) for x in found]
    store.recognize(content for content in contents if isinstance(content, bytes))
    reasons: dict[bytes, str] = {}

    def encode_share(index: int, count: int) -> None:
        lacking = {
            content: example.read
            for content, example in zip(contents, examples, strict=True)
            if isinstance(content, bytes) and int.from_bytes(content[:4]) % count == index
            if content not in store and content not in reasons
        }
        if lacking:
            reasons.update(add_in_shards(store, lacking, encoder()(list(lacking.values()))))

    if cluster and cluster.count > 1:
        encode_share(cluster.index, cluster.count)
        cluster.wait()
        store.refresh()
    encode_share(0, 1)
    kept, kept_contents, skipped = [], [], []
    for example, content in zip(examples, contents, strict=True):
        if isinstance(content, bytes) and content in store:
            kept.append(example)
            kept_contents.append(content)
        else:
            reason = content if isinstance(content, str) else reasons[content]
            skipped.append(Skipped(example.name, reason))
    return Encoded(kept, store.features(kept_contents), skipped)


def own_features(examples: Sequence[Example], width: int | None = None) -> Encoded:
    """The features that the user brought, checked once and then read as they are needed."""
    loaders, contents, vectors = list[Callable[[], np.ndarray]](), [], np.empty((0, 0), np.float32)
    with progress("Checking features", len(examples)) as advance:
        for example in examples:
            if example.features is None:
                raise LynError(f"{example.name} has no features: give --features FILE")
            rows = with_whole(example.features())
            width = width or rows.shape[1]
            if rows.shape[1] != width:
                raise LynError(
                    f"the features of {example.name} are {rows.shape[1]} wide, not {width}: "
                    "make them all with one encoder"
                )
            if not np.isfinite(rows).all():
                raise LynError(
                    f"the features of {example.name} hold NaN or infinity: mend or remove them"
                )
            if not len(vectors):
                vectors = np.empty((len(examples), width), rows.dtype)
            vectors[len(loaders)] = rows[0]
            loaders.append(example.features)
            contents.append(hashlib.sha256(rows.tobytes()).digest())
            advance(1)
    features = Features(lambda index: with_whole(loaders[index]()), contents, vectors)
    return Encoded(list(examples), features, [])


def add_in_shards(
    store: FeatureStore,
    contents: Collection[bytes],
    results: Iterable[np.ndarray | str],
    title: str = ENCODING,
) -> dict[bytes, str]:
    """Stores each content's rows as they come. A text in their place is why it has none."""
    reasons: dict[bytes, str] = {}
    shard: dict[bytes, np.ndarray] = {}
    started = time.monotonic()

    def flush() -> None:
        nonlocal started
        keys, rows = list(shard), list(shard.values())
        shard.clear()
        if keys:
            store.add(keys, np.stack(rows))
        started = time.monotonic()

    try:
        with progress(title, len(contents)) as advance:
            for content, rows in zip(contents, results, strict=True):
                advance(1)
                if isinstance(rows, str):
                    reasons[content] = rows
                    continue
                shard[content] = rows
                full = len(shard) * rows.nbytes >= SHARD_BYTES
                if full or time.monotonic() - started >= SHARD_SECONDS:
                    flush()
    finally:
        flush()
    return reasons


def unreadable(error: OSError | LynError) -> str:
    if isinstance(error, LynError):  # it is no fault of one file
        raise error
    return f"the file cannot be read ({error.strerror or error})"
