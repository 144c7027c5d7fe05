"""The word prior and the pretrained decoder, from training to the export, on very small models."""

import dataclasses
import json
import re
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from helpers import TINY, assert_same_state, lines, load_as_exported, predictor_and_data, prepared
from published import write_language_model, write_siglip
from servers import b64, meta_graph, through_c_api

from lyn_tf import Config, LynError, fit, load
from lyn_tf.app.cli import main
from lyn_tf.baselines.retrieval.yardstick import warn_if_beaten
from lyn_tf.captions.captioner import training_loop
from lyn_tf.core.cluster import Cluster
from lyn_tf.data.scenes import scene
from lyn_tf.data.text import END
from lyn_tf.data.text.novelty import novelty
from lyn_tf.methods.job import objective_of
from lyn_tf.pretrained.language_model import load_language_model
from lyn_tf.runs import Run
from lyn_tf.runs.choice import what_auto_picked
from lyn_tf.runs.resolver import Facts, resolve, run_to_train

ENGLISH, SPANISH = "A dog runs on the beach.", "Un perro corre a la playa con su dueño."


@pytest.fixture(scope="module")
def settings(tmp_path_factory):
    folder = tmp_path_factory.mktemp("published")
    models = {"encoder": write_siglip(folder / "a"), "language_model": folder / "b"}
    write_language_model(models["language_model"])
    return TINY | {"max_images": 16, "max_length": 6} | {k: str(v) for k, v in models.items()}


@pytest.fixture(
    scope="module",
    params=["pretrained", pytest.param("adaptive", marks=[pytest.mark.slow, pytest.mark.ci])],
)
def trained(request, settings, tmp_path_factory):
    folder = tmp_path_factory.mktemp("knowing")
    config = Config(**settings, decoder=request.param, out=folder / "run", export_to=folder / "to")
    return config, fit(config)


def varied(text, count):
    rng = np.random.default_rng(0)
    return [
        " ".join(f"{word} w{rng.integers(9999)}" for word in text.split()) for _ in range(count)
    ]


def test_novelty_by_hand():
    assert novelty(["abcd", "abce", "xy"]) == 2 / 4


def plan(texts, has_text_tower=True, **given):
    return resolve(Config(**given), Facts(len(texts), texts, has_text_tower))


def test_the_decoder_and_its_training_suit_the_data():
    def choice(text, count, has_text_tower=True, **given):
        config = plan(varied(text, count), has_text_tower, **given)
        return config.decoder, config.word_prior, config.goal

    assert choice(ENGLISH, 300) == ("pretrained", True, "last")
    assert plan([ENGLISH] * 300).decoder == "adaptive"
    assert choice(ENGLISH, 6000) == ("adaptive", True, "cider")
    assert choice(ENGLISH, 300, word_prior=False, goal="nll") == ("adaptive", False, "nll")
    assert choice(SPANISH, 300) == choice(ENGLISH, 300, False) == ("adaptive", False, "last")
    assert choice(ENGLISH, 300, preset="plain") == ("adaptive", False, None)
    assert choice(ENGLISH, 300, decoder="gru")[:2] == ("gru", False)
    assert plan([ENGLISH] * 300, epochs=16).epochs == 16
    with pytest.raises(LynError, match="--decoder pretrained needs the word prior"):
        choice(ENGLISH, 300, False, decoder="pretrained")
    with pytest.raises(LynError, match="--word-prior needs an encoder with a text tower"):
        choice(ENGLISH, 300, False, word_prior=True)


def test_few_varied_captions_of_real_pictures_get_the_vision_language_model():
    def decoder(texts, **given):
        return plan(texts, data="photos", **given).decoder

    english, titles = varied(ENGLISH, 30), ["Sunset over Venice", "Red kite", "Snowy forest road"]
    assert decoder(english) == decoder(english, method="mle") == decoder(titles) == "vlm"
    assert decoder(english, task="question") == "vlm"
    assert decoder(varied(ENGLISH, 151), task="question") == "pretrained"
    for texts in ([ENGLISH] * 30, varied(SPANISH, 30), varied(ENGLISH, 6001)):
        assert decoder(texts) == "adaptive"
    many = plan(varied(ENGLISH, 6000), data="photos")
    assert (many.decoder, many.goal, many.epochs) == ("vlm", "last", 1)
    assert decoder(english, method="lyn") == decoder(english, preset="plain") == "adaptive"
    assert decoder(english, fine_tune_blocks=1) == "pretrained"
    with_gpt2 = Facts(30, english, True, names_a_blind_model=True)
    assert resolve(Config(data="photos"), with_gpt2).decoder == "pretrained"
    for count in (9, 10, 14, 15, 22, 30, 100):
        few = plan(varied(ENGLISH, count), data="photos")
        assert few.epochs * -(-count // few.batch_size) >= 24  # steps, for a style to be learned
    bare = resolve(Config(data="photos"), Facts(0, [], True, is_too_few=True))
    assert (bare.decoder, bare.word_prior, bare.products) == ("vlm", True, "float32")


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ({}, ("mle", "pretrained", 0)),
        ({"method": "auto"}, ("mle", "pretrained", 0)),
        ({"word_prior": False}, ("lyn", "adaptive", 0.5)),
        ({"word_prior": False, "transfer_weight": 0}, ("mle", "adaptive", 0)),
        ({"transfer_weight": 0.5}, ("lyn", "pretrained", 0.5)),
        ({"method": "lyn"}, ("lyn", "adaptive", 0.5)),
        ({"method": "lyn", "task": "question"}, ("lyn", "adaptive", 0.5)),
        ({"method": "lyn", "decoder": "pretrained"}, ("lyn", "pretrained", 0.5)),
        ({"method": "augment"}, ("augment", "adaptive", 0.5)),
        ({"method": "mle"}, ("mle", "pretrained", 0)),
    ],
)
def test_lyn_is_the_paper_and_auto_is_what_measures_best(given, expected):
    config = plan(varied(ENGLISH, 300), **given)
    assert (config.method, config.decoder, objective_of(config).transfer_weight) == expected
    assert "auto" not in (config.identity() | {"index": None}).values()
    assert (what_auto_picked(config) is None) == (given.get("method", "auto") != "auto")


