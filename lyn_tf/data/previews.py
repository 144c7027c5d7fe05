"""Opens a picture for people to look at. `pretrained.pixels` makes what the encoder sees."""

import warnings

from PIL import Image

from lyn_tf.data.decoding import as_it_looks, opened
from lyn_tf.data.opening import DAMAGE
from lyn_tf.data.records import Example


def preview(example: Example, side: int) -> Image.Image | None:
    """Upright, on white, and at most `side` pixels a side. None if there is no such picture."""
    try:
        with warnings.catch_warnings(action="ignore"), opened(example.read(), side) as picture:
            image = as_it_looks(picture, side).convert("RGBA")
    except (*DAMAGE, Image.DecompressionBombError):
        return None
    image.thumbnail((side, side))
    flat = Image.new("RGB", image.size, "white")
    flat.paste(image, mask=image)
    return flat
