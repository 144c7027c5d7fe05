"""Runs an export's SigLIP with 8-bit products, as its run did. No stock op can do that.

The export names the tower's weights and describes the rest, so nothing is stored twice and nothing
is downloaded.
"""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from lyn_tf.pretrained.encoders import Encoder
from lyn_tf.pretrained.keys import INT8, EncoderKey
from lyn_tf.pretrained.networks import network
from lyn_tf.pretrained.quantizing import Arrays, is_kernel, quantized
from lyn_tf.pretrained.siglip import ImageTower
from lyn_tf.serving.signatures import PROBLEM, Outputs, encoding


def describe(encoder: Encoder | None, module: tf.Module) -> dict[str, Any] | None:
    """Puts the tower's weights into `module` by name, and gives all else that `with_fast` needs.

    Gives None for an encoder that has no fast form, or that is fine-tuned or one of two.
    """
    if not (encoder and (tower := encoder.tower) and tower.is_rounded) or encoder.regions_from:
        return None
    names = [
        part
        for name, array in tower.arrays().items()
        for part in (quantized(name, array[:1]) if is_kernel(name, array) else [name])
    ]
    module.tower = dict(zip(names, encoder.variables, strict=True))
    return {
        "config": {name: tower.config[name] for name in ImageTower.settings({})},
        "scale": tower.scale.tolist(),
        "offset": tower.offset.tolist(),
        "resizing": encoder.key.resizing,
    }


def with_fast(model: Any, described: Mapping[str, Any]) -> Callable[..., Outputs]:
    """What takes the place of the loaded export's `serving_default`."""
    scale, offset = (np.array(described[name], np.float32) for name in ("scale", "offset"))
    tower = ImageTower(Path(), described["config"], scale, offset)
    size = tower.config["image_size"]
    key = EncoderKey("", "", size, INT8, resizing=described["resizing"], fast=True)
    ready = network(tower, lambda: _widened(model.tower), INT8, (1, size, size, 3))
    encode = encoding(Encoder(key, *ready))

    def serve(image: tf.Tensor) -> Outputs:
        if not len(image):
            return model.signatures["serving_default"](image=image)
        features, problem = encode(image)
        outputs = model.signatures["from_features"](features=features)
        return outputs | {PROBLEM: tf.where(problem == "", outputs[PROBLEM], problem)}

    return serve


def _widened(variables: Mapping[str, tf.Variable]) -> Arrays:
    arrays = {name: variable.numpy() for name, variable in variables.items()}
    for name in [name for name, array in arrays.items() if is_kernel(name, array)]:
        arrays[name] = arrays[name] * arrays.pop(name.removesuffix("weight") + "scale")[:, None]
    return arrays