def test_the_run_the_report_and_the_card_say_what_auto_picked(trained, capsys):
    config, fitted = trained
    said = f"--method auto picked mle: the {config.decoder} decoder with the word prior"
    assert json.loads((fitted.run / "run.json").read_bytes())["picked"].startswith(said)
    assert said in next(fitted.export.rglob("*.md")).read_text("utf-8")
    assert main(["compare", str(fitted.run), "--html", "report.html"]) == 0
    assert said in Path("report.html").read_text("utf-8")
    for method in ("auto", "mle"):
        assert run_to_train(replace(config, method=method)).config.given == config.given
    with pytest.raises(LynError, match="was started with --method mle, not lyn"):
        run_to_train(replace(config, method="lyn"))


def test_evaluation_prediction_and_the_export_agree(trained):
    _, fitted = trained
    evaluated = lines(fitted.run / "eval/val-export/lists.jsonl")[:3]
    images = [scene(each["image"]).draw() for each in evaluated]
    predicted = load_as_exported(fitted).predict(images)
    (served,) = through_c_api(fitted.export, [("serving_default", {"image": [*map(b64, images)]})])
    assert served["captions"] == [each["captions"] for each in evaluated]
    assert served["captions"] == [list(each.captions) for each in predicted]
    np.testing.assert_allclose(served["scores"], [each.scores for each in predicted], atol=1e-2)
    functions = meta_graph(fitted.export).graph_def.library.function
    ops = {node.op for each in functions for node in each.node_def}
    assert not [op for op in ops if re.search("PyFunc|Xla|HashTable", op)]


def test_decoding_scores_as_teacher_forcing_does_and_can_write_unseen_words(trained):
    predictor, data = predictor_and_data(trained[1], "val")
    vocabulary, found = predictor.vocabulary, predictor.predict(data.features)[1]
    labels = [[*vocabulary.encode(text), END] for text in (*found.labels, "a zebra")]
    *losses, unseen = predictor.teacher_force(data.features, [1], [labels])["loss"][0].sum(-1)
    np.testing.assert_allclose(found.scores, -np.array(losses), atol=1e-3)
    assert "zebra" in vocabulary.ids and unseen < 40


@pytest.mark.slow
@pytest.mark.ci
def test_a_resumed_run_ends_as_an_unbroken_one(trained):
    config, fitted = trained
    for epochs in (1, 2):
        fit(dataclasses.replace(config, epochs=epochs, out="resumed", export=False))
    assert_same_state("resumed", fitted)


@pytest.mark.slow
@pytest.mark.parametrize(
    "more",
    [
        {"method": "cgan", "policy_epochs": 1},
        {"method": "scst", "decoder": "pretrained", "policy_epochs": 1},
        {"decoder": "adaptive", "precision": "bfloat16"},
        {"decoder": "pretrained", "transfer_weight": 0.5, "precision": "bfloat16"},
    ],
    ids=str,
)
def test_other_ways_of_training_keep_the_prior(settings, more):
    fitted = fit(Config(**settings | more | {"epochs": 1, "export": False}))
    assert Run(fitted).best()["averaged/WordPrior/vectors"].any()
    assert np.isfinite(fitted.metrics["nll"])


@pytest.mark.slow
def test_two_devices_train_the_pretrained_decoder_of_one(settings, two_devices):
    for out, devices in [("one", None), ("two", two_devices)]:
        load_language_model.cache_clear()
        config = Config(**settings | {"epochs": 1}, decoder="pretrained", out=out)
        training_loop(prepared(config, Cluster(devices))).fit()
    assert_same_state("one", "two", within=1e-3)


@pytest.mark.slow
def test_a_language_model_that_has_changed_is_refused(settings):
    folder = write_language_model("model")
    fitted = fit(
        Config(
            **settings
            | {"language_model": folder, "decoder": "pretrained", "epochs": 1, "export": False}
        )
    )
    write_language_model("model", seed=1)
    load_language_model.cache_clear()
    with pytest.raises(LynError, match="now has other weights"):
        load(fitted)


@pytest.mark.slow
def test_the_final_fit_learns_from_every_split_and_is_what_predicts(tiny):
    shutil.copytree(tiny.run, "run")
    config = Config(**TINY, out="run", final_fit=True, export=False)
    fitted, picture = fit(config), scene("new").draw()
    final, whole = Run("run/final"), prepared(config).dataset
    assert {each.name for each in final.training_examples} == {e.name for e in whole.examples}
    assert fitted.metrics == tiny.metrics  # they still tell of the model that never saw them
    ours, theirs, before = (load(each).predict([picture]) for each in ("run", final.path, tiny))
    assert ours[0].scores == theirs[0].scores != before[0].scores

    Path("run/final/finished.json").unlink()
    with pytest.raises(LynError, match="lacks its final fit"):
        load("run")


@pytest.mark.slow
def test_a_model_that_is_no_better_than_copying_gets_a_warning(capsys):
    fit(config := Config(**TINY | {"learning_rate": 0, "epochs": 1, "export": False}))
    said = re.search(r"the (\S+) of copying the nearest training image", capsys.readouterr().err)
    job = prepared(config)
    warn_if_beaten(job.run, job.train, job.val, {"cider": float(said[1]) + 0.01})
    assert "copying" not in capsys.readouterr().err
