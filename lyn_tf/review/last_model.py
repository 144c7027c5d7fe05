"""Keeps a large folder's last tagger, which the page shows until it has fitted one anew.

It is `CACHE/libraries/FOLDER/tagger-ENCODER.npz`, which is only a shortcut, and may be deleted.
"""

import json
import zipfile
from contextlib import suppress

import numpy as np

from lyn_tf.core.files import atomic
from lyn_tf.data.text import Tags
from lyn_tf.pretrained.keys import EncoderKey
from lyn_tf.runs import Run
from lyn_tf.tags.current import TagModel
from lyn_tf.tags.linear.tagger import LinearTagger


class LastModel:
    def __init__(self, run: Run, key: EncoderKey) -> None:
        self._path = run.folder / f"tagger-{key.weights[:24]}.npz"

    def load(self) -> TagModel | None:
        with (
            suppress(OSError, ValueError, KeyError, zipfile.BadZipFile),
            np.load(self._path) as saved,
        ):
            tags, answered_only = json.loads(saved["names"].item())
            return TagModel(LinearTagger.from_arrays(saved), Tags(tags), frozenset(answered_only))
        return None

    def save(self, model: TagModel) -> None:
        tags = np.array(json.dumps([model.tags.forms, sorted(model.answered_only)]))
        with atomic(self._path) as draft, draft.open("wb") as file:
            np.savez(file, allow_pickle=False, names=tags, **model.tagger.to_arrays())
