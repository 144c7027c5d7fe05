import io
import struct
import zlib

import numpy as np
import pytest
import tensorflow as tf
from PIL import Image, ImageOps
from serving.mutations import picture as drawn
from serving.mutations import saved

from lyn_tf.pretrained.image_encoder import decode_or_explain
from lyn_tf.pretrained.pixels import decode

SIZE = 32
DECODE = tf.function(lambda data: decode(data, SIZE), [tf.TensorSpec([], tf.string)])


def picture(width=96, height=64):
    return drawn(width, height)


def assert_shows(pixels, image):
    expected = np.asarray(image.convert("RGB").resize((SIZE, SIZE), Image.Resampling.BICUBIC), "f")
    assert np.abs(pixels - expected).mean() < 2


@pytest.mark.parametrize(
    ("kind", "mode"),
    [
        *[("JPEG", mode) for mode in ("RGB", "L", "CMYK")],
        *[("PNG", mode) for mode in ("RGB", "L", "P", "1")],
        *[("BMP", mode) for mode in ("RGB", "P")],
        *[("TIFF", mode) for mode in ("RGB", "CMYK")],
        ("GIF", "P"),
        ("WEBP", "RGB"),
    ],
)
def test_formats_and_modes(kind, mode):
    data = saved(picture().convert(mode), kind)
    assert_shows(decode_or_explain(DECODE, lambda: data), Image.open(io.BytesIO(data)))


@pytest.mark.parametrize("options", [{}, {"transparency": 3}])
def test_a_small_palette(options):
    data = saved(picture().quantize(16), "PNG", bits=4, **options)
    shown = Image.open(io.BytesIO(data)).convert("RGBA")
    assert_shows(DECODE(data), Image.alpha_composite(Image.new("RGBA", shown.size, "white"), shown))


@pytest.mark.parametrize("kind", ["PNG", "TIFF"])
def test_sixteen_bits(kind):
    grey = picture().convert("L")
    data = saved(Image.fromarray(np.asarray(grey).astype(np.uint16) * 257), kind)
    assert_shows(decode_or_explain(DECODE, lambda: data), grey)


@pytest.mark.parametrize(("kind", "mode"), [("PNG", "RGBA"), ("PNG", "LA"), ("WEBP", "RGBA")])
def test_alpha_is_laid_on_white_inside_the_graph(kind, mode):
    image = picture()
    image.putalpha(picture().getchannel("G"))
    data = saved(image.convert(mode), kind)
    shown = Image.open(io.BytesIO(data)).convert("RGBA")
    expected = Image.alpha_composite(Image.new("RGBA", image.size, "white"), shown)
    assert_shows(DECODE(data), expected)
    assert_shows(decode_or_explain(DECODE, lambda: data), expected)


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP"])
@pytest.mark.parametrize("endian", "<>")
def test_exif_rotation_inside_the_graph(kind, endian):
    for orientation in range(10):
        exif = Image.Exif()
        exif.endian = endian
        exif[0x010F], exif[0x0112] = "A camera", orientation
        data = saved(picture(), kind, exif=exif)
        expected = ImageOps.exif_transpose(Image.open(io.BytesIO(data)))
        assert_shows(DECODE(data), expected)
        assert_shows(decode_or_explain(DECODE, lambda data=data: data), expected)


def test_a_large_photograph():
    assert_shows(DECODE(saved(picture(1500, 1000), "JPEG")), picture())


def huge_png():
    data = saved(picture(), "PNG")
    header = b"IHDR" + struct.pack(">II", 11_000, 10_000) + data[24:29]
    return data[:12] + header + struct.pack(">I", zlib.crc32(header)) + data[33:]


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        (b"", "not a JPEG"),
        (b"<html>404</html>", "not a JPEG"),
        (saved(picture(), "JPEG")[:800], "cut short"),
        (saved(picture(), "PNG")[:300], "cut short"),
        (saved(picture(), "BMP")[:300], "damaged"),
        (huge_png(), "over 100,000,000 pixels"),
    ],
    ids=["empty", "text", "jpeg", "png", "bmp", "huge"],
)
def test_what_is_no_picture_gets_a_reason(data, reason):
    assert reason in decode_or_explain(DECODE, lambda: data)
