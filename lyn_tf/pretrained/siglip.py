"""SigLIP's two towers (Zhai et al. 2023), from the publisher's weights.

Shapes: B images or texts, T tokens, W the width, R regions.
"""

import hashlib
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar

import ml_dtypes  # noqa: F401  (it teaches NumPy the bfloat16 of published weights)
import numpy as np
import tensorflow as tf
from safetensors import safe_open

from lyn_tf.pretrained.quantizing import Arrays
from lyn_tf.pretrained.regions import pooling
from lyn_tf.pretrained.transformer import Layers, attention, shaped_like

# What a published configuration leaves out.
_BASE = {
    "image_size": 224,
    "patch_size": 16,
    "hidden_size": 768,
    "num_hidden_layers": 12,
    "num_attention_heads": 12,
    "layer_norm_eps": 1e-6,
    "max_position_embeddings": 64,
}
_PATCHES, _POSITIONS = "embeddings.patch_embedding", "embeddings.position_embedding.weight"
_PROJECTIONS = ("q_proj", "k_proj", "v_proj", "out_proj")


@dataclass(frozen=True)
class Tower:
    modality: ClassVar[str]  # as the publisher's files name it
    within: ClassVar[str] = ""  # what comes before that in the names of its weights
    file: Path
    config: Mapping[str, Any]
    is_rounded: bool = field(default=False, kw_only=True)  # to 8 bits, whatever its products have

    @classmethod
    def settings(cls, published: Mapping[str, Any]) -> dict[str, Any]:
        return _BASE | published.get(f"{cls.modality}_config", {})

    @property
    def depth(self) -> int:
        return self.config["num_hidden_layers"]

    def layers(self, weights: Mapping[str, Any], precision: str = "float32") -> Layers:
        return Layers(weights, self.config["layer_norm_eps"], precision)

    def _block(self, layers: Layers, x: tf.Tensor, n: int, *, last_only: bool = False) -> tf.Tensor:
        """With `last_only`, it gives only the last token."""
        name = f"encoder.layers.{n}"
        asking = seen = layers.layer_norm(x, f"{name}.layer_norm1")
        if last_only:
            x, asking = x[:, -1:], seen[:, -1:]
        x += self._attention(layers, asking, seen, f"{name}.self_attn")
        normed = layers.layer_norm(x, f"{name}.layer_norm2")
        return x + layers.mlp(normed, f"{name}.mlp.fc1", f"{name}.mlp.fc2")

    def _attention(self, layers: Layers, asking: tf.Tensor, x: tf.Tensor, name: str) -> tf.Tensor:
        heads, width, rows = self.config["num_attention_heads"], x.shape[-1], layers.rows(x)

        def by_head(source: tf.Tensor, part: str) -> tf.Tensor:
            projected = layers.product(rows if source is x else source, f"{name}.{part}_proj")
            shape = [-1, source.shape[1], heads, width // heads]
            return tf.transpose(tf.reshape(projected, shape), [0, 2, 1, 3])

        mixed = attention(by_head(asking, "q"), by_head(x, "k"), by_head(x, "v"))
        mixed = tf.reshape(tf.transpose(mixed, [0, 2, 1, 3]), [-1, width])
        return shaped_like(asking, layers.product(mixed, f"{name}.out_proj"))

    def _read(self, starts: Collection[str]) -> Arrays:
        prefix = f"{self.within}{self.modality}_model."
        wanted = tuple(prefix + start for start in starts)
        with safe_open(self.file, "np") as file:
            names = [name for name in file.keys() if name.startswith(wanted)]  # noqa: SIM118
            return {
                name.removeprefix(prefix): file.get_tensor(name).astype(np.float32, copy=False)
                for name in names
            }


@dataclass(frozen=True)
class ImageTower(Tower):
    """It can be cut in two before any block, and each part run alone.

    A part is named by its `start` and `stop`. With no `start` it takes pixels from 0 to 255, and
    with no `stop` it gives [B, 1 + R, W]: the pooled embedding, and then the regions. At a cut
    there are the tokens, [B, T, W].
    """

    modality = "vision"
    scale: np.ndarray  # of each color's pixels
    offset: np.ndarray

    @property
    def tokens_shape(self) -> tuple[int, int]:
        return self.side**2, self.config["hidden_size"]

    @property
    def side(self) -> int:
        """Of the grid of patches."""
        return self.config["image_size"] // self.config["patch_size"]

    def __call__(
        self, layers: Layers, x: tf.Tensor, start: int | None = None, stop: int | None = None
    ) -> tf.Tensor:
        x = self._embedded(layers, x) if start is None else tf.cast(x, tf.float32)
        x = tf.ensure_shape(x, [None, *self.tokens_shape])
        for number in range(self.depth)[start:stop]:
            x = self._block(layers, x, number)
        return self._head(layers, layers.layer_norm(x, "post_layernorm")) if stop is None else x

    def _head(self, layers: Layers, x: tf.Tensor) -> tf.Tensor:
        probe = tf.broadcast_to(layers.weights["head.probe"], [tf.shape(x)[0], 1, x.shape[2]])
        pooled = self._attention(layers, probe, x, "head.attention")
        normed = layers.layer_norm(pooled, "head.layernorm")
        pooled += layers.mlp(normed, "head.mlp.fc1", "head.mlp.fc2")
        return tf.concat([pooled, tf.matmul(pooling(self.side), x)], 1)

    def arrays(self, start: int | None = None, stop: int | None = None) -> Arrays:
        """The weights of a part. Every kernel is a matrix."""
        starts = [f"encoder.layers.{number}." for number in range(self.depth)[start:stop]]
        starts += ["embeddings."] * (start is None) + ["post_layernorm"] * (stop is None)
        arrays = self._read(starts)
        if start is None:
            kernel = arrays[f"{_PATCHES}.weight"]
            arrays[f"{_PATCHES}.weight"] = kernel.transpose(0, 2, 3, 1).reshape(len(kernel), -1)
        return arrays | (self._head_arrays() if stop is None else {})

    def _head_arrays(self) -> Arrays:
        arrays = self._read(["head"])
        for kind in ("weight", "bias"):  # it has three in one array
            parts = np.split(arrays.pop(f"head.attention.in_proj_{kind}"), 3)
            arrays |= {
                f"head.attention.{x}_proj.{kind}": p for x, p in zip("qkv", parts, strict=True)
            }
        return arrays

    def digest(self) -> str:
        """Stored runs hold this hash, so it keeps the order and the layout of keras-hub's tower."""
        arrays = self.arrays()

        def layer(name: str, *parts: str) -> list[np.ndarray]:
            names = [f"{name}.{part}" for part in parts] or [name]
            return [a for n in names for a in (arrays[f"{n}.weight"].T, arrays[f"{n}.bias"])]

        ordered = [np.arange(self.side**2, dtype=np.int64), *layer(_PATCHES), arrays[_POSITIONS]]
        for name in (f"encoder.layers.{number}" for number in range(self.depth)):
            ordered += layer(f"{name}.self_attn", *_PROJECTIONS)
            ordered += layer(name, "layer_norm1", "mlp.fc1", "mlp.fc2", "layer_norm2")
        ordered += [*layer("post_layernorm"), arrays["head.probe"]]
        ordered += layer("head.attention", *_PROJECTIONS)
        digest = hashlib.sha256()
        for array in ordered + layer("head", "layernorm", "mlp.fc1", "mlp.fc2"):
            # TensorFlow transposes several times as fast as NumPy copies.
            digest.update(
                (array if array.flags.c_contiguous else tf.transpose(array.T).numpy()).data
            )
        return digest.hexdigest()

    def _embedded(self, layers: Layers, pixels: tf.Tensor) -> tf.Tensor:
        side, patch = self.side, self.config["patch_size"]
        pixels = (pixels * self.scale + self.offset)[:, : side * patch, : side * patch]
        strips = tf.transpose(tf.reshape(pixels, [-1, patch, side, 3 * patch]), [0, 2, 1, 3])
        patches = tf.reshape(strips, [-1, side * side, 3 * patch**2])
        return layers.dense(patches, _PATCHES) + layers.weights[_POSITIONS]


class TextModel(Tower):
    """Takes the embeddings of tokens, [B, length, W], to the space of the pooled embedding."""

    modality = "text"

    def __call__(self, layers: Layers, x: tf.Tensor) -> tf.Tensor:
        x += layers.weights[_POSITIONS]
        for number in range(self.depth):
            x = self._block(layers, x, number, last_only=number == self.depth - 1)
        return layers.dense(layers.layer_norm(x[:, -1:], "final_layer_norm"), "head")[:, 0]

    def arrays(self) -> Arrays:
        return self._read([_POSITIONS, "encoder.", "final_layer_norm", "head"])

    def token_embeddings(self) -> np.ndarray:
        (table,) = self._read(["embeddings.token_embedding"]).values()
        return table
