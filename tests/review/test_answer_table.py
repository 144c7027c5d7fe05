"""Answers as a CSV table."""

import csv
import dataclasses
import tempfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from review.reviews import HOSTILE, collection_in, content, said

from lyn_tf.collection.decisions import Entry
from lyn_tf.core.errors import LynError
from lyn_tf.data import Example
from lyn_tf.review.table import export_answers, import_answers, read_table

LABELS = {"a.jpg": ("New York",), "b.jpg": (), "x/c.jpg": (), "y/c.jpg": (), "=d.jpg": ()}
EXAMPLES = [Example(name, "", labels, content=content(name)) for name, labels in LABELS.items()]
CLEAN = "image,label,decision\na.jpg,café,accept\nb.jpg,New York,reject\n"


def opened(folder, is_tagging=True, examples=EXAMPLES):
    folder.mkdir(exist_ok=True)
    return collection_in(folder, examples, "tags" if is_tagging else "caption")


def imported(folder, text, encoding="utf-8", is_tagging=True, **options):
    (path := folder / "typed.csv").write_bytes(text.encode(encoding))
    return import_answers(opened(folder, is_tagging), path, read_table(path), **options)


def moved(source, target, is_tagging=True):
    collection = opened(source, is_tagging)
    export_answers(collection.decisions, path := source / "out.csv", collection.examples)
    return import_answers(opened(target, is_tagging), path, read_table(path))


def test_all_kinds_move_to_another_collection_and_stay_text(tmp_path):
    entries = [
        Entry("answer", content("=d.jpg"), "=d.jpg", HOSTILE, True),
        Entry("answer", content("a.jpg"), "a.jpg", "cat", False),
        Entry("never", label="-dog"),
        Entry("complete", content("b.jpg"), "b.jpg"),
        Entry("never", label="cat", value=False),
        Entry("same", image="cat (wild)", label="lynx"),
    ]
    opened(tmp_path).record(entries)
    assert moved(tmp_path, tmp_path / "other")["new"] == 6
    assert opened(tmp_path / "other").decisions.in_force() == entries
    with (tmp_path / "out.csv").open(encoding="utf-8-sig", newline="") as file:
        assert list(csv.reader(file)) == [
            ["image", "label", "decision"],
            ["'=d.jpg", f"'{HOSTILE}", "accept"],
            ["a.jpg", "cat", "reject"],
            ["(any picture)", "'-dog", "reject"],
            ["b.jpg", "(any other tag)", "reject"],
            ["(any picture)", "cat", "accept"],
            ["(same as cat (wild))", "lynx", "accept"],
        ]
    assert moved(tmp_path, tmp_path / "other")["unchanged"] == 6
    assert opened(tmp_path / "other").decisions.revision == 1


@given(st.text("a'\"=-,;\\ \né", min_size=1, max_size=8).map(str.strip).filter(bool))
def test_any_label_comes_back_as_it_was(label):
    with tempfile.TemporaryDirectory() as name:
        opened(folder := Path(name), False).record([Entry("answer", content("a.jpg"), "a", label)])
        moved(folder, folder / "other", is_tagging=False)
        assert said(folder / "other") == {("a.jpg", label): True}


def test_a_moved_picture_gets_its_new_name_and_a_lost_one_keeps_its_last(tmp_path):
    imported(tmp_path, CLEAN)
    now = opened(tmp_path, examples=[dataclasses.replace(EXAMPLES[0], name="new/a.jpg")])
    export_answers(now.decisions, path := tmp_path / "out.csv", now.examples)
    assert [row.image for row in read_table(path)] == ["new/a.jpg", "b.jpg"]
    assert import_answers(now, path, read_table(path))["unchanged"] == 2


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (CLEAN.replace(",", ";").replace("\n", "\r\n"), "utf-8-sig"),
        (CLEAN.replace(",", "\t"), "utf-16"),
        (CLEAN.replace(",", " , ").replace("\n", "\n\n,,\n"), "utf-8"),
        (f'My "answers, 2024\n\n{CLEAN}{CLEAN}', "utf-8"),
        (CLEAN.replace("New York", "new  york").replace("b.jpg", "C:\\Photos\\B.JPG"), "utf-8"),
        (
            '"Decision","Score","Tag","Image"\nYES,1,café,./a.jpg\nn,0,New York,b.jpg\n,,x,b',
            "utf-8",
        ),
    ],
)
def test_a_table_as_people_save_it_gives_the_same_answers(tmp_path, text, encoding):
    assert imported(tmp_path, text, encoding)["new"] == 2
    assert said(tmp_path) == {("a.jpg", "café"): True, ("b.jpg", "New York"): False}


def test_letter_case_tells_captions_apart(tmp_path):
    text = "image,label,decision\na.jpg,New  York,reject\na.jpg,new york,accept"
    imported(tmp_path, text, is_tagging=False)
    assert said(tmp_path) == {("a.jpg", "New York"): False, ("a.jpg", "new york"): True}


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("a.jpg,cat,maybe", "'maybe'; write accept or reject"),
        ("a.jpg,,accept", "the label is empty"),
        (",cat,accept", "the image is empty"),
        ("a.jpg,a cat, asleep,accept", "4 cells under 3 headings"),
        ("z.jpg,cat,accept", "no picture 'z.jpg'.*--allow-missing"),
        ("z/c.jpg,cat,accept", "no picture"),
        ("c.jpg,cat,accept", "may be 'x/c.jpg' or 'y/c.jpg'"),
        ("a.jpg,CAFÉ,reject", "line 2 decides the opposite"),
        ("a.jpg,(any other tag),accept", "can only be rejected"),
    ],
)
def test_a_bad_row_is_named_and_nothing_is_stored(tmp_path, row, message):
    with pytest.raises(LynError, match=f"typed.csv, line 4: .*{message}"):
        imported(tmp_path, CLEAN + row)
    assert said(tmp_path) == {}


def test_each_row_is_accounted_for(tmp_path):
    imported(tmp_path, CLEAN)
    text = CLEAN.replace("reject", "accept") + "z.jpg,cat,accept\nb.jpg,cat\nx/c.jpg,cat,no"
    counts = imported(tmp_path, text, allow_missing=True)
    assert counts == dict.fromkeys(["new", "changed", "unchanged", "undecided", "missing"], 1)
    assert said(tmp_path)["b.jpg", "New York"] is True


def test_another_table_is_neither_read_nor_replaced(tmp_path):
    (path := tmp_path / "tags.csv").write_text("image,tags\na.jpg,cat\n")
    with pytest.raises(LynError, match="no line of headings"):
        read_table(path)
    with pytest.raises(LynError, match="not an earlier table of answers"):
        export_answers(opened(tmp_path).decisions, path, EXAMPLES)
    assert path.read_text() == "image,tags\na.jpg,cat\n"
