"""Opens a picture for people to look at. `pretrained.pixels` makes what the encoder sees."""

import io

import numpy as np
from PIL import Image, ImageOps

from lyn_tf.data.opening import DAMAGE, open_picture
from lyn_tf.data.records import Example


def preview(example: Example, side: int) -> Image.Image | None:
    """Upright, on white, and at most `side` pixels a side. None if there is no such picture."""
    try:
        with open_picture(io.BytesIO(example.read())) as opened:
            opened.draft("RGB", (side, side))
            image = ImageOps.exif_transpose(opened)
            if image.mode.startswith("I"):  # 16 bits, which a plain conversion would clip
                image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
            image = image.convert("RGBA")
    except (*DAMAGE, Image.DecompressionBombError):
        return None
    image.thumbnail((side, side))
    flat = Image.new("RGB", image.size, "white")
    flat.paste(image, mask=image)
    return flat
