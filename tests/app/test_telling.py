"""What was asked for is done, or the user is told why not, and no finished work is lost."""

import json
import shutil
from pathlib import Path

import pytest
from helpers import TINY, prepared, write_scenes
from PIL import Image

from lyn_tf import Config, LynError, fit, load
from lyn_tf.app.cli import main, predict
from lyn_tf.runs.request import full_request


def test_an_interrupted_table_keeps_its_rows_and_goes_on(monkeypatch, capsys):
    run = fit(Config(**TINY | {"method": "shuffled", "max_images": 8, "out": "run"}))
    write_scenes(Path("new"), 70)
    Path("new/scene001.png").write_bytes(b"no picture")
    model, each_prediction, asked = load(run), predict.each_prediction, []

    def interrupted_once(model, examples, *more):
        asked.append(len(examples))
        for number, result in enumerate(each_prediction(model, examples, *more)):
            if (len(asked), number) == (1, 66):
                raise KeyboardInterrupt
            yield result

    monkeypatch.setattr(predict, "each_prediction", interrupted_once)
    monkeypatch.setattr(predict, "load", lambda path: model)  # it is loaded once, to save time
    command = ["predict", "run", "new", "--top", "9", "--csv"]
    assert main([*command, "out.csv"]) == 130
    assert len(Path("out.csv").read_bytes().splitlines()) == 1 + 63 * 4
    with Path("out.csv").open("a") as file:
        file.write("a row that a crash cut sh")
    assert main([*command, "out.csv"]) == 0
    told = capsys.readouterr().err
    assert "Skipped new/scene001.png" in told and "at most 4 captions an image, not 9" in told
    assert main([*command, "whole.csv"]) == 0
    assert Path("out.csv").read_bytes() == Path("whole.csv").read_bytes()
    assert asked == [70, 6, 70] and not list(Path().glob("*.unfinished"))

    model.predict([Image.new("RGB", (8, 8))], top=1000)
    assert "at most 4 captions an image, not 1,000" in capsys.readouterr().err


def test_annotations_that_will_be_cut_are_counted(capsys):
    job = prepared(Config(**TINY | {"max_length": 3, "out": "run"}))
    lengths = [len(job.run.vocabulary.encode(e.annotations[0])) for e in job.train.examples]
    told = capsys.readouterr().err
    assert f"{sum(length > 3 for length in lengths)} of the annotations have over 3 words" in told
    assert f"--max-length {max(lengths)}." in told


def test_a_repeated_flag_is_never_dropped_in_silence(capsys):
    assert main(["train", "--images", "one", "--images", "two", "--data", "x"]) == 2
    assert "--images takes one value, so two is used and one is not" in capsys.readouterr().err
    assert main(["evaluate", "run", "--metrics", "nonsense", "--metrics", "cider"]) == 2
    assert "nonsense" in capsys.readouterr().err


def test_a_start_refuses_a_size_that_is_given_even_if_it_is_the_default(tiny):
    with pytest.raises(LynError, match="has --units 16"):
        fit(Config(init_from=tiny.run, units=Config().units, out="run"))
    assert full_request(Config(init_from=tiny.run, decoder="auto", out="run")).units == 16


@pytest.mark.parametrize("file", ["run.json", "splits.json"])
def test_a_record_that_lacks_a_part_is_called_damaged(tiny, file, capsys):
    shutil.copytree(tiny, "run")
    whole = Path("run", file).read_bytes()
    parts = {
        "run.json": [("encoder", key) for key in ("name", "weights", "size", "precision")],
        "splits.json": [("contents", "train"), ("digests", "test")],
    }
    for part, key in parts[file]:
        saved = json.loads(whole)
        del saved[part][key]
        Path("run", file).write_text(json.dumps(saved))
        assert main(["evaluate", "run"]) == 2
        assert f"{file} is damaged" in capsys.readouterr().err


def test_a_wrong_place_for_the_pictures_is_found_before_anything_is_scored(tiny, capsys):
    command = ["compare", str(tiny.run), "--html", "a.html", "--csv", "a.csv", "--data", "nowhere"]
    assert main(command) == 2
    assert "nowhere: no such file" in capsys.readouterr().err and not Path("a.csv").exists()
