"""Opens a picture with Pillow, in any of the formats that are read and in no other."""

import os
from typing import IO

from PIL import Image, ImageFile
from pillow_heif import register_heif_opener

FORMATS = ("JPEG", "PNG", "WEBP", "GIF", "BMP", "TIFF", "AVIF", "HEIF")
# What Pillow and its decoders raise for a damaged file.
DAMAGE = (OSError, ValueError, SyntaxError, EOFError, RuntimeError)

register_heif_opener(thumbnails=False, depth_images=False, aux_images=False)


def open_picture(file: str | os.PathLike[str] | IO[bytes]) -> ImageFile.ImageFile:
    """Reads the header. The pixels are decoded when they are first used."""
    return Image.open(file, formats=FORMATS)
