import dataclasses
import json
import shutil
import signal

import keras
import numpy as np
import pytest
import tensorflow as tf
from helpers import TINY, assert_same_state, events, prepared
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel
from tensorflow.python.framework.func_graph import FuncGraph

from lyn_tf import Config, LynError, Objective, evaluate, fit
from lyn_tf.captions.captioner import training_loop
from lyn_tf.runs import Run
from lyn_tf.runs.registry import METHODS
from lyn_tf.runs.request import full_request
from lyn_tf.runs.weights import under
from lyn_tf.transfer import index

STEPS = TINY["max_images"] // TINY["batch_size"]


def loop_of(out="run", **settings):
    return training_loop(prepared(Config(**TINY | settings, out=out)))


def after_step(loop, step, action):
    def hook(batch, logs):
        if logs["step"] == step:
            action()

    loop.callbacks.callbacks.append(keras.callbacks.LambdaCallback(on_train_batch_end=hook))


def test_a_run_stopped_during_a_rebuild_resumes_exactly(tiny):
    loop = loop_of()
    after_step(loop, STEPS + 1, lambda: signal.raise_signal(signal.SIGINT))
    with pytest.raises(KeyboardInterrupt):
        loop.fit()
    saved = Run("run").checkpoints.latest_step()
    assert saved["standing/step"] == STEPS + 1 and "neighbors/pending_0" in saved

    resumed = loop_of()
    resumed.fit()
    assert_same_state("run", tiny)
    for name in ("optimizer", "projection_optimizer"):
        slots = [value for value in under(name, saved).values() if value.ndim]
        assert len(slots) >= 6 and all(slot.any() for slot in slots)


@pytest.mark.slow
def test_more_epochs_later_and_a_cut_checkpoint_give_the_same_run_and_one_curve(tiny):
    loop_of(epochs=1).fit()
    loop_of().fit()
    last = max(Run("run").path.glob("checkpoints/step-*.npz"))
    last.write_bytes(last.read_bytes()[:2000])
    loop_of().fit()
    assert_same_state("run", tiny)
    assert events("run")["validation/nll"] == events(tiny)["validation/nll"]


def test_a_worse_epoch_after_a_resume_leaves_the_best_alone_and_stops_early(tiny):
    shutil.copytree(tiny, "run")
    best, loop = Run("run").best(), loop_of(epochs=20)
    loop.goal, loop.validate = "nll", lambda: {"nll": 99.0}
    loop.fit()
    assert loop.progress.epochs == TINY["epochs"] + Config().patience
    assert all((Run("run").best()[name] == value).all() for name, value in best.items())


