"""Frozen image encoders: the built-in one, SigLIP, and any image backbone of keras-hub."""

import functools
import hashlib
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import tensorflow as tf

from lyn_tf.core.console import say
from lyn_tf.core.errors import LynError
from lyn_tf.core.extras import require_extra
from lyn_tf.core.runtime import quiet_stderr
from lyn_tf.pretrained import color_edges
from lyn_tf.pretrained.fusing import fuse_dense_layers
from lyn_tf.pretrained.hub import (
    MissingFile,
    cannot_load,
    local_preset,
    model_file,
    published_json,
    revision_of,
)
from lyn_tf.pretrained.keys import (
    BICUBIC,
    BUILTIN,
    IMAGENET,
    INT8,
    PREPROCESSOR,
    USUAL_STATISTICS,
    EncoderKey,
)
from lyn_tf.pretrained.networks import image_network
from lyn_tf.pretrained.regions import rows_of
from lyn_tf.pretrained.siglip import ImageTower

_BILINEAR = 2  # as Pillow numbers it


@dataclass(frozen=True)
class Encoder:
    """`encode` takes pixels [B, size, size, 3] from 0 to 255 to features [B, 1 + regions, width].

    Row 0 describes the whole image.
    """

    key: EncoderKey
    encode: Callable[[tf.Tensor], tf.Tensor]
    variables: list[tf.Variable] = field(default_factory=list)
    tower: ImageTower | None = None  # if it can be cut in two
    regions_from: "Encoder | None" = None  # another, whose output takes the place of the regions


@functools.lru_cache(2)  # an experiment trains many runs on one encoder
def load_encoder(
    name: str,
    size: int | None = None,
    precision: str = "float32",
    like: EncoderKey | None = None,
    *,
    fast: bool = False,
) -> Encoder:
    """`name` is `builtin`, a Hugging Face name, a keras-hub preset or a folder that holds one.

    `fast` takes the encoder's fast form, if it has one, and 8-bit products in place of `precision`.
    With `like`, it has that key's revision and form, and prepares pictures in that key's way.
    """
    if name == BUILTIN:
        return Encoder(EncoderKey(name, "none", size or color_edges.SIZE), color_edges.encode)
    try:
        with quiet_stderr():
            revision = (like and like.revision) or revision_of(name)
            published = published_json(name, "config.json", revision)
            if (kind := published.get("model_type")) == "siglip2":
                raise LynError(
                    f"the encoder {name!r} cuts each picture into its own number of patches "
                    "(NaFlex): choose a SigLIP of one fixed size, "
                    "such as google/siglip2-base-patch16-224"
                )
            if kind:  # a failure to fetch this shows before the weights are fetched
                published_json(name, PREPROCESSOR, revision)
            asked = EncoderKey(name, "", size or 0, precision, revision=revision)
            if kind != "siglip":
                return _backbone(asked, published, like)
            asked = replace(asked, fast=fast or bool(like and like.fast))
            return _siglip(replace(asked, precision=INT8) if fast else asked, published, like)
    except LynError:
        raise
    except Exception as error:  # each hub and converter has errors of its own
        raise cannot_load(name, error) from error


def _siglip(asked: EncoderKey, published: dict[str, Any], like: EncoderKey | None) -> Encoder:
    name, config = asked.name, ImageTower.settings(published)
    try:
        file = model_file(name, "model.safetensors", asked.revision)
    except MissingFile:
        raise LynError(
            f"the encoder {name!r} has no model.safetensors: "
            "choose a SigLIP whose weights are in that one file, and not in shards"
        ) from None
    if asked.size not in (0, size := config["image_size"]):
        raise LynError(f"the encoder {name!r} takes only {size} pixels: leave out --image-size")
    scale, offset, details = _preparation(name, asked.revision, published, like)
    tower = ImageTower(file, config, scale, offset, is_rounded=asked.fast)
    key = replace(asked, weights=tower.digest(), size=size, **details)
    return Encoder(key, *image_network(tower, key.precision), tower)


def _backbone(asked: EncoderKey, published: dict[str, Any], like: EncoderKey | None) -> Encoder:
    """Any image backbone of keras-hub."""
    needer = f"the encoder {asked.name!r}, which is neither builtin nor a SigLIP,"
    require_extra("keras-hub", "keras_hub", needer)
    import keras_hub

    name, size, precision = asked.name, asked.size, asked.precision
    options: dict[str, Any] = {} if precision == "float32" else {"dtype": f"mixed_{precision}"}
    preset = local_preset(name, asked.revision)
    converter = keras_hub.layers.ImageConverter.from_preset(preset)
    if "dinov2" in str(published.get("model_type") or name).lower():
        # keras-hub leaves out the last layer normalization, which the publisher's features have.
        options["apply_layernorm"] = True
        size = size or 196
    if converter is not None:
        size = size or (converter.image_size or [224])[0]
    size = size or int(published.get("image_size", 224))
    backbone = keras_hub.models.Backbone.from_preset(preset, image_shape=(size, size, 3), **options)
    if converter is None:
        scale, offset, details = _preparation(name, asked.revision, published, like)
    else:
        scale = np.asarray(1 if converter.scale is None else converter.scale, np.float32)
        offset = np.asarray(0 if converter.offset is None else converter.offset, np.float32)
        details = {}
    fuse_dense_layers(backbone)

    def encode(pixels: tf.Tensor) -> tf.Tensor:
        inputs = tf.nest.pack_sequence_as(backbone.input, [pixels * scale + offset])
        return rows_of(tf.cast(backbone(inputs, training=False), tf.float32))

    try:
        tf.function(encode).get_concrete_function(tf.TensorSpec([None, size, size, 3]))
    except (ValueError, TypeError, AttributeError) as error:
        raise LynError(
            f"the encoder {name!r} does not turn one image into one grid of features: "
            "give --encoder an image backbone, such as facebook/dinov2-small"
        ) from error
    digest = hashlib.sha256()
    for weight in backbone.weights:
        if "interpolated" not in weight.name:  # derived at load time, so its last bits may vary
            digest.update(weight.numpy().tobytes())
    key = replace(asked, weights=digest.hexdigest(), size=size, **details)
    return Encoder(key, encode, [weight.value for weight in backbone.weights])


def _preparation(
    name: str, revision: str | None, published: dict[str, Any], like: EncoderKey | None
) -> tuple[np.ndarray, np.ndarray, dict[str, Any]]:
    """Gives the publisher's scale and offset of pixels, and what the key must say of its ways."""
    kind, given = published.get("model_type", ""), published_json(name, PREPROCESSOR, revision)
    statistics = usual = USUAL_STATISTICS.get(kind, IMAGENET)
    if like and like.statistics:
        statistics = like.statistics
    elif given:
        parts = given.get("image_mean", usual[:3]), given.get("image_std", usual[3:])
        statistics = tuple(float(value) for part in parts for value in np.broadcast_to(part, 3))
    elif not like:
        if kind not in USUAL_STATISTICS:
            raise LynError(
                f"the encoder {name!r} has no {PREPROCESSOR}, which says how to scale its pixels: "
                "put the publisher's file beside the weights"
            )
        say(f"{name} has no {PREPROCESSOR}, so its pixels are scaled as is usual for {kind}.")
    resizing = "bilinear" if given.get("resample") == _BILINEAR else BICUBIC
    details = {
        "resizing": like.resizing if like else resizing,
        "statistics": None if statistics == usual else statistics,
    }
    mean, deviation = np.reshape(statistics, (2, 3))
    return (
        (1 / (255 * deviation)).astype(np.float32),
        (-mean / deviation).astype(np.float32),
        details,
    )
