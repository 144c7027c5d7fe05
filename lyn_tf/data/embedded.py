"""Reads the XMP, IPTC and EXIF inside a picture, without decoding its pixels."""

import hashlib
import io
import struct
import warnings
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field
from typing import IO, Any

from PIL import ExifTags, Image, ImageFile, IptcImagePlugin, TiffImagePlugin

from lyn_tf.data import containers, keywords, xmp
from lyn_tf.data.canned import MAKE, MODEL
from lyn_tf.data.opening import DAMAGE, open_picture

_IPTC = {"Keywords": (2, 25), "Caption-Abstract": (2, 120)}
_EXIF = {
    "ImageDescription": ExifTags.Base.ImageDescription,
    MAKE: ExifTags.Base.Make,
    MODEL: ExifTags.Base.Model,
}
_IPTC_BLOCK = b"8BIM\x04\x04"
_IPTC_RESOURCE, _DIGEST_RESOURCE = 0x0404, 0x0425  # Photoshop's numbers


@dataclass(frozen=True)
class Metadata:
    """What a picture holds: its XMP packet, and its IPTC records and EXIF tags by their numbers."""

    packet: bytes = b""
    iptc: dict[tuple[int, int], Any] = field(default_factory=dict)
    exif: dict[int, Any] = field(default_factory=dict)
    encoding: str | None = None  # of text that is not UTF-8
    iptc_state: str = field(default="", repr=False)  # No part of the digest of a place.

    def iptc_texts(self, key: tuple[int, int]) -> list[str]:
        value = self.iptc.get(key)
        items = value if isinstance(value, list) else [value]
        return [text for item in items if item and (text := self._decoded(item))]

    def exif_text(self, tag: int) -> str:
        value = self.exif.get(tag)
        if isinstance(value, bytes) and tag == ExifTags.Base.UserComment:
            is_wide, wide = value.startswith(b"UNICODE"), "-be" if value[8:9] == b"\0" else "-le"
            return _bare(value[8:], f"utf-16{wide}") if is_wide else self._decoded(value[8:])
        if isinstance(value, bytes):  # Windows' own tags
            return _bare(value, "utf-16-le")
        return self._decoded(value.encode("latin-1", "replace")) if isinstance(value, str) else ""

    def fields(self, names: Collection[str], place: object) -> dict[str, list[str]]:
        """Those of the named fields that the picture has. Damaged XMP is a LynError."""
        found = {name: self.iptc_texts(key) for name, key in _IPTC.items()}
        found |= {name: [self.exif_text(tag)] for name, tag in _EXIF.items() if name in names}
        found[keywords.IPTC_STATE] = [self.iptc_state]
        found["XPKeywords"] = self.exif_text(ExifTags.Base.XPKeywords).split(";")
        found = {name: [t.strip() for t in texts if t.strip()] for name, texts in found.items()}
        found = {name: texts for name, texts in found.items() if texts and name in names}
        return found | (xmp.fields_in(self.packet, names, place) if self.packet else {})

    def _decoded(self, data: bytes) -> str:
        """Programs write UTF-8 whether or not they say so, and older ones their code page."""
        try:
            return data.decode().replace("\0", " ").strip()
        except UnicodeDecodeError:
            return _bare(data, self.encoding or "cp1252")


def metadata_inside(file: str | IO[bytes], encoding: str | None) -> Metadata | None:
    """None if the picture does not open, which encoding reports."""
    try:
        with (
            warnings.catch_warnings(action="ignore"),
            open(file, "rb") if isinstance(file, str) else file as stream,  # noqa: PTH123 (quicker)
        ):
            return _of_a_file(stream, encoding)
    except (*DAMAGE, Image.DecompressionBombError, struct.error):
        return None


def fields_inside(path: str, names: Collection[str], encoding: str | None) -> dict[str, list[str]]:
    """A picture that does not open has none. Damaged XMP is a LynError."""
    return (metadata_inside(path, encoding) or Metadata()).fields(names, path)


