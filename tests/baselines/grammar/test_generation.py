"""The three methods from the command line, on the built-in scenes."""

import json
import sys
from pathlib import Path

import numpy as np
import pytest
from baselines.grammar.made_up import scene_trees
from evaluation.rating.studies import make_study
from helpers import TINY, flags, lines
from published import write_deep_siglip

from lyn_tf import Config, fit, load
from lyn_tf.app.cli import main
from lyn_tf.baselines.grammar import parser
from lyn_tf.baselines.grammar.generation import coordinate_ascent
from lyn_tf.core.errors import LynError
from lyn_tf.data import scenes
from lyn_tf.review.caption_writer import CaptionWriter
from lyn_tf.runs import Run
from lyn_tf.runs.collecting import open_collection

SMALL = TINY | {"max_images": 24, "text_corpus": "trees.conllu"}
NAMES = ("midge", "babytalk", "yang")


@pytest.fixture(autouse=True)
def files(wordnet, in_an_empty_folder, monkeypatch):
    """The training captions' trees, and perfect detections of some other images. No spaCy."""
    monkeypatch.setitem(sys.modules, "spacy", None)
    parser._pipeline.cache_clear()
    data = scenes.dataset()
    Path("trees.conllu").write_text(scene_trees(e.annotations[0] for e in data.split("train")))
    records = [
        {"file_name": e.name, "label": s.kind, "score": 0.9, "attrs": {s.color: 0.9}}
        | {"bbox": [s.x - s.radius, s.y - s.radius, 2 * s.radius, 2 * s.radius]}
        for e in data.split("val") + data.split("test")
        for s in (scenes.scene(e.name).first, scenes.scene(e.name).second)
    ]
    Path("found.json").write_text(json.dumps(records))


def refusal(capsys, *words):
    capsys.readouterr()
    assert main(list(words)) == 2
    return capsys.readouterr().err.splitlines()[-1]


def test_from_a_file_of_detections_through_every_command(capsys):
    settings = flags(SMALL | {"detections": "found.json"})
    for name in NAMES:
        assert main(["train", *settings, "--method", name, "--out", name]) == 0
        assert main(["evaluate", name, "--metrics", "cider"]) == 0
    assert not Path("saved_models").exists()
    for line in lines("midge/eval/test/lists.jsonl"):
        truth, caption = scenes.scene(line["image"]), line["captions"][0]
        if truth.first.kind == truth.second.kind:
            assert caption == f"{truth.first.kind.title()}s."
        elif truth.stacked:
            assert caption in truth.captions()
    assert main(["compare", *NAMES, "--html", "report.html"]) == 0
    assert "This is a picture of" in Path("report.html").read_text("utf-8")
    assert make_study(Path("ratings.sqlite"), list(map(Path, NAMES)), size=2).trials

    # Other detections, of a picture that is not there and of labels that the corpus lacks.
    owl = {"image_id": 7, "label": "owl", "score": 0.4, "bbox": [1, 2, 3, 4]}
    Path("other.json").write_text(json.dumps([owl, owl | {"image_id": 8, "score": 0.1}]))
    asked = ["predict", "midge", "--detections", "other.json"]
    capsys.readouterr()
    assert main([*asked, "--detection-threshold", "0.3", "--json"]) == 0
    printed = capsys.readouterr()
    assert "Skipped 8: other.json has no object for it" in printed.err
    found = json.loads(printed.out)
    assert (found["image"], found["captions"]) == ("7", ["An owl."])
    assert found["trees"] == ["(ROOT (NP (DT an) (NN owl)) (. .))"]
    behind = {"id": "1", "label": "owl", "score": 0.4, "box": [1, 2, 4, 6]}
    assert found["words"][0][1] == {"word": "owl", "source": "detection", "detections": [behind]}
    assert "has no object" in refusal(capsys, *asked)
    assert "no object for any" in refusal(capsys, "evaluate", "yang", "--detections", "other.json")
    assert "has no model to serve" in refusal(capsys, "export", "midge")


