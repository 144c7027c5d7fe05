"""From a folder, through training and answers, to written labels."""

import csv
import json
import shutil

import pytest
from collection.albums import exiftool, picture, snapshot
from helpers import TINY, answer, every_confidence, flags, write_scenes

from lyn_tf.app.cli import main
from lyn_tf.core.files import csv_text, write_text
from lyn_tf.runs import Run
from lyn_tf.runs.collecting import open_collection


def trained(root, task):
    """The last two pictures have no label."""
    captions = list(write_scenes(root / "photos", 26).items())[:-2]
    rows = [(name, texts[0].split()[1] if task == "tags" else texts[0]) for name, texts in captions]
    write_text(root / "photos" / "labels.csv", csv_text([("image", task), *rows]))
    settings = TINY | {"data": root / "photos", "out": root / "run", "task": task}
    settings |= {"encoder": "builtin", "method": "mle", "export": False}
    assert main(["train", *flags(settings)]) == 0
    return root / "run", root / "photos"


@pytest.fixture(scope="module")
def tagger(tmp_path_factory):
    run, photos = trained(tmp_path_factory.mktemp("tagger"), "tags")
    said = {"<i>=mine</i>": True, Run(run).tags.forms[0]: False}
    answer(run, [("scene025.png", *each) for each in said.items()])
    picture(0).save(photos / "deleted.png")
    answer(run, [("deleted.png", "lost", False)])
    (photos / "deleted.png").unlink()
    return run, photos


@pytest.fixture
def apply(capsys):
    def run(*words, status=0):
        capsys.readouterr()
        assert main(["apply", *map(str, words)]) == status
        return capsys.readouterr()

    return run


def test_nothing_is_written_until_asked_and_undo_restores(tagger, apply):
    run, photos = tagger
    before = snapshot(photos)
    out, err = apply(run, "--to", "xmp")
    assert "scene025.png.xmp: + <i>=mine</i>" in out and "add --write" in out
    assert "cannot be found: 1." in err and "deleted.png" in err and snapshot(photos) == before

    assert "Files written: 1 (1 new)" in apply(run, "--to", "xmp", "--write").out
    written = snapshot(photos)
    assert {path.name for path in written.keys() - before.keys()} == {"scene025.png.xmp"}
    assert json.loads(apply(run, "--to", "xmp", "--write", "--json").out)["files"] == []
    assert snapshot(photos) == written and written.items() > before.items()
    assert "New files removed: 1." in apply(run, "--undo").out and snapshot(photos) == before


def test_suggestions_are_written_from_the_least_confidence_up(tagger, apply, tmp_path):
    from lyn_tf.tags.suggesting import TagSuggester

    run, photos = tagger
    apply(run, "--to", "csv", "--out", tmp_path / "t.csv", "--min-confidence", 0.15, "--write")
    rows = list(csv.DictReader((tmp_path / "t.csv").read_text("utf-8-sig").splitlines()))
    suggester = TagSuggester(Run(run), open_collection(Run(run)))
    expected = {
        (example.name, tag): pytest.approx(confidence, abs=1e-4)
        for example, row in zip(suggester.examples, every_confidence(suggester), strict=True)
        for tag, confidence in zip(suggester.tags, row, strict=True)
        if confidence >= 0.15 and tag not in example.annotations
    }
    for answered in ("<i>=mine</i>", Run(run).tags.forms[0]):
        expected.pop(("scene025.png", answered), None)
    machine = [row for row in rows if row["source"] == "machine"]
    assert machine and {(r["image"], r["tag"]): float(r["confidence"]) for r in machine} == expected

    moved = shutil.copytree(photos, tmp_path / "moved")
    apply(run, "--to", "xmp", "--min-confidence", 0, "--data", moved, "--write")
    (found,) = exiftool(moved / "scene025.png.xmp")
    assert sorted(found["XMP-lyn:MachineTags"]) == sorted(Run(run).tags.forms[1:])
    assert found["XMP-dc:Subject"] == ["<i>=mine</i>", *found["XMP-lyn:MachineTags"]]


def test_mistakes_get_one_line(tagger, apply, tmp_path):
    run, photos = tagger
    for words, cause in [
        ([tmp_path, "--to", "xmp"], "is not a run"),
        ([tmp_path, "--undo"], "is not a run"),
        ([run, "--to", "txt", "--undo"], "no writing to undo"),
        ([run, "--to", "xmp", "--min-confidence", 80], "from 0 to 1"),
        ([run, "--to", "xmp", "--min-confidence", "nan"], "from 0 to 1"),
        ([run, "--to", "csv", "--out", photos / "labels.csv", "--write"], "not an earlier table"),
        ([run, "--to", "embedded", "--out", tmp_path], "leave out --out"),
        ([run, "--to", "xmp", "--collection", photos / "labels.csv"], "is a file"),
        ([run, "--to", "txt", "--out", photos / "labels.csv"], "need a folder"),
    ]:
        out, err = apply(*words, status=2)
        assert cause in err.splitlines()[-1] and out == ""


@pytest.mark.slow
def test_a_captioner_describes_only_the_pictures_that_lack_a_caption(tmp_path, apply):
    run, photos = trained(tmp_path, "caption")
    assert "no confidence" in apply(run, "--to", "xmp", "--min-confidence", 0.5, status=2).err
    apply(run, "--to", "xmp", "--min-confidence", 0, "--write")
    sidecars = sorted(photos.glob("*.xmp"))
    assert [path.name for path in sidecars] == ["scene024.png.xmp", "scene025.png.xmp"]
    for found in exiftool(*sidecars):
        assert found["XMP-dc:Description"] == found["XMP-lyn:MachineDescription"] != ""
    assert "nothing new" in apply(run, "--to", "xmp", "--min-confidence", 0, "--write").out
