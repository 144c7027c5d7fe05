"""What earlier releases stored still opens. `freeze.py` made the archives."""

import json
import zipfile
from pathlib import Path

import pytest
from stored.freeze import answers_of

from lyn_tf import Config, fit
from lyn_tf.cli import main
from lyn_tf.rating.study import Study
from lyn_tf.runs import Run


@pytest.fixture(params=sorted(Path(__file__).parent.glob("*.zip")), ids=lambda path: path.stem)
def expected(request):
    with zipfile.ZipFile(request.param) as archive:
        archive.extractall()
    return json.loads(Path("expected.json").read_bytes())


def test_runs_and_exports_answer_as_they_did(expected):
    for name, (label, score) in expected["answers"].items():
        assert answers_of(name) == [label, pytest.approx(score, abs=1e-2)], name


def test_training_goes_on_from_the_checkpoint_and_the_feature_store(expected, capsys):
    shards = sorted(Path("cache").rglob("shard-*"))
    changes = {"epochs": 2, "export": False, "out": "captioner", "cache_dir": "cache"}
    fit(Config(**expected["settings"]["captioner"] | changes))
    assert "Resuming from step 2" in capsys.readouterr().err and Run("captioner").is_finished(2)
    assert shards and sorted(Path("cache").rglob("shard-*")) == shards


def test_evaluations_and_ratings_can_be_compared(expected):
    assert [list(each) for each in Study(Path("ratings.sqlite")).answers()] == expected["ratings"]
    assert main(["compare", "captioner", "consensus", "--ratings", "ratings.sqlite"]) == 0
