import base64
import csv
import io
import json

import pytest

from lyn_tf.core.errors import LynError


def table(*rows):
    csv.writer(out := io.StringIO()).writerows(rows)
    return out.getvalue()


def result(control, **value):
    return {"from_name": control, "to_name": "image", "value": value}


def test_label_studio_json(write, pictures, labels):
    pictures("images/a b.jpg", "images/shore/c.jpg")
    work = [
        result("about", text=["A heron."]),
        result("about", text=["its beak"], x=1, y=2),
        result("topic", choices=["bird, large"]),
        result("tree", taxonomy=[["Places", "Marsh"]]),
        result("box", rectanglelabels=["beak"], x=1, y=2),
    ]
    other = [result("about", text=["A shoe."]), result("topic", choices=["shoe"])]
    tasks = [
        {
            "data": {"photo": "/data/upload/7/0a1b2c3d-a%20b.jpg", "note": "x"},
            "annotations": [{"result": work}, {"result": other, "was_cancelled": True}],
            "drafts": [{"result": other}],
        },
        {
            "data": {"photo": "/data/local-files/?d=shore/c.jpg"},
            "annotations": [],
            "predictions": [{"result": other}],
        },
    ]
    write("export.json", tasks)
    assert labels() == {"0a1b2c3d-a b.jpg": ["A heron."]}
    assert labels.dataset.examples[0].read() == b"images/a b.jpg"
    assert [example.name for example in labels.dataset.unlabelled] == ["shore/c.jpg"]
    assert "cancelled: 1" in labels.notes and "machine: 1" in labels.notes
    assert list(labels(task="tags").values()) == [["bird, large", "Places|Marsh", "beak"]]
    assert list(labels(task="tags", text_column="box").values()) == [["beak"]]


def test_a_control_of_label_studio_that_was_renamed(write, pictures, labels):
    pictures("a.jpg", "b.jpg")
    tasks = [
        {"data": {"image": name}, "annotations": [{"result": [result(control, text=[control])]}]}
        for name, control in (("a.jpg", "caption"), ("b.jpg", "words"))
    ]
    assert labels(write("export.json", tasks)) == {"a.jpg": ["caption"], "b.jpg": ["words"]}


def test_label_studio_csv_finds_the_picture_by_its_value(write, pictures, labels):
    pictures("1.jpg", "2.jpg")
    header = ["annotation_id", "annotator", "choice", "id", "lead_time", "scan", "words"]
    rows = [
        [5, 1, json.dumps({"choices": ["heron", "mist"]}), 1, 2.5, "/data/upload/1/2.jpg", "One."],
        [
            6,
            1,
            "Washington, D.C.",
            2,
            3.5,
            "/data/upload/1/1.jpg",
            json.dumps({"text": ["A", "B"]}),
        ],
    ]
    write("export.csv", table(header, *rows))
    assert labels() == {"1.jpg": ["A", "B"], "2.jpg": ["One."]}
    assert labels(task="tags") == {"1.jpg": ["Washington, D.C."], "2.jpg": ["heron", "mist"]}


def test_cvat(write, pictures, labels):
    pictures("images/Train/a.jpg", "images/Test/a.jpg")
    write(
        "annotations.xml",
        """<?xml version="1.0" encoding="utf-8"?><annotations><version>1.1</version>
        <meta><labels><label><name>unused</name></label></labels></meta>
        <image id="0" name="a.jpg" subset="Train">
          <tag label="marsh" source="manual"><attribute name="caption">A heron.</attribute></tag>
          <box label="heron" xtl="1" ytl="1" xbr="5" ybr="5"/><box label="shoe" source="auto"/>
        </image>
        <image id="1" name="a.jpg" subset="Test"><polygon label="tern" points="1,2"/></image>
        </annotations>""",
    )
    assert labels(task="tags") == {"Test/a.jpg": ["tern"], "Train/a.jpg": ["marsh", "heron"]}
    assert labels.dataset.examples[0].split == "test"
    assert labels.dataset.examples[0].read() == b"images/Test/a.jpg"
    assert labels("annotations.xml") == {"Train/a.jpg": ["A heron."]}


def labelme(name, flags=None, shapes=(), data=None):
    shapes = [{"label": label, "points": [[1, 2]]} for label in shapes]
    return {"flags": flags or {}, "shapes": shapes, "imagePath": name, "imageData": data}


def test_labelme(write, pictures, labels):
    pictures("a.jpg", "b.jpg", "c.jpg")
    write("a.json", labelme("a.jpg", {"mist": True, "sun": False}, ["heron", "_background_"]))
    write("b.json", labelme("b.jpg", {"__ignore__": True}, ["tern"]))
    write("c.json", labelme("c.jpg", {"mist": False}, ["gull"]))
    write("d.json", labelme("..\\old\\d.jpg", {}, ["owl"], base64.b64encode(b"inside").decode()))
    assert labels(task="tags") == {"a.jpg": ["mist", "heron"], "c.jpg": ["gull"], "d.jpg": ["owl"]}
    assert [example.absent for example in labels.dataset.examples] == [("sun",), (), ()]
    assert labels.dataset.examples[2].read() == b"inside"
    with pytest.raises(LynError, match="--task"):
        labels()


