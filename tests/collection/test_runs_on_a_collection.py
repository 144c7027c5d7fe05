"""A collection belongs to the pictures, and not to a run."""

import json
import shutil
from pathlib import Path

import pytest
from collection.albums import edit, exiftool, picture, run_exiftool, snapshot
from helpers import lines

from lyn_tf.app.cli import main
from lyn_tf.collection import reading
from lyn_tf.data.reading import Reading
from lyn_tf.runs import Run

TRAIN = "--task tags --encoder builtin --no-export --no-tune --no-xla --precision float32"
SIDECAR = """<x:xmpmeta xmlns:x="adobe:ns:meta/" x:xmptk="a manager">
<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">
<rdf:Description rdf:about="" xmlns:dc="http://purl.org/dc/elements/1.1/">
<dc:subject><rdf:Bag><rdf:li>{}</rdf:li></rdf:Bag></dc:subject>
</rdf:Description></rdf:RDF></x:xmpmeta>"""
ANSWERS = ["2020/new.jpg,gull,accept", "2020/new.jpg,boat,reject", "(any picture),sky,reject"]


@pytest.fixture
def lyn(capsys):
    def run(command, status=0):
        capsys.readouterr()
        found = main(command.split())
        out, err = capsys.readouterr()
        assert found == status, err
        return out + err

    return run


@pytest.fixture
def library(lyn):
    """Two albums of tagged pictures, one untagged picture, and a run on them."""
    for number in range(24):
        (path := Path(f"photos/{2020 + number % 2}/{number}.jpg")).parent.mkdir(
            parents=True, exist_ok=True
        )
        picture(number).save(path)
        Path(f"{path}.xmp").write_text(SIDECAR.format(("kite", "boat", "sky")[number % 3]))
    picture(99).save("photos/2020/new.jpg")
    before = snapshot(Path("photos"))
    lyn(f"train {TRAIN} --data photos --out run")
    lyn("apply run --to xmp --min-confidence 0")
    assert snapshot(Path("photos")) == before and not Path("photos/.lyn").exists()


def say(lyn, rows=ANSWERS, run="run", flags=""):
    Path("answers.csv").write_text("\n".join(["image,label,decision", *rows]))
    return lyn(f"review {run} --import answers.csv {flags}")


def planned(lyn, run, flags=""):
    """The tags that the untagged picture would get."""
    out = lyn(f"apply {run} --to xmp --min-confidence 0 --json {flags}")
    (found,) = (f for f in json.loads(out.splitlines()[0])["files"] if "new.jpg" in f["path"])
    return {each["label"]: each["source"] for each in found["added"]}


EXPECTED = {"gull": "person", "kite": "machine"}


def test_a_new_run_on_the_moved_library_knows_every_answer(library, lyn):
    say(lyn)
    shutil.rmtree("run")
    Path("photos").rename("moved")
    assert "in the collection" in lyn(f"train {TRAIN} --data moved --out second")
    assert planned(lyn, "second") == EXPECTED
    assert {e.name: e.annotations for e in Run("second").training_examples}["2020/new.jpg"] == (
        "gull",
    )
    assert set(
        json.loads(lyn("predict second moved/2020/new.jpg --json").splitlines()[0])["tags"]
    ) == {"gull", "kite"}


def test_new_metadata_keeps_answers_and_splits_and_costs_no_encoding(library, lyn):
    say(lyn, flags="--cache-dir cache")
    lyn("update run --allow-worse --cache-dir cache")
    planned(lyn, "run")
    shards, splits = sorted(Path("cache").rglob("shard-*")), Run("run").splits.contents
    edit("photos", "-r", "-ext", "jpg", "-XMP:Rating=4")
    assert "Nothing is new" in lyn("update run") and planned(lyn, "run") == EXPECTED
    for path in Path("photos/2021").iterdir():
        path.rename(path.with_name(f"renamed {path.name}"))
    lyn("update run --allow-worse")
    assert sorted(Path("cache").rglob("shard-*")) == shards
    assert {k: set(v) for k, v in Run("run").splits.contents.items()} == {
        k: set(v) for k, v in splits.items()
    }


def test_a_run_resumes_after_answers_and_after_new_metadata(library, lyn):
    say(lyn)
    edit("photos/2020/0.jpg", "-XMP:Rating=4")
    digest = Run("run").model_digest()
    lyn(f"train {TRAIN} --data photos --out run")
    assert Run("run").model_digest() == digest


def test_a_pipeline_ignores_the_answers(library, lyn):
    say(lyn)
    settings = 'data = "photos"\ntask = "tags"\nencoder = "builtin"\nmethod = "frequency"\n'
    Path("pipeline.toml").write_text(settings)
    assert "in the collection" not in lyn("run pipeline.toml")
    (made,) = Path("runs").glob("photos-*")
    assert "gull" not in Run(made).tags.forms


def test_runs_on_a_part_and_on_the_whole_share_one_collection(library, lyn):
    lyn(f"train {TRAIN} --data photos/2020 --out part")
    say(lyn, [row.replace("2020/", "") for row in ANSWERS], "part")
    lyn("apply part --to xmp --write")
    assert "is now part of" in lyn("apply run --undo")
    assert not Path("photos/2020/new.jpg.xmp").exists() and planned(lyn, "run") == EXPECTED
    say(lyn, ["2020/new.jpg,kite,reject", "2021/1.jpg,elsewhere,accept"])
    assert planned(lyn, "part") == {"gull": "person"}
    assert "cannot be found" not in lyn("apply part --to xmp")


