"""Runs that go on from another run's weights: --init-from, and the two rivals."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import TINY, events, load_as_exported, write_scenes

from lyn_tf import Config, LynError, fit, load
from lyn_tf.data.scenes import scene
from lyn_tf.runs import Run

SHAPE = ("units", "projection_units")


@pytest.mark.slow
def test_init_from_keeps_the_weights_and_grows_the_vocabulary(tiny):
    for name, texts in write_scenes(Path("set"), 30).items():
        Path("set", name).with_suffix(".txt").write_text(f"Why is {texts[0].split()[1]} here?")
    shutil.copytree(tiny, "source")
    settings = {name: value for name, value in TINY.items() if name not in SHAPE}
    settings |= {"data": "set", "task": "question", "init_from": "source", "export": False}
    fitted = fit(Config(**settings | {"learning_rate": 0.0, "epochs": 1}))
    old, new = Run(tiny), Run(fitted)
    assert fitted.export is None and not Path("saved_models").exists()
    assert set(new.vocabulary.ids) == {*old.vocabulary.ids, "why", "is", "here"}
    assert old.vocabulary.ids.items() < new.vocabulary.ids.items()
    for name, value in old.best().items():
        if name.startswith(("averaged", "projection")):
            assert (new.best()[name][tuple(map(slice, value.shape))] == value).all(), name
    assert load(fitted).predict([scene("new").draw()])[0].captions[0].endswith("?")

    shutil.rmtree("source")
    fit(Config(**settings | {"learning_rate": 0.0, "epochs": 2}))
    assert new.checkpoints.latest_step()["standing/epochs"] == 2


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"units": 32}, "has --units 16"),
        ({"task": "tags"}, "is a captioner, and this run a tagger"),
        ({"method": "gru"}, "this run a gru baseline"),
        ({"method": "nearest"}, "has no weights"),
    ],
)
def test_a_start_that_does_not_fit_is_refused(tiny, settings, cause):
    with pytest.raises(LynError, match=cause):
        fit(Config(**TINY | settings, init_from=tiny.run))


@pytest.mark.slow
def test_the_rivals_learn():
    settings = TINY | {"max_images": 400, "batch_size": 16, "units": 32, "dropout": 0.1}
    settings |= {"epochs": 6, "policy_epochs": 6, "policy_rate": 3e-3, "export": False}
    scst = fit(Config(**settings, method="scst"))
    rewards = [value for _, value in events(scst)["reward/drawn"]]
    assert np.mean(rewards[-3:]) > 1.1 * rewards[0]

    cgan = fit(
        Config(**settings | {"export": True}, method="cgan", init_from=scst.run / "stages/mle")
    )
    logged = events(cgan)
    assert logged["validation/over_generated"][-1][1] > 0.6
    assert logged["validation/over_mismatched"][-1][1] > 0.6
    image = [scene("new").draw()]
    assert (
        load(cgan.export).predict(image)[0].captions
        == load_as_exported(cgan).predict(image)[0].captions
    )
