"""The pictures that TensorBoard shows, drawn with Pillow."""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from lyn_tf.data import Example
from lyn_tf.data.previews import preview

SIDE = 176
_GAP, _LINE = 10, 19
_SHADE = np.array([255, 150, 20])


@dataclass(frozen=True)
class Card:
    """A picture over a heading and some words, each with a shade from 0 to 1."""

    picture: Image.Image
    heading: str
    words: Sequence[tuple[str, float]] = ()


def thumbnail(example: Example, side: int = SIDE) -> Image.Image:
    """Squashed as the encoder sees it. Grey where there is no picture to show."""
    image = preview(example, 2 * side) or Image.new("RGB", (side, side), "lightgrey")
    return image.resize((side, side))


def spotlight(picture: Image.Image, attention: np.ndarray) -> Image.Image:
    """Dims the picture except where `attention`, over a square grid of regions, is high."""
    side = math.isqrt(len(attention))
    grid = attention[: side * side].reshape(side, side) / max(attention.max(), 1e-9)
    light = Image.fromarray((40 + 215 * grid).astype(np.uint8))
    light = light.resize(picture.size, Image.Resampling.BICUBIC)
    return Image.composite(picture, Image.new("RGB", picture.size), light)


def sheet(cards: Sequence[Card], columns: int = 6) -> Image.Image:
    layouts = [_wrap(card.words) for card in cards]
    lines = 1 + max((line + 1 for layout in layouts for line, _ in layout), default=0)
    width, height = SIDE + _GAP, SIDE + _GAP + lines * _LINE
    size = (
        min(columns, len(cards)) * width + _GAP,
        math.ceil(len(cards) / columns) * height + _GAP,
    )
    page = Image.new("RGB", size, "white")
    pen = ImageDraw.Draw(page)
    for place, (card, layout) in enumerate(zip(cards, layouts, strict=True)):
        left, top = _GAP + place % columns * width, _GAP + place // columns * height
        page.paste(card.picture, (left, top))
        pen.text((left, top + SIDE + 2), card.heading, "#335", _font())
        for (word, shade), (line, offset) in zip(card.words, layout, strict=True):
            x, y = left + offset, top + SIDE + 2 + (line + 1) * _LINE
            color = tuple((255 + (_SHADE - 255) * shade).astype(int))
            pen.rectangle((x - 1, y, x + _font().getlength(word) + 1, y + _LINE - 3), color)
            pen.text((x, y), word, "black", _font())
    return page


def sprite(examples: Sequence[Example], side: int = 48) -> Image.Image:
    columns = math.ceil(math.sqrt(len(examples)))
    page = Image.new("RGB", (columns * side, columns * side), "white")
    for place, example in enumerate(examples):
        page.paste(thumbnail(example, side), (place % columns * side, place // columns * side))
    return page


def _wrap(words: Sequence[tuple[str, float]]) -> list[tuple[int, float]]:
    """Each word's line and offset."""
    places, line, offset = [], 0, 0.0
    for word, _ in words:
        width = _font().getlength(word)
        if offset and offset + width > SIDE:
            line, offset = line + 1, 0.0
        places.append((line, offset))
        offset += width + 5
    return places


@functools.cache
def _font() -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    for name in ("DejaVuSans.ttf", "Arial.ttf", "arial.ttf"):  # these cover more scripts
        try:
            return ImageFont.truetype(name, 13)
        except OSError:
            continue
    return ImageFont.load_default(13)
