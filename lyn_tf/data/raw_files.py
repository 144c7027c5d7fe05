"""Cameras' raw files, which LibRaw reads. Their picture is the preview that the camera put in."""

import io
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from PIL import Image
from PIL.ExifTags import Base

from lyn_tf.data.containers import tiff_directory
from lyn_tf.data.opening import DAMAGE, MAX_PIXELS, UnreadableImage, open_picture

_SIGNATURES = {  # by where they stand
    0: (b"IIRO", b"IIRS", b"MMOR", b"IIU\0", b"FUJIFILM", b"\0MRM", b"FOVb"),
    4: (b"ftypcrx ",),
    6: (b"HEAPCCDR",),
    8: (b"CR\x02\0", b"IIII", b"MMMM"),
}
_OF_A_SENSOR = (32803, 34892, None)  # TIFF's photometric interpretations
_LEAST_PREVIEW = 480  # pixels on the longer side
_TURNS = {
    3: Image.Transpose.ROTATE_180,
    5: Image.Transpose.ROTATE_90,
    6: Image.Transpose.ROTATE_270,
}


def has_raw_signature(start: bytes) -> bool:
    return any(start.startswith(marks, at) for at, marks in _SIGNATURES.items())


def is_raw(data: bytes) -> bool:
    """Many raw files are TIFFs, whose first picture is a mere thumbnail."""
    if has_raw_signature(data):
        return True
    if not (tags := tiff_directory(io.BytesIO(data))):
        return False
    if Base.DNGVersion in tags:
        return True
    has_more = Base.SubIFDs in tags or tags.get(Base.PhotometricInterpretation) in _OF_A_SENSOR
    if has_more and Base.Make in tags:
        with suppress(UnreadableImage), _opened(data):
            return True
    return False


def picture_of(data: bytes, side: int) -> Image.Image:
    """Upright. Without a preview of a useful size, the sensor's data is developed."""
    with _opened(data) as raw:
        if not (image := _preview(raw)):
            return Image.fromarray(raw.postprocess(half_size=True, use_camera_wb=True))
        image.draft(None, (side, side))
        turn = _TURNS.get(raw.sizes.flip)
        return image.copy() if turn is None else image.transpose(turn)


def image_data(data: bytes) -> tuple[bytes, int]:
    """What `picture_of` is made from, which may be a JPEG file, and the number of its turn."""
    with _opened(data) as raw:
        source = raw.extract_thumb().data if _preview(raw) else raw.raw_image
        return source if isinstance(source, bytes) else source.tobytes(), raw.sizes.flip


@contextmanager
def _opened(data: bytes) -> Iterator[Any]:
    import rawpy

    try:
        with rawpy.imread(io.BytesIO(data)) as raw:
            yield raw
    except (rawpy.LibRawError, NotImplementedError):
        raise UnreadableImage(
            "is a raw file that is damaged, or of a camera that LibRaw does not know; "
            "put a JPEG of the same name beside it"
        ) from None


def _preview(raw: Any) -> Image.Image | None:
    import rawpy

    with suppress(rawpy.LibRawError, NotImplementedError, *DAMAGE):
        found = raw.extract_thumb().data
        is_jpeg = isinstance(found, bytes)
        image = open_picture(io.BytesIO(found)) if is_jpeg else Image.fromarray(found)
        is_useful = max(image.size) >= min(_LEAST_PREVIEW, raw.sizes.width // 2)
        if is_useful and image.width * image.height <= 2 * MAX_PIXELS:
            return image
    if raw.sizes.raw_width * raw.sizes.raw_height > MAX_PIXELS:
        raise UnreadableImage(
            f"is a raw file of over {MAX_PIXELS:,} pixels without a preview; "
            "put a JPEG of the same name beside it"
        )
    return None
