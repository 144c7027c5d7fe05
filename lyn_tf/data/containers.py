"""Finds the metadata that Pillow passes over, or gives only once it has decoded the pixels."""

import io
import os
import re
import struct
import warnings
from contextlib import suppress
from typing import IO, Any

from PIL import PngImagePlugin, TiffImagePlugin

from lyn_tf.data.opening import DAMAGE
from lyn_tf.data.xmp import MAX_BYTES

_PNG_METADATA = (b"tEXt", b"zTXt", b"iTXt", b"eXIf")
_GIF_XMP = b"\x21\xff\x0bXMP DataXMP"
_XMP_BOX = b"uuid" + bytes.fromhex("be7acfcb97a942e89c71999491e3afac")
# Olympus and Panasonic put numbers of their own in the place of TIFF's 42.
_TIFF_HEADS = {b"II": (b"*\0", b"RO", b"RS", b"U\0"), b"MM": (b"\0*", b"OR")}


def tiff_directory(file: IO[bytes]) -> TiffImagePlugin.ImageFileDirectory_v2 | None:
    """The first directory of a TIFF or of a raw file like one, whatever its pixels are."""
    file.seek(0)
    head = file.read(8)
    if head[2:4] not in (known := _TIFF_HEADS.get(head[:2], ())):
        return None
    with suppress(*DAMAGE, struct.error), warnings.catch_warnings(action="ignore"):
        tags = TiffImagePlugin.ImageFileDirectory_v2(head[:2] + known[0] + head[4:])
        file.seek(tags.next)
        tags.load(file)
        return tags
    return None


def png_metadata(file: IO[bytes]) -> dict[Any, Any]:
    """As Pillow's `info`, but with what follows the pixels."""
    file.seek(8)
    stream, kind = PngImagePlugin.PngStream(file), b""
    with suppress(*DAMAGE, struct.error):
        while kind != b"IEND":
            kind, start, size = stream.read()
            if kind in _PNG_METADATA:
                stream.call(kind, start, size)
            file.seek(start + size + 4)
    return stream.im_info


def raw_profile(info: dict[Any, Any], *kinds: str) -> bytes:
    """ImageMagick, GIMP and ExifTool keep a PNG's IPTC, EXIF or XMP as hex in a text."""
    for kind in kinds:
        text = info.get(f"Raw profile type {kind}", "")
        if found := re.fullmatch(r"\s*[^\n]*\n\s*\d+\s+([0-9a-fA-F\s]*)", text):
            with suppress(ValueError):
                return bytes.fromhex("".join(found[1].split()))
    return b""


def gif_packet(file: IO[bytes]) -> bytes:
    """It stands unbroken in an extension, up to a trailer that counts down from 255."""
    file.seek(0)
    return file.read().partition(_GIF_XMP)[2].partition(b"\x01\xff\xfe")[0]


def fujifilm_jpeg(file: IO[bytes]) -> IO[bytes]:
    """The preview in a RAF file, which holds its metadata."""
    file.seek(84)
    start, size = struct.unpack(">II", file.read(8))
    file.seek(start)
    return io.BytesIO(file.read(min(size, MAX_BYTES)))


def boxed_packet(file: IO[bytes]) -> bytes:
    """That of a file made of boxes, as Canon's CR3 is."""
    at, end = 0, file.seek(0, os.SEEK_END)
    while at + 24 <= end:
        file.seek(at)
        size = int.from_bytes((head := file.read(24))[:4])
        if head[4:] == _XMP_BOX:
            return file.read(min(max(size - 24, 0), MAX_BYTES))
        at += max(int.from_bytes(head[8:16]) if size == 1 else size or end, 8)
    return b""
