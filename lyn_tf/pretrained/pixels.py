"""Bytes to pixels. The feature store and the export both use `decode`, so they cannot differ."""

from collections.abc import Callable
from typing import Any

import tensorflow as tf

from lyn_tf.pretrained import headers
from lyn_tf.pretrained.headers import first_bytes, number, split_at
from lyn_tf.pretrained.keys import BICUBIC

# Part of the feature store's key: raise it whenever `decode` or an encoder's pooling changes.

_ORIENTATION_TAG = 0x0112
_EXIF = b"Exif\0\0"
_DECODED_AT_ONCE = 4


@tf.autograph.experimental.do_not_convert  # converting takes seconds, and changes nothing
def decode(
    data: tf.Tensor,
    size: int,
    resizing: str = BICUBIC,
    transcoded: bool = False,
    fast: bool = False,
) -> tf.Tensor:
    """Gives the upright picture on white, squashed to [size, size, 3], as floats from 0 to 255.

    The whole picture is kept, where classifiers crop: a caption may speak of its edges. The file
    must have passed `headers.judge`, or be `transcoded`, which leaves only JPEG and PNG. A large
    JPEG is decoded at no less than twice the size, or if `fast` at no less than the size itself.
    """
    kind = headers.format_of(data)
    decoders = [lambda data: _decode_jpeg(data, size if fast else 2 * size), _decode_png]
    decoders += [] if transcoded else [_decode_still, _decode_gif, _decode_bmp]
    image = tf.switch_case(kind, [lambda read=read: read(data) for read in decoders])

    def resize(part: tf.Tensor) -> tf.Tensor:
        part = tf.ensure_shape(part, [None, None, None])
        return tf.image.resize(part, [size, size], method=resizing, antialias=True)

    image = tf.cond(
        tf.shape(image)[-1] == 4, lambda: _on_white(image, resize), lambda: resize(image)
    )
    image = _upright(tf.clip_by_value(image, 0.0, 255.0), _orientation(data, kind))
    return tf.ensure_shape(image, [size, size, 3])


def decode_each(
    data: tf.Tensor, size: int, resizing: str = BICUBIC, fast: bool = False
) -> tuple[tf.Tensor, tf.Tensor]:
    """Gives pixels [B, size, size, 3], and for each file why it was not decoded, or "".

    A batch with a large picture is decoded one file at a time, which bounds its memory.
    """
    count = tf.size(data)
    places, problems, shares = _surviving(headers.judge, data, tf.range(count), 1)
    told = tf.tensor_scatter_nd_update(tf.fill([count], headers.DAMAGED), places[:, None], problems)
    at_once = tf.where(tf.reduce_max(shares) > 1 / _DECODED_AT_ONCE, 1, _DECODED_AT_ONCE)
    safe = tf.gather(places, tf.where(problems == "")[:, 0])
    places, pixels = _surviving(
        lambda file: [decode(file, size, resizing, fast=fast)], data, safe, at_once
    )
    decoded = tf.scatter_nd(places[:, None], tf.ones_like(places), [count]) > 0
    pixels = tf.scatter_nd(places[:, None], pixels, [count, size, size, 3])
    return pixels, tf.where(~decoded & (told == ""), headers.DAMAGED, told)


def _surviving(work: Callable[..., Any], data: tf.Tensor, places: tf.Tensor, at_once: Any) -> Any:
    """Gives those of `places` whose files `work` did not fail on, and then its results, stacked.

    tf.data is the one place where a graph can go on after an op has failed.
    """
    files = tf.data.Dataset.from_tensor_slices((places, tf.gather(data, places)))
    done = files.map(lambda place, file: (place, *work(file)), tf.cast(at_once, tf.int64))
    zeros = tuple(tf.zeros(spec.shape, spec.dtype) for spec in done.element_spec)
    padded = tf.data.Dataset.from_tensors(zeros).concatenate(done.ignore_errors())  # never empty
    return [part[1:] for part in padded.batch(tf.size(places, tf.int64) + 1).get_single_element()]


def _decode_jpeg(data: tf.Tensor, least: int) -> tf.Tensor:
    """A large photograph is decoded at a half, a quarter or an eighth, which is much quicker."""
    side = tf.reduce_min(tf.io.extract_jpeg_shape(data)[:2])
    halvings = tf.reduce_sum(tf.cast(side >= [2 * least, 4 * least, 8 * least], tf.int32))
    branches = [
        lambda ratio=ratio: tf.io.decode_jpeg(data, 3, ratio, dct_method="INTEGER_ACCURATE")
        for ratio in (1, 2, 4, 8)
    ]
    return tf.switch_case(halvings, branches)


