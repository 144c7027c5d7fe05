"""The feature store: immutable, memory-mapped shards that runs share.

    CACHE/features/v1/KEY/encoder.json
    CACHE/features/v1/KEY/SHARD/contents.npy    uint8 [images, 32], each file's SHA-256
    CACHE/features/v1/KEY/SHARD/rows.npy        float16 [images, 1 + regions, width]

A model that sees no regions has a store without them, which is a fiftieth of the size.

A shard is renamed into place whole, so a crash loses only the one being made, and several
processes may add to one store.
"""

import dataclasses
import hashlib
import json
import shutil
import uuid
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from lyn_tf.collection.fingerprints import same_renderings
from lyn_tf.core.files import atomic, sweep, write_json
from lyn_tf.pretrained.features import Features
from lyn_tf.pretrained.keys import EncoderKey

VERSION = 1


class FeatureStore:
    """Without regions, it keeps row 0 alone, and also reads what the store with them has."""

    def __init__(self, cache: Path, key: EncoderKey, *, has_regions: bool = True) -> None:
        self.cache, self._has_regions = cache, has_regions
        self.key = key if has_regions else dataclasses.replace(key, view=f"{key.view}, row 0")
        self.folder = _folder_of(cache, self.key)
        self._read_from = {self.folder, _folder_of(cache, key)}
        self._places: dict[bytes, tuple[np.ndarray, int]] = {}
        self._opened: set[Path] = set()
        _allow_open_files()
        sweep(self.folder)
        self.refresh()

    def __contains__(self, content: bytes) -> bool:
        return content in self._places

    def recognize(self, contents: Iterable[bytes]) -> None:
        """Gives a file the features of any that differed from it only in its metadata."""
        for new, old in same_renderings({c for c in contents if c not in self}, self.cache):
            if old in self:
                self._places.setdefault(new, self._places[old])

    def refresh(self) -> None:
        """Opens the shards that have appeared, whoever wrote them."""
        shards = {shard for folder in self._read_from for shard in folder.glob("shard-*")}
        for shard in sorted(shards - self._opened):
            try:
                contents = np.load(shard / "contents.npy")
                rows = np.asarray(np.load(shard / "rows.npy", mmap_mode="r"))
            except (ValueError, EOFError, FileNotFoundError):
                shutil.rmtree(shard, ignore_errors=True)  # damaged: its images are encoded again
                continue
            self._opened.add(shard)
            for row, content in enumerate(contents):
                self._places.setdefault(content.tobytes(), (rows, row))

    def add(self, contents: Sequence[bytes], rows: np.ndarray) -> None:
        if not (self.folder / "encoder.json").exists():
            description = {"version": VERSION, **dataclasses.asdict(self.key)}
            write_json(self.folder / "encoder.json", description)
        with atomic(self.folder / f"shard-{uuid.uuid4().hex}") as draft:
            draft.mkdir()
            digests = np.frombuffer(b"".join(contents), np.uint8).reshape(len(contents), -1)
            np.save(draft / "contents.npy", digests)
            kept = rows if self._has_regions else rows[:, :1]
            np.save(draft / "rows.npy", kept.astype(np.float16, copy=False))
        self.refresh()

    def features(self, contents: Sequence[bytes]) -> Features:
        """Without regions, the whole image stands in as one."""
        places = [self._places[content] for content in contents]

        def load(index: int) -> np.ndarray:
            rows, row = places[index]
            return rows[row] if self._has_regions else rows[row, :1].repeat(2, 0)

        return Features(load, contents)


def _folder_of(cache: Path, key: EncoderKey) -> Path:
    deciding = dataclasses.asdict(key)
    del deciding["name"], deciding["revision"]  # the same weights give the same features
    for later in ("resizing", "statistics", "fast"):  # older stores keep their keys
        if deciding[later] == getattr(EncoderKey, later):
            del deciding[later]
    digest = hashlib.sha256(json.dumps(deciding, sort_keys=True).encode()).hexdigest()
    return cache / "features" / f"v{VERSION}" / digest[:24]


def _allow_open_files() -> None:
    """Each mapped shard holds a file open, and nine hours of encoding pass the usual 1,024."""
    with suppress(ImportError, ValueError, OSError):
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        wanted = 65536 if hard == resource.RLIM_INFINITY else min(hard, 65536)
        if 0 <= soft < wanted:
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
