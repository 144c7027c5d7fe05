"""What earlier releases stored still opens. `freeze.py` made the archives."""

import json
import zipfile
from pathlib import Path

import pytest
from stored.freeze import answers_of

from lyn_tf import Config, fit
from lyn_tf.app.cli import main
from lyn_tf.evaluation.rating.study import Study
from lyn_tf.runs import Run

HERE = Path(__file__).parent


# `make test` opens the first release's main archive, and CI all the others too.
LATER = [pytest.mark.slow, pytest.mark.ci]
ARCHIVES = [
    pytest.param(path, marks=LATER * (path.stem != "version-1"))
    for path in sorted(HERE.glob("*.zip"))
]


@pytest.fixture(params=ARCHIVES, ids=lambda path: path.stem)
def expected(request, monkeypatch):
    monkeypatch.setenv("WNSEARCHDIR", "wordnet")
    with zipfile.ZipFile(request.param) as archive:
        archive.extractall()
    return json.loads(Path("expected.json").read_bytes())


def test_runs_and_exports_answer_as_they_did(expected):
    for name, (label, score) in expected["answers"].items():
        assert answers_of(name) == [label, pytest.approx(score, abs=1e-2)], name


def test_training_goes_on_from_the_checkpoints_and_the_feature_store(expected, capsys):
    shards = sorted(Path("cache").rglob("shard-*"))
    for name, settings in expected["settings"].items():
        checkpoints = [Run(path.parent) for path in Path(name).rglob("checkpoints")]
        # A stage that the run has left behind, such as the start of cgan, is not resumed.
        resumed = [Run(name)] * Run(name).checkpoints.has_step() or checkpoints
        resumed = [run for run in resumed if run.checkpoints.has_step()]
        changes = {"epochs": 2, "export": False, "out": name, "cache_dir": "cache"}
        fit(Config(**settings | changes))
        assert capsys.readouterr().err.count("Resuming from step 2") == len(resumed), name
        assert all(run.checkpoints.latest_step()["standing/step"] == 4 for run in resumed), name
        assert Run(name).is_finished() and Run(name).config.epochs == 2
    assert shards and sorted(Path("cache").rglob("shard-*")) == shards


def test_evaluations_and_ratings_can_be_compared(expected):
    assert [list(each) for each in Study(Path("ratings.sqlite")).answers()] == expected["ratings"]
    rated = expected.get("rated", ["captioner", "consensus"])
    assert main(["compare", *rated, "--ratings", "ratings.sqlite"]) == 0


def test_a_pipeline_finds_its_finished_runs(capsys):
    with zipfile.ZipFile(HERE / "version-1-methods.zip") as archive:
        archive.extractall()
    assert main(["run", "pipeline.toml"]) == 0
    assert "builtin-nearest-b0fed528 is finished" in capsys.readouterr().err
