from collections import Counter

import pytest

from lyn_tf.data import SPLITS
from lyn_tf.data.reading import Reading
from lyn_tf.data.sources import read


@pytest.mark.parametrize(
    ("path", "flags", "counts"),
    [
        ("flickr8k", {}, [6000, 1000, 1000]),
        ("coco_mini", {}, [80, 79, 0]),
        ("vqg", {"allow_missing": True, "task": "question"}, [257, 125, 123]),
        ("corel5k", {}, [4102, 398, 499]),
        ("cub", {"allow_missing": True}, [1340, 160, 1389]),
    ],
)
def test_images_in_each_split(real_data, path, flags, counts):
    dataset = read(real_data / path, Reading(**flags))
    assert [len(dataset.split(split)) for split in SPLITS] == counts


def test_flickr8k_reports_what_it_leaves_out(real_data):
    reasons = Counter(item.reason for item in read(real_data / "flickr8k").skipped)
    assert reasons == {"in no split": 91, "image not found": 1}


def test_awa_without_images_shows_its_classes(real_data):
    dataset = read(real_data / "annotations/awa", need_images=False)
    tags = {tag for example in dataset.examples for tag in example.annotations}
    assert (len(dataset.examples), len(dataset.split("test")), len(tags)) == (50, 10, 85)


def test_pascal_has_fifty_references_for_each_image(real_data):
    dataset = read(real_data / "annotations/pascal50S.mat", need_images=False)
    assert Counter(len(example.annotations) for example in dataset.examples) == {50: 1000}


@pytest.mark.parametrize(
    ("file", "count"),
    [("flickr8k_kaggle_captions.txt", 8091), ("karpathy_flickr8k_excerpt.json", 1807)],
)
def test_flickr8k_has_the_same_text_in_each_form(real_data, file, count):
    tokens = {e.name: e.annotations for e in read(real_data / "flickr8k").examples}
    images = Reading(images=str(real_data / "flickr8k/images"))
    other = {e.name: e.annotations for e in read(real_data / "annotations" / file, images).examples}
    shared = tokens.keys() & other.keys()
    assert (len(other), len(shared)) == (count, min(count, 8000))
    assert [name for name in shared if tokens[name] != other[name]] == []
