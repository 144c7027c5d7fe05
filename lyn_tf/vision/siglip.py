"""SigLIP's image tower (Zhai et al. 2023) from Hugging Face, which keras-hub does not convert."""

from pathlib import Path
from typing import Any

import keras
import keras_hub
import numpy as np
from safetensors import safe_open

# What a published configuration leaves out.
_BASE = {
    "image_size": 224,
    "patch_size": 16,
    "hidden_size": 768,
    "intermediate_size": 3072,
    "num_hidden_layers": 12,
    "num_attention_heads": 12,
    "layer_norm_eps": 1e-6,
}


def load_siglip(published: dict[str, Any], weights: Path, **options: Any) -> keras.Model:
    """Gives [B, 1 + patches, width]: the image's pooled embedding, and then each patch."""
    config = _BASE | published.get("vision_config", {})
    tower = keras_hub.models.SigLIPVisionEncoder(
        patch_size=config["patch_size"],
        hidden_dim=config["hidden_size"],
        num_layers=config["num_hidden_layers"],
        num_heads=config["num_attention_heads"],
        intermediate_dim=config["intermediate_size"],
        layer_norm_epsilon=config["layer_norm_eps"],
        image_shape=(config["image_size"], config["image_size"], 3),
        **options,
    )
    with safe_open(weights, "np") as file:
        names = [name for name in file.keys() if name.startswith("vision_model.")]  # noqa: SIM118
        _port(tower, {name.removeprefix("vision_model."): file.get_tensor(name) for name in names})
    pooled = keras.ops.expand_dims(tower.head.output, 1)
    rows = keras.ops.concatenate([pooled, tower.post_layer_norm.output], 1)
    return keras.Model(tower.input, rows)


def _port(tower: Any, arrays: dict[str, np.ndarray]) -> None:
    for kind in ("weight", "bias"):  # the head keeps its three projections in one array
        parts = np.split(arrays[f"head.attention.in_proj_{kind}"], 3)
        arrays |= {f"head.attention.{x}_proj.{kind}": p for x, p in zip("qkv", parts, strict=True)}

    def port(layer: keras.Layer, name: str) -> None:
        kernel = arrays[f"{name}.weight"]
        kernel = kernel.transpose(2, 3, 1, 0) if kernel.ndim == 4 else kernel.T
        for variable, array in zip(layer.weights, (kernel, arrays[f"{name}.bias"]), strict=True):
            variable.assign(array.reshape(variable.shape))

    def port_block(block: Any, name: str, attention: str) -> None:
        layer = getattr(block, attention)
        for ours, theirs in {"query": "q", "key": "k", "value": "v", "output": "out"}.items():
            port(getattr(layer, f"{ours}_dense"), f"{name}.{attention}.{theirs}_proj")
        port(block.mlp.fc1, f"{name}.mlp.fc1")
        port(block.mlp.fc2, f"{name}.mlp.fc2")

    port(tower.embedding.patch_embedding, "embeddings.patch_embedding")
    tower.embedding.position_embedding.set_weights([arrays["embeddings.position_embedding.weight"]])
    for number, block in enumerate(tower.encoder_layers):
        name = f"encoder.layers.{number}"
        port_block(block, name, "self_attn")
        port(block.layer_norm1, f"{name}.layer_norm1")
        port(block.layer_norm2, f"{name}.layer_norm2")
    port(tower.post_layer_norm, "post_layernorm")
    port_block(tower.head, "head", "attention")
    port(tower.head.layer_norm, "head.layernorm")
    tower.head.probe.assign(arrays["head.probe"])
