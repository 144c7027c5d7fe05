import csv
import json
from pathlib import Path

import numpy as np
import pytest
from helpers import TINY, lines, write_scenes
from scipy.stats import entropy, multivariate_normal
from servers import b64, through_c_api

from lyn_tf import Config, evaluate, fit, load
from lyn_tf.app.cli import main
from lyn_tf.data import toy
from lyn_tf.data.scenes import scene
from lyn_tf.evaluation.metrics.tags import average_precision
from lyn_tf.runs import Run
from lyn_tf.tags.mlp.training import tries

RENAMED = {"red": "c++", "blue": "^_^", "circle": "New York", "square": "=1+1", "green": "007"}
TAGS = TINY | {"task": "tags", "tagger": "mlp", "max_images": 200, "batch_size": 32}
TAGS |= {"beam_size": 20, "dropout": 0.1}


def true_tags(name):
    return [RENAMED.get(tag, tag) for tag in scene(name).tags()]


@pytest.fixture(scope="module")
def tagger(tmp_path_factory):
    """A user's table, with one tag for each image, validation images included."""
    folder, rng = tmp_path_factory.mktemp("tags"), np.random.default_rng(0)
    rows = [(name, rng.choice(true_tags(name))) for name in write_scenes(folder / "set", 240)]
    with (folder / "set/tags.csv").open("w", newline="") as file:
        csv.writer(file).writerows([("image", "tag"), *rows])
    places = {"data": folder / "set", "out": folder / "run", "export_to": folder / "export"}
    settings = TAGS | {"epochs": 12, "learning_rate": 0.01, "neighbors": 8, "encoder": "builtin"}
    return fit(Config(**settings, **places)), dict(rows)


def test_a_tagger_gives_back_tags_that_it_was_not_shown(tagger, capsys):
    fitted, shown = tagger
    assert main(["predict", str(fitted.run), "--new-only", "--top", "2", "--csv", "new.csv"]) == 0
    with Path("new.csv").open(encoding="utf-8-sig", newline="") as file:
        pairs = [(row["image"], row["tag"].removeprefix("'")) for row in csv.DictReader(file)]
    assert len(pairs) == 2 * len(shown) and all(tag != shown[name] for name, tag in pairs)
    assert set(RENAMED.values()) & {tag for _, tag in pairs}
    guess = np.mean([[tag in true_tags(name) for _, tag in pairs] for name in shown])
    assert np.mean([tag in true_tags(name) for name, tag in pairs]) > guess + 0.1

    image, data = fitted.run.parent / "set/scene000.png", fitted.run.parent / "set"
    capsys.readouterr()
    for model in ([fitted.run], [fitted.export, "--data", data]):
        words = ["predict", model[0], image, *model[1:], "--new-only", "--top", "30", "--json"]
        assert main(list(map(str, words))) == 0
        tags = json.loads(capsys.readouterr().out)["tags"]
        assert len(tags) >= 19 and shown["scene000.png"] not in tags


def test_a_taggers_export_runs_in_a_clean_process_and_keeps_tags_as_written(tagger):
    fitted, data = tagger[0], scene("new").draw()
    (expected,) = load(fitted.run, beam_size=100).predict([data])
    assert set(RENAMED.values()) < set(expected.tags) and sum(expected.scores) == pytest.approx(1)
    asked = ["c++", "^_^", "c#"]
    served, scored = through_c_api(
        fitted.export,
        [
            ("serving_default", {"image": [b64(data), b64(b"no image")]}),
            ("score", {"image": [b64(data)] * 3, "tag": asked}),
        ],
    )
    assert served["tags"] == [list(expected.tags[:20]), [""] * 20]
    np.testing.assert_allclose(served["scores"], [expected.scores[:20], [0] * 20], atol=1e-5)
    probability = dict(zip(expected.tags, expected.scores, strict=True))
    assert scored["score"] == pytest.approx([probability.get(tag, 0) for tag in asked], abs=1e-5)


def test_evaluate_writes_what_score_reads(tagger, capsys):
    metrics = evaluate(tagger[0])
    folder = Run(tagger[0]).evaluation("test")
    words = [folder / "lists.jsonl", "--references", folder / "references.jsonl", "--task", "tags"]
    assert main(["score", *map(str, words), "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["precision_at_5"] == metrics["precision_at_5"] > 0
    assert "cider" not in metrics and len(lines(folder / "neighbors.jsonl")[0]["neighbors"]) == 3


def test_tuning_keeps_the_best_try_and_every_method_gets_as_many():
    assert len(tries(borrows=True)) == len(tries(borrows=False))
    assert Config(task="tags").tune and not Config(task="tags", neighbors=3).tune
    settings = TAGS | {"max_images": 64, "method": "mle", "export": False}
    fitted = fit(Config(**settings, annotations_per_image=1))
    scores = [
        t["average_precision"]
        for t in json.loads((fitted.run / "tuning.json").read_bytes())["trials"]
    ]
    kept = (lines(fitted.run / f"eval/val/{name}.jsonl") for name in ("lists", "references"))
    shown = average_precision(*([line["tags"] for line in part] for part in kept))
    assert len(set(scores)) == 5 and Run(fitted).best()["standing/best_score"] == max(scores)
    assert shown == pytest.approx(max(scores), abs=0.05)


def test_average_precision_by_hand():
    lists, references = [["a", "x", "b"], ["x", "y"]], [["b", "a", "c"], ["y"]]
    assert average_precision(lists, references) == pytest.approx(((1 + 2 / 3) / 3 + 1 / 2) / 2)


def test_the_toy_problems_true_posterior_has_a_kl_of_zero():
    points, tags = toy._sample()
    for row in range(0, 2048, 97):
        density = [multivariate_normal(mean, 0.2).pdf(points[row]) for mean in ([-1, -1], [1, 1])]
        true = np.repeat(density, 2) / (2 * sum(density))
        assert toy.kl(str(row), dict(zip(toy.TAGS, true, strict=True))) == pytest.approx(
            0, abs=1e-9
        )
        uniform = toy.kl(str(row), dict.fromkeys(toy.TAGS, 0.25))
        assert uniform == pytest.approx(entropy(true, [0.25] * 4)) and true[tags[row]] > 0.05
