"""Real processes, stopped by real signals at chosen moments."""

import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from helpers import (
    TINY,
    assert_same_state,
    events,
    flags,
    lines,
    load_as_exported,
    lyn,
    write_scenes,
)

from lyn_tf import LynError, load
from lyn_tf.app.cli import main
from lyn_tf.data.scenes import scene
from lyn_tf.runs import Run

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs signals")

STEPS = TINY["max_images"] // TINY["batch_size"]
COMMAND = ["train", *flags(TINY), "--out", "run", "--export-to", "export", "--cache-dir", "cache"]
# Runs the command line, and runs `action` before the `count`-th call of `target`.
TRIPWIRE = """
import importlib, itertools, os, resource, signal, sys
from lyn_tf.core.runtime import import_tensorflow
import_tensorflow()
from lyn_tf.app.cli import main
from lyn_tf.pretrained import extraction
extraction.SHARD_BYTES = 2**16
target, count, action, *words = sys.argv[1:]
module, _, path = target.partition(":")
*parents, name = path.split(".")
owner = importlib.import_module(module)
for parent in parents:
    owner = getattr(owner, parent)
original, calls = getattr(owner, name), itertools.count(1)
def tripped(*arguments, **options):
    if next(calls) == int(count):
        exec(action)
    return original(*arguments, **options)
setattr(owner, name, tripped)
sys.exit(main(words))
"""
KILL = "os.kill(os.getpid(), signal.SIGKILL)"
A_STEP = "lyn_tf.transfer.refresh:NeighborRefresh.on_train_batch_begin"


def tripping(target, count, action, command=COMMAND):
    words = [sys.executable, "-c", TRIPWIRE, target, str(count), action, *command]
    return subprocess.run(words, capture_output=True, encoding="utf-8")


def assert_ends_as(tiny):
    assert main(COMMAND) == 0
    assert_same_state("run", tiny)
    ours, theirs = events("run"), events(tiny)
    for tag in ("validation/nll", "loss/total", "neighbors/replaced_by_rebuild"):
        assert [step for step, _ in ours[tag]] == [step for step, _ in theirs[tag]]
    assert ours["validation/nll"] == theirs["validation/nll"]


@pytest.mark.slow
def test_killed_at_every_stage_the_same_command_gives_the_same_run(tiny):
    half_written = f"arguments[0].write(b'PK' * 999); arguments[0].flush(); {KILL}"
    moments = [
        ("numpy:save", 6, KILL),  # within the third shard of features
        (A_STEP, STEPS + 3, KILL),
        ("lyn_tf.transfer.refresh:find_neighbors", 2, KILL),
        ("numpy:savez", 2, half_written),  # the last checkpoint, after its epoch was logged
        ("lyn_tf.serving.export:write_json", 1, KILL),
    ]
    for number, moment in enumerate(moments):
        done = tripping(*moment)
        assert done.returncode == -signal.SIGKILL, (moment, done.stderr)
        assert not list(Path().glob("export/[0-9]*"))
        assert number or len(list(Path("cache").rglob("shard-*"))) == 2
    assert list(Path("export").glob(".draft-*"))
    assert_ends_as(tiny)
    assert [path.name for path in Path("export").glob("[0-9]*")] == ["1"]
    assert not list(Path().rglob(".draft-*"))
    image = [scene("new").draw()]
    assert load("export").predict(image) == load(tiny.export).predict(image)


@pytest.mark.slow
def test_an_update_killed_at_every_stage_keeps_the_old_model_and_goes_on(tiny):
    for name in ("run", "unbroken"):
        shutil.copytree(tiny, name)
    more = ["--max-images", "56", "--allow-worse"]
    assert main(["update", "unbroken", *more, "--no-export"]) == 0
    command = ["update", "run", *more, "--export-to", "export"]
    moments = [
        ("lyn_tf.runs.folder:Run.record_inputs", 1),
        ("shutil:rmtree", 1),  # while it clears away what the first attempt left
        (A_STEP, STEPS + 4),
        ("lyn_tf.evaluation.evaluate:write_json", 8),  # while it scores the old model
        ("lyn_tf.serving.export:write_json", 1),
        ("lyn_tf.runs.folder:Run.put_in_use", 1),
    ]
    for moment in moments:
        done = tripping(*moment, KILL, command)
        assert done.returncode == -signal.SIGKILL, (moment, done.stderr)
        assert Run("run").model_digest() == Run(tiny).model_digest()
    assert main(command) == 0
    assert Run("run").update == 1 and Run("run").model_digest() == Run("unbroken").model_digest()
    assert [path.name for path in Path("export").glob("[0-9]*")] == ["1"]
    assert not list(Path().rglob(".draft-*"))
    image = [scene("new").draw()]
    assert (
        load("export").predict(image)[0].captions
        == load_as_exported("run").predict(image)[0].captions
    )


