"""Opens a picture with Pillow, in any of the formats that are read and in no other."""

from typing import IO

from PIL import Image, ImageFile
from pillow_heif import register_heif_opener

FORMATS = ("JPEG", "PNG", "WEBP", "GIF", "BMP", "TIFF", "AVIF", "HEIF")
JPEGS = ("JPEG", "MPO")
MAX_PIXELS = 100_000_000  # that are decoded
# What Pillow and its decoders raise for a damaged file.
DAMAGE = (OSError, ValueError, SyntaxError, EOFError, RuntimeError)

register_heif_opener(thumbnails=False, depth_images=False, aux_images=False)


class UnreadableImage(ValueError):
    """Bytes that are no picture we can read. The message says why."""


def open_picture(file: IO[bytes]) -> ImageFile.ImageFile:
    """Reads the header of a picture of any size, so look at that before the pixels are used."""
    try:
        return Image.open(file, formats=FORMATS)
    except Image.DecompressionBombError:  # Pillow's limit is the whole process's, and so stays.
        file.seek(0)
        start = file.read(16)
        file.seek(0)
        openers = (Image.OPEN[name] for name in FORMATS if name in Image.OPEN)
        return next(opener for opener, accepts in openers if accepts and accepts(start))(file, "")
