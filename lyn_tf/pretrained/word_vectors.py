"""The text tower's vectors of a run's words or tags."""

import re

import numpy as np

from lyn_tf.core.files import cache_folder
from lyn_tf.data.text import Tags, Vocabulary
from lyn_tf.pretrained.keys import EncoderKey
from lyn_tf.pretrained.text_tower import TextTower
from lyn_tf.runs.config import Config

PROMPT = "a photo of {}"


def word_vectors(labels: Vocabulary | Tags, key: EncoderKey, config: Config) -> np.ndarray:
    """The text tower's vector for each word or tag."""
    return vectors_by(TextTower(key, cache_folder(config.cache_dir)), labels)


def vectors_by(tower: TextTower, labels: Vocabulary | Tags) -> np.ndarray:
    words = [labels.forms[word].lower() for word in labels.ids.values()]
    if isinstance(labels, Tags):  # the tower would run the parts of `sea_lion` together
        words = [" ".join(re.split(r"[_:|/\s]+", tag)) for tag in words]
    return tower(list(map(PROMPT.format, words)))
