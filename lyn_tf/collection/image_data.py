"""Hashes a picture's compressed pixels, and none of the metadata around them."""

import hashlib
import io
import struct
import warnings
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from PIL import ExifTags, Image

from lyn_tf.data import raw_files
from lyn_tf.data.colours import conversion_of
from lyn_tf.data.opening import DAMAGE, MAX_PIXELS, open_picture

_DAMAGE = (*DAMAGE, Image.DecompressionBombError, struct.error, IndexError, KeyError, TypeError)
_METADATA_ITEMS = (b"Exif", b"mime", b"uri ")  # of HEIC and AVIF


class ImageHashes(NamedTuple):
    pixels: bytes  # of the image data
    rendering: bytes  # of that, with the orientation and the colour profile


class _Parts(NamedTuple):
    data: list[bytes]
    profile: list[bytes]
    orientation: object = None


def image_hashes(file: bytes) -> ImageHashes:
    """Both are the SHA-256 of the whole file if it is damaged, or has no place for metadata."""
    try:
        with warnings.catch_warnings(action="ignore"):
            parts = _parts(file)
    except _DAMAGE:
        parts = None
    if not parts or not any(parts.data):
        return ImageHashes(*[hashlib.sha256(file).digest()] * 2)
    pixels = hashlib.sha256()
    for part in parts.data:
        pixels.update(part)
    shown = b"".join([pixels.digest(), f"{parts.orientation or 1}".encode(), *parts.profile])
    return ImageHashes(pixels.digest(), hashlib.sha256(shown).digest())


def is_converted(file: bytes) -> bool:
    """Whether the encoder sees other pixels than a plain decoder gives."""
    with suppress(*_DAMAGE), warnings.catch_warnings(action="ignore"):
        return raw_files.is_raw(file) or conversion_of(open_picture(io.BytesIO(file))) is not None
    return False


def _parts(file: bytes) -> _Parts | None:
    if raw_files.is_raw(file):
        pixels, flip = raw_files.image_data(file)
        preview = _jpeg(pixels) if pixels.startswith(b"\xff\xd8\xff") else None
        return _Parts(preview.data if preview else [pixels], [], flip)
    if file.startswith(b"\xff\xd8"):
        return _jpeg(file)
    if file.startswith(b"\x89PNG"):
        return _png(file)
    if file[4:8] == b"ftyp":
        return _heif(file)
    with open_picture(io.BytesIO(file)) as picture:
        if picture.format == "WEBP":
            data = _webp(file)
        elif picture.format == "TIFF":
            tags = picture.getexif()
            starts, sizes = (_tuple(tags.get(a) or tags[b]) for a, b in ((273, 324), (279, 325)))
            data = [file[at : at + size] for at, size in zip(starts, sizes, strict=True)]
            data.append(repr([tags.get(tag) for tag in (256, 257, 258, 262, 320)]).encode())
        elif picture.format == "GIF" and picture.width * picture.height <= MAX_PIXELS:
            data = [repr(picture.size).encode(), picture.convert("RGBA").tobytes()]
        else:
            return None
        turn = picture.getexif().get(ExifTags.Base.Orientation)
        return _Parts(data, [picture.info.get("icc_profile") or b""], turn)


def _tuple(value: int | tuple[int, ...]) -> tuple[int, ...]:
    return value if isinstance(value, tuple) else (value,)


def _orientation(exif: bytes) -> object:
    (tags := Image.Exif()).load(exif)
    return tags.get(ExifTags.Base.Orientation)


def _jpeg(file: bytes) -> _Parts | None:
    """Leaves out the application segments, comments, and whatever follows the picture's end."""
    data, profile, turn, at = [], [], None, 2
    while (marker := file[(at := file.index(b"\xff", at)) + 1]) != 0xDA:
        if marker == 0xFF:  # padding
            at += 1
            continue
        end = at + 2 + int.from_bytes(file[at + 2 : at + 4])
        body = file[at + 4 : end]
        if not (0xE0 <= marker <= 0xEF or marker == 0xFE):
            data.append(file[at:end])
        elif body.startswith(b"Exif\0\0") and turn is None:
            turn = _orientation(body) or 1
        elif body.startswith((b"ICC_PROFILE", b"Adobe")):
            profile.append(body)
        at = end
    return _Parts([*data, file[at : file.index(b"\xff\xd9", at)]], profile, turn)


def _png(file: bytes) -> _Parts:
    data, profile, turn, at = [], [], None, 8
    while at < len(file):
        size, kind = struct.unpack_from(">I4s", file, at)
        body, at = file[at + 8 : at + 8 + size], at + 12 + size
        if kind in (b"IHDR", b"PLTE", b"tRNS", b"IDAT"):
            data.append(body)
        elif kind in (b"iCCP", b"gAMA"):
            profile.append(body)
        elif kind == b"eXIf":
            turn = _orientation(body)
        elif kind == b"IEND":
            break
    return _Parts(data, profile, turn)


def _webp(file: bytes) -> list[bytes]:
    data, at = [], 12
    while at + 8 <= len(file):
        kind, size = struct.unpack_from("<4sI", file, at)
        if kind in (b"VP8 ", b"VP8L", b"ALPH", b"ANMF"):
            data.append(file[at + 8 : at + 8 + size])
        at += 8 + size + size % 2
    return data


def _heif(file: bytes) -> _Parts:
    """HEIC and AVIF keep pixels and metadata as items, which a table locates in the file."""
    meta = dict(_boxes(next((body for kind, body in _boxes(file) if kind == b"meta"), b"")[4:]))
    kinds = {}
    for _, entry in _boxes(meta[b"iinf"][8 if meta[b"iinf"][0] else 6 :]):
        end = 8 if entry[0] >= 3 else 6
        kinds[int.from_bytes(entry[4:end])] = entry[end + 2 : end + 6]
    items = sorted(_items(meta[b"iloc"], file, meta.get(b"idat", b"")))
    data = [part for item, _, part in items if kinds.get(item) not in _METADATA_ITEMS]
    return _Parts(data, [dict(_boxes(meta[b"iprp"]))[b"ipco"]])


def _boxes(data: bytes) -> Iterator[tuple[bytes, bytes]]:
    at = 0
    while at + 8 <= len(data):
        size, kind = struct.unpack_from(">I4s", data, at)
        head, size = (16, int.from_bytes(data[at + 8 : at + 16])) if size == 1 else (8, size)
        end = at + max(size, head) if size else len(data)
        yield kind, data[at + head : end]
        at = end


def _items(table: bytes, file: bytes, inline: bytes) -> Iterator[tuple[int, int, bytes]]:
    """Each extent of each item: the item's number, the extent's, and its bytes."""
    stream, version, budget = io.BytesIO(table[6:]), table[0], 2 * len(file)

    def number(size: int) -> int:
        if len(read := stream.read(size)) < size:
            raise EOFError
        return int.from_bytes(read)

    (offset, length), (base, index) = divmod(table[4], 16), divmod(table[5], 16)
    for _ in range(number(4 if version >= 2 else 2)):
        item = number(4 if version >= 2 else 2)
        source = inline if version and number(2) % 16 == 1 else file
        _, start = number(2), number(base)
        for extent in range(number(2)):
            _, at, size = number(index if version else 0), start + number(offset), number(length)
            if (budget := budget - max(size, 1)) < 0:  # a damaged table may name a part many times
                raise EOFError
            yield item, extent, source[at : at + size]
