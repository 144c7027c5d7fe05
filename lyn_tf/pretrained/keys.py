"""The key that names an encoder's features. It can be read without loading the encoder."""

from dataclasses import dataclass, fields
from typing import Any

from lyn_tf.pretrained.hub import (
    is_on_hub,
    published_json,
)

PREPROCESSING_VERSION = 1
BICUBIC = "bicubic"
INT8 = "int8"
BUILTIN = "builtin"
PREPROCESSOR = "preprocessor_config.json"
Statistics = tuple[float, ...]  # the means of red, green and blue, and then their deviations
IMAGENET: Statistics = (0.485, 0.456, 0.406, 0.229, 0.224, 0.225)
USUAL_STATISTICS = {"dinov2": IMAGENET, "siglip": (0.5,) * 6, "vit": (0.5,) * 6}  # by `model_type`


@dataclass(frozen=True)
class EncoderKey:
    """All that decides an image's features. It names a feature store."""

    name: str
    weights: str
    size: int
    precision: str = "float32"
    view: str = "whole"
    preprocessing: int = PREPROCESSING_VERSION
    resizing: str = BICUBIC
    statistics: Statistics | None = None  # if they are not the usual ones of this kind of model
    revision: str | None = None  # on Hugging Face
    fast: bool = False  # whether its kernels are rounded to 8 bits


def stored_key(saved: dict[str, Any]) -> EncoderKey:
    """Gives the key that a run recorded.

    A run that is older than revisions took ImageNet's statistics from a folder that named none.
    """
    name, statistics = saved["name"], saved.get("statistics")
    if "revision" not in saved and name != BUILTIN and not is_on_hub(name):
        usual = USUAL_STATISTICS.get(
            published_json(name, "config.json").get("model_type", ""), IMAGENET
        )
        if usual != IMAGENET and not published_json(name, PREPROCESSOR):
            statistics = IMAGENET
    known = {each.name: saved[each.name] for each in fields(EncoderKey) if each.name in saved}
    known["statistics"] = statistics and tuple(statistics)
    return EncoderKey(**known)
