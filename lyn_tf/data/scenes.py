"""The built-in set: drawn scenes of two colored shapes, whose true captions and tags are known."""

import io
import random
from dataclasses import dataclass

from lyn_tf.data.records import Dataset, Example
from lyn_tf.data.tasks import CAPTIONS, TASKS

SIZES = {"train": 2000, "val": 200, "test": 200}
REFERENCES = 5
COLORS = {
    "red": (230, 25, 25),
    "green": (25, 215, 25),
    "blue": (25, 25, 230),
    "yellow": (245, 230, 20),
    "black": (20, 20, 20),
}
SHAPES = ("circle", "square", "triangle")
_SIDE = 128


@dataclass(frozen=True)
class Shape:
    color: str
    kind: str
    x: float
    y: float
    radius: float

    def __str__(self) -> str:
        return f"a {self.color} {self.kind}"


@dataclass(frozen=True)
class Scene:
    """`first` is to the left of `second`, or above it if they are `stacked`."""

    first: Shape
    second: Shape
    stacked: bool

    def captions(self) -> list[str]:
        """Every true caption that the set's grammar has."""
        if self.stacked:
            before, after = ("above", "over"), ("below", "under")
        else:
            before, after = ("left of", "to the left of"), ("right of", "to the right of")
        phrases = [
            f"{one} {relation} {other}"
            for one, other, relations in (
                (self.first, self.second, before),
                (self.second, self.first, after),
            )
            for relation in (*relations, "and")
        ]
        return [f"{phrase.capitalize()}." for phrase in phrases]

    def tags(self) -> list[str]:
        """Every true tag: the colors, the shapes, each colored shape, and how they lie."""
        shapes = (self.first, self.second)
        tags = [tag for s in shapes for tag in (s.color, s.kind, f"{s.color} {s.kind}")]
        return [*dict.fromkeys(tags), "stacked" if self.stacked else "side by side"]

    def draw(self) -> bytes:
        from PIL import Image, ImageDraw

        image = Image.new("RGB", (_SIDE, _SIDE), "white")
        pen = ImageDraw.Draw(image)
        for shape in (self.first, self.second):
            x, y, radius = (_SIDE * value for value in (shape.x, shape.y, shape.radius))
            color = COLORS[shape.color]
            if shape.kind == "circle":
                pen.circle((x, y), radius, color)
            elif shape.kind == "square":
                pen.regular_polygon((x, y, radius * 1.2), 4, fill=color)
            else:
                pen.regular_polygon((x, y, radius * 1.2), 3, fill=color)
        buffer = io.BytesIO()
        image.save(buffer, "PNG", compress_level=1)
        return buffer.getvalue()


def scene(name: str) -> Scene:
    """The scene behind an image of the set. Any other name gives a new one."""
    rng = random.Random(name)
    stacked = rng.random() < 0.5
    across = rng.uniform(0.3, 0.7)
    shapes = []
    for color, along in zip(rng.sample(list(COLORS), 2), (0.26, 0.74), strict=True):
        place = (along + rng.uniform(-0.04, 0.04), across + rng.uniform(-0.04, 0.04))
        x, y = reversed(place) if stacked else place
        shapes.append(Shape(color, rng.choice(SHAPES), x, y, rng.uniform(0.11, 0.16)))
    return Scene(shapes[0], shapes[1], stacked)


def dataset(task: str = CAPTIONS.name) -> Dataset:
    """A training scene has one true caption and any other five, or each has all its tags."""
    examples = []
    for split, count in sorted(SIZES.items()):
        for number in range(count):
            name = f"{split}-{number:04}.png"
            drawn = scene(name)
            shown = 1 if split == "train" else REFERENCES
            captions = random.Random(f"{name} captions").sample(drawn.captions(), shown)
            texts = drawn.tags() if TASKS[task].is_tagging else captions
            examples.append(Example(name, split, tuple(texts), drawn.draw))
    return Dataset("builtin", "built-in scenes", tuple(examples))
