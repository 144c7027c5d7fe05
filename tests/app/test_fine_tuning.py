"""--fine-tune-blocks and the fast encoder, from training to the export, on a very small SigLIP."""

import dataclasses
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from helpers import TINY, lines, write_scenes
from published import write_deep_siglip, write_language_model
from safetensors.numpy import load_file, save_file
from scipy import sparse
from servers import b64, meta_graph, through_c_api

from lyn_tf import Config, LynError, evaluate, fit, load
from lyn_tf.app.updating import update, use
from lyn_tf.data.scenes import scene
from lyn_tf.pretrained.encoders import load_encoder
from lyn_tf.pretrained.encoding import source_of
from lyn_tf.pretrained.pixels import decode
from lyn_tf.pretrained.tuned import Activations
from lyn_tf.runs import Run
from lyn_tf.tags.linear.evidence import PRESENT, Evidence
from lyn_tf.tags.linear.network import LinearTags, label_of
from lyn_tf.tags.linear.tagger import LinearTagger
from lyn_tf.transfer.loop import Loop

PICTURES = [scene(f"new {number}").draw() for number in range(4)]
TAGS = {"task": "tags", "tune": False, "word_prior": False}


@pytest.fixture(scope="module")
def settings(tmp_path_factory):
    encoder = write_deep_siglip(tmp_path_factory.mktemp("siglip"))
    tuning = {"fine_tune_blocks": 1, "fine_tune_epochs": 2, "fine_tune_rate": 1e-2}
    return TINY | tuning | {"max_images": 32, "epochs": 1, "encoder": encoder, "export": False}


@pytest.fixture(scope="module")
def tagger(settings, tmp_path_factory):
    folder = tmp_path_factory.mktemp("tuned")
    places = {
        "out": folder / "run",
        "export": True,
        "with_examples": True,
        "export_to": folder / "to",
    }
    config = Config(**settings | TAGS | places)
    return config, fit(config)


def encoded_by(export):
    (found,) = through_c_api(export, [("encode", {"image": [*map(b64, PICTURES)]})])
    return np.array(found["features"])


def test_the_export_is_the_published_encoder_with_the_runs_blocks(tagger):
    config, fitted = tagger
    changed, folder = Run(fitted).encoder_weights, shutil.copytree(config.encoder, "changed")
    assert {name.split(".")[2] for name in changed if name.startswith("encoder")} == {"2"}
    assert not [*fitted.run.glob("stages/*")]
    for kind in ("weight", "bias"):
        parts = [changed.pop(f"head.attention.{part}_proj.{kind}") for part in "qkv"]
        changed[f"head.attention.in_proj_{kind}"] = np.concatenate(parts)
    arrays = load_file(f"{folder}/model.safetensors")
    save_file(
        arrays | {f"vision_model.{k}": v for k, v in changed.items()}, f"{folder}/model.safetensors"
    )
    pixels = tf.stack([decode(picture, 16) for picture in PICTURES])
    served, (ours, published) = (
        encoded_by(fitted.export),
        (
            load_encoder(str(Path(name).absolute())).encode(pixels)
            for name in (folder, config.encoder)
        ),
    )
    np.testing.assert_allclose(served, ours, atol=1e-2)
    assert np.abs(served - published).max() > 0.1


def test_training_evaluation_prediction_and_the_export_see_the_same_features(tagger):
    _, fitted = tagger
    run = Run(fitted)
    evaluate(fitted, "test", metrics=["map"])  # whose activations were never stored
    for split in ("val", "test"):
        evaluated = lines(fitted.run / f"eval/{split}/lists.jsonl")[:3]
        images = [scene(each["image"]).draw() for each in evaluated]
        for model in (fitted.run, fitted.export):
            found = load(model).predict(images, top=2)
            assert [list(each.tags) for each in found] == [each["tags"][:2] for each in evaluated]
    first = tf.constant([scene(run.training_examples[0].name).draw()])
    rows = tf.saved_model.load(str(fitted.export)).signatures["encode"](image=first)["features"]
    np.testing.assert_allclose(run.training_vectors()[0], rows[0, 0], atol=1e-2)


@pytest.mark.slow
@pytest.mark.ci
def test_a_run_that_is_stopped_while_it_tunes_ends_the_same(tagger, monkeypatch, capsys):
    config, fitted = tagger
    config, step = (
        dataclasses.replace(config, out="again", cache_dir="cache", export=False),
        Loop._save_if,
    )

    def stop_at_the_third(loop, due):
        loop._stop_asked = loop.progress.step == 3
        step(loop, due)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Loop, "_save_if", stop_at_the_third)
        fit(config)
    assert re.search(r"adds 1 MB to \S+cache for 64 images", capsys.readouterr().err)
    fit(config)
    assert "Resuming from step 3" in capsys.readouterr().err
    stored = sum(np.load(file).nbytes for file in Path("cache").rglob("rows.npy"))
    assert stored == 64 * Activations(source_of(Run("again")), 1).bytes_per_image()
    for arrays in (lambda run: run.encoder_weights, Run.best):
        np.testing.assert_equal(arrays(Run("again")), arrays(Run(fitted)))


