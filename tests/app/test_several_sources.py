"""Runs on several sources, and on data that is no longer read as it was."""

import json
from pathlib import Path

import pytest
from helpers import write_scenes

from lyn_tf import Config, evaluate
from lyn_tf.app.cli import main
from lyn_tf.runs import Run
from lyn_tf.runs.inputs import read_data

TRAIN = ["train", "--task", "tags", "--method", "vote", "--encoder", "builtin", "--no-export"]


def tagged(folder, numbers, tags):
    names = list(write_scenes(Path("all"), max(numbers) + 1))
    Path(folder).mkdir()
    for number in numbers:
        Path("all", names[number]).rename(Path(folder, names[number]))
        Path(folder, names[number]).with_suffix(".txt").write_text(tags)


@pytest.mark.parametrize("kind", [list, tuple, set])
def test_python_takes_any_collection_of_paths(kind):
    assert Config(data=kind([Path("a"), "b"])).data == ("a", "b")
    assert Config(data=kind(["a"])).data == "a"


@pytest.mark.slow
def test_a_run_on_two_folders_resumes_and_says_what_changed(capsys):
    tagged("one", range(12), "red, round")
    tagged("two", range(12, 24), "blue, round")
    command = [*TRAIN, "--data", "one", "--data", "two"]
    assert main(command) == 0
    run = Run("runs/one-vote")
    assert run.config.data == (str(Path("one").absolute()), str(Path("two").absolute()))
    assert set(run.tags.forms) == {"red", "blue", "round"}
    assert main(command) == 0

    tagged("other", range(24, 40), "Round, Round")
    scores = evaluate(run.path, "train", data="other", metrics=["tag_recall"])
    assert scores["tag_recall"] == 1

    name = run.training_examples[0].name
    Path("one", name).with_suffix(".txt").write_text("green, round")
    assert main(command) == 2
    assert f"{name} had 'red', 'round' and now has 'green', 'round'" in capsys.readouterr().err


def test_results_are_scored_in_the_references_spelling(capsys):
    Path("t.json").write_text(json.dumps({"a.jpg": ["Reef"], "b.jpg": ["reef"], "c.jpg": ["reef"]}))
    Path("r.json").write_text(json.dumps([{"image": "a.jpg", "tags": ["Reef"]}]))
    assert main(["score", "r.json", "--references", "t.json", "--task", "tags", "--json"]) == 0
    assert '"precision_at_1": 1.0' in capsys.readouterr().out


@pytest.mark.slow
def test_a_run_keeps_to_its_kind_of_labels(capsys):
    for number, name in enumerate(write_scenes(Path("set"), 20)):
        Path("set", name).rename(Path(f"set/{number}.png"))
    rows = "".join(f"{number}.png,{('red', 'blue')[number % 2]}\n" for number in range(20))
    Path("set/tags.csv").write_text("image,tag\n" + rows)
    assert main([*TRAIN, "--data", "set"]) == 0
    for number in range(20):
        Path(f"set/{number}.txt").write_text("added")
    assert main([*TRAIN, "--data", "set"]) == 0
    run = Run("runs/set-vote")
    assert read_data(run.config).examples[0].annotations == ("red",)
    assert run.with_settings(data="moved/set").config.labels_from == "tables"
    assert run.with_settings(data="other").config.labels_from is None

    Path("set/raw.psd").touch()
    assert main(["predict", "runs/set-vote", "set"]) == 0
    assert "not read: 1 .psd" in capsys.readouterr().err.splitlines()[-1]
