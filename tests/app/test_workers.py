"""Several devices in this process, and several worker processes on the loopback address."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from helpers import TINY, assert_same_state, events, flags, load_as_exported, prepared
from published import write_deep_siglip
from servers import free_ports

from lyn_tf import Config, LynError, fit, load
from lyn_tf.captions.captioner import training_loop
from lyn_tf.core.cluster import Cluster, place_in_cluster
from lyn_tf.data.scenes import scene
from lyn_tf.pretrained.encoders import load_encoder
from lyn_tf.runs import Run

# With a quick r(·), so that a rebuild changes the neighbors.
SETTINGS = TINY | {"learning_rate": 0.003, "projection_rate": 10.0, "epochs": 3}


@pytest.mark.slow
def test_two_devices_train_the_model_of_one(two_devices):
    for out, devices in [("one", None), ("two", two_devices)]:
        job = prepared(Config(**SETTINGS | {"epochs": 1}, out=out), Cluster(devices))
        training_loop(job).fit()
    assert_same_state("one", "two", within=1e-4)


@pytest.mark.parametrize(
    "text",
    [
        "{",
        "[1]",
        '{"cluster": {"worker": ["a:1"]}}',
        '{"cluster": {"worker": ["a:1"]}, "task": {"type": "worker", "index": 1}}',
        '{"cluster": {"worker": ["a:1"], "ps": ["b:1"]}, "task": {"type": "worker", "index": 0}}',
    ],
)
def test_a_wrong_tf_config_is_named(text, monkeypatch):
    monkeypatch.setenv("TF_CONFIG", text)
    with pytest.raises(LynError, match="TF_CONFIG"):
        place_in_cluster()


def start_workers(*words, second=()):
    """Each works in a folder of its own, and they share the feature store."""
    cluster = {"worker": [f"127.0.0.1:{port}" for port in free_ports(2)]}
    command = [sys.executable, "-m", "lyn_tf", "train", *flags(SETTINGS), "--out", "run", *words]
    workers = []
    for index, folder in enumerate(("chief", "worker")):
        Path(folder).mkdir(exist_ok=True)
        described = json.dumps({"cluster": cluster, "task": {"type": "worker", "index": index}})
        workers.append(
            subprocess.Popen(
                [*command, "--cache-dir", "../cache", *(second if index else ())],
                cwd=folder,
                env=os.environ | {"TF_CONFIG": described},
                stdout=subprocess.DEVNULL,
                stderr=subprocess.PIPE,
                text=True,
            )
        )
    return workers


def outcomes(workers):
    try:
        return [(worker.communicate(timeout=300)[1], worker.returncode) for worker in workers]
    finally:
        for worker in workers:
            worker.kill()


def signal_after_a_new_checkpoint(workers, number):
    before, deadline = set(Path().glob("chief/run/checkpoints/step-*")), time.monotonic() + 300
    while set(Path().glob("chief/run/checkpoints/step-*")) <= before:
        assert time.monotonic() < deadline and workers[0].poll() is None, outcomes(workers)
        time.sleep(0.005)
    workers[1].send_signal(number)


@pytest.mark.slow
def test_two_workers_match_one_through_a_kill_and_a_stop():
    alone = fit(Config(**SETTINGS, out="alone", export=False))
    state = Run(alone).checkpoints.latest_step()
    assert (state["neighbors/table"] != state["neighbors/first_table"]).any()

    signal_after_a_new_checkpoint(workers := start_workers(), signal.SIGKILL)
    (said, status), _ = outcomes(workers)
    assert status == 2 and "another worker has stopped" in said.splitlines()[-1], said
    shards = [len(np.load(path)) for path in Path("cache").rglob("contents.npy")]
    assert len(shards) == 2 and sum(shards) == 2 * TINY["max_images"]

    signal_after_a_new_checkpoint(workers := start_workers(), signal.SIGTERM)
    stopped = outcomes(workers)
    assert all(status == 130 and "Resuming" in said for said, status in stopped), stopped

    finished = outcomes(start_workers())
    assert [status for _, status in finished] == [0, 0], finished
    assert_same_state("chief/run", alone, within=1e-4)
    assert not list(Path("worker").iterdir())
    assert [step for step, _ in events("chief/run")["validation/nll"]] == [6, 12, 18]
    image = [scene("new").draw()]
    served = load("chief/saved_models/run").predict(image)
    assert served[0].captions == load_as_exported(alone).predict(image)[0].captions


@pytest.mark.slow
def test_two_workers_fine_tune_the_encoder_as_one_does():
    tuning = {"encoder": write_deep_siglip(Path("siglip").absolute()), "fine_tune_blocks": 1}
    tuning |= {"fine_tune_epochs": 1, "epochs": 1}
    alone = fit(Config(**SETTINGS | tuning, out="alone", export=False))
    finished = outcomes(start_workers(*flags(tuning), "--no-export"))
    assert [status for _, status in finished] == [0, 0], finished
    published = load_encoder(tuning["encoder"]).tower.arrays(2)
    ours, its = (
        np.concatenate([(Run(run).encoder_weights[k] - v).ravel() for k, v in published.items()])
        for run in ("chief/run", alone)
    )
    assert np.linalg.norm(ours - its) < 0.1 * np.linalg.norm(its)


@pytest.mark.slow
def test_workers_with_different_settings_are_refused():
    refused = outcomes(start_workers(second=["--seed", "1"]))
    assert all(status == 2 and "differs from the chief" in said for said, status in refused), (
        refused
    )
