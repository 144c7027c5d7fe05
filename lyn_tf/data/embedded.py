"""Reads the XMP, IPTC and EXIF inside a picture, without decoding its pixels."""

import io
import re
import warnings
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field
from typing import IO, Any

from PIL import ExifTags, Image, ImageFile, IptcImagePlugin

from lyn_tf.data import xmp
from lyn_tf.data.opening import DAMAGE, open_picture

_IPTC = {"Keywords": (2, 25), "Caption-Abstract": (2, 120)}
_IPTC_BLOCK = b"8BIM\x04\x04"


@dataclass(frozen=True)
class Metadata:
    """What a picture holds: its XMP packet, and its IPTC records and EXIF tags by their numbers."""

    packet: bytes = b""
    iptc: dict[tuple[int, int], Any] = field(default_factory=dict)
    exif: dict[int, Any] = field(default_factory=dict)
    encoding: str | None = None  # of text that is not UTF-8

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
        found["ImageDescription"] = [self.exif_text(ExifTags.Base.ImageDescription)]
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
        with warnings.catch_warnings(action="ignore"), open_picture(file) as picture:
            packet = picture.info.get("xmp") or _raw_profile(picture, "xmp")
            iptc = IptcImagePlugin.getiptcinfo(picture) or _iptc_of_png(picture)
            exif = {}
            if "exif" in picture.info or picture.format == "TIFF":  # else PNG is decoded
                exif = dict(tags := picture.getexif())
                with suppress(*DAMAGE):
                    exif = tags.get_ifd(ExifTags.IFD.Exif) | exif
    except (*DAMAGE, Image.DecompressionBombError):
        return None
    return Metadata(packet if isinstance(packet, bytes) else b"", iptc, exif, encoding)


def fields_inside(path: str, names: Collection[str], encoding: str | None) -> dict[str, list[str]]:
    """A picture that does not open has none. Damaged XMP is a LynError."""
    return (metadata_inside(path, encoding) or Metadata()).fields(names, path)


def _raw_profile(picture: ImageFile.ImageFile, kind: str) -> bytes:
    """ImageMagick, GIMP and ExifTool keep a PNG's IPTC, and at times its XMP, as hex in a text."""
    found = re.fullmatch(
        r"\s*[^\n]*\n\s*\d+\s+([0-9a-fA-F\s]*)", picture.info.get(f"Raw profile type {kind}", "")
    )
    return bytes.fromhex("".join(found[1].split())) if found else b""


def _iptc_of_png(picture: ImageFile.ImageFile) -> dict[tuple[int, int], Any]:
    """Pillow reads IPTC out of a JPEG's Photoshop segment, so the records get one around them."""
    if not (data := _raw_profile(picture, "iptc")):
        return {}
    if _IPTC_BLOCK not in data:
        data = _IPTC_BLOCK + b"\0\0" + len(data).to_bytes(4) + data
    segment = b"Photoshop 3.0\0" + data[:65000]
    Image.new("L", (1, 1)).save(
        carrier := io.BytesIO(),
        "JPEG",
        extra=b"\xff\xed" + (len(segment) + 2).to_bytes(2) + segment,
    )
    return IptcImagePlugin.getiptcinfo(open_picture(carrier)) or {}


def _bare(data: bytes, encoding: str) -> str:
    return data.decode(encoding, "replace").replace("\0", " ").strip()
