"""Pixels as they look, against the arithmetic of the colour spaces' own standards."""

import hashlib
import io
import struct

import numpy as np
import pytest
from photographs import dng, packet, profile, saved, tiff
from PIL import Image, ImageCms, PngImagePlugin

from lyn_tf.collection.fingerprints import content_of, identified, same_renderings
from lyn_tf.collection.image_data import image_hashes
from lyn_tf.data import Example
from lyn_tf.data.previews import preview
from lyn_tf.pretrained.transcoding import UnreadableImage, transcode

# From linear RGB to XYZ, with the white D50.
SRGB = [[0.4361, 0.3851, 0.1431], [0.2225, 0.7169, 0.0606], [0.0139, 0.0971, 0.7141]]
ADOBE = [[0.6097, 0.2053, 0.1492], [0.3111, 0.6257, 0.0632], [0.0195, 0.0609, 0.7446]]
COLOURS = np.array([[128, 128, 128], [200, 80, 70], [90, 170, 80], [70, 90, 200]])


def chart(primaries, power):
    """COLOURS in another space, as squares of 16 pixels."""
    linear = ((COLOURS / 255 + 0.055) / 1.055) ** 2.4
    values = 255 * (linear @ (np.linalg.inv(primaries) @ SRGB).T) ** (1 / power)
    return Image.fromarray(values.round().astype(np.uint8)[None].repeat(16, 0).repeat(16, 1))


def decoded(data):
    return np.asarray(Image.open(io.BytesIO(transcode(data))).convert("RGBA"), int)


def assert_shows_the_colours(data):
    for pixels in (decoded(data), np.asarray(preview(Example("", "", (), lambda: data), 64), int)):
        np.testing.assert_allclose(pixels[8, 8::16, :3], COLOURS, atol=3)


@pytest.mark.parametrize("format", ["JPEG", "PNG", "TIFF", "WEBP", "HEIF"])
@pytest.mark.parametrize("space", [(ADOBE, 2.2), (SRGB, 1)], ids=["adobe", "linear"])
def test_a_profile_is_converted_to_srgb(format, space):
    options = {"JPEG": {"quality": 100}, "WEBP": {"lossless": True}, "HEIF": {"quality": -1}}
    data = saved(chart(*space), format, icc_profile=profile(*space), **options.get(format, {}))
    assert_shows_the_colours(data)


def test_a_space_that_is_named_without_a_profile():
    exif = Image.Exif()
    exif[0x8769] = {0xA001: 0xFFFF, 0xA005: {1: "R03"}}
    assert_shows_the_colours(saved(chart(ADOBE, 2.2), quality=100, exif=exif))
    (info := PngImagePlugin.PngInfo()).add(b"gAMA", struct.pack(">I", 100_000))
    assert_shows_the_colours(saved(chart(SRGB, 1), "PNG", pnginfo=info))
    grey = decoded(saved(Image.new("LA", (4, 4), (55, 100)), "PNG", pnginfo=info))
    np.testing.assert_allclose(grey[0, 0], [128, 128, 128, 100], atol=1)


def test_only_a_converted_picture_leaves_its_stored_features(tmp_path):
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    for number, icc in enumerate([None, srgb, b"no profile", profile(ADOBE, 2.2)]):
        data = saved(chart(ADOBE, 2.2), icc_profile=icc)
        (path := tmp_path / f"{number}.jpg").write_bytes(data)
        (example,) = identified([Example("", "", (), path)], tmp_path)
        plain, is_kept = hashlib.sha256(data).digest(), number < 3
        assert (transcode(data) is data) == (example.content == plain) == is_kept
        assert (example.rendering == image_hashes(data).rendering) == is_kept
        assert example.picture == image_hashes(data).pixels and plain.hex() in example.hashes
        assert content_of(Example("", "", (), path)) == example.content
        assert not same_renderings([example.content], tmp_path)


def flag(size=(96, 64)):
    image = Image.new("RGB", size, "blue")
    image.paste("red", (0, 0, size[0] // 2, size[1]))
    return image


@pytest.mark.parametrize(
    ("orientation", "shape", "corner"),
    [(1, (64, 96), 0), (3, (64, 96), 2), (6, (96, 64), 0), (8, (96, 64), 2)],
)
def test_a_raw_file_is_its_preview_upright(orientation, shape, corner):
    pixels = decoded(dng(flag(), orientation))
    assert pixels.shape[:2] == shape and pixels[0, 0, corner] > 240 > 15 > pixels[-1, -1, corner]


def test_a_raw_file_with_a_mere_thumbnail_is_developed():
    red, green, blue, _ = decoded(dng(flag((24, 16))))[16, 24]
    assert green > 200 and max(red, blue) < 50
    with pytest.raises(UnreadableImage, match="is a raw file that is damaged"):
        transcode(b"II*\0\x10\0\0\0CR\2\0" + bytes(100))


def test_a_raw_file_stays_the_same_picture_when_its_keywords_change():
    plain, tagged = (image_hashes(dng(flag(), xmp=x)) for x in ("", packet(dc_subject=["owl"])))
    assert plain == tagged != image_hashes(dng(flag().rotate(180)))


def huge_jpeg(width, height, **options):
    """Plain grey. With restarts, each row of blocks is coded alike."""
    data = saved(Image.new("L", (width, 8), 90), restart_marker_rows=1, **options)
    size, scan = data.index(b"\xff\xc0") + 5, data.index(b"\xff\xda") + 10
    rows = (data[scan:-2] + bytes([255, 0xD0 + row % 8]) for row in range(height // 8))
    return data[:size] + height.to_bytes(2) + data[size + 2 : scan] + b"".join(rows)[:-1] + b"\xd9"


def test_a_phones_200_megapixels(write, labels):
    data = huge_jpeg(16320, 12240, xmp=packet(dc_subject=["owl"]).encode())
    write("a.jpg", data)
    assert labels(task="tags") == {"a.jpg": ["owl"]}
    pixels = decoded(data)
    assert pixels.shape[:2] == (1530, 2040) and abs(pixels[-1, -1, 0] - 90) < 2


@pytest.mark.parametrize(
    ("size", "reason"), [((16320, 12240), "progressive JPEG"), ((30000, 9000), "260,000,000")]
)
def test_a_jpeg_that_would_take_too_much_memory(size, reason):
    data = saved(flag(), progressive=True, subsampling=0)
    at = data.index(b"\xff\xc2") + 5
    with pytest.raises(UnreadableImage, match=reason):
        transcode(data[:at] + struct.pack(">HH", *size[::-1]) + data[at + 4 :])


def test_a_tiff_of_floats_is_named_rightly_and_gives_its_keywords(write, labels):
    tags = {256: [2], 257: [2], 258: [32] * 3, 259: [1], 262: [2], 277: [3], 339: [3] * 3}
    data = tiff((tags | {700: packet(dc_subject=["owl"]).encode()}, bytes(48)))
    write("a.tif", data)
    assert labels(task="tags") == {"a.tif": ["owl"]}
    with pytest.raises(UnreadableImage, match="TIFF of 3 channels of 32-bit floating-point"):
        transcode(data)
