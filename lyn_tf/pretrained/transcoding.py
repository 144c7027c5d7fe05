"""Turns any picture into bytes that the graph's decoders read correctly."""

import io
import warnings

from PIL import Image

from lyn_tf.data.colours import conversion_of
from lyn_tf.data.decoding import as_it_looks, is_large, opened
from lyn_tf.data.opening import DAMAGE, JPEGS, MAX_PIXELS, UnreadableImage

_ENOUGH = 1024  # pixels each way: twice what the largest encoders take


def transcode(data: bytes) -> bytes:
    """Returns JPEG and PNG files in sRGB as they are, and all else as PNG."""
    try:
        with warnings.catch_warnings(action="ignore"):
            image = opened(data, _ENOUGH)
            is_ready = image.format in (*JPEGS, "PNG") and not is_large(image)
            return data if is_ready and not conversion_of(image) else as_png(image, _ENOUGH)
    except UnreadableImage:
        raise
    except Image.DecompressionBombError:
        raise UnreadableImage(f"has over {MAX_PIXELS:,} pixels; scale it down") from None
    except DAMAGE as error:
        raise UnreadableImage(f"is damaged ({str(error).strip()})") from None


def as_png(image: Image.Image, side: int | None = None) -> bytes:
    """The picture as it looks, made smaller only if a `side` is given."""
    buffer = io.BytesIO()
    as_it_looks(image, side).convert("RGBA").save(buffer, "PNG", compress_level=0)
    return buffer.getvalue()
