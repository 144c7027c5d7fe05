"""Detections in COCO's results format and in Midge's YAML, as people save them."""

import json
from pathlib import Path

import pytest
from pycocotools.mask import iou

from lyn_tf.baselines.grammar.detection_files import COCO_CATEGORIES, Detections
from lyn_tf.baselines.grammar.scene import share_inside
from lyn_tf.core.errors import LynError
from lyn_tf.data import Example

YAML = """\
- id: 2+3
  type: 1
  label: dog
  score: -0.5
  post_id: street.txt
  bbox: (10.0, 20.0, 30.0, 40.0)
  attrs: {'brown': 0.75, 'gray': '3e-06'}
- id: 1
  type: 1
  label: dining table
  score: 1.25
  post_id: street.txt
  bbox: [0, 50, 100, 50]
  preps: {'2+3,1': 'by'}
"""
COCO = [
    {"image_id": 139, "category_id": 18, "bbox": [10, 20, 30, 40], "score": 0.6},
    {"image_id": 139, "category_id": 67, "bbox": [0, 50, 100, 50], "score": 0.9},
    {"image_id": 139, "category_id": 1, "bbox": [0, 0, 5, 5], "score": 0.1},
]
OBJECTS = [("dining table", (0, 50, 100, 100)), ("dog", (10, 20, 40, 60))]


def read(data, name="found.txt", **options):
    data = data if isinstance(data, str | bytes) else json.dumps(data)
    Path(name).write_bytes(data.encode() if isinstance(data, str) else data)
    return Detections(Path(name), **options)


def objects(found, name, *aliases):
    scene = found.scene_of(Example(name, "", (), aliases=aliases))
    return [(each.label, each.box) for each in scene.objects]


def test_yaml_by_hand():
    scene = read(YAML).scenes["street"]
    table, dog = scene.objects
    assert (dog.id, dog.score, table.score) == ("2+3", -0.5, 1.25)
    assert [(each.label, each.score) for each in dog.attributes] == [
        ("brown", 0.75),
        ("gray", 3e-6),
    ]
    assert scene.relations == {("2+3", "1"): "by", ("1", "2+3"): "below"}
    assert objects(read(YAML, threshold=0), "street.jpg") == OBJECTS[:1]


@pytest.mark.parametrize(
    "data",
    [
        YAML.replace("\n", "\r\n").encode("utf-8-sig"),
        YAML.encode("utf-16"),
        YAML.upper().replace("STREET", "street"),
        "# Found today\n---\n" + YAML.replace("\n", " \n\n").replace("dining ", "Dining_"),
        YAML.replace("  post_id: street.txt\n", ""),
    ],
    ids=["Windows", "UTF-16", "capitals", "spaced", "named by the file"],
)
def test_yaml_however_it_is_saved(data):
    Path("folder").mkdir()
    Path("folder/.hidden.txt").write_bytes(b"\0")
    read(data, "folder/street.YML")
    assert objects(Detections(Path("folder")), "photos/street.jpg") == OBJECTS


@pytest.mark.parametrize(
    "data",
    [
        COCO,
        [{key.upper(): str(value) for key, value in each.items()} for each in COCO],
        [each | {"image_id": 139.0, "category_id": float(each["category_id"])} for each in COCO],
        [
            each | {"category_id": 0, "label": COCO_CATEGORIES[str(each["category_id"])]}
            for each in COCO
        ],
        {
            "images": [{"id": 5, "file_name": "val/139.png"}],
            "categories": [
                {"id": n, "name": x} for n, x in enumerate(("Dog", "dining_table", "x"))
            ],
            "annotations": [e | {"image_id": 5, "category_id": n} for n, e in enumerate(COCO)],
        },
    ],
    ids=["plain", "text", "floats", "labels", "whole"],
)
def test_cocos_format(data):
    found = read(data)
    for name in ("000000000139.jpg", "val2014/COCO_val2014_000000000139.jpg"):
        assert objects(found, name) == OBJECTS
    assert objects(found, "cat.jpg", "139") == OBJECTS
    assert objects(found, "1139.jpg") == objects(found, "photo_139.jpg") == []
    assert len(objects(read(data, threshold=0.05), "139")) == 3


def test_cocos_categories_and_boxes():
    assert len(COCO_CATEGORIES) == 80
    some = {"13": "stop sign", "27": "backpack", "44": "bottle", "72": "tv", "90": "toothbrush"}
    assert some.items() <= COCO_CATEGORIES.items()
    table, dog = read(COCO).scenes["139"].objects
    assert share_inside(dog.box, table.box) == iou([COCO[0]["bbox"]], [COCO[1]["bbox"]], [1])[0, 0]
    assert len(read(COCO[:1] * 100).scenes["139"].objects) == 12


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ("", "holds no detections"),
        ("[]", "holds no detections"),
        ("A dog.", "is not a list of records"),
        ({"images": []}, "is not a list of records"),
        ([[1, 2]], r"record 1: \[1, 2\] has no names"),
        (json.dumps(COCO)[:-9], "not valid JSON"),
        ([{"image_id": 1, "caption": "A dog."}], 'record 1: the record has no "label"'),
        ([COCO[0] | {"category_id": 0}], "no category has the id '0'; use COCO's ids"),
        ([COCO[0], COCO[1] | {"score": 90}], "record 2: the score is 90"),
        ([COCO[0] | {"score": "0,9"}], "score has '0,9'; give a number"),
        ([COCO[0] | {"score": float("nan")}], "score has nan"),
        ([COCO[0] | {"bbox": [1, 2, -3, 4]}], r"give \[left, top, width, height\]"),
        ([COCO[0] | {"label": "x" * 101}], "1 to 100 characters"),
        ([COCO[0] | {"label": "dog\0"}], "no control codes"),
        (YAML.replace("  score: 1.25", " score: 1.25"), "line 11: neither JSON nor valid YAML"),
        (YAML.replace("0.75", "75"), "record 1: 'brown' scores 75"),
        (YAML.replace("'by'", "'near'"), "record 2: cannot read the relation"),
        (YAML.replace("2+3,1", "2,1"), "record 2: cannot read the relation '2,1'"),
        (YAML.replace("id: 1", "id: 2+3"), "have one id"),
        ("- " * 5000, "neither JSON nor valid YAML"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_a_mistake_is_named(data, message):
    with pytest.raises(LynError, match=rf"^found\.txt.*{message}"):
        read(data)


def test_an_image_in_two_files():
    read(YAML, "a.txt"), read(YAML, "b.txt")
    with pytest.raises(LynError, match=r"b\.txt: an earlier file also has the image 'street'"):
        Detections(Path())


@pytest.mark.slow
def test_midges_own_files(real_data):
    scenes = Detections(real_data / "midge" / "detections").scenes.values()
    labels = [each.label for scene in scenes for each in scene.objects]
    assert (len(scenes), len(labels), len(set(labels))) == (95, 245, 26)
