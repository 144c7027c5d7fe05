"""Short runs from the kinds of data that users bring."""

import csv
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from helpers import TINY, flags, lines, write_scenes
from PIL import Image

from lyn_tf import Config, LynError, fit, load
from lyn_tf.app.cli import main
from lyn_tf.runs import Run

AS_SCORED = {"final_fit": False, "with_examples": True}  # so that the export is the scored model
QUICK = TINY | {"epochs": 1}


def write_table(path, rows):
    with Path(path).open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([("image", "caption"), *rows])


@pytest.mark.slow
def test_a_table_with_a_damaged_a_copied_and_an_unlabelled_image(capsys):
    captions = write_scenes(Path("set"), 30)
    Path("set/scene000.png").write_bytes(b"not a picture")
    Path("set/scene002.png").write_bytes(Path("set/scene001.png").read_bytes())
    Path("set/scene029.png").rename("set/=1+1.png")
    rows = [(name, texts[0]) for name, texts in list(captions.items())[:29]]
    with Path("set/labels.csv").open("w", newline="") as file:
        splits = ["train"] * 25 + ["val"] * 4
        table = [(*row, split) for row, split in zip(rows, splits, strict=True)]
        csv.writer(file).writerows([("image", "caption", "split"), *table])
    command = ["train", "--data", "set", "--encoder", "builtin", *flags(QUICK)]

    assert main([*command, "--strict"]) == 2
    assert "scene000.png: the file is not a JPEG" in capsys.readouterr().err
    assert main(command) == 0
    assert "lyn evaluate runs/set" in capsys.readouterr().out
    assert [entry["place"] for entry in lines("runs/set/skipped.jsonl")] == ["scene000.png"]
    table = Run("runs/set").best()["neighbors/table"]  # the copies are rows 0 and 1
    assert len(table) == 24 and not {0, 1} & set(table[:2].ravel())

    assert main(["predict", "runs/set", "--unlabelled", "--top", "2", "--csv", "out.csv"]) == 0
    with Path("out.csv").open(encoding="utf-8-sig", newline="") as file:
        written = list(csv.DictReader(file))
    assert [(row["image"], row["rank"]) for row in written] == [("'=1+1.png", r) for r in "12"]
    assert main(["predict", "runs/set", "--unlabelled", "--csv", "set/labels.csv"]) == 2

    Path("set/labels.csv").write_text(Path("set/labels.csv").read_text().replace("red", "pink"))
    assert main(command) == 2
    assert "other images or annotations" in capsys.readouterr().err


@pytest.mark.slow
def test_sidecars_in_a_language_without_spaces():
    words = {"red": "红", "green": "绿", "blue": "蓝", "yellow": "黄", "black": "黑"}
    for name, texts in write_scenes(Path("set"), 40).items():
        color = words[texts[0].split()[1]]
        Image.open(f"set/{name}").save(f"set/{name[:-4]}.webp")
        Path(f"set/{name}").unlink()
        Path(f"set/{name[:-4]}.txt").write_text(f"一个{color}色的图形。", "utf-16")
    settings = TINY | {"epochs": 12, "dropout": 0.0}
    fitted = fit(Config(**settings, data="set", encoder="builtin"))
    assert fitted.metrics["bleu_4"] > 0.3
    (prediction,) = load(fitted.export).predict(["set/scene000.webp"])
    assert prediction.captions[0] in [f"一个{color}色的图形。" for color in words.values()]


@pytest.mark.slow
def test_features_with_a_varying_number_of_regions_export_a_model_that_takes_them(capsys):
    rng = np.random.default_rng(0)
    arrays = {f"{n}.jpg": rng.normal(size=(2 + n % 4, 10)).astype("f") for n in range(40)}
    np.savez("features.npz", **arrays)
    write_table("labels.csv", [(name, f"thing {len(rows)}") for name, rows in arrays.items()])
    fitted = fit(Config(**QUICK, data="labels.csv", features="features.npz", **AS_SCORED))

    expected = lines(fitted.run / "eval/val/lists.jsonl")
    given = [arrays[entry["image"]] for entry in expected]
    assert len({len(rows) for rows in given}) > 1
    served = tf.saved_model.load(str(fitted.export))
    padded = np.stack([np.pad(rows, [[0, 7 - len(rows)], [0, 0]]) for rows in given])
    scores = served.signatures["serving_default"](features=tf.constant(padded))["scores"]
    np.testing.assert_allclose(scores, [entry["scores"] for entry in expected], atol=1e-4)
    for path in (fitted.run, fitted.export):
        captions = [list(prediction.captions) for prediction in load(path).predict(given)]
        assert captions == [entry["captions"] for entry in expected]
        with pytest.raises(LynError, match="3 wide, not 10"):
            load(path).predict([np.ones(3)])
    capsys.readouterr()
    assert main(["predict", str(fitted.export), "features.npz", "--json"]) == 0
    assert len(capsys.readouterr().out.splitlines()) == 40