@pytest.mark.slow
def test_from_word_detectors():
    run = fit(Config(**SMALL | {"max_images": 64, "epochs": 4}, method="midge", out="run")).run
    (found,) = load(run).predict([scenes.scene("new").draw()], top=2)
    assert len(found.captions) == len(found.trees) == len(found.words) == 2
    detected = [word for word in found.words[0] if word["source"] == "detection"]
    assert detected and all(word["word"] == word["detections"][0]["id"] for word in detected)
    assert all(0 <= side <= 1 for word in detected for side in word["detections"][0]["box"])
    assert all(line["boxes"] for line in lines("run/eval/val/detections.jsonl"))
    trials = json.loads(Path("run/tuning.json").read_bytes())["trials"]
    scored = json.loads(Path("run/eval/val/metrics.json").read_bytes())["cider"]
    assert scored == pytest.approx(max(trial["cider"] for trial in trials))

    arrays = Run(run).best()
    newer = arrays["grammar"].tobytes().replace(b'"version": 1', b'"version": 2')
    Run(run).save_best(arrays | {"grammar": np.frombuffer(newer, np.uint8)})
    with pytest.raises(LynError, match="has format version 2"):
        load(run)


@pytest.mark.slow
def test_its_word_detectors_fine_tune_the_encoder():
    encoder = write_deep_siglip(Path("siglip").absolute())
    tuning = {"encoder": encoder, "fine_tune_blocks": 1, "fine_tune_epochs": 1, "tune": False}
    run = fit(Config(**SMALL | tuning, method="midge", out="run")).run
    assert "head.probe" in Run(run).encoder_weights
    evaluated = lines("run/eval/val/lists.jsonl")[:3]
    found = load(run).predict([scenes.scene(each["image"]).draw() for each in evaluated])
    assert [each.captions[0] for each in found] == [each["captions"][0] for each in evaluated]


@pytest.mark.slow
def test_reviewing_resuming_and_a_changed_corpus(capsys):
    settings = SMALL | {"detections": "found.json"}
    fit(Config(**settings, method="midge", out="midge"))
    writer = CaptionWriter(Run("midge"), open_collection(Run("midge"), surveys=True))
    assert all(
        bool(writer.write([at])[0].captions) == (e.split != "train")
        for at, e in enumerate(writer.examples)
    )
    before = Run("midge").model_digest()
    capsys.readouterr()
    fit(Config(**settings, method="midge", out="midge"))
    assert Run("midge").model_digest() == before and "Counting" not in capsys.readouterr().err
    with Path("trees.conllu").open("a") as file:
        file.write(scene_trees(["A red ball above a blue table."]))
    fit(Config(**settings, method="midge", out="midge"))
    assert Run("midge").model_digest() != before


def test_what_is_lacking_is_told_before_encoding(capsys):
    def said(*more):
        line = refusal(capsys, "train", "--method", "yang", "--cache-dir", "cache", *more)
        assert not Path("cache").exists()
        return line

    assert "builtin is plain text, which needs a parser: pip install" in said()
    Path("few.conllu").write_text(scene_trees(["A red ball above a blue table."]))
    assert "few.conllu lacks, is plain text" in said("--text-corpus", "few.conllu")
    Path("empty.txt").write_text("\n")
    assert "empty.txt holds no text" in said("--text-corpus", "empty.txt")
    high = ["--detections", "found.json", "--detection-threshold", "1"]
    assert "no object for any validation image" in said(*high)
    assert "--detection-threshold is for --detections" in said(*high[2:])
    assert "--method mle takes no --detections" in said("--method", "mle", *high)


def test_coordinate_ascent_comes_back_to_an_option():
    scores = {(0, 0): 1, (1, 0): 0, (0, 1): 2, (1, 1): 3}
    trials = coordinate_ascent({"a": (0, 1), "b": (0, 1)}, lambda o: scores[o["a"], o["b"]])
    assert [score for _, score in trials] == [1, 0, 2, 3]
