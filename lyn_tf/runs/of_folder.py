"""Lets a folder of pictures stand where a command takes a run."""

import hashlib
import json
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from lyn_tf.collection.collection import Collection
from lyn_tf.core.errors import LynError
from lyn_tf.core.files import cache_folder, write_json
from lyn_tf.data import Dataset
from lyn_tf.data.images import IMAGE_SUFFIXES, walk
from lyn_tf.data.listing import NoLabels, OtherLabels
from lyn_tf.data.meaning import is_sentence
from lyn_tf.data.tasks import CAPTIONS, TAGS
from lyn_tf.runs import KnownCollection, Run
from lyn_tf.runs.config import Config
from lyn_tf.runs.registry import LINEAR, VLM_DECODER
from lyn_tf.runs.request import full_request

# What a folder takes, beside the overrides of a run.
OF_A_FOLDER = ("task", "encoder", "language_model", "extra_tags")
_PLANS: dict[str, dict[str, Any]] = {
    TAGS.name: {"tagger": LINEAR, "word_prior": True, "final_fit": True},
    CAPTIONS.name: {"decoder": VLM_DECODER},
}
_LIBRARY, _FOLDERS = "xmp", "folders"  # values of --labels-from
_OF_FOLDERS = (
    "The subfolders' names are not taken as tags. If they are, give --labels-from folders."
)
_JUDGED = 200  # pictures


class FolderRun(Run):
    """A run on the folder `path` that is never trained. Its models are made as they are needed.

    `folder` is in the cache.
    """

    def __init__(self, path: Path, settings: dict[str, Any]) -> None:
        request = full_request(Config(data=str(path), **settings))
        name = hashlib.sha256(os.fsencode(path.resolve())).hexdigest()[:24]
        super().__init__(cache_folder(request.cache_dir) / "libraries" / name, writes=False)
        self.path, self.config = path, request.with_derived(**_PLANS.get(request.task, {}))
        self._encoder_file = self.folder / f"encoder-{request.task}.json"

    def known_collection(self) -> KnownCollection | None:
        return None

    def remembered_encoder(self) -> dict[str, Any] | None:
        """So a folder keeps its features when a newer revision comes, and opens quickly."""
        with suppress(OSError, ValueError, KeyError):
            saved = json.loads(self._encoder_file.read_bytes())
            if saved["asked"] == self._asked_encoder() and not Path(saved["key"]["name"]).is_dir():
                return saved["key"]
        return None

    def remember_encoder(self, key: dict[str, Any]) -> None:
        write_json(self._encoder_file, {"asked": self._asked_encoder(), "key": key})

    def _asked_encoder(self) -> list[Any]:
        return [self.config.encoder, self.config.products]

    def read_with(self, read: Callable[[Config], Collection]) -> Collection:
        """Where the folder's files hold another task's labels, only those in XMP are this one's.

        Nor are its subfolders tags unless that is asked for, since most people's are albums.
        """
        are_folders = False
        try:
            collection = read(self.config)
            are_folders = collection.as_read.labels_from == _FOLDERS
            is_meant = collection.reading.labels_from or not are_folders
            if self.config.labels_from or (is_meant and _suits(collection.as_read, self.config)):
                return collection
        except (NoLabels, OtherLabels):
            if self.config.labels_from:
                raise
        self.config = self.config.with_derived(labels_from=_LIBRARY)
        collection = read(self.config)
        collection.notes += [_OF_FOLDERS] * are_folders
        return collection


def runs_at(path: str | os.PathLike[str], **settings: Any) -> list[Run]:
    """A run, or for a folder of pictures one for its tags and one for its captions."""
    run = Run(path, update=0)
    if run.exists():
        return [Run(path).with_settings(**settings)]
    if not next(walk(settings.get("images") or path, IMAGE_SUFFIXES), None):
        raise LynError(f"{path} is not a run, nor a folder of pictures: check the path")
    if "data" in settings:
        raise LynError(f"{path} is itself the data: leave out --data")
    if (task := settings.pop("task", None)) not in (None, *_PLANS):
        raise LynError(f"a folder takes --task {' or '.join(_PLANS)}: for others, give a run")
    of_both = {name: value for name, value in settings.items() if name != "extra_tags"}
    own = {TAGS.name: settings, CAPTIONS.name: of_both}
    return [
        FolderRun(run.path, own[each] | {"task": each}) for each in ([task] if task else _PLANS)
    ]


def _suits(dataset: Dataset, config: Config) -> bool:
    """A captioner reads any text, even a column of tags."""
    if dataset.task not in (None, config.task):
        return False
    if config.task_entry.is_tagging or dataset.labels_from == _LIBRARY or config.text_column:
        return True
    texts = [e.annotations[0] for e in dataset.examples[:: len(dataset.examples) // _JUDGED + 1]]
    return 2 * sum(map(is_sentence, texts)) >= len(texts)
