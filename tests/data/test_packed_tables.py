"""Excel and Parquet."""

import io
import json
import zipfile

import openpyxl
import pyarrow
import pytest
from openpyxl.drawing.image import Image
from pyarrow import parquet

from lyn_tf.core.errors import LynError


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return book


@pytest.mark.parametrize(
    "rows",
    [
        [
            ["Our birds"],
            [],
            [None, "File Name", "Caption"],
            [None, "a.jpg", "A heron"],
            [],
            [None, 7, 1984],
        ],
        [["a.jpg", "A heron"], ["7.jpg", 1984.0]],
        [["A heron", "a"], ["1984", 7]],
        [["scan", "caption_1", "caption_2"], ["a.jpg", "A heron", "#N/A"], ["7.jpg", None, 1984]],
    ],
)
def test_a_sheet_as_people_fill_it(tmp_path, pictures, labels, rows):
    pictures("a.jpg", "7.jpg")
    workbook(tmp_path / "birds.xlsx", notes=[["Ask Ann about the rest"]], birds=rows)
    pictures("~$birds.xlsx")
    assert list(labels().values()) == [["1984"], ["A heron"]]
    assert [example.read() for example in labels.dataset.examples] == [b"7.jpg", b"a.jpg"]


def test_sheets_are_splits_or_a_question(tmp_path, pictures, labels):
    pictures("a.jpg", "b.jpg")
    first, second = ([["image", "tags"], [name, "x, y"]] for name in ("a.jpg", "b.jpg"))
    workbook(tmp_path / "t.xlsx", Training=first, Validation=second)
    assert labels(task="tags") == {"a.jpg": ["x", "y"], "b.jpg": ["x", "y"]}
    assert [example.split for example in labels.dataset.examples] == ["train", "val"]
    book = workbook(tmp_path / "t.xlsx", final=first, draft=second)
    with pytest.raises(LynError, match=r"several sheets.*final, draft.*hide all but one"):
        labels()
    book["draft"].sheet_state = "hidden"
    book.save(tmp_path / "t.xlsx")
    assert list(labels()) == ["a.jpg"]


def test_pictures_that_lie_on_a_sheet(tmp_path, encoded, labels):
    book = workbook(tmp_path / "t.xlsx", s=[["photo", "caption"], [None, "red"], [None, "blue"]])
    for cell, colour in (("A3", "blue"), ("A2", "red")):
        book["s"].add_image(Image(io.BytesIO(encoded(colour))), cell)
    book.save(tmp_path / "t.xlsx")
    assert len(labels("t.xlsx")) == 2
    assert all(e.read() == encoded(e.annotations[0]) for e in labels.dataset.examples)


def with_sheet(path, rows):
    """A workbook whose sheet has these rows of XML."""
    workbook(plain := io.BytesIO(), s=[["image", "caption"]])
    with zipfile.ZipFile(plain) as source, zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as out:
        for name in source.namelist():
            out.writestr(name, source.read(name).replace(b"</sheetData>", rows + b"</sheetData>"))


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (b"<row/>" * 5_000_000, "unpacks to 30 MB"),
        (b'<row r="999999999999"><c r="A999999999999"><v>1</v></c></row>', "spans over"),
        (b"<row", "cannot read this workbook"),
    ],
    ids=["bytes", "rows", "damage"],
)
def test_a_workbook_that_is_larger_than_it_looks_is_refused(tmp_path, labels, rows, message):
    with_sheet(tmp_path / "t.xlsx", rows)
    with pytest.raises(LynError, match=rf"t\.xlsx.*{message}.*save it as CSV"):
        labels("t.xlsx")


def test_parquet_with_paths(tmp_path, pictures, labels):
    pictures("a.jpg")
    columns = {"image": [{"bytes": None, "path": "a.jpg"}], "captions": [["One", "Two"]]}
    columns |= {"vector": [[0.5, 1.5]], "tags": [b"heron, mist"]}
    parquet.write_table(pyarrow.table(columns), tmp_path / "t.parquet")
    assert labels() == {"a.jpg": ["One", "Two"]}
    assert labels(task="tags") == {"a.jpg": ["heron", "mist"]}


@pytest.mark.parametrize("name", [None, "0.png"])
def test_hugging_faces_shards_with_bytes_and_class_names(tmp_path, encoded, labels, name):
    colours = ["red", "green", "blue", "white"]
    features = {"label": {"_type": "ClassLabel", "names": colours}}
    about = {"huggingface": json.dumps({"info": {"features": features}})}
    shards = ["train-00000-of-00002", "train-00001-of-00002", "validation-00000", "test-00000"]
    (tmp_path / "data").mkdir()
    for number, shard in enumerate(shards):
        columns = {"image": [{"bytes": encoded(colours[number]), "path": name}], "label": [number]}
        table = pyarrow.table(columns, metadata=about)
        parquet.write_table(table, tmp_path / f"data/{shard}.parquet")
    assert len(labels(task="tags")) == 4
    examples = labels.dataset.examples
    splits = {example.annotations[0]: example.split for example in examples}
    assert splits == {"red": "train", "green": "train", "blue": "val", "white": "test"}
    assert all(example.read() == encoded(example.annotations[0]) for example in examples)


@pytest.mark.parametrize(("rows", "length"), [(9_000_000, 1), (2000, 200_000)])
def test_parquet_that_is_larger_than_it_looks_is_refused(tmp_path, labels, rows, length):
    zeros = pyarrow.repeat(pyarrow.scalar(0, "int8"), rows)
    table = pyarrow.table({"text": pyarrow.DictionaryArray.from_arrays(zeros, ["x" * length])})
    parquet.write_table(table, tmp_path / "t.parquet", store_schema=False)
    with pytest.raises(LynError, match=r"t\.parquet unpacks to over 256 MB"):
        labels("t.parquet")
