"""Keeps the tagger that was last fitted for a run or a folder, so that it is fitted only once.

It is `CACHE/taggers/v1/PLACE.npz`, which is only a shortcut, and may be deleted.
"""

import hashlib
import json
import os
import zipfile
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from lyn_tf.core.files import atomic, cache_folder
from lyn_tf.data.text import Tags
from lyn_tf.pretrained.keys import EncoderKey
from lyn_tf.runs import Run
from lyn_tf.tags.linear.tagger import LinearTagger

VERSION = 1  # Raise it whenever the same inputs would be fitted differently.


class TagModel(NamedTuple):
    tagger: LinearTagger
    tags: Tags
    answered_only: frozenset[str] = frozenset()  # the tags that would go with their answers


class LastModel:
    def __init__(self, run: Run, key: EncoderKey) -> None:
        place = hashlib.sha256(os.fsencode(run.path.resolve()) + key.weights.encode())
        folder = cache_folder(run.config.cache_dir) / "taggers" / f"v{VERSION}"
        self._path = folder / f"{place.hexdigest()[:24]}.npz"

    def load(self, inputs: str | None = None) -> TagModel | None:
        """With `inputs`, only if it was saved with that hash."""
        with (
            suppress(OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile),
            np.load(self._path) as saved,
        ):
            fitted_to, tags, answered_only = json.loads(saved["names"].item())
            if inputs in (None, fitted_to):
                tagger = LinearTagger.from_arrays(saved)
                return TagModel(tagger, Tags(tags), frozenset(answered_only))
        return None

    def save(self, model: TagModel, inputs: str) -> None:
        names = np.array(json.dumps([inputs, model.tags.forms, sorted(model.answered_only)]))
        with atomic(self._path) as draft, draft.open("wb") as file:
            np.savez(file, allow_pickle=False, names=names, **model.tagger.to_arrays())
