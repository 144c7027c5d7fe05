"""A score is of pictures that the run has not trained on, and is filed under what it is of."""

import json
import shutil
from pathlib import Path

import pytest
from helpers import lines, write_scenes

from lyn_tf import Config, LynError, evaluate, fit
from lyn_tf.app.cli import main
from lyn_tf.runs import Run

QUICK = {"method": "nearest", "encoder": "builtin", "export": False, "xla": False, "beam_size": 2}
QUICK |= {"precision": "float32"}


def write_set(folder, inner="", splits=None):
    """The same 60 pictures. `inner` is a folder that changes their names, and so their hashes."""
    rows = [
        {"image": f"{inner}{name}", "caption": texts[0]} | ({"split": splits(n)} if splits else {})
        for n, (name, texts) in enumerate(write_scenes(Path(folder, inner), 60).items())
    ]
    Path(folder, "labels.jsonl").write_text("\n".join(map(json.dumps, rows)))
    return Path(folder, "labels.jsonl")


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("held")
    fitted = fit(Config(**QUICK, data=write_set(folder / "set"), out=folder / "run"))
    evaluate(fitted, metrics=["cider"])
    return fitted.run


@pytest.fixture
def run(trained):
    return Run(shutil.copytree(trained, "run"))


def scored(name):
    return {Path(line["image"]).name for line in lines(f"run/eval/{name}/lists.jsonl")}


def test_pictures_keep_their_splits_when_their_names_change(run):
    before, pictures = json.loads(Path("run/eval/test/metrics.json").read_bytes()), scored("test")
    shutil.rmtree("run/eval/test")
    after = evaluate("run", metrics=["cider"], data=write_set("moved", "2024/"))
    assert after["cider"] == pytest.approx(before["cider"]) and scored("test") == pictures


def test_a_run_without_the_record_knows_its_training_pictures_by_their_features(run, capsys):
    Path("run/splits.json").unlink()
    data = write_set("other", "x/", lambda number: "test")
    evaluate("run", metrics=["cider"], name="other", data=data, cache_dir="empty")
    trained_on = {example.name for example in run.training_examples}
    assert scored("other") == {f"scene{n:03}.png" for n in range(60)} - trained_on
    assert f"{len(trained_on)} of the 60 test images" in capsys.readouterr().err


def test_other_data_loses_its_training_pictures_and_leaves_the_test_scores_alone(run, capsys):
    before = Path("run/eval/test/metrics.json").read_bytes()
    other = write_set("other", splits=lambda number: "test")
    for flags in (["--data", str(other)], ["--max-images", "2"]):
        assert main(["evaluate", "run", "--metrics", "cider", *flags]) == 0
        assert "run/eval/test-" in capsys.readouterr().out
    assert Path("run/eval/test/metrics.json").read_bytes() == before
    counts = {len(scored(path.name)) for path in Path("run/eval").glob("test-*")}
    assert counts == {2, 60 - len(run.training_examples)}
    with pytest.raises(LynError, match="--name test would pass the train split off"):
        evaluate("run", "train", name="test")


def test_changed_data_is_refused_before_anything_is_encoded(run):
    data = write_set("set")
    data.write_text(data.read_text().replace("red", "pink"))
    with pytest.raises(LynError, match="other images or annotations"):
        fit(Config(**QUICK, data=data, out="run", cache_dir="empty"))
    assert not list(Path("empty").rglob("shard-*"))


@pytest.mark.parametrize(
    ("splits", "cause"),
    [(None, "copies of one picture"), (lambda n: "val" if n < 9 else "train", "is a copy")],
)
def test_copies_of_one_picture_are_named_as_the_cause(splits, cause):
    data = write_set("set", splits=splits)
    for path in sorted(Path("set").glob("*.png"))[1:]:
        shutil.copy("set/scene000.png", path)
    with pytest.raises(LynError, match=cause):
        fit(Config(**QUICK, data=data))


@pytest.mark.slow
def test_what_the_starting_run_trained_on_is_not_held_out_either():
    settings = QUICK | {"method": "mle", "units": 8, "epochs": 1}
    first = write_set("first", splits=lambda n: "train" if n < 20 else "val")
    fit(Config(**settings, data=first, out="start"))
    second = write_set(
        "second", splits=lambda n: "test" if n < 30 else "val" if n < 35 else "train"
    )
    fit(Config(**settings, data=second, out="run", init_from="start"))
    shutil.rmtree("start")
    evaluate("run", metrics=["cider"])
    assert scored("test") == {f"scene{n:03}.png" for n in range(20, 30)}