def test_a_chosen_collection_is_remembered_and_is_missed_when_it_is_gone(library, lyn):
    say(lyn, flags="--collection kept")
    assert not Path("photos/.lyn").exists() and planned(lyn, "run") == EXPECTED
    lyn(f"train {TRAIN} --data photos --out second --init-from run")
    assert planned(lyn, "second") == EXPECTED and not Path("photos/.lyn").exists()
    Path("kept").rename("away")
    assert "which is not there" in lyn("apply run --to xmp --min-confidence 0 --write", status=2)
    assert planned(lyn, "run", "--collection away") == EXPECTED


def test_pictures_that_were_copied_without_the_hidden_folder_get_their_answers(library, lyn):
    say(lyn)
    shutil.copytree("photos", "copy", ignore=shutil.ignore_patterns(".*"))
    assert planned(lyn, "run", "--data copy") == EXPECTED


def test_other_pictures_get_none_of_a_runs_answers(library, lyn):
    say(lyn)
    Path("other").mkdir()
    for number in range(3):
        picture(200 + number).save(f"other/{number}.jpg")
    Path("other/tags.csv").write_text("image,tag,split\n0.jpg,kite,test\n1.jpg,sky,test\n")
    lyn("evaluate run --data other/tags.csv")
    assert not Path("other/.lyn").exists() and planned(lyn, "run") == EXPECTED


def test_undo_keeps_its_record_while_the_library_is_away(library, lyn):
    say(lyn)
    lyn("apply run --to xmp --write")
    Path("photos").rename("moved")
    for _ in ("moved", "unmounted"):
        assert "the record is kept" in lyn("apply run --undo", status=2)
        Path("photos").mkdir(exist_ok=True)
    assert "New files removed: 1." in lyn("apply run --undo --data moved")


def test_the_machines_labels_in_text_files_are_never_learned(library, lyn):
    say(lyn)
    lyn("apply run --to txt --min-confidence 0 --write")
    assert Path("photos/2020/new.txt").read_text() == "gull, kite\n"
    lyn(f"train {TRAIN} --data photos --out same")
    assert Run("same").config.labels_from == "xmp"

    Path("photos/2020/0.txt").write_text("boat, typed")
    Path("photos/2021/1.txt").write_text(Path("photos/2021/1.txt").read_text() + "typed too")
    dumped = lyn("data photos --task tags --labels-from text --dump").splitlines()
    found = {x["image"]: x["annotations"] for x in map(json.loads, dumped[:3])}
    assert found == {"2020/0.jpg": ["typed"], "2020/new.jpg": ["gull"], "2021/1.jpg": ["typed too"]}


def test_an_edit_in_one_field_teaches_the_model_and_mends_the_references(library, lyn):
    trained, scored = Run("run").training_examples[0], lines("run/eval/val/references.jsonl")[0]
    say(lyn, [f"{name},Places|Rome,accept" for name in (trained.name, scored["image"])])
    lyn("apply run --to xmp --write")
    edit(f"photos/{trained.name}", "-IPTC:Keywords=inside")
    for name in (trained.name, scored["image"]):
        edit(f"photos/{name}.xmp", "-HierarchicalSubject-=Places|Rome")
    assert "counts as a no" in lyn("update run --allow-worse")
    assert Run("run").training_examples[0].annotations == (*trained.annotations, "inside")
    lyn("evaluate run --split val")
    assert lines("run/updates/1/eval/val/references.jsonl")[0] == scored


def test_a_tag_deleted_before_any_answer_is_not_put_back(library, lyn):
    trained = Run("run").training_examples[0]
    edit(sidecar := f"photos/{trained.name}.xmp", "-Subject=other")
    lyn("apply run --to xmp --min-confidence 0 --write")
    assert trained.annotations[0] not in exiftool(sidecar)[0]["XMP-dc:Subject"]


def test_a_rejected_label_that_is_still_in_a_table_is_named(library, lyn):
    rows = "".join(f"2020/{number}.jpg,tag {number % 4}\n" for number in range(0, 24, 2))
    Path("photos/tags.csv").write_text(f"image,tag\n{rows}")
    lyn(f"train {TRAIN} --data photos/tags.csv --out table")
    say(lyn, ["2020/0.jpg,tag 0,reject"], "table")
    for kind in ("xmp", "csv"):
        assert "tags.csv: 'tag 0' was rejected for 2020/0.jpg" in lyn(f"apply table --to {kind}")


def test_a_large_folder_is_read_again_only_when_a_file_has_changed(library, monkeypatch):
    def read():
        return reading.read("photos", Reading(task="tags"), Path("cache"))

    monkeypatch.setattr(reading, "FEWEST_REMEMBERED", 10)
    first = read()
    with monkeypatch.context() as patch:
        patch.setattr(reading.sources, "read", None)
        assert read() == first
    run_exiftool("-overwrite_original", "-P", "-Subject=edited", "photos/2020/0.jpg.xmp")
    assert read().examples[0].annotations == ("edited",)
