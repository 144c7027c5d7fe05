import io
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import TINY, lines, lyn, predictor_and_data
from PIL import Image

from lyn_tf import Config, LynError, evaluate, export, fit, load
from lyn_tf.app.cli import main
from lyn_tf.data.scenes import scene
from lyn_tf.data.text import END
from lyn_tf.runs import Run


def drawn(entries):
    for entry in entries:
        Path(entry["image"]).write_bytes(scene(entry["image"]).draw())
    return [entry["image"] for entry in entries]


def test_predict_gives_what_was_scored_from_the_run_and_from_the_export(tiny, capsys):
    own, exported = (lines(tiny.run / f"eval/{x}/lists.jsonl")[:3] for x in ("val", "val-export"))
    names = drawn(own)
    Image.open(names[0]).convert("L").save("z-grey.tiff")
    Path("z-broken.jpg").write_bytes(b"\xff\xd8\xff nothing")
    for model, expected in (tiny.run, own), (tiny.export, exported), (tiny.export.parent, exported):
        assert main(["predict", str(model), ".", "--top", "2", "--json"]) == 0
        out, err = capsys.readouterr()
        *printed, grey = map(json.loads, out.splitlines())
        assert [(p["image"], p["captions"]) for p in printed] == [
            (entry["image"], entry["captions"][:2]) for entry in expected
        ]
        assert grey["image"] == "z-grey.tiff" and "Skipped z-broken.jpg" in err


def test_predict_takes_a_picture_in_any_form(tiny):
    (expected,) = lines(tiny.run / "eval/val/lists.jsonl")[:1]
    path = Path(*drawn([expected]))
    picture, data = Image.open(path), path.read_bytes()
    pixels = np.asarray(picture)
    turned, exif = picture.rotate(90), Image.Exif()
    exif[0x0112] = 6
    turned.save("turned.png", exif=exif)
    forms = [str(path), path, data, bytearray(data), picture, Image.open("turned.png")]
    forms += [pixels, pixels / 255, pixels.astype(int), np.asarray(picture.convert("RGBA"))]
    for model, name in (load(tiny), "val"), (load(tiny.export), "val-export"):
        expected = lines(tiny.run / f"eval/{name}/lists.jsonl")[0]
        with path.open("rb") as file:
            found = model.predict([*forms, file, io.BytesIO(data)])
        found += model.predict(np.stack([pixels] * 2))
        assert [list(each.captions) for each in found] == [expected["captions"]] * 14

    mistakes = {
        r"missing\.png": ["missing.png"],
        "takes image files": [np.zeros(77)],
        "floats from 0 to 1": [pixels.astype(float)],
        "image 1 is no picture": [pixels, pixels.transpose(2, 0, 1)],
        "image 0 is a NoneType": [None],
    }
    alone = [(r"predict\(\[image", each) for each in (pixels, picture, io.BytesIO(data), data)]
    for cause, images in [*mistakes.items(), *alone]:
        with pytest.raises(LynError, match=cause):
            model.predict(images)


def test_evaluate_agrees_with_score_and_with_scoring_every_pair(tiny, capsys):
    run = Run(shutil.copytree(tiny, "run"))
    recalls = ["recall_at_100", "pmi_recall_at_100"]
    metrics = evaluate("run", metrics=["cider", "oracle_cider", "nll", *recalls])
    assert metrics == json.loads(Path("run/eval/test/metrics.json").read_bytes())
    assert (
        metrics["images"] == 48 and metrics["spice"] is None and "spice" in metrics["unavailable"]
    )
    for file, key in [("results.json", "cider"), ("lists.jsonl", "oracle_cider")]:
        command = [
            "score",
            f"run/eval/test/{file}",
            "--references",
            "run/eval/test/references.jsonl",
        ]
        assert main([*command, "--metrics", key, "--json"]) == 0
        assert json.loads(capsys.readouterr().out)[key] == pytest.approx(metrics[key])

    predictor, data = predictor_and_data("run", "test")
    pool = [[*run.vocabulary.encode(t), END] for e in data.examples for t in e.annotations]
    losses = predictor.teacher_force(data.features, range(48), [pool] * 48)["loss"].sum(-1)
    prior = np.log(np.exp(-losses.astype(float)).mean(0))
    for key, costs in zip(recalls, (losses, losses + prior), strict=True):
        owners = np.argsort(costs.round(3), axis=1, kind="stable")[:, :100] // 5
        found = (owners == np.arange(48)[:, None]).sum(1)
        assert metrics[key] == pytest.approx(found.mean(), abs=0.05)
    own = losses.reshape(48, 48, 5)[range(48), range(48)].sum()
    assert metrics["nll"] == pytest.approx(own / sum(map(len, pool)), rel=1e-5)


@pytest.mark.slow
@pytest.mark.ci
def test_other_decoding_is_a_new_version_of_the_export(tiny):
    shutil.copytree(tiny.export.parent, "versions")
    assert export(tiny, "versions") == Path("versions/1")
    assert export(tiny, "versions", beam_size=2, min_length=9) == Path("versions/2")
    (prediction,) = load("versions").predict([scene("new").draw()])
    assert [len(text.split()) >= 9 for text in prediction.captions] == [True, True]
    with pytest.raises(LynError, match="--units cannot be set"):
        export(tiny, units=3)


@pytest.mark.slow
def test_evaluate_without_java_says_so_and_keeps_standard_output_for_json(tiny):
    shutil.copytree(tiny, "run")
    done = lyn("evaluate", "run", "--json", PATH="", JAVA_HOME="", LC_ALL="C", PYTHONUTF8="0")
    metrics = json.loads(done.stdout)
    assert (done.returncode, done.stderr) == (0, "")
    assert metrics["meteor"] is None and "Java" in metrics["unavailable"]["meteor"]
    assert metrics["cider"] is not None and metrics["recall_at_100"] is not None


@pytest.mark.slow
def test_the_demo_tells_the_truth_about_unseen_scenes():
    fit(Config.from_file(Path(__file__).parents[2] / "pipelines" / "demo.toml", out="demo"))
    evaluate("demo", metrics=["cider"])
    results = json.loads(Path("demo/eval/test/results.json").read_bytes())
    true = [entry["caption"] in scene(entry["image_id"]).captions() for entry in results]
    assert len(true) == 200 and np.mean(true) >= 0.9
    relations, lists = ("left", "right", "above", "below"), lines("demo/eval/test/lists.jsonl")
    stated = [
        next(text for text in each["captions"] if any(word in text for word in relations))
        in scene(each["image"]).captions()
        for each in lists
    ]
    assert np.mean(stated) >= 0.9


@pytest.mark.slow
def test_the_papers_preset_trains():
    settings = {name: TINY[name] for name in ("max_images", "epochs", "max_length")}
    fitted = fit(Config(preset="paper", encoder="builtin", **settings))
    assert Run(fitted).best()["averaged/score_kernel"].shape == (1024, 1)
    assert len(load(fitted.export).predict([scene("new").draw()])[0].captions) == 20
