"""Reads an image file's header inside the graph, to tell whether TensorFlow may decode it.

TensorFlow's decoders set no limit on the pixels, and an animated WebP corrupts their memory.
"""

from typing import NamedTuple

import tensorflow as tf

JPEG, PNG, WEBP, GIF, BMP, OTHER = range(6)
MAX_JPEG_PIXELS = 70_000_000  # it is decoded at a fraction of its size
MAX_PIXELS = 25_000_000
MAX_SIDE = 65_535  # resizing takes memory by the width, however low the picture is

DAMAGED = "the file is damaged or cut short"
UNKNOWN = "the file is not a JPEG, PNG, WebP, GIF or BMP image"
UNSUPPORTED = "the file is an animated WebP or an unusual kind of its format; convert it to PNG"
TOO_LARGE = (
    f"the file has over {MAX_PIXELS:,} pixels ({MAX_JPEG_PIXELS:,} for a JPEG), "
    f"or a side of over {MAX_SIDE:,}; scale it down"
)

_SIGNATURES = (b"\xff\xd8\xff", b"\x89PNG\r\n\x1a\n", b"RIFF", b"GIF8", b"BM")
_HEAD = 34  # bytes
_MOST_GIF_BLOCKS = 50_000  # of up to 255 bytes
_MOST_PNG_TEXTS = 32  # each may unpack to 8 MB
_MOST_JPEG_SCANS = 64  # at the limit of pixels, since each passes over the whole picture


class Header(NamedTuple):
    width: tf.Tensor
    height: tf.Tensor
    supported: tf.Tensor


class GifFrame(NamedTuple):
    start: tf.Tensor  # of its descriptor
    end: tf.Tensor
    transparent: tf.Tensor  # the color's index, or -1


def format_of(data: tf.Tensor) -> tf.Tensor:
    matches = [tf.strings.substr(data, 0, len(start)) == start for start in _SIGNATURES]
    return tf.argmax(tf.cast([*matches, True], tf.int32), output_type=tf.int32)


