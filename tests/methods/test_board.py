import sys
from contextlib import suppress

import numpy as np
import pytest
from PIL import Image
from tensorboard.backend.event_processing.plugin_event_accumulator import EventAccumulator
from tensorboard.plugins.hparams.metadata import (
    SESSION_START_INFO_TAG,
    parse_session_start_info_plugin_data,
)

from lyn_tf import Config
from lyn_tf.core.errors import LynError
from lyn_tf.methods.board import Board


def log(folder, steps):
    board = Board(folder, Config())
    board.on_train_begin({"step": steps[0] - 1})
    for step in steps:
        board.on_train_batch_end(0, {"step": step, "loss": 1.0})
    return board


def shown(folder):
    return EventAccumulator(str(folder), {"tensors": 0}).Reload()


def test_a_resumed_run_shows_each_step_once(tmp_path):
    folder = tmp_path / "rün [1]*"
    log(folder, [1, 2, 3, 4]).on_train_end()
    log(folder, [3, 4, 5]).on_train_end()
    assert [event.step for event in shown(folder).Tensors("loss/total")] == [1, 2, 3, 4, 5]


def test_runs_with_equal_settings_are_separate_trials(tmp_path):
    def trial(folder):
        log(folder, [1]).on_train_end()
        content = shown(folder).SummaryMetadata(SESSION_START_INFO_TAG).plugin_data.content
        return parse_session_start_info_plugin_data(content).group_name

    assert trial(tmp_path / "a") != trial(tmp_path / "b")


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such a name")
def test_a_path_that_is_not_utf8_gets_its_events(tmp_path):
    log(tmp_path / "r\udcfcn", [1]).on_train_end()
    events = shown((tmp_path / "r\udcfcn").rename(tmp_path / "run")).Tensors("loss/total")
    assert [event.step for event in events] == [1]


def test_a_full_disk_gives_a_one_line_error(tmp_path):
    resource = pytest.importorskip("resource")
    board = log(tmp_path, [1])
    noise = Image.fromarray(np.random.default_rng(0).integers(0, 256, (900, 900, 3), np.uint8))
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (500_000, limits[1]))
    try:
        with pytest.raises(LynError, match=r"cannot write .*: File too large; free some space"):
            board.picture("noise", noise, 1)
            board.on_train_batch_end(0, {"step": 2, "loss": 1.0})
        with suppress(LynError):
            board.on_train_end()
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
