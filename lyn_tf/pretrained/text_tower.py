"""The half of an image-text encoder that puts text in the space of its images' vectors."""

import dataclasses
import hashlib
import string
import threading
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from functools import cached_property, partial
from pathlib import Path

import numpy as np

from lyn_tf.core.runtime import import_tensorflow
from lyn_tf.pretrained.extraction import add_in_shards
from lyn_tf.pretrained.hub import model_file, published_json
from lyn_tf.pretrained.keys import BUILTIN, INT8, EncoderKey
from lyn_tf.pretrained.store import FeatureStore

AT_ONCE = 8


def has_text_tower(key: EncoderKey) -> bool:
    return (
        key.name != BUILTIN
        and published_json(key.name, "config.json", key.revision).get("model_type") == "siglip"
    )


class TextTower:
    """The text tower of the encoder that `key` names. It is loaded only for a text that is new.

    Threads may share it.
    """

    def __init__(self, key: EncoderKey, cache: Path) -> None:
        self._file = partial(model_file, key.name, revision=key.revision)
        self._json = partial(published_json, key.name, revision=key.revision)
        self._lock = threading.Lock()
        self._store = FeatureStore(
            cache, dataclasses.replace(key, precision=INT8 if key.fast else "float32", view="text")
        )

    def __call__(self, texts: Sequence[str]) -> np.ndarray:
        """Gives a unit vector for each text, and keeps it in the feature store."""
        contents = [hashlib.sha256(text.encode(errors="replace")).digest() for text in texts]
        lacking = {c: text for c, text in zip(contents, texts, strict=True) if c not in self._store}
        new = list(lacking.values())
        batches = (self._encode(new[at : at + AT_ONCE]) for at in range(0, len(new), AT_ONCE))
        with self._lock if lacking else nullcontext():
            vectors = (vector[None] for batch in batches for vector in batch)
            add_in_shards(self._store, lacking, vectors, "Encoding text")
        return self._store.features(contents).vectors(range(len(texts))).astype(np.float32)

    def fresh(self, text: str) -> np.ndarray:
        """The vector of a text that is not to be kept, such as a search."""
        with self._lock:
            return self._encode([text])[0]

    @cached_property
    def _encode(self) -> Callable[[Sequence[str]], np.ndarray]:
        tf = import_tensorflow()
        from lyn_tf.pretrained.networks import network
        from lyn_tf.pretrained.siglip import TextModel

        config = TextModel.settings(self._json("config.json"))
        model = TextModel(self._file("model.safetensors"), config)
        shape = (config["max_position_embeddings"], config["hidden_size"])
        table, tokenize = model.token_embeddings(), self._tokenizer(shape[0])
        embed, _ = network(model, model.arrays, self._store.key.precision, (1, *shape))
        run = tf.function(
            lambda x: tf.nn.l2_normalize(embed(x), 1),
            [tf.TensorSpec([None, *shape])],
            autograph=False,
        )
        return lambda texts: run(table[list(map(tokenize, texts))]).numpy()

    def _tokenizer(self, length: int) -> Callable[[str], list[int]]:
        """The tower was trained on full-length padding, and gives wrong vectors with less."""
        from sentencepiece import SentencePieceProcessor

        settings = self._json("tokenizer_config.json")
        is_first = settings["tokenizer_class"].startswith("Siglip")  # SigLIP 2 has Gemma's
        file = self._file("spiece.model" if is_first else "tokenizer.model")
        pieces = SentencePieceProcessor(model_proto=file.read_bytes())
        end, pad = (pieces.piece_to_id(settings[name]) for name in ("eos_token", "pad_token"))
        dropped = str.maketrans("", "", string.punctuation * is_first)

        def tokenize(text: str) -> list[int]:
            ids = pieces.encode(text.lower().translate(dropped).encode(errors="replace"))
            return [*ids[: length - 1], end, *[pad] * length][:length]

        return tokenize
