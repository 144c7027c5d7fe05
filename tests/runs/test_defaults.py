"""A later release may change a default. Stored runs and their commands must not notice."""

import dataclasses
import json
import shutil
import zipfile
from pathlib import Path

import pytest
from helpers import TINY

from lyn_tf import Config, LynError
from lyn_tf.app.pipelines.pipeline import read_pipeline
from lyn_tf.runs import Run
from lyn_tf.runs.config import PRESETS
from lyn_tf.runs.registry import METHODS, Method
from lyn_tf.runs.resolver import run_to_train

ROOT = Path(__file__).parents[2]
NEW_DEFAULTS = {"transfer_weight": 0.1, "gate": "fixed", "epochs": 30, "decoding": "sample"}


@pytest.fixture
def change_defaults(monkeypatch):
    return lambda: monkeypatch.setitem(PRESETS, "default", NEW_DEFAULTS)


@pytest.fixture
def released():
    """The settings of the runs that the first release stored, which are unpacked here."""
    with zipfile.ZipFile(ROOT / "tests/stored/version-1-methods.zip") as archive:
        archive.extractall()
    return json.loads(Path("expected.json").read_bytes())["settings"]


def test_the_command_that_made_a_run_resumes_it(tiny, released, change_defaults):
    change_defaults()
    for settings, out in [(TINY, tiny.run), (released["gru"], "gru")]:
        config = Config(**settings, out=out)
        for each in (config, dataclasses.replace(config, epochs=5)):
            resumed = run_to_train(each).config
            assert not resumed.differences(Run(out).config) and resumed.epochs == each.epochs
        assert config.gate == "fixed" and resumed.gate == "adaptive"


def test_a_setting_that_either_command_gave_must_agree(tiny, released, change_defaults):
    change_defaults()
    for settings, out in [(TINY, tiny.run), (released["gru"], "gru")]:
        with pytest.raises(LynError, match="--gate adaptive, not fixed"):
            run_to_train(Config(**settings, gate="fixed", out=out))
        with pytest.raises(LynError, match=r"--units \d+, not 256"):
            run_to_train(Config(**{k: v for k, v in settings.items() if k != "units"}, out=out))


def test_a_run_that_lacks_a_setting_has_what_it_was_trained_with(released, monkeypatch):
    monkeypatch.setitem(PRESETS, "default", {"decoder": "gru"})
    assert [Run(name).config.decoder for name in ("gru", "cgan/stages/mle")] == ["gru", "adaptive"]


def test_a_run_that_has_the_first_name_of_mbr_is_translated_and_keeps_its_scores(released):
    run = Run("gru")
    assert json.loads(Path("gru/run.json").read_bytes())["config"]["decoding"] == "consensus"
    assert run.config.decoding == "mbr" and run.scores_of(run.model_digest())
    with pytest.raises(LynError, match="choose from mbr, beam, sample"):
        Config(decoding="consensus")


def test_a_pipeline_that_names_no_method_finds_the_run_of_an_earlier_release(tiny):
    Path("one.toml").write_text("".join(f"{k} = {json.dumps(v)}\n" for k, v in TINY.items()))
    (name,) = folders(Path("one.toml"))
    earlier = name.replace("-auto-", "-lyn-")
    saved = json.loads((shutil.copytree(tiny.run, Path("runs", earlier)) / "run.json").read_bytes())
    saved["config"]["answers"] = False
    Path("runs", earlier, "run.json").write_text(json.dumps(saved))
    assert folders(Path("one.toml")) == [earlier] != [name]


def folders(path):
    return [Path(run.config.out).name for run in read_pipeline(path, Path("runs"), None, {}).runs]


def test_a_pipelines_folders_do_not_depend_on_defaults(change_defaults):
    paths = [ROOT / "pipelines" / name for name in ("flickr8k.toml", "cub.toml", "paper/coco.toml")]
    before = list(map(folders, paths))
    change_defaults()
    assert list(map(folders, paths)) == before


def test_runs_that_a_new_default_sets_apart_get_two_folders(released, change_defaults):
    Path("two.toml").write_text("[[variant]]\n[[variant]]\ntransfer_weight = 0.5\n")
    first, second = folders(Path("two.toml"))
    change_defaults()
    assert first == second and folders(Path("two.toml")) == [first, f"{first}-2"]

    (kept,) = folders(Path("pipeline.toml"))
    assert Run(f"runs/{kept}").exists()
    shutil.copy("gru/run.json", f"runs/{kept}")  # another run has the name
    assert folders(Path("pipeline.toml")) == [f"{kept}-2"]


def test_a_methods_defaults_win_over_the_preset_but_not_over_the_user(monkeypatch):
    monkeypatch.setitem(METHODS, "brief", Method("", defaults={"epochs": 4, "units": 9}))
    config = Config(method="brief", preset="paper", units=7)
    assert (config.epochs, config.units, config.attention) == (4, 7, "additive")
