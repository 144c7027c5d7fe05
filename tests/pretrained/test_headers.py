"""What the export lets through to TensorFlow's decoders, and what they make of it."""

import io
import struct

import numpy as np
import pytest
import tensorflow as tf
from PIL import Image, ImageOps
from serving.mutations import animated, mutated, picture, saved, sound_files, with_checksums

from lyn_tf.pretrained import headers
from lyn_tf.pretrained.headers import DAMAGED, TOO_LARGE, UNKNOWN, UNSUPPORTED
from lyn_tf.pretrained.pixels import decode_each

SIZE = 16
DECODE = tf.function(lambda data: decode_each(data, SIZE), [tf.TensorSpec([None], tf.string)])


def problem_of(data):
    return DECODE([data])[1].numpy()[0].decode()


def assert_as_pillow_shows(files):
    pixels, problems = DECODE(files)
    for number, data in enumerate(files):
        shown = ImageOps.exif_transpose(Image.open(io.BytesIO(data))).convert("RGBA")
        shown = Image.alpha_composite(Image.new("RGBA", shown.size, "white"), shown).convert("RGB")
        expected = np.asarray(shown.resize((SIZE, SIZE), Image.Resampling.BICUBIC))
        assert problems[number] == "" and np.abs(pixels[number] - expected).mean() < 2, number


def test_every_kind_that_is_taken_looks_as_in_pillow():
    refused = [saved(picture().convert("1"), "BMP"), animated("WEBP")]
    assert [problem_of(data) for data in refused] == [UNSUPPORTED] * 2
    files = [data for data in sound_files() if data not in refused]
    # Pillow clips 16 bits. test_pixels.py has those.
    assert_as_pillow_shows([data for data in files if Image.open(io.BytesIO(data)).mode != "I;16"])


@pytest.mark.parametrize("endian", "<>")
def test_exif_is_found_wherever_it_lies(endian):
    exif = Image.Exif()
    exif.endian, exif[0x0112] = endian, 6
    jpeg, png, webp = (saved(picture(), kind, exif=exif) for kind in ("JPEG", "PNG", "WEBP"))
    xmp = b"http://ns.adobe.com/xap/1.0/\0<x/>"
    after_xmp = jpeg[:2] + b"\xff\xe1" + struct.pack(">H", len(xmp) + 2) + xmp + jpeg[2:]
    start, end = png.index(b"eXIf") - 4, png.index(b"IDAT") - 4
    after_pixels = png[:start] + png[end:-12] + png[start:end] + png[-12:]
    marked = exif.tobytes()  # it begins with a JPEG's marker
    body = webp[8 : webp.index(b"EXIF") + 4] + struct.pack("<I", len(marked)) + marked
    assert_as_pillow_shows([after_xmp, after_pixels, b"RIFF" + struct.pack("<I", len(body)) + body])


def claiming(width, height):
    """Files of each format whose headers name this size."""

    def changed(data, at, new):
        return with_checksums(data[:at] + new + data[at + len(new) :])

    jpeg, png, gif, bmp, webp = (saved(picture(), k) for k in ("JPEG", "PNG", "GIF", "BMP", "WEBP"))
    short, frame = struct.pack("<HH", width, height), gif.index(b",\0\0\0\0")
    lossless, extended = (saved(picture(), "WEBP", **o) for o in ({"lossless": 1}, {"xmp": b"x"}))
    return [
        changed(jpeg, jpeg.index(b"\xff\xc0") + 5, struct.pack(">HH", height, width)),
        changed(png, 16, struct.pack(">II", width, height)),
        changed(gif, 6, short),
        changed(gif, frame + 5, short),
        changed(bmp, 18, struct.pack("<ii", width, -height)),
        changed(webp, 26, short),
        changed(lossless, 21, struct.pack("<I", width - 1 | height - 1 << 14)),
        changed(extended, 24, b"".join((n - 1).to_bytes(3, "little") for n in (width, height))),
    ]


def test_the_size_is_read_from_each_header():
    judge = tf.function(headers.judge)
    shares = [judge(tf.constant(data))[1].numpy() for data in claiming(5_000, 4_000)]
    assert shares == pytest.approx([2 / 7] + [0.8] * 7)
    assert [problem_of(data) for data in claiming(16_000, 9_000)] == [TOO_LARGE] * 8
    assert problem_of(saved(Image.new("1", (70_000, 1)), "PNG")) == TOO_LARGE


def test_small_files_that_would_unpack_for_long_are_refused():
    png, jpeg = saved(picture(), "PNG"), claiming(8_000, 8_000)[0]
    texts = with_checksums(png[:33] + b"\0\0\0\0zTXt...." * 40 + png[33:])
    assert problem_of(texts) == problem_of(jpeg + b"\xff\xda" * 100) == UNSUPPORTED


def test_what_is_no_picture_gets_its_reason():
    files = [b"", b"<html>", saved(picture(), "TIFF"), b"RIFF....WAVEfmt ", b"GIF89a", b"BM"]
    assert [problem_of(data) for data in files] == [UNKNOWN] * 3 + [DAMAGED] * 3


@pytest.mark.filterwarnings("ignore")
def test_a_mutated_header_never_lets_through_more_than_it_counted():
    """Pillow's reading of the same header is the reference."""
    judge, passed = tf.function(headers.judge, [tf.TensorSpec([], tf.string)]), 0
    for data in mutated(1500, seed=1):
        try:
            problem, share = judge(data)
            image = Image.open(io.BytesIO(data))
        except (tf.errors.InvalidArgumentError, OSError, ValueError, Image.DecompressionBombError):
            continue
        if problem == "":
            limit = headers.MAX_JPEG_PIXELS if image.format == "JPEG" else headers.MAX_PIXELS
            assert image.width * image.height <= round(float(share) * limit) <= limit
            assert image.format != "WEBP" or not image.is_animated
            passed += 1
    assert passed > 200