def test_a_rebuild_changes_the_groups_at_the_stated_step():
    """Each step's neighbors, as the model got them, against a search from the span before."""
    loop = loop_of(neighbors=4, projection_rate=30.0, penalty_weight=0.0)
    features = loop.groups.features.vectors(range(TINY["max_images"]))
    number = {vector.tobytes(): place for place, vector in enumerate(features)}
    step, tables, seen = loop.step, [], []

    def watched(batch):
        tables.append(index.find_neighbors(loop.model.projection(features).numpy(), 4))
        images = [number[vector.tobytes()] for vector in batch["vector"].numpy()]
        groups = batch["neighbor_vectors"].numpy()  # a KeyError here is an image outside training
        seen.append((images, [[number[vector.tobytes()] for vector in row] for row in groups]))
        step(batch)

    loop.step = watched
    loop.fit()
    span = STEPS // 2
    assert len(seen) == 4 * span and (tables[span] != tables[0]).any()
    for step_number, (images, neighbors) in enumerate(seen):
        embedded_at = max(0, step_number // span - 1) * span
        assert neighbors == tables[embedded_at][images].tolist()
        assert all(image not in row for image, row in zip(images, neighbors, strict=True))


def test_training_runs_through_scanns_tree(monkeypatch):
    pytest.importorskip("scann")
    sizes, search = [], index.search_scann
    monkeypatch.setattr(index, "search_scann", lambda v, k: sizes.append(len(v)) or search(v, k))
    loop = loop_of(index="scann", max_images=300, batch_size=50, epochs=1)
    loop.fit()
    assert sizes == [300, 300] and (loop.groups.table >= 0).all()


@pytest.mark.parametrize(
    ("task", "family"), [("caption", "siglip"), ("question", "siglip"), ("tags", "siglip")]
)
def test_the_task_chooses_the_encoder_unless_one_is_given(task, family):
    assert family in full_request(Config(data="photos", task=task)).encoder
    assert full_request(Config(data="photos", task=task, encoder="builtin")).encoder == "builtin"
    assert full_request(Config(task=task)).encoder == "builtin"


def test_features_that_stay_on_a_device_give_the_same_run(tiny):
    """The GPU path, with a second virtual processor standing in for the GPU."""
    job = prepared(Config(**TINY, out="run"))
    job = dataclasses.replace(job, compute=dataclasses.replace(job.compute, on_gpu=True))
    with tf.device("CPU:1"):
        loop = training_loop(job)
        loop.fit()
    assert loop.model.model.embedding.value.device.endswith("CPU:1")
    assert "image" in loop.groups.batch(0) and "regions" not in loop.groups.batch(0)
    assert_same_state("run", tiny)


@pytest.mark.slow
def test_mixed_precision_and_xla_train_alike_and_export_plain_float32():
    settings = TINY | {"attention": "additive"}
    plain = loop_of("plain", **settings)
    plain.fit()
    fitted = fit(Config(**settings | {"precision": "bfloat16", "xla": True}, out="run"))
    assert fitted.metrics["nll"] == pytest.approx(plain.progress.best_score, abs=0.03)
    low, exact = (
        evaluate("run", metrics=["recall_at_100"], precision=precision)["recall_at_100"]
        for precision in ("bfloat16", "float32")
    )
    assert low == pytest.approx(exact, abs=0.2)
    graph = SavedModel.FromString((fitted.export / "saved_model.pb").read_bytes())
    functions = graph.meta_graphs[0].graph_def.library.function
    attributes = [item for f in functions for node in f.node_def for item in node.attr.items()]
    assert not any(name == "_XlaMustCompile" and value.b for name, value in attributes)
    assert tf.bfloat16.as_datatype_enum not in {value.type for _, value in attributes}


def test_no_function_is_traced_after_the_first_epoch(monkeypatch):
    loop, traces, make = loop_of(epochs=3), [], FuncGraph.__init__

    def counted(*arguments, **options):
        traces.append(loop.progress.step)
        make(*arguments, **options)

    monkeypatch.setattr(FuncGraph, "__init__", counted)
    loop.fit()
    assert traces and max(traces) <= STEPS


def test_a_users_own_objective_trains_the_captioner_and_is_needed_to_resume(tiny):
    class Doubled(Objective):
        def __call__(self, *arguments, **options):
            terms = super().__call__(*arguments, **options)
            return terms | {"loss": 2 * terms["own"] + terms["transfer"]}

    config = Config(**TINY | {"epochs": 1}, out="run", export=False)
    fit(config, objective=Doubled())
    logged = {tag: float(steps[-1][1]) for tag, steps in events("run").items() if "loss/" in tag}
    assert logged["loss/total"] == pytest.approx(2 * logged["loss/own"] + logged["loss/transfer"])
    with pytest.raises(LynError, match=r"started with the objective .*Doubled"):
        fit(config)
    with pytest.raises(LynError, match="takes no objective"):
        fit(Config(method="nearest"), objective=Doubled())


def test_lambda_zero_is_mle():
    loop_of("zero", transfer_weight=0, epochs=1).fit()
    loop_of("mle", method="mle", epochs=1).fit()
    assert_same_state("zero", "mle")


@pytest.mark.slow
def test_every_method_and_form_trains_a_model_of_its_own():
    plain = [name for name, each in METHODS.items() if not each.module and not each.decoder]
    plain = [name for name in plain if "caption" in METHODS[name].tasks]
    assert len(plain) == 6
    settings = [{"method": method} for method in plain] + [{"form": "printed"}]
    kernels = set()
    for number, setting in enumerate(settings):
        loop_of(f"run{number}", epochs=1, **setting).fit()
        kernels.add(Run(f"run{number}").best()["averaged/output_kernel"].tobytes())
    assert len(kernels) == len(settings)


@pytest.mark.slow
def test_a_fixed_gate_borrows_every_word_in_full_and_shades_none():
    fitted = fit(Config(**TINY, gate="fixed", out="run", export=False))
    logged = events("run")
    assert float(logged["neighbors/mean_alpha"][-1][1]) == 1 and len(logged["borrowed/0"]) == 2
    first = (fitted.run / "eval/val/neighbors.jsonl").read_text().splitlines()[0]
    assert json.loads(first)["neighbors"][0].keys() == {"image", "similarity", "annotation"}


def test_a_loss_that_is_not_finite_is_never_saved():
    loop = loop_of()
    after_step(loop, STEPS + 1, lambda: loop.model.model.gate_bias.assign(np.full(80, np.nan)))
    with pytest.raises(LynError, match="not finite"):
        loop.fit()
    assert Run("run").checkpoints.latest_step()["standing/step"] == STEPS


def test_tensorboard_shows_the_run(tiny):
    logged = events(tiny)
    scalars = [
        *(f"loss/{term}" for term in ("total", "own", "transfer", "penalty")),
        *(f"neighbors/{name}" for name in ("mean_alpha", "mean_k", "replaced_since_start")),
        "learning_rate/decoder",
        "learning_rate/projection",
        "speed/images_per_second",
        "validation/nll",
        "validation/cider",
    ]
    for tag in [*scalars, "borrowed/0", "attention/0", "captions"]:
        assert [step for step, _ in logged[tag]] == [STEPS, 2 * STEPS], tag
    assert [step for step, _ in logged["neighbors/replaced_by_rebuild"]] == [6, 9, 12]
    assert "_hparams_/session_start_info" in logged
    last = {tag: float(logged[tag][-1][1]) for tag in scalars}
    assert last["learning_rate/projection"] == pytest.approx(last["learning_rate/decoder"] / 10)
    terms = last["loss/own"] + 0.5 * last["loss/transfer"] + 200 * last["loss/penalty"]
    assert last["loss/total"] == pytest.approx(terms, rel=1e-4)
    vectors = np.loadtxt(Run(tiny).tensorboard / "projector" / "vectors.tsv")
    np.testing.assert_allclose(np.linalg.norm(vectors, axis=1), np.ones(48), atol=1e-3)


def test_the_same_command_again_changes_nothing(tiny):
    shutil.copytree(tiny.run.parent, "moved")
    again = fit(Config(**TINY, out="moved/run", export_to="moved/export"))
    assert again.metrics == tiny.metrics and again.export.name == "1"
    assert_same_state(again, tiny)


def test_another_setting_or_a_newer_format_is_refused_by_name(tiny):
    with pytest.raises(LynError, match="--seed 0, not 1; --units 16, not 32"):
        fit(Config(**TINY | {"units": 32}, seed=1, out=tiny.run))
    description = shutil.copytree(tiny, "run") + "/run.json"
    saved = json.loads((tiny.run / "run.json").read_bytes())
    Run(".").path.joinpath(description).write_text(json.dumps(saved | {"version": 2}))
    with pytest.raises(LynError, match="format version 2"):
        fit(Config(**TINY, out="run"))


def test_a_folder_in_use_is_refused(tmp_path):
    with Run("busy").claim(), pytest.raises(LynError, match="another process"):
        fit(Config(**TINY, out="busy"))
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(LynError, match="something other than a run"):
        fit(Config(**TINY, out=tmp_path))
