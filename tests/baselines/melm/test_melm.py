import json
import shutil

import numpy as np
import pytest
from helpers import TINY, lines
from servers import b64, through_c_api

from lyn_tf import Config, fit, load
from lyn_tf.data.scenes import scene
from lyn_tf.evaluation.reports.writing import compare_runs
from lyn_tf.runs import Run

SETTINGS = TINY | {"method": "melm", "max_images": 24, "min_count": 1}


@pytest.mark.parametrize("last", ["dmsm", pytest.param("gru", marks=pytest.mark.slow)])
def test_it_captions_resumes_by_stage_and_exports_its_detectors(tmp_path, capfd, last):
    config = Config(**SETTINGS, melm_features=last, out="run", export_to="export")
    fitted = fit(config)
    entry = lines(fitted.run / "eval/val/lists.jsonl")[0]
    picture = scene(entry["image"]).draw()
    (again,) = load(fitted).predict([picture])
    assert list(again.captions) == entry["captions"] and len(again.captions) == 4
    assert fitted.metrics["nll"] < np.log(len(Run(fitted).vocabulary)) / 1.5
    plain, tuned = json.loads((fitted.run / "tuning.json").read_bytes())["trials"]
    assert fitted.metrics["bleu_4"] == pytest.approx(tuned["bleu_4"]) and last in tuned
    assert tuned["bleu_4"] > plain["bleu_4"]

    found = lines(fitted.run / "eval/val/detections.jsonl")[0]
    images = [b64(picture), b64(b"no picture")]
    (served,) = through_c_api(fitted.export, [("serving_default", {"image": images})])
    count = len(found["tags"])
    assert count and served["tags"][0][:count] == found["tags"] and not any(served["tags"][1])
    np.testing.assert_allclose(served["boxes"][0][:count], found["boxes"])
    (tagged,) = load(fitted.export).predict([picture], top=1)
    assert (tagged.tags, tagged.boxes) == ((found["tags"][0],), (tuple(found["boxes"][0]),))

    compare_runs([fitted.run], "val", tmp_path / "report")
    page = (tmp_path / "report/comparison.html").read_text("utf-8")
    assert 'class="box place-1"' in page and f"<b>{found['tags'][0]}</b>" in page

    # As if it had been killed during the language model.
    before = Run(fitted).best()
    for part in ("checkpoints", "stages/language"):
        shutil.rmtree(fitted.run / part)
    capfd.readouterr()
    fit(config)
    said = capfd.readouterr().err
    assert said.count("Training is complete") == 2 + (last == "gru")
    assert "The language model" in said
    np.testing.assert_equal(Run(fitted).best(), before)


@pytest.mark.slow
def test_it_learns_from_the_users_regions_and_more_epochs_reach_every_stage(tmp_path):
    rng, names = np.random.default_rng(0), ["cat", "dog", "owl", "fox"]
    kinds = {f"i{number}": number % 4 for number in range(120)}
    rows = {name: rng.normal(0, 0.3, (rng.integers(2, 6), 4)) for name in kinds}
    for name, kind in kinds.items():
        rows[name][0, kind] += 3
    np.savez("features.npz", **rows)
    table = "".join(f"{name},a {names[kind]} sits here\n" for name, kind in kinds.items())
    (tmp_path / "data.csv").write_text(f"image,caption\n{table}")
    settings = SETTINGS | {"data": "data.csv", "features": "features.npz", "max_images": None}
    settings |= {"melm_features": "baseline", "export": False, "dropout": 0.0}
    first = Run(fit(Config(**settings))).best()
    fitted = fit(Config(**settings | {"epochs": 5}))
    assert not np.array_equal(Run(fitted).best()["language"], first["language"])
    found = load(fitted).predict([rows[f"i{kind}"] for kind in range(4)])
    assert [each.captions[0] for each in found] == [f"a {name} sits here" for name in names]
    detections = lines(fitted.run / "eval/val/detections.jsonl")
    assert all(line["tags"][0] == names[kinds[line["image"]]] for line in detections)
