"""Converts pictures to sRGB, which is what encoders were trained on and what pages show."""

import io
import itertools
import struct
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache

import numpy as np
from PIL import ExifTags, Image, ImageCms

from lyn_tf.data.opening import DAMAGE

_SAME = 2  # levels of 255, by which makers' profiles of sRGB differ
_LEVELS = (0, 16, 48, 96, 128, 176, 224, 255)
_UNCALIBRATED = 0xFFFF
# Red, green and blue in XYZ, adapted to the white of profiles, which is D50.
_D50 = (0.9642, 1.0, 0.8249)
_SRGB = ((0.43607, 0.22249, 0.01392), (0.38515, 0.71687, 0.09708), (0.14307, 0.06061, 0.71410))
_ADOBE = ((0.60974, 0.31111, 0.01947), (0.20528, 0.62567, 0.06087), (0.14919, 0.06322, 0.74457))


def conversion_of(image: Image.Image) -> ImageCms.ImageCmsTransform | None:
    """None if the picture is in sRGB, says nothing else, or has a profile that does not fit it."""
    mode = "CMYK" if image.mode == "CMYK" else "L" if image.mode[0] in "1LIF" else "RGB"
    profile = image.info.get("icc_profile") or _implied_profile(image, mode)
    return _conversion(profile, mode) if isinstance(profile, bytes) else None


def converted(image: Image.Image, conversion: ImageCms.ImageCmsTransform) -> Image.Image:
    """Takes 8 bits a channel, and keeps transparency."""
    result = conversion.apply(image.convert(conversion.input_mode))
    if image.has_transparency_data:
        result.putalpha(image.convert("RGBA").getchannel("A"))
    result.info.clear()
    return result


@lru_cache(maxsize=32)
def _conversion(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    try:
        conversion = ImageCms.buildTransform(
            io.BytesIO(profile),
            ImageCms.createProfile("sRGB"),
            mode,
            "RGB",
            flags=ImageCms.Flags.NOCACHE | ImageCms.Flags.NOOPTIMIZE * (mode == "L"),
        )
    except (ImageCms.PyCMSError, *DAMAGE):
        return None
    samples = list(itertools.product(_LEVELS, repeat=Image.getmodebands(mode)))
    chart = Image.frombytes(mode, (len(samples), 1), bytes(itertools.chain(*samples)))
    moved = np.asarray(conversion.apply(chart), int) - np.asarray(chart.convert("RGB"))
    return conversion if np.abs(moved).max() > _SAME else None


def _implied_profile(image: Image.Image, mode: str) -> bytes | None:
    """A camera that is set to Adobe RGB says so only in EXIF, and a PNG may give just a gamma."""
    gamma = image.info.get("gamma")
    if gamma and "srgb" not in image.info and abs(gamma - 1 / 2.2) > 0.02 and 0.1 < gamma < 10:
        return _profile(_SRGB, 1 / gamma, mode)
    if mode == "RGB" and b"R03\0" in (exif := image.info.get("exif") or b""):
        with suppress(*DAMAGE, KeyError, struct.error):
            (tags := Image.Exif()).load(exif)
            space = tags.get_ifd(ExifTags.IFD.Exif).get(ExifTags.Base.ColorSpace)
            index = tags.get_ifd(ExifTags.IFD.Interop).get(ExifTags.Interop.InteropIndex)
            if (space, index) == (_UNCALIBRATED, "R03"):
                return _profile(_ADOBE, 563 / 256, mode)
    return None


def _profile(primaries: Sequence[Sequence[float]], power: float, mode: str) -> bytes:
    """The least that makes an ICC profile, which Pillow can read but not build."""

    def xyz(values: Sequence[float]) -> bytes:
        return struct.pack(">3i", *(round(value * 65536) for value in values))

    curve = b"curv" + struct.pack(">4xIH2x", 1, round(power * 256))
    tags = {f"{c}TRC": curve for c in ("k" if mode == "L" else "rgb")}
    for name, values in zip(("rXYZ", "gXYZ", "bXYZ", "wtpt"), (*primaries, _D50), strict=True):
        tags[name] = b"XYZ \0\0\0\0" + xyz(values)
    table, at = struct.pack(">I", len(tags)), 132 + 12 * len(tags)
    for name, body in tags.items():
        table, at = table + struct.pack(">4sII", name.encode(), at, len(body)), at + len(body)
    space = b"GRAY" if mode == "L" else b"RGB "
    head = struct.pack(
        ">I4xI4s4s4s12x4s28x12s48x", at, 0x02100000, b"mntr", space, b"XYZ ", b"acsp", xyz(_D50)
    )
    return head + table + b"".join(tags.values())
