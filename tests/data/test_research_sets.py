import json
from pathlib import Path

import formats
import pytest

from lyn_tf.app.cli import main
from lyn_tf.core.errors import LynError
from lyn_tf.data import SPLITS
from lyn_tf.data.reading import Reading
from lyn_tf.data.scenes import scene
from lyn_tf.data.sources import read

TRUE_TAGS = {
    "awa": lambda path: formats.tags_of(path.parent.name),
    "cub": lambda path: [f"has_look::{tag}" for tag in formats.tags_of(path.stem)],
    "corel5k": lambda path: formats.tags_of(path.stem)[:5],
}


@pytest.mark.parametrize("name", [name for name in formats.WRITERS if name not in TRUE_TAGS])
def test_sets_of_sentences(tmp_path, name):
    dataset = read(formats.WRITERS[name](tmp_path / "new"))
    counts = [len(dataset.split(split)) for split in SPLITS]
    assert counts == ([0, 0, 24] if name == "pascal50s" else [16, 4, 4])
    assert (dataset.task, dataset.skipped, dataset.unlabelled) == (None, (), ())
    for example in dataset.examples:
        stem = example.image.stem
        true = formats.questions_of(stem) if "vqg" in name else scene(stem).captions()
        assert {text.replace(" .", ".") for text in example.annotations} <= set(true)


@pytest.mark.parametrize("name", TRUE_TAGS)
def test_sets_of_tags_need_no_flag(tmp_path, name):
    dataset = read(formats.WRITERS[name](tmp_path / "new"))
    assert (dataset.task, len(dataset.examples), dataset.skipped) == ("tags", 24, ())
    assert len(dataset.split("test")) == (6 if name == "awa" else 4)
    assert dataset.split("train") and dataset.split("val")
    for example in dataset.examples:
        assert sorted(example.annotations) == sorted(TRUE_TAGS[name](example.image))


@pytest.mark.parametrize(
    ("name", "file"),
    [
        ("awa", "classes.txt"),
        ("cub", "attributes/image_attribute_labels.txt"),
        ("cub", "../attributes.txt"),
        ("corel5k", "training_label"),
    ],
)
def test_a_file_of_the_set_or_the_folder_above_will_do(tmp_path, name, file):
    home = formats.WRITERS[name](tmp_path / "new")
    expected = read(home).examples
    assert read((home / file).resolve()).examples == expected
    assert read(home.parent).examples == expected


def test_awa_1_with_its_images_elsewhere(tmp_path):
    home = formats.awa(tmp_path, version=1)
    (home / "JPEGImages").rename(tmp_path / "elsewhere")
    with pytest.raises(LynError, match=r"missing.*--images"):
        read(home)
    first = read(home, Reading(images=str(tmp_path / "elsewhere"))).examples[0]
    assert (first.name, first.image.is_file()) == ("drawn+animal0/drawn+animal0_0001.jpg", True)


def test_cub_without_image_labels_takes_what_most_of_a_class_has(tmp_path):
    home = formats.cub(tmp_path)
    (home / "attributes/image_attribute_labels.txt").unlink()
    row = " ".join(["50.0", "50.1", "100", *["0.0"] * (len(formats.TAGS) - 3)])
    formats.write_lines(home / "attributes/class_attribute_labels_continuous.txt", [row] * 3)
    dataset = read(home)
    assert {e.annotations for e in dataset.examples} == {("has_look::green", "has_look::blue")}
    assert "above 50%" in dataset.notes[0]


@pytest.mark.parametrize(
    ("name", "file", "line", "message"),
    [
        ("corel5k", "test_label", "7 99", r"test_label, line 1: .* no number '99'"),
        ("corel5k", "test_label", "7 0", r"test_label, line 1: .* no number '0'"),
        ("corel5k", "test_label", "1000 1", "both train and test"),
        ("corel5k", "words", "", "words, line 1: empty"),
        ("cub", "attributes/image_attribute_labels.txt", "1 1", "labels.txt, line 1: expected"),
        ("cub", "attributes/image_attribute_labels.txt", "1 99 1 3 1.0", "no number '99'"),
        ("cub", "images.txt", "1 other.jpg", "line 2: the number 1 comes twice"),
        ("awa", "predicate-matrix-binary.txt", "0 1", "line 1: expected 25 numbers"),
        ("awa", "predicate-matrix-binary.txt", "0 " * 25, "13 rows for the 12 classes"),
        ("awa", "testclasses.txt", "drawn+animal0", "both train and test"),
        ("awa", "testclasses.txt", "yeti", "classes.txt has no 'yeti'"),
    ],
)
def test_a_wrong_line_is_named(tmp_path, name, file, line, message):
    home = formats.WRITERS[name](tmp_path)
    (home / file).write_bytes(f"{line}\n".encode() + (home / file).read_bytes())
    with pytest.raises(LynError, match=message):
        read(home)


def test_a_cut_file_of_image_labels_is_refused(tmp_path):
    path = formats.cub(tmp_path) / "attributes/image_attribute_labels.txt"
    formats.write_lines(path, path.read_text().splitlines()[:100])
    with pytest.raises(LynError, match=r"image 5: image_attribute_labels\.txt has no number"):
        read(path)


def test_corel5k_with_an_empty_split_is_refused(tmp_path):
    (formats.corel5k(tmp_path) / "test_label").write_bytes(b"")
    with pytest.raises(LynError, match="test_label is empty"):
        read(tmp_path)


def test_the_summary_counts_tags(tmp_path, capsys):
    source = str(formats.corel5k(tmp_path))
    tags = {tag for path in Path(source).glob("*/*.jpeg") for tag in TRUE_TAGS["corel5k"](path)}
    assert main(["data", source, "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["distinct_tags"] == len(tags)
    assert main(["data", source]) == 0
    assert f"Tags per image: 5\nDistinct tags: {len(tags)}\n" in capsys.readouterr().out