def _decode_png(data: tf.Tensor) -> tf.Tensor:
    """Alpha is asked for only if it is there: TensorFlow makes up a wrong one at under 8 bits."""
    color_type = tf.io.decode_raw(data, tf.uint8, fixed_length=26)[25]
    header = split_at(data, b"IDAT")[0]
    return tf.cond(
        (color_type >= 4) | (tf.size(split_at(header, b"tRNS")) > 1),
        lambda: tf.io.decode_png(data, channels=4),
        lambda: tf.io.decode_png(data, channels=3),
    )


def _decode_still(data: tf.Tensor) -> tf.Tensor:
    return tf.io.decode_image(data, expand_animations=False)


def _decode_gif(data: tf.Tensor) -> tf.Tensor:
    """TensorFlow would unpack every frame and paint transparency black, so the file is remade."""
    start, end, transparent = headers.first_gif_frame(data)
    shared = headers.color_table_bytes(first_bytes(data, 11)[10])
    frame = tf.strings.substr(data, start, end - start)
    own = headers.color_table_bytes(first_bytes(frame, 10)[9])
    still = tf.strings.substr(data, 0, 13 + shared) + frame + b";"
    at = tf.where(own > 0, 23 + shared, 13) + 3 * transparent

    def whitened() -> tf.Tensor:
        return tf.strings.substr(still, 0, at) + b"\xff" * 3 + tf.strings.substr(still, at + 3, -1)

    is_clear = (transparent >= 0) & (3 * transparent < tf.where(own > 0, own, shared))
    return _decode_still(tf.cond(is_clear, whitened, lambda: still))


def _decode_bmp(data: tf.Tensor) -> tf.Tensor:
    """TensorFlow ignores the palette, and takes an unused fourth byte for alpha."""
    head, image = first_bytes(data, 70), _decode_still(data)
    length = tf.cast(number(head[14:18]), tf.int32)

    def colored() -> tf.Tensor:
        table = tf.io.decode_raw(tf.strings.substr(data, 14 + length, 1024), "uint8", True, 1024)
        return tf.gather(tf.reshape(table, [256, 4])[:, 2::-1], tf.cast(image[..., 0], tf.int32))

    has_alpha = (head[30] == 3) & (length >= 56) & (head[69] > 0)
    return tf.cond(head[28] == 8, colored, lambda: image[..., : tf.where(has_alpha, 4, 3)])


def _on_white(image: tf.Tensor, resize: Callable[[tf.Tensor], tf.Tensor]) -> tf.Tensor:
    """Works on one color after another, since a large picture's floats take much memory."""
    alpha, colors = tf.cast(image[..., 3:], tf.float32) / 255, list[tf.Tensor]()
    white = 255 * (1 - alpha)
    for channel in range(3):
        with tf.control_dependencies(colors):
            color = tf.cast(image[..., channel : channel + 1], tf.float32)
        colors.append(resize(color * alpha + white))
    return tf.concat(colors, -1)


def _orientation(data: tf.Tensor, kind: tf.Tensor) -> tf.Tensor:
    """The EXIF orientation, 1 to 8. EXIF is a TIFF directory that follows a marker."""
    parts = split_at(data, tf.gather([_EXIF, b"eXIf", b"EXIF"], tf.minimum(kind, headers.WEBP)))

    def read() -> tf.Tensor:
        raw = tf.cast(first_bytes(parts[1], 65536), tf.int32)
        # A WebP's chunk begins with its size, and some writers add a JPEG's marker.
        skipped = tf.where(tf.reduce_all(raw[4:10] == list(_EXIF)), 10, 4)
        raw = raw[tf.where(kind == headers.WEBP, skipped, 0) :]
        little = raw[0] == ord("I")

        def short(at: tf.Tensor) -> tf.Tensor:
            at = tf.clip_by_value(at, 0, tf.size(raw) - 2)
            first, second = tf.gather(raw, at), tf.gather(raw, at + 1)
            return tf.where(little, first + 256 * second, 256 * first + second)

        directory = short(tf.where(little, 4, 6))
        entries = directory + 2 + 12 * tf.range(short(directory))
        found = tf.where(short(entries) == _ORIENTATION_TAG, short(entries + 8), 1)
        value = tf.reduce_max(tf.concat([[1], found], 0))
        return tf.where((short(tf.constant(2)) == 42) & (value <= 8), value, 1)

    return tf.cond((tf.size(parts) > 1) & (kind <= headers.WEBP), read, lambda: tf.constant(1))


def _upright(image: tf.Tensor, orientation: tf.Tensor) -> tf.Tensor:
    def turn() -> tf.Tensor:
        turned = tf.cond(orientation > 4, lambda: tf.transpose(image, [1, 0, 2]), lambda: image)
        mirror = (orientation - 1) % 4  # none, left to right, both ways, top to bottom
        axes = tf.where([mirror >= 2, (mirror == 1) | (mirror == 2)])[:, 0]
        return tf.reverse(turned, axes)

    return tf.cond(orientation > 1, turn, lambda: image)