def _of_a_file(file: IO[bytes], encoding: str | None) -> Metadata:
    start = file.read(16)
    if start[4:12] == b"ftypcrx ":
        return Metadata(containers.boxed_packet(file), encoding=encoding)
    if start.startswith(b"FUJIFILM"):
        return _of_a_picture(containers.fujifilm_jpeg(file), encoding)
    try:
        return _of_a_picture(file, encoding)
    except DAMAGE:  # Pillow opens no TIFF whose pixels it cannot decode.
        if not (tags := containers.tiff_directory(file)):
            raise
    records = tags._tagdata.get(TiffImagePlugin.IPTC_NAA_CHUNK, b"")  # Its type is often wrong.
    iptc = IptcImagePlugin.getiptcinfo(_carrier(records)) or {}
    exif = {tag: tags[tag] for tag in tags if tag < 0xC000 and not isinstance(tags[tag], tuple)}
    return Metadata(tags._tagdata.get(TiffImagePlugin.XMP, b""), iptc, exif, encoding)


def _of_a_picture(file: IO[bytes], encoding: str | None) -> Metadata:
    holder = picture = open_picture(file)
    info, exif = picture.info, dict[int, Any]()
    if picture.format == "PNG":
        info = containers.png_metadata(file)
        info["xmp"] = info.get("xmp") or containers.raw_profile(info, "xmp")
        if records := containers.raw_profile(info, "iptc", "8bim"):
            holder = _carrier(records)
    elif picture.format == "GIF":
        info["xmp"] = containers.gif_packet(file)
    with suppress(*DAMAGE, struct.error):
        tags = Image.Exif()
        if picture.format == "TIFF" or ("exif" in info and picture.format != "PNG"):
            tags = picture.getexif()
        elif data := info.get("exif") or containers.raw_profile(info, "exif", "APP1"):
            tags.load(data)
        exif = dict(tags)
        exif = tags.get_ifd(ExifTags.IFD.Exif) | exif if exif else {}
    iptc = {}
    with suppress(*DAMAGE, struct.error):
        iptc = IptcImagePlugin.getiptcinfo(holder) or {}
    packet = info["xmp"] if isinstance(info.get("xmp"), bytes) else b""
    return Metadata(packet, iptc, exif, encoding, _iptc_state(holder) if iptc else "")


def _iptc_state(picture: Image.Image) -> str:
    """By the Metadata Working Group's digest. Nothing if the picture has none."""
    if isinstance(picture, TiffImagePlugin.TiffImageFile):
        records = picture.tag_v2._tagdata.get(TiffImagePlugin.IPTC_NAA_CHUNK, b"")
        digest = picture.get_photoshop_blocks().get(_DIGEST_RESOURCE, {}).get("data")
    else:
        resources = picture.info.get("photoshop", {})
        records, digest = resources.get(_IPTC_RESOURCE, b""), resources.get(_DIGEST_RESOURCE)
    if not digest or not any(digest):
        return ""
    is_in_step = hashlib.md5(records, usedforsecurity=False).digest() == digest
    return keywords.IN_STEP if is_in_step else keywords.NEWER


def _carrier(records: bytes) -> ImageFile.ImageFile:
    """Pillow reads IPTC out of a JPEG's Photoshop segment, so the records get one around them."""
    if _IPTC_BLOCK not in records:
        records = _IPTC_BLOCK + b"\0\0" + len(records).to_bytes(4) + records
    segment = b"Photoshop 3.0\0" + records[:65000]
    Image.new("L", (1, 1)).save(
        carrier := io.BytesIO(),
        "JPEG",
        extra=b"\xff\xed" + (len(segment) + 2).to_bytes(2) + segment,
    )
    return open_picture(carrier)


def _bare(data: bytes, encoding: str) -> str:
    return data.decode(encoding, "replace").replace("\0", " ").strip()