def test_a_run_that_has_lost_its_blocks_says_so(tagger):
    shutil.copytree(tagger[1].run, "copy")
    Path("copy/checkpoints/encoder.npz").unlink()
    with pytest.raises(LynError, match=r"encoder\.npz is damaged"):
        load("copy")


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"fine_tune_blocks": 4}, "at most 3"),
        ({"encoder": "builtin"}, "is for SigLIP"),
        ({"encoder": "builtin", "fine_tune_blocks": 0, "fast_encoder": True}, "is for SigLIP"),
        ({"method": "nearest"}, "no network to train"),
        ({"method": "zero-shot", "task": "tags"}, "no network to train"),
    ],
)
def test_what_cannot_be_tuned_is_refused_before_encoding(settings, changes, message):
    with pytest.raises(LynError, match=message):
        fit(Config(**settings | changes, cache_dir="cache"))
    assert not Path("cache").exists()


def test_the_linear_taggers_network_has_the_cross_entropy_of_its_confidences(tagger):
    run = Run(tagger[1])
    trained, vectors = LinearTagger.from_arrays(run.best()), run.training_vectors()[:5]
    alone = dataclasses.replace(trained, space=trained.space.mixing(0, 0))
    (model := LinearTags(words=len(run.tags), width=32)).copy_from(alone)
    p = alone.confidences(alone.space(vectors)).astype(float)
    targets = np.random.default_rng(0).integers(11, size=p.shape) / 10
    found = model({"vector": np.array(vectors), "labels": label_of(targets)[:, None]})["loss"][:, 0]
    expected = -targets * np.log(p) - (1 - targets) * np.log1p(-p)
    np.testing.assert_allclose(found, expected, rtol=1e-2, atol=1e-3)


def test_a_tag_that_was_left_out_is_true_as_often_as_its_probability_says():
    rng = np.random.default_rng(0)
    confidences = np.tile([0.2, 0.9], (20_000, 1))
    true = rng.random(confidences.shape) < confidences
    present = true & (rng.random(true.shape) < 0.4)
    known = Evidence(confidences, sparse.csr_array(PRESENT * present), np.zeros(len(true), bool))
    found = known.probabilities(confidences)
    assert (found[present] == 1).all()
    for tag, rows in enumerate(~present.T):
        np.testing.assert_allclose(found[rows, tag], true[rows, tag].mean(), atol=0.01)


@pytest.mark.slow
@pytest.mark.parametrize(
    "changes",
    [
        {"word_prior": True},
        {"decoder": "pretrained", "language_model": "language", "max_length": 6},
        {"method": "melm", "melm_features": "baseline"},
        TAGS | {"tagger": "mlp"},
    ],
    ids=["lstm", "pretrained decoder", "word detectors", "mlp"],
)
def test_each_network_tunes_the_fast_encoder_and_exports_it_in_stock_ops(settings, changes, capsys):
    write_language_model(Path("language"))
    config = Config(
        **settings | changes | {"fast_encoder": True, "export": True, "fine_tune_epochs": 4}
    )
    fitted = fit(config)
    found = re.findall(r"Epoch \d of 4: validation nll (\S+);", capsys.readouterr().err)
    assert len(set(found)) == 4
    run, published = Run(fitted), load_encoder(config.encoder).tower.arrays(2)
    assert run.description.encoder["precision"] == "int8"
    assert (run.encoder_weights["head.probe"] != published["head.probe"]).all()
    pictures = [scene(example.name).draw() for example in run.training_examples]
    (served,) = through_c_api(fitted.export, [("encode", {"image": [*map(b64, pictures)]})])
    stored = run.training_vectors()
    errors = np.linalg.norm(np.array(served["features"])[:, 0] - stored, axis=1)
    assert np.max(errors / np.linalg.norm(stored, axis=1)) < 0.05
    functions = meta_graph(fitted.export).graph_def.library.function
    assert not [n.op for f in functions for n in f.node_def if re.search("PyFunc|Xla", n.op)]


@pytest.mark.slow
def test_a_final_fit_and_a_run_that_starts_from_it_keep_the_blocks(tagger):
    config, fitted = tagger
    later = fit(
        dataclasses.replace(config, init_from=fitted.run, out="later", final_fit=True, export=False)
    )
    for run in (Run(later), Run(later).shipped()):
        np.testing.assert_equal(run.encoder_weights, Run(fitted).encoder_weights)


@pytest.mark.slow
def test_an_update_tunes_anew_and_scores_each_model_with_its_own_blocks(settings):
    captions = write_scenes(Path("data"), 40)

    def label(names):
        for name in names:
            Path("data", name).with_suffix(".txt").write_text(captions[name][0])

    label([*captions][:30])
    fit(Config(**settings | {"max_images": None}, data="data", word_prior=False, out="run"))
    label(captions)
    updated, old = update("run", allow_worse=True), Run("run", update=0)
    assert (Run("run").encoder_weights["head.probe"] != old.encoder_weights["head.probe"]).all()
    use("run", 0)
    assert updated.comparison.before["nll"] == pytest.approx(
        evaluate("run", "val", metrics=["nll"], data="data")["nll"]
    )
