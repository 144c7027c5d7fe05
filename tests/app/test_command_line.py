import dataclasses
import re
import subprocess
import sys
import tomllib

import pytest
from helpers import lyn

import lyn_tf
from lyn_tf import Config, LynError
from lyn_tf.app.cli import COMMANDS, main
from lyn_tf.core.settings import flag


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("train --data nowhere", "nowhere: no such file or folder"),
        ("train --method lynn", "did you mean lyn?"),
        ("train --epochs many", "--epochs takes a whole number"),
        ("train --dropout 1", "--dropout must be below"),
        ("train --learning-rate nan", "finite"),
        ("train --annotations-per-image few", "--annotations-per-image"),
        ("train --config absent.toml", "absent.toml"),
        ("train --epoch 3", "unrecognized arguments: --epoch"),
        ("evaluate nowhere", "nowhere is not a run"),
        ("evaluate nowhere --split dev", "train, val, test"),
        ("evaluate nowhere --metrics cidr", "did you mean cider?"),
        ("export nowhere", "nowhere is not a run"),
        ("predict nowhere absent.jpg", "absent.jpg: no such file"),
        ("predict nowhere", "nothing to predict"),
        ("train --method vote", "give --task tags"),
        ("train --task tags --method scst", "does not tag"),
        ("train --method gru --decoder adaptive", "leave out --decoder"),
        ("train --decoder lstm", "choose from auto, adaptive, pretrained, vlm, gru"),
        ("train --data toy", "train with --task tags"),
        ("train --init-from nowhere", "nowhere is not a run"),
        ("evaluate nowhere --name ../x", "no name for a folder"),
        ("run absent.toml", "absent.toml"),
        ("trian", "did you mean train?"),
    ],
)
def test_a_mistake_gets_one_line_and_leaves_nothing(words, cause, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert main(words.split()) == 2
    out, err = capsys.readouterr()
    assert out == "" and err.count("\n") == 1 and cause in err
    assert not list(tmp_path.iterdir())


def test_an_encoder_that_cannot_be_downloaded_gets_one_line(tmp_path):
    offline = {"HF_HUB_OFFLINE": "1", "HF_HOME": str(tmp_path / "hub")}
    done = lyn("train", "--encoder", "facebook/dinov2-small", cwd=tmp_path, **offline)
    assert done.returncode == 2 and done.stderr.count("\n") == 1
    assert "facebook/dinov2-small" in done.stderr and "--encoder" in done.stderr


def test_help_data_and_the_light_names_never_import_tensorflow():
    program = f"""
import contextlib, sys
import lyn_tf
from lyn_tf.app.cli import main
lyn_tf.Config, lyn_tf.fit
for words in [["--help"], ["data", "builtin"], *([name, "--help"] for name in {list(COMMANDS)})]:
    with contextlib.suppress(SystemExit):
        assert main(words) == 0
assert "tensorflow" not in sys.modules
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, encoding="utf-8")
    assert done.returncode == 0, done.stderr
    assert all(flag(field.name) in done.stdout for field in dataclasses.fields(Config))


def test_flags_win_over_the_file_and_the_file_over_the_preset(tmp_path):
    file = tmp_path / "settings.toml"
    file.write_text('preset = "paper"\r\nunits =\xa064\r\nbatch-size = 4\r\ndata = "set"', "utf-16")
    config = Config.from_file(file, batch_size=2)
    assert (config.learning_rate, config.units, config.batch_size) == (1e-4, 64, 2)
    assert config.data == str(tmp_path / "set")


@pytest.mark.parametrize(
    ("text", "cause"),
    [("epohcs = 3", "did you mean epochs"), ("epochs = 'x'", "whole number"), ("a b", "line 1")],
)
def test_a_mistake_in_the_file_names_the_file(tmp_path, text, cause):
    (tmp_path / "bad.toml").write_text(text)
    with pytest.raises(LynError, match=rf"bad\.toml: .*{cause}"):
        Config.from_file(tmp_path / "bad.toml")


@pytest.mark.parametrize(
    ("text", "flags"),
    [
        ("method = 'vote'", {"task": "tags"}),
        ("min_length = 60", {"max_length": 80}),
        ("tune = true\ngoal = 'average_precision'", {"task": "tags"}),
    ],
)
def test_a_file_and_flags_are_checked_together(tmp_path, text, flags):
    (tmp_path / "half.toml").write_text(text)
    with pytest.raises(LynError, match=r"half\.toml"):
        Config.from_file(tmp_path / "half.toml")
    assert Config.from_file(tmp_path / "half.toml", **flags) == Config(
        **tomllib.loads(text) | flags
    )


def test_every_public_name_resolves():
    assert all(getattr(lyn_tf, name).__name__ == name for name in lyn_tf.__all__)


def test_help_shows_the_usual_settings_and_help_all_every_one(capsys):
    shown = {}
    for asked in ("--help", "--help-all"):
        with pytest.raises(SystemExit, match="0"):
            main(["train", asked])
        shown[asked] = set(re.findall(r"(?m)^  (--[a-z-]+)", capsys.readouterr().out))
    assert {"--data", "--method", "--help-all"} <= shown["--help"] and len(shown["--help"]) <= 18
    assert shown["--help-all"] >= {flag(field.name) for field in dataclasses.fields(Config)}