def test_pascal_voc_and_cocos_objects(write, pictures, labels):
    pictures("voc/JPEGImages/a.jpg", "coco/a.jpg")
    thing = "<object><name>person</name><part><name>hand</name></part></object>"
    write(
        "voc/Annotations/a.xml", f"<annotation><filename>a.jpg</filename>{thing * 2}</annotation>"
    )
    assert labels("voc") == {"JPEGImages/a.jpg": ["person"]}
    coco = {"images": [{"id": 1, "file_name": "a.jpg"}], "categories": [{"id": 7, "name": "kite"}]}
    write("coco/instances_all.json", coco | {"annotations": [{"image_id": 1, "category_id": 7}]})
    write("coco/captions_all.json", coco | {"annotations": [{"image_id": 1, "caption": "Up."}]})
    assert labels("coco", task="tags") == {"a.jpg": ["kite"]}
    assert labels("coco") == {"a.jpg": ["Up."]}


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("data.yaml", "nc: 2\nnames: [no, 'life ring']\n"),
        ("data.yaml", "names:\n  1: life ring\n  0: no\n"),
        ("obj.names", "no\r\nlife ring\r\n"),
        ("labels/train/classes.txt", "no\nlife ring"),
    ],
)
def test_yolo(write, pictures, labels, name, text):
    pictures("images/train/a.jpg", "images/train/empty.jpg", "images/val/a.jpg")
    write("labels/train/a.txt", "1 0.5 0.5 0.1 0.1\n0 0.1 0.1 0.2 0.1 0.2 0.2\n")
    write("labels/train/empty.txt", "")
    write("labels/val/a.txt", "0 .5 .5 1e-2 1 0.9\n1 0.5 0.5 0.1 0.1 0.2\n")
    with pytest.raises(LynError, match=r"boxes.*classes\.txt.*--any-labels"):
        labels(task="tags")
    assert labels(task="tags", any_labels=True)["images/train/a.jpg"] == ["1", "0"]
    write(name, text)
    expected = {"images/train/a.jpg": ["life ring", "no"], "images/val/a.jpg": ["no"]}
    assert labels(task="tags") == labels(name if "/" not in name else "") == expected
    assert [example.split for example in labels.dataset.examples] == ["train", "val"]
    assert not labels.dataset.skipped
    write("labels/val/a.txt", "2 0.5 0.5 0.1 0.1\n")
    with pytest.raises(LynError, match=r"a\.txt.*names no class 2"):
        labels(task="tags")


def said(role, *parts):
    return {"role": role, "content": list(parts)}


TEXT = {"type": "text", "text": "What is this?"}
CHATS = {
    "llava": {
        "id": "1",
        "image": "a.jpg",
        "conversations": [
            {"from": "human", "value": "<image>\nWhat is this?"},
            {"from": "gpt", "value": "A heron."},
        ],
    },
    "a list of images": {
        "images": ["a.jpg"],
        "messages": [
            {"role": "system", "content": "Be brief."},
            {"role": "user", "content": "What is this?<image>"},
            {"role": "assistant", "content": "A heron."},
            {"role": "assistant", "content": "Yes."},
        ],
    },
    "a picture in the content": {
        "id": "b",
        "messages": [
            said("user", {"type": "image_url", "image_url": {"url": "a.jpg"}}, TEXT),
            said("assistant", {"type": "text", "text": "A heron."}),
        ],
    },
    "a picture in the text": {
        "conversations": [
            {"from": "user", "value": "Picture 1: <img>a.jpg</img>\nWhat is this?"},
            {"from": "assistant", "value": "A heron."},
        ]
    },
}


@pytest.mark.parametrize("layout", CHATS)
def test_chats(write, pictures, labels, layout):
    pictures("a.jpg", "b.jpg")
    write("chats.json", [CHATS[layout]])
    key = "messages" if "messages" in CHATS[layout] else "conversations"
    assert labels() == labels(text_column=key) == {"a.jpg": ["A heron."]}
    assert labels(task="question") == {"a.jpg": ["What is this?"]}


@pytest.mark.parametrize(
    "document",
    [
        {"a": {"caption": "A heron.", "tags": "heron, mist", "train_resolution": [512, 512]}},
        {"C:\\sets\\a": {"caption": "A heron.", "tags": ["heron", "mist"]}},
        {"17": {"file": "a.jpg", "caption": "A heron.", "tags": "heron, mist"}},
        {"image": {"0": "a.jpg"}, "caption": {"0": "A heron."}, "tags": {"0": "heron, mist"}},
        {"image": ["a.jpg"], "caption": ["A heron."], "tags": [["heron", "mist"]]},
        [{"image": "a.jpg", "meta": {"caption": "A heron.", "tags": ["heron", "mist"]}}],
    ],
)
def test_metadata_in_json(write, pictures, labels, document):
    pictures("a.jpg")
    write("meta.json", document)
    assert list(labels().values()) == [["A heron."]]
    assert list(labels(task="tags").values()) == [["heron", "mist"]]


def test_a_json_file_for_each_picture(write, pictures, labels):
    pictures("a.jpg", "b.jpg")
    write("a.jpg.json", {"title": "a.jpg", "description": "A heron."})
    write("b.json", {"title": "b.jpg", "description": "A tern."})
    assert labels() == {"a.jpg": ["A heron."], "b.jpg": ["A tern."]}
