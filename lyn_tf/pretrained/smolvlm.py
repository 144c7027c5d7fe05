"""SmolVLM (Marafioti et al. 2025), from the publisher's weights: how it sees, and how it is asked.

A SigLIP tower and a connector turn a picture into a few tokens, which a Llama reads as it would
words. The tokens are laid out in rows as wide as the run's encoder, and take the place of its
regions. So they pass through the feature store, training and the export as any features do.

Shapes: B images, T a picture's tokens, W the language model's width.
"""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import tensorflow as tf
from safetensors import safe_open

from lyn_tf.core.errors import LynError
from lyn_tf.pretrained.hub import model_file, published_json
from lyn_tf.pretrained.language_model import explaining_failure
from lyn_tf.pretrained.quantizing import Arrays
from lyn_tf.pretrained.siglip import ImageTower
from lyn_tf.pretrained.transformer import Layers
from lyn_tf.runs.config import Config

BEFORE_PICTURE = "<|im_start|>User:<fake_token_around_image><global-img>"
AFTER_PICTURE = "<fake_token_around_image>{request}<end_of_utterance>\nAssistant:"
END_OF_ANSWER = "<end_of_utterance>"
RESIZING = "lanczos3"
_KINDS = ("idefics3", "smolvlm")
_CONNECTOR = "model.connector.modality_projection.proj.weight"


@dataclass(frozen=True)
class ConnectedTower(ImageTower):
    """Gives [B, T, W]. Each token stands for a square of `merged` × `merged` patches."""

    within = "model."
    merged: int

    def _head(self, layers: Layers, x: tf.Tensor) -> tf.Tensor:
        side, strip = self.side // self.merged, self.merged * x.shape[2]
        squares = tf.transpose(tf.reshape(x, [-1, self.merged, side, strip]), [0, 2, 1, 3])
        return layers.dense(tf.reshape(squares, [-1, side**2, self.merged * strip]), "connector")

    def _head_arrays(self) -> Arrays:
        with safe_open(self.file, "np") as file:
            return {"connector.weight": file.get_tensor(_CONNECTOR).astype(np.float32)}

    def digest(self) -> str:
        digest = hashlib.sha256()
        for _, array in sorted(self.arrays().items()):
            digest.update(np.ascontiguousarray(array).data)
        return digest.hexdigest()


@dataclass(frozen=True)
class SmolVlm:
    """`name` is a Hugging Face name or a folder."""

    name: str
    revision: str | None = None

    @classmethod
    def of(cls, plan: Config) -> Self:
        return cls(str(plan.language_model), plan.language_revision)

    @property
    def is_one(self) -> bool:
        """Whether `name` is that of a SmolVLM at all."""
        return self._published.get("model_type") in _KINDS

    @cached_property
    def _published(self) -> dict[str, Any]:
        with explaining_failure(self.name):
            return published_json(self.name, "config.json", self.revision)

    @property
    def config(self) -> dict[str, Any]:
        if not self.is_one:
            raise LynError(
                f"the model {self.name!r} is no SmolVLM: give --language-model one, such as "
                "HuggingFaceTB/SmolVLM-256M-Instruct, or leave the flag out"
            )
        return self._published

    @property
    def tokens_shape(self) -> tuple[int, int]:
        vision = ImageTower.settings(self.config)
        side = vision["image_size"] // vision["patch_size"] // self.config["scale_factor"]
        return side**2, self.config["text_config"]["hidden_size"]

    def tower(self, *, is_rounded: bool = True) -> ConnectedTower:
        config, merged = ImageTower.settings(self.config), self.config["scale_factor"]
        with explaining_failure(self.name):
            file = model_file(self.name, "model.safetensors", self.revision)
        to_plus_minus_one = np.full(3, 2 / 255, np.float32), np.full(3, -1, np.float32)
        return ConnectedTower(file, config, *to_plus_minus_one, merged, is_rounded=is_rounded)
