"""Uses Pillow to turn any picture into bytes that the graph's decoders read correctly."""

import io
import warnings

import numpy as np
from PIL import Image, ImageOps

from lyn_tf.data.opening import DAMAGE, open_picture

MAX_PIXELS = 100_000_000


class UnreadableImage(Exception):
    """Bytes that are no picture we can read. The message says why."""


def transcode(data: bytes) -> bytes:
    """Returns JPEG and PNG files as they are, and the other formats as PNG."""
    try:
        with warnings.catch_warnings(action="ignore"):
            image = open_picture(io.BytesIO(data))
            if image.width * image.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            return data if image.format in ("JPEG", "MPO", "PNG") else as_png(image)
    except Image.DecompressionBombError:
        raise UnreadableImage(f"has over {MAX_PIXELS:,} pixels; scale it down") from None
    except Image.UnidentifiedImageError:
        raise UnreadableImage(
            "is not a JPEG, PNG, WebP, GIF, BMP, TIFF, HEIC or AVIF image"
        ) from None
    except DAMAGE as error:
        raise UnreadableImage(f"is damaged ({str(error).strip()})") from None


def as_png(image: Image.Image) -> bytes:
    """The picture, upright and with 8 bits a channel."""
    upright, buffer = _eight_bit(ImageOps.exif_transpose(image)), io.BytesIO()
    upright.convert("RGBA").save(buffer, "PNG", compress_level=0)
    return buffer.getvalue()


def _eight_bit(image: Image.Image) -> Image.Image:
    """Pillow's own conversion clips deep greys at 255."""
    if image.mode[0] not in "IF":
        return image
    values = np.asarray(image, np.float32)
    white = 65535.0 if image.mode[0] == "I" else 1.0 if values.max() <= 1 else 255.0
    return Image.fromarray(np.clip(values * (255 / white), 0, 255).round().astype(np.uint8))