@tf.autograph.experimental.do_not_convert
def judge(data: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Gives why the file must not be decoded, or "", and its pixels as a share of the limit.

    It fails with InvalidArgumentError on some damaged files.
    """
    kind, head = format_of(data), first_bytes(data, _HEAD)
    readers = [_jpeg, _png, _webp, _gif, _bmp, _other]
    width, height, supported = tf.switch_case(
        kind, [lambda read=read: read(data, head) for read in readers]
    )
    area = tf.cast(width, tf.float64) * tf.cast(height, tf.float64)
    share = area / tf.cast(tf.where(kind == JPEG, MAX_JPEG_PIXELS, MAX_PIXELS), tf.float64)
    problem = tf.where(supported, "", UNSUPPORTED)
    problem = tf.where((share > 1) | (tf.maximum(width, height) > MAX_SIDE), TOO_LARGE, problem)
    problem = tf.where(area > 0, problem, DAMAGED)
    return tf.where(kind == OTHER, UNKNOWN, problem), share


def first_bytes(data: tf.Tensor, count: int) -> tf.Tensor:
    """Gives them as numbers, with zeros where the file is shorter."""
    return tf.cast(tf.io.decode_raw(data, tf.uint8, fixed_length=count), tf.int64)


def number(digits: tf.Tensor) -> tf.Tensor:
    """Reads bytes as one number, the least significant first."""
    return tf.reduce_sum(digits * [256**place for place in range(digits.shape[0])])


def split_at(data: tf.Tensor, marker: tf.Tensor | bytes, most: int = 1) -> tf.Tensor:
    return tf.raw_ops.StringSplitV2(input=[data], sep=marker, maxsplit=most).values


def color_table_bytes(flags: tf.Tensor) -> tf.Tensor:
    """Gives the length of the table that follows a GIF's header or a frame's descriptor."""
    flags = tf.cast(flags, tf.int32)
    return tf.where(flags >= 128, 3 * 2 ** (flags % 8 + 1), 0)


def first_gif_frame(data: tf.Tensor) -> GifFrame:
    """Walks the blocks of a GIF to the end of its first frame. It fails if the file ends first."""
    raw = tf.io.decode_raw(data, tf.uint8)

    def byte(at: tf.Tensor) -> tf.Tensor:
        return tf.cast(raw[at], tf.int32)

    def step(at: tf.Tensor, start: tf.Tensor, transparent: tf.Tensor) -> tuple[tf.Tensor, ...]:
        """`at` is a block's length. After an empty block comes an extension or the frame."""

        def next_part() -> tuple[tf.Tensor, ...]:
            is_frame = byte(at + 1) != ord("!")
            is_clear = ~is_frame & (byte(at + 2) == 0xF9) & (byte(at + 4) % 2 == 1)
            return (
                at + tf.where(is_frame, 12 + color_table_bytes(byte(at + 10)), 3),
                tf.where(is_frame, at + 1, 0),
                tf.where(is_clear, byte(at + 7), transparent),
            )

        is_block = (at >= first) & (byte(at) > 0)
        return tf.cond(is_block, lambda: (at + byte(at) + 1, start, transparent), next_part)

    first = 13 + color_table_bytes(byte(10))
    at, start, transparent = tf.while_loop(
        lambda at, start, _: (start == 0) | (byte(at) > 0),
        step,
        (first - 1, 0, -1),
        maximum_iterations=_MOST_GIF_BLOCKS,
    )
    return GifFrame(start, at + 1, transparent)


def _jpeg(data: tf.Tensor, head: tf.Tensor) -> Header:
    height, width, _ = tf.unstack(tf.io.extract_jpeg_shape(data, tf.int64), 3)
    scans = tf.size(split_at(data, b"\xff\xda", 100_000), tf.int64) - 1
    return Header(width, height, scans * width * height <= _MOST_JPEG_SCANS * MAX_JPEG_PIXELS)


def _png(data: tf.Tensor, head: tf.Tensor) -> Header:
    texts = sum(tf.size(split_at(data, name, 100)) - 1 for name in (b"zTXt", b"iTXt", b"iCCP"))
    width = tf.where(_has(head, 12, b"IHDR"), number(head[19:15:-1]), 0)
    return Header(width, number(head[23:19:-1]), texts <= _MOST_PNG_TEXTS)


def _webp(data: tf.Tensor, head: tf.Tensor) -> Header:
    packed = number(head[21:25])
    sizes = {
        b"WEBPVP8 ": [number(head[26:28]) % 2**14, number(head[28:30]) % 2**14],
        b"WEBPVP8L": [packed % 2**14 + 1, packed // 2**14 % 2**14 + 1],
        b"WEBPVP8X": [number(head[24:27]) + 1, number(head[27:30]) + 1],
    }
    size = tf.add_n([tf.where(_has(head, 8, key), tf.stack(own), 0) for key, own in sizes.items()])
    animated = _has(head, 8, b"WEBPVP8X") & (head[20] // 2 % 2 == 1)
    return Header(size[0], size[1], ~animated)


def _gif(data: tf.Tensor, head: tf.Tensor) -> Header:
    """A frame may be larger than the screen that the header names."""
    frame = first_gif_frame(data)
    own = first_bytes(tf.strings.substr(data, frame.start, 9), 9)
    width = tf.maximum(number(head[6:8]), number(own[1:3]) + number(own[5:7]))
    height = tf.maximum(number(head[8:10]), number(own[3:5]) + number(own[7:9]))
    is_whole = tf.strings.substr(data, frame.end - 1, 1) == b"\0"
    return Header(tf.where(own[0] == ord(","), width, 0), height, is_whole)


def _bmp(data: tf.Tensor, head: tf.Tensor) -> Header:
    """TensorFlow takes every file for an uncompressed one. A negative height means top down."""
    height, bits, compression = number(head[22:26]), number(head[28:30]), number(head[30:34])
    plain = (compression == 0) & ((bits == 8) | (bits == 24) | (bits == 32))
    masks = first_bytes(data, 66)[54:]
    masked = (compression == 3) & (bits == 32) & _has(masks, 0, b"\0\0\xff\0\0\xff\0\0\xff\0\0\0")
    supported = (number(head[14:18]) >= 40) & (plain | masked)
    return Header(number(head[18:22]), tf.minimum(height, 2**32 - height), supported)


def _other(data: tf.Tensor, head: tf.Tensor) -> Header:
    return Header(head[0], head[0], tf.constant(False))


def _has(head: tf.Tensor, at: int, text: bytes) -> tf.Tensor:
    return tf.reduce_all(head[at : at + len(text)] == list(text))
