import json

import pytest

from lyn_tf.core.errors import LynError
from lyn_tf.data.records import Example
from lyn_tf.evaluation.metrics.matching import match_results
from lyn_tf.evaluation.metrics.results import Result, read_results

LISTS = [
    {"image": "a.jpg", "captions": ["Un café\u2028noir", "None"], "scores": [-1, -2]},
    {"image": "b.jpg", "captions": ["007"], "scores": [-3]},
]
COCO = [{"image_id": r["image"], "caption": text} for r in LISTS for text in r["captions"]]


def lines(records, **options):
    return "\n".join(json.dumps(record, ensure_ascii=False, **options) for record in records)


def example(name, *aliases):
    return Example(name, "test", ("text",), aliases=aliases)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "text",
    [
        lines(LISTS),
        "\r\n" + lines(LISTS).replace("\n", "\r\n\r\n") + "\r\n",
        lines(LISTS).replace("\n", "\n\ufeff"),
        lines(LISTS, indent=2),
        lines(COCO),
        json.dumps(LISTS),
        json.dumps(COCO, indent=2),
        json.dumps(COCO).replace('"caption"', '"Caption"'),
        json.dumps({"annotations": COCO}, indent=0),
    ],
    ids=range(9),
)
def test_every_layout_reads_the_same(tmp_path, text, encoding):
    path = tmp_path / "results"
    path.write_bytes(text.encode(encoding))
    lists, _ = match_results(read_results(path), [example("a.jpg"), example("b.jpg")])
    assert lists == {record["image"]: record["captions"] for record in LISTS}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "holds no captions"),
        ("[]", "holds no captions"),
        ("image,caption\n", "not JSON"),
        ('["a dog"]', "record 1: .* is not a record"),
        ('[{"image_id": 1}]', 'record 1: a record has no "captions"'),
        ('[{"image_id": null, "caption": "x"}]', "the image is null"),
        ('[{"image_id": 1, "caption": NaN}]', "a caption is NaN"),
        (lines(LISTS) + '\n{"image": "c", "capt', "line 3, column"),
        (json.dumps({"image": "a", "caption": "x" * 10_001}), "over 10,000 characters"),
    ],
    ids=range(9),
)
def test_bad_files_are_named_with_the_place(tmp_path, text, message):
    path = tmp_path / "results.json"
    path.write_text(text, encoding="utf-8")
    with pytest.raises(LynError, match=rf"results\.json.*{message}"):
        read_results(path)


EXAMPLES = [
    example("val/COCO_042.jpg", "42"),
    example("café.png"),
    example("007.jpg"),
    example("x/same.jpg"),
    example("y/same.jpg"),
]


@pytest.mark.parametrize(
    ("image", "name"),
    [
        (42, "val/COCO_042.jpg"),
        (42.0, "val/COCO_042.jpg"),
        ("000042", "val/COCO_042.jpg"),
        ("COCO_042", "val/COCO_042.jpg"),
        ("C:\\photos\\COCO_042.jpg", "val/COCO_042.jpg"),
        ("cafe\u0301.png", "café.png"),
        (7, "007.jpg"),
        ("/photos/y/same.jpg", "y/same.jpg"),
        ("other.jpg", None),
    ],
)
def test_ids(tmp_path, image, name):
    path = tmp_path / "results.json"
    path.write_text(json.dumps([{"image_id": image, "caption": "x"}]))
    lists, unknown = match_results(read_results(path), EXAMPLES)
    assert lists == ({name: ["x"]} if name else {})
    assert len(unknown) == (name is None)


def test_an_ambiguous_id_is_refused():
    with pytest.raises(LynError, match=r"line 4: 'same' could be 'x/same\.jpg' or 'y/same\.jpg'"):
        match_results([Result("same", ("x",), "line 4")], EXAMPLES)


def test_two_lists_for_one_image_are_refused():
    results = [Result("42", ("a", "b"), "line 1"), Result("COCO_042", ("c", "d"), "line 2")]
    with pytest.raises(LynError, match=r"line 2: .* already has a list \(line 1\)"):
        match_results(results, EXAMPLES)
