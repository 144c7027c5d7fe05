"""What a file says about a label counts."""

import json

import pytest

from lyn_tf.core.errors import LynError
from lyn_tf.data.reading import Reading
from lyn_tf.data.selection import select
from lyn_tf.data.sources import read


def tagged(source):
    return read(source, Reading(task="tags"), need_images=False)


def known(dataset):
    return {e.name: (e.annotations, e.absent) for e in (*dataset.examples, *dataset.unlabelled)}


@pytest.mark.parametrize(
    "content",
    [
        "ImageID,Source,LabelName,Confidence\np,verification,owl,1\np,verification,elk,0\n",
        "image;tag;CONFIDENCE\np;owl;0,9\np;elk;0,00\np;fox;0,2\n",
        "image,label,probability\np,owl,95%\np,elk,0%\n",
        "image,tag,is_present\np,owl,TRUE\np,elk,FALSE\n",
        "image,tag,source,confidence\np,owl,person,0.1\np,elk,person,0\np,fox,machine,0.99\n",
        "image,tag,confidence\np,owl,\np,elk,0\np,owl,0\n",
        "image,owl,elk,fox\np,1,0,\nq,,,1\n",
        [{"image": "p", "tags": {"owl": 1, "elk": 0, "fox": None}}],
        [{"image": "p", "labels": [{"name": "owl", "score": 0.8}, {"name": "elk", "score": 0}]}],
    ],
)
def test_absent_tags_are_kept_apart(write, content):
    dataset = tagged(write("table", content))
    assert known(dataset)["p"] == (("owl",), ("elk",))
    assert any("confidence of 0" in note for note in dataset.notes)


def test_a_picture_with_only_absent_tags_is_unlabelled_in_its_split(tmp_path, write, pictures):
    pictures("train/p.jpg", "test/q.jpg", "test/r.jpg")
    head = "ImageID,Source,LabelName,Confidence\n"
    write("train-annotations-human-imagelabels.csv", head + "p,verification,/m/01,1\n")
    rows = "q,verification,/m/01,0\nr,verification,/m/02,1\n"
    write("test-annotations-human-imagelabels.csv", head + rows)
    assert "class-descriptions.csv" in tagged(tmp_path).notes[1]
    write("oidv7-class-descriptions.csv", 'LabelName,DisplayName\n/m/01,Owl\n/m/02,"Elk, red"\n')
    dataset = read(tmp_path, Reading(task="tags"))
    assert [e.annotations for e in dataset.examples] == [("Owl",), ("Elk, red",)]
    (only,) = dataset.unlabelled
    assert (only.split, only.absent, only.read()) == ("test", ("Owl",), b"test/q.jpg")


def test_three_kinds_of_mark_leave_absence_unknown(write):
    dataset = tagged(write("t.csv", "image,owl,elk,fox\np,1,0,-1\n"))
    assert known(dataset) == {"p": (("owl",), ())}
    assert "both 0 and -1" in dataset.notes[0]


def test_holding_tags_back_also_holds_back_the_absent(write):
    dataset = tagged(write("t.csv", "image,split,a,b,c\np,train,1,1,0\nq,val,1,0,0\n"))
    kept = select(dataset, max_images=None, annotations_per_image="1", seed=0)
    assert [example.absent for example in kept.examples] == [(), ("b", "c")]


GOOD, BAD = {"caption": "An owl."}, {"caption": "zzz"}


@pytest.mark.parametrize(
    ("content", "word"),
    [
        ("image,caption,is_rejected\np,An owl.,0\np,zzz,1\n", "rejected"),
        ("image,caption,Status\np,An owl.,accepted\np,zzz,Rejected\n", "rejected"),
        ("image,caption,source,confidence\np,An owl.,person,\np,zzz,machine,0.9\n", "machine"),
        ([{"image": "p", "captions": [GOOD, BAD | {"is_precanned": True}]}], "canned"),
        (
            {
                "images": [{"id": 1, "file_name": "p"}],
                "annotations": [GOOD | {"image_id": 1}, BAD | {"image_id": 1, "is_rejected": True}],
            },
            "rejected",
        ),
        ("\n".join(json.dumps(x | {"image": "p"}) for x in (GOOD, BAD | {"conf": 0})), "of 0"),
    ],
)
def test_a_caption_that_does_not_count_is_left_out_with_a_note(write, content, word):
    dataset = read(write("table", content), Reading(strict=True), need_images=False)
    assert known(dataset) == {"p": (("An owl.",), ())}
    assert any(word in note and note.endswith(": 1.") for note in dataset.notes)


def test_when_no_label_counts_the_cause_is_named(write):
    with pytest.raises(LynError, match="every label is left out as written by a machine"):
        tagged(write("t.csv", "image,tag,source\np,owl,machine\n"))
