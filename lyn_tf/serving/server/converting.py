"""Turns any picture that training reads into a file that an export decodes."""

from lyn_tf.data.decoding import as_it_looks, opened
from lyn_tf.data.opening import DAMAGE, JPEGS, UnreadableImage
from lyn_tf.pretrained import headers
from lyn_tf.pretrained.transcoding import as_png, transcode

_ENOUGH = 1024  # pixels each way: twice what the largest encoders take


def converted(data: bytes) -> tuple[bytes, str]:
    """Gives a JPEG or a PNG in sRGB, or else no bytes and the reason."""
    try:
        file = transcode(data)
        image = opened(file, _ENOUGH)
        limit = headers.MAX_JPEG_PIXELS if image.format in JPEGS else headers.MAX_PIXELS
        fits = image.width * image.height <= limit and max(image.size) <= headers.MAX_SIDE
        if fits and (file is data or max(image.size) < 2 * _ENOUGH):
            return file, ""
        # What has been converted is not compressed, so a batch of it would take gigabytes.
        whole = as_it_looks(image, _ENOUGH).convert("RGBA")
        across, down = (max(side // _ENOUGH, 1) for side in whole.size)
        return as_png(whole.reduce((across, down))), ""
    except UnreadableImage as error:
        return b"", f"the file {error}"
    except DAMAGE:
        return b"", headers.DAMAGED