@pytest.mark.slow
def test_ctrl_c_sigterm_and_a_full_disk_lose_nothing(tiny):
    done = tripping("numpy:save", 2, "os.kill(os.getpid(), signal.SIGTERM)")  # while encoding
    assert done.returncode == 130 and "Traceback" not in done.stderr
    for name, count, reached in [("SIGINT", 2, 2), ("SIGTERM", 5, 7)]:
        done = tripping(A_STEP, count, f"os.kill(os.getpid(), signal.{name})")
        assert done.returncode == 130 and "The same command goes on" in done.stderr
        assert Run("run").checkpoints.latest_step()["standing/step"] == reached

    # From here on, the system refuses to let any file grow past 20 kB.
    full = "resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))"
    done = tripping("lyn_tf.runs.checkpoints:Checkpoints.save_step", 1, full)
    assert done.returncode == 2 and "Traceback" not in done.stderr
    assert f"cannot write {Path.cwd()}/run/checkpoints/step-" in done.stderr.splitlines()[-1]
    assert Run("run").checkpoints.latest_step()["standing/step"] == 7
    done = tripping("lyn_tf.serving.export:sweep", 1, full)
    assert done.returncode == 2 and "cannot write" in done.stderr.splitlines()[-1]
    assert not list(Path().glob("export/*"))
    assert_ends_as(tiny)


@pytest.mark.slow
def test_a_second_process_is_refused_and_two_runs_fill_one_store(tiny):
    def start(*more):
        words = [sys.executable, "-m", "lyn_tf", *COMMAND, "--no-export", *more]
        return subprocess.Popen(words, stderr=subprocess.PIPE, stdout=subprocess.DEVNULL, text=True)

    processes = [start(), start(), start("--out", "other")]
    said = [process.communicate()[1] for process in processes]
    assert sorted(process.returncode for process in processes) == [0, 0, 2], said
    assert sum("another process is training" in text for text in said) == 1
    assert_same_state("run", tiny)
    assert_same_state("other", tiny)
    assert not Path("export").exists()


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such a name")
def test_a_run_moves_to_any_path_and_opens_under_another_locale():
    captions = write_scenes(Path("données 写真"), 30)
    for name, texts in captions.items():
        Path("données 写真", name).with_suffix(".txt").write_text(f"Voilà {texts[0]}", "utf-8")
    assert main([*COMMAND, "--data", "données 写真", "--encoder", "builtin"]) == 0
    picture = Path("données 写真", lines("run/eval/val/lists.jsonl")[0]["image"])
    (served,) = load("export").predict([picture])
    expected = lines("run/eval/val/lists.jsonl")[0]
    odd = Path(os.fsdecode("-o [a]* 'é' $HOME\n".encode() + b"\xff"))
    odd.mkdir()
    run, export = (shutil.move(name, odd.absolute() / name) for name in ("run", "export"))
    shutil.rmtree("cache")

    plain = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    done = lyn("evaluate", run, "--split", "val", "--metrics", "nll", **plain)
    assert done.returncode == 0, done.stderr
    assert lines(run / "eval/val/lists.jsonl")[0] == expected
    done = lyn("predict", export, picture, "--json", **plain)
    assert json.loads(done.stdout)["captions"] == list(served.captions), done.stderr
    moved = ["--data", "données 写真", "--encoder", "builtin", "--out", run, "--export-to", export]
    done = lyn(*COMMAND, *moved, "--epochs", "3", **plain)
    assert done.returncode == 0 and "Resuming" in done.stderr, done.stderr


class Trap:
    def __reduce__(self):
        return os.mkdir, ("unpickled",)


def test_nothing_is_ever_unpickled(tiny, capsys):
    trap = np.array([Trap()], object)
    shutil.copytree(tiny, "run")
    np.save("run/training.npy", trap)
    with pytest.raises(LynError, match="damaged"):
        Run("run").training_vectors()
    np.savez("run/checkpoints/best.npz", version=1, weights=trap)
    with pytest.raises(LynError, match="damaged"):
        load("run").predict([scene("new").draw()])
    np.save("features.npy", trap)
    np.savez("features.npz", **{"a.jpg": trap})
    for name in ("features.npy", "features.npz"):
        assert main(["predict", str(tiny.run), name]) == 2
    assert not Path("unpickled").exists()
