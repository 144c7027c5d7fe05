"""Copies and bursts share a group, and other pictures do not."""

import dataclasses
import hashlib
import io

import numpy as np
import pytest
from PIL import Image, ImageEnhance

from lyn_tf.data import Example
from lyn_tf.data.scenes import scene
from lyn_tf.methods import bursts, likeness
from lyn_tf.methods.bursts import burst_groups
from lyn_tf.pretrained import color_edges

WIDTH = 64


def texture(seed, across=12):
    cells = np.random.default_rng(seed).integers(0, 200, (12, across, 3), np.uint8)
    return Image.fromarray(cells).resize((16 * across, 160), Image.Resampling.BICUBIC)


def example(name, picture):
    picture.save(file := io.BytesIO(), "JPEG", quality=70)
    content = hashlib.sha256(file.getvalue()).digest()
    return Example(name, "train", (), file.getvalue, content=content)


def features(*subjects):
    """Vectors that are near where the subjects are equal."""
    rng = np.random.default_rng(0)
    centers = rng.normal(size=(max(subjects) + 1, WIDTH))
    return centers[list(subjects)] + rng.normal(0, 0.05, (len(subjects), WIDTH))


def frame(seed, number):
    """The camera shakes and zooms, the light changes, and a small subject walks by."""
    rng, picture = np.random.default_rng(number), texture(seed)
    picture.paste(texture(99).resize((30, 40)), (60 + number, 60))
    left, top, right, bottom = rng.uniform(0, 10, 4)
    picture = picture.crop((left, top, 192 - right, 160 - bottom))
    return ImageEnhance.Brightness(picture).enhance(rng.uniform(0.8, 1.2))


def same_partition(groups, truth):
    return len(set(groups)) == len(set(truth)) == len(set(zip(groups, truth, strict=True)))


def test_a_long_burst_in_two_sizes_is_one_group_in_any_order():
    pictures = [frame(0, n).reduce(by) for by in (1, 2) for n in range(30)]
    pictures += [texture(seed) for seed in range(1, 101)]
    examples = [example(f"p{n}", picture) for n, picture in enumerate(pictures)]
    truth = [0] * 60 + list(range(1, 101))
    vectors = features(*truth)
    vectors[30:60] += 0.2 * vectors[-1]  # the small frames are nearest to each other
    groups = burst_groups(examples, vectors, "auto")
    assert same_partition(groups, truth)
    order = np.random.default_rng(0).permutation(len(examples))
    assert (
        burst_groups([examples[n] for n in order], vectors[order], "auto") == groups[order]
    ).all()


def test_near_features_are_not_enough_and_far_ones_are_not_decoded():
    def never():
        raise AssertionError("decoded")

    examples = [example(f"p{seed}", texture(seed)) for seed in range(6)]
    examples[3:] = [dataclasses.replace(each, image=never) for each in examples[3:]]
    assert len(set(burst_groups(examples, features(0, 0, 0, 1, 2, 3), "exact"))) == 6


def test_drawings_join_their_resized_copies_and_not_their_like():
    scenes = (scene(str(number)) for number in range(4000))
    alike = [s for s in scenes if str(s.first) == "a red circle" and s.second.color == "blue"]
    pictures = [Image.open(io.BytesIO(each.draw())) for each in alike]
    pictures += [picture.resize((side, side)) for side in (64, 200) for picture in pictures[:5]]
    pixels = np.stack([picture.resize((color_edges.SIZE,) * 2) for picture in pictures])
    vectors = color_edges.encode(pixels.astype(np.float32)).numpy()[:, 0]
    vectors = np.vstack([vectors, -vectors])  # as among other scenes, these have much in common
    examples = [example(f"p{n}", picture) for n, picture in enumerate(pictures)]
    examples += [example(f"t{n}", texture(n)) for n in range(len(pictures))]
    groups = burst_groups(examples, vectors, "exact")[: len(pictures)]
    assert same_partition(groups, [*range(len(alike)), *range(5), *range(5)])


def test_a_slow_pan_is_cut_into_groups_even_with_few_outlines_in_memory(monkeypatch):
    monkeypatch.setattr(bursts, "LARGEST", 10)
    monkeypatch.setattr(likeness, "_KEPT", 4)
    view = texture(0, across=30)
    examples = [example(f"p{n}", view.crop((4 * n, 0, 4 * n + 192, 160))) for n in range(60)]
    angles = np.linspace(0, 5, 60)
    sizes = np.bincount(burst_groups(examples, np.c_[np.cos(angles), np.sin(angles)], "exact"))
    assert sizes.max() <= 10 and len(sizes) < 15


@pytest.mark.parametrize("image", [None, lambda: b"damaged"], ids=["features", "damaged"])
def test_without_pixels_only_identical_examples_join(image):
    contents = [b"a", b"b", b"a", b"c", b"", b""]
    examples = [Example(f"p{n}", "train", (), image, content=c) for n, c in enumerate(contents)]
    groups = burst_groups(examples, features(0, 0, 0, 1, 2, 3), "auto")
    assert same_partition(groups, [0, 1, 0, 2, 3, 4])


@pytest.mark.parametrize("count", [0, 1])
def test_no_picture_or_one(count):
    examples = [example("p", texture(0))][:count]
    assert burst_groups(examples, np.ones((count, WIDTH)), "auto").tolist() == [0] * count
