"""A TensorFlow Datasets builder for Flickr8k, which the catalog lacks."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import tensorflow_datasets as tfds

from lyn_tf.data import Example, sources
from lyn_tf.data.reading import Reading

MIRROR_VARIABLE = "LYN_FLICKR8K_URL"
_MIRROR = "https://github.com/jbrownlee/Datasets/releases/download/Flickr8k"
_SPLITS = {"train": "train", "validation": "val", "test": "test"}


class Flickr8k(tfds.core.GeneratorBasedBuilder):
    """8,000 photographs with five captions each (Hodosh, Young and Hockenmaier 2013)."""

    VERSION = tfds.core.Version("1.0.0")

    def _info(self) -> Any:
        features = {
            "image": tfds.features.Image(encoding_format="jpeg"),
            "image/filename": tfds.features.Text(),
            "captions": tfds.features.Sequence(tfds.features.Text()),
        }
        return tfds.core.DatasetInfo(
            builder=self,
            description=self.__doc__,
            features=tfds.features.FeaturesDict(features),
            supervised_keys=("image", "captions"),
        )

    def _split_generators(self, dl_manager: Any) -> dict[str, Any]:
        mirror = os.environ.get(MIRROR_VARIABLE, _MIRROR).rstrip("/")
        text = dl_manager.download_and_extract(f"{mirror}/Flickr8k_text.zip")
        images = dl_manager.download_and_extract(f"{mirror}/Flickr8k_Dataset.zip")
        dataset = sources.read(Path(text), Reading(images=os.fspath(images)))
        return {name: self._generate_examples(dataset.split(own)) for name, own in _SPLITS.items()}

    def _generate_examples(self, examples: list[Example]) -> Iterator[tuple[str, dict[str, Any]]]:
        for example in examples:
            yield (
                example.name,
                {
                    "image": example.image,
                    "image/filename": example.name,
                    "captions": list(example.annotations),
                },
            )
