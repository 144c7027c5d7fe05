"""Decodes any picture as it looks: upright, in sRGB and with 8 bits a channel."""

import io
import threading
from contextlib import nullcontext

import numpy as np
from PIL import Image, ImageOps
from PIL.ExifTags import Base

from lyn_tf.data import raw_files
from lyn_tf.data.colours import conversion_of, converted
from lyn_tf.data.containers import tiff_directory
from lyn_tf.data.opening import JPEGS, MAX_PIXELS, UnreadableImage, open_picture

MAX_JPEG_PIXELS = 260_000_000  # it is decoded at a fraction of its size
MAX_JPEG_BYTES = 640 * 2**20  # of coefficients, all of which a progressive JPEG needs at once

_LARGE = threading.Lock()  # One such JPEG is decoded at a time.


def opened(data: bytes, side: int) -> Image.Image:
    """A picture that is within the limits. Only a raw file is decoded yet, for `side` pixels."""
    if raw_files.is_raw(data):
        image = raw_files.picture_of(data, side)
        conversion, image.info = conversion_of(image), {}  # It is upright already.
        return converted(image, conversion) if conversion else image
    try:
        image = open_picture(io.BytesIO(data))
    except Image.UnidentifiedImageError:
        raise UnreadableImage(_why_not_opened(data)) from None
    limit = MAX_JPEG_PIXELS if image.format in JPEGS else MAX_PIXELS
    if image.width * image.height > limit:
        raise UnreadableImage(f"has over {limit:,} pixels; scale it down")
    if is_large(image) and image.info.get("progressive") and _coefficients(image) > MAX_JPEG_BYTES:
        raise UnreadableImage(
            f"is a progressive JPEG that takes over {MAX_JPEG_BYTES >> 20} MB to decode; "
            "scale it down, or save it as a baseline JPEG"
        )
    return image


def is_large(image: Image.Image) -> bool:
    return image.width * image.height > MAX_PIXELS


def as_it_looks(image: Image.Image, side: int | None = None) -> Image.Image:
    """With a `side`, it may be made smaller, down to that many pixels each way."""
    conversion = conversion_of(image)
    with _LARGE if is_large(image) else nullcontext():
        if side:
            image.draft(None, (side, side))
        image = _eight_bit(ImageOps.exif_transpose(image))
    if not conversion:
        return image
    if side and image.mode in ("RGB", "RGBA", "CMYK") and "transparency" not in image.info:
        image = image.reduce(max(min(image.size) // side, 1))
    return converted(image, conversion)


def _eight_bit(image: Image.Image) -> Image.Image:
    """Pillow's own conversion clips deep greys at 255."""
    if image.mode[0] not in "IF":
        return image
    values = np.asarray(image, np.float32)
    white = 65535.0 if image.mode[0] == "I" else 1.0 if values.max() <= 1 else 255.0
    return Image.fromarray(np.clip(values * (255 / white), 0, 255).round().astype(np.uint8))


def _coefficients(jpeg: Image.Image) -> float:
    """Their bytes. Colour is usually sampled more coarsely than brightness."""
    rates = [across * down for _, across, down, _ in getattr(jpeg, "layer", ())]
    return 2 * jpeg.width * jpeg.height * sum(rates) / max(*rates, 1)


def _why_not_opened(data: bytes) -> str:
    if not (tags := tiff_directory(io.BytesIO(data))):
        return "is not a JPEG, PNG, WebP, GIF, BMP, TIFF, HEIC, AVIF or raw image"
    bits, formats = (tags.get(tag) or (1,) for tag in (Base.BitsPerSample, Base.SampleFormat))
    kind = "floating-point" if formats[0] == 3 else "integer"
    return (
        f"is a TIFF of {len(bits)} channels of {bits[0]}-bit {kind} values, which is not read; "
        "save it as RGB with 8-bit or 16-bit integers"
    )
