"""`lyn update` learns from answers and files, and never loses or worsens the model in use."""

import json
import shutil
from pathlib import Path

import helpers
import pytest
from helpers import lines

from lyn_tf import Config, LynError, evaluate, fit, load
from lyn_tf.app.cli import main
from lyn_tf.app.updating import update
from lyn_tf.data.scenes import COLORS, scene
from lyn_tf.pretrained import extraction
from lyn_tf.runs import Run

QUICK = {"task": "tags", "method": "vote", "encoder": "builtin", "export": False, "xla": False}
QUICK |= {"precision": "float32"}


def name(number):
    return f"scene{number:03}.png"


def write_set(folder, count, tagged):
    """Draws `count` scenes, and lists the colors of those whose numbers are in `tagged`."""
    Path(folder).mkdir(exist_ok=True)
    for number in range(count):
        Path(folder, name(number)).write_bytes(scene(name(number)).draw())
    rows = [{"image": name(n), "tags": colors(name(n))} for n in tagged]
    Path(folder, "labels.jsonl").write_text("\n".join(map(json.dumps, rows)))
    return Path(folder, "labels.jsonl")


def colors(image):
    return [scene(image).first.color, scene(image).second.color]


def answer(answers):
    helpers.answer("run", answers)


def training():
    return {e.name: e.annotations for e in Run("run").training_examples}


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("updating")
    data = write_set(folder / "set", 70, range(60))
    return fit(Config(**QUICK, data=data, out=folder / "run", cache_dir=folder / "cache")).run


@pytest.fixture
def run(trained):
    yield Run(shutil.copytree(trained, "run"))
    shutil.rmtree(trained.parent / "set" / ".lyn", ignore_errors=True)


def test_with_nothing_new_nothing_is_trained(run, capsys):
    assert main(["update", "run"]) == 0
    assert "Nothing is new since model 0" in capsys.readouterr().out
    assert not Path("run/updates").exists()


def test_it_takes_in_answers_and_new_files_and_encodes_only_those(run, monkeypatch):
    encoded, add = [], extraction.add_in_shards
    monkeypatch.setattr(extraction, "add_in_shards", lambda *a: encoded.extend(a[1]) or add(*a))
    before, known = training(), {bytes.fromhex(c) for c in run.splits.contents["train"]}
    first = next(iter(before))
    answer([(first, before[first][0], False), (name(65), "odd", True)])
    data = write_set("moved", 90, [*range(60), *range(70, 90)])
    done = update("run", data=data, allow_worse=True)

    assert (done.earlier, done.trained, done.in_use) == (0, 1, 1)
    after = training()
    assert after[first] == before[first][1:] and after[name(65)] == ("odd",)
    assert before.keys() < after.keys() and any(image >= name(70) for image in after)
    assert encoded and known.isdisjoint(encoded)
    assert "odd" in Run("run").tags.forms and "odd" not in Run("run", update=0).tags.forms

    # Both are scored as `evaluate` scores the new one, on pictures that neither trained on.
    scored = {line["image"] for line in lines("run/updates/1/comparison/before/val/lists.jsonl")}
    assert scored.isdisjoint(after) and len(scored) > len(run.splits.contents["val"])
    expected = evaluate("run", "val")
    assert done.comparison.before["images"] == expected["images"] == len(scored)
    assert done.comparison.after["precision_at_1"] == expected["precision_at_1"]
    assert update("run").trained is None
    with pytest.raises(LynError, match="has been updated"):
        fit(Config(**QUICK, data=data, out="run"))


def test_a_worse_model_needs_a_flag_and_the_earlier_one_comes_back(run, capsys):
    wrong = [(image, f"wrong {n}", True) for image in training() for n in range(5)]
    answer(wrong + [(image, tag, False) for image in training() for tag in colors(image)])
    picture = [scene("new").draw()]
    tags = load("run").predict(picture)[0].tags

    assert main(["update", "run", "--export-to", "export"]) == 0
    assert "is not exported, and model 0 stays in use" in capsys.readouterr().out
    assert not Path("export").exists() and load("run").predict(picture)[0].tags == tags

    written = Path("run/updates/1/checkpoints/best.npz").read_bytes()
    assert main(["update", "run", "--no-export", "--allow-worse", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["in_use"] == 1
    assert Path("run/updates/1/checkpoints/best.npz").read_bytes() == written
    assert load("run").predict(picture)[0].tags[0].startswith("wrong")

    assert main(["update", "run", "--use", "7"]) == 2
    assert "give --use one of 0, 1" in capsys.readouterr().err
    assert main(["update", "run", "--use", "0"]) == 0
    assert load("run").predict(picture)[0].tags == tags


def test_an_accepted_suggestion_is_no_reference_but_a_rejection_counts(run):
    first, second, *_ = (line["image"] for line in lines("run/eval/val/lists.jsonl"))
    answer([(first, "odd", True), (second, colors(second)[0], False)])
    update("run")
    for folder in ("comparison/before", "eval"):
        found = lines(f"run/updates/1/{folder}/val/references.jsonl")
        assert [line["tags"] for line in found[:2]] == [colors(first), colors(second)[1:]]


def test_answers_set_the_scale_of_the_updated_tagger(capsys):
    Path("full.txt").write_text(name(0))
    data = write_set("set", 70, range(60))
    fit(Config(**QUICK | {"method": "mle"}, data=data, out="run", tune=False))
    answer((name(n), colors(name(n))[0], True) for n in range(60, 70))
    answer((image, min(COLORS.keys() - colors(image)), False) for image in [*training()][:10])
    capsys.readouterr()
    assert update("run", allow_worse=True).comparison.metric == "map"
    assert "Confidences are scaled by" in capsys.readouterr().err

    # A list of pictures is data too.
    assert update("run", allow_worse=True, fully_tagged="full.txt").trained == 2
    assert update("run").trained is None
    Path("full.txt").write_text(name(1))
    assert update("run").trained == 3


def test_an_unfinished_update_on_other_data_is_replaced(run):
    answer([(name(65), "odd", True)])
    Path("run/updates/1").mkdir(parents=True)
    for file in ("run.json", "training.jsonl", "inputs.json"):
        shutil.copy(f"run/{file}", "run/updates/1")
    assert update("run", allow_worse=True).in_use == 1 and name(65) in training()


def test_what_cannot_be_updated_is_refused(run, capsys):
    with run.claim():
        assert main(["update", "run"]) == 2
    Path("run/finished.json").unlink()
    assert main(["update", "run"]) == main(["update", "elsewhere"]) == 2
    said = capsys.readouterr().err.splitlines()
    causes = "another process", "has not finished training", "is not a run"
    assert [cause in line for cause, line in zip(causes, said, strict=True)] == [True] * 3
    assert not Path("elsewhere").exists()
