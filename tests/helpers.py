"""Small models and data that several test files share."""

import itertools
import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np

from lyn_tf.collection.decisions import Entry
from lyn_tf.core.cluster import Cluster
from lyn_tf.data.scenes import scene
from lyn_tf.data.text import END, UNKNOWN
from lyn_tf.methods import method_module
from lyn_tf.runs import Run
from lyn_tf.runs.collecting import open_collection
from lyn_tf.runs.inputs import read_data
from lyn_tf.runs.material import Material
from lyn_tf.runs.resolver import run_to_train

# Settings under which a run takes seconds. float32, so that results can be compared exactly.
TINY = {
    "max_images": 48,
    "batch_size": 8,
    "units": 16,
    "projection_units": 8,
    "epochs": 2,
    "learning_rate": 0.03,
    "beam_size": 4,
    "max_length": 12,
    "precision": "float32",
    "xla": False,
}


def flags(settings):
    words = []
    for name, value in settings.items():
        name = name.replace("_", "-")
        is_switch = isinstance(value, bool)
        words += [f"--{'' if value else 'no-'}{name}"] if is_switch else [f"--{name}", str(value)]
    return words


def lyn(*words, cwd=None, **environment):
    """Runs the command line in a process of its own."""
    return subprocess.run(
        [sys.executable, "-m", "lyn_tf", *map(str, words)],
        cwd=cwd,
        env=os.environ | environment,
        capture_output=True,
        encoding="utf-8",
    )


def prepared(config, cluster=None):
    """The job that `fit` would hand to the method."""
    from lyn_tf.app import preparing
    from lyn_tf.pretrained import encoding

    run = run_to_train(config)
    material = Material(run, read_data(run.config))
    return preparing.prepare(run, encoding.source_of(run), material, cluster or Cluster())[0]


def predictor_and_data(path, split):
    from lyn_tf.pretrained import encoding

    run = Run(path)
    data = encoding.encode(run, encoding.source_of(run), read_data(run.config).split(split))
    return method_module(run.config).load(run), data


def answer(run, answers):
    """Stores answers as (image, label, whether it is true), for the run's pictures."""
    collection = open_collection(Run(run), surveys=True, tell=lambda note: None)
    pictures = {example.name: example.picture for example in collection.examples}
    collection.record([Entry("answer", pictures[name], name, *said) for name, *said in answers])


def load_as_exported(run):
    """A run's model in Python, with no more of the examples than its export holds."""
    from lyn_tf.app.model import Model
    from lyn_tf.app.run_backend import RunBackend

    return Model(RunBackend(Run(run).with_settings(precision="float32").as_exported()))


def every_confidence(suggester):
    return np.concatenate(list(suggester.all_confidences()))


def random_captioner(words=12, width=6, units=8, seed=0, **options):
    """Every weight is drawn, biases and feature statistics too, so that each one matters."""
    from lyn_tf.captions.adaptive.decoder import AdaptiveDecoder

    model = AdaptiveDecoder(words=words, width=width, units=units, **options)
    rng = np.random.default_rng(seed)
    for weight in model.weights:
        drawn = rng.normal(0, 0.6, weight.shape)
        weight.assign(np.abs(drawn) + 0.5 if weight.name.endswith("deviation") else drawn)
    return model


def random_labels(rng, images, words=12, most=3, longest=7):
    def label():
        return [*rng.integers(UNKNOWN, words, rng.integers(1, longest)).tolist(), END]

    return [[label() for _ in range(rng.integers(1, most + 1))] for _ in range(images)]


def ragged_features(rng, images, width=6):
    from lyn_tf.pretrained.features import Features

    rows = [rng.normal(size=(rng.integers(2, 7), width)).astype("f") for _ in range(images)]
    return Features(rows.__getitem__, range(images))


def obeys(words, rules):
    """Whether the words of a caption keep to the rules of decoding."""
    size = rules.no_repeat
    grams = [tuple(words[at : at + size]) for at in range(len(words) - size + 1)] if size else []
    ends_well = words[-1] not in rules.open_words or len(words) == rules.max_length
    fits = rules.min_length <= len(words) <= rules.max_length and min(words) > UNKNOWN
    single = [word for word in words if rules.repeatable and word not in rules.repeatable]
    if rules.repeatable and any(left == right for left, right in itertools.pairwise(words)):
        return False
    return fits and ends_well and len(set(single)) == len(single) and len(set(grams)) == len(grams)


def write_scenes(folder, count):
    """Draws scenes into `folder`. Gives each file's name and its true captions."""
    folder.mkdir(parents=True, exist_ok=True)
    captions = {}
    for number in range(count):
        name = f"scene{number:03}.png"
        (folder / name).write_bytes(scene(name).draw())
        captions[name] = scene(name).captions()
    return captions


def lines(path):
    return [json.loads(line) for line in Path(path).read_bytes().splitlines()]


def events(run):
    """What TensorBoard shows of a run: for each tag, its steps and values."""
    from tensorboard.backend.event_processing.plugin_event_accumulator import EventAccumulator
    from tensorboard.util.tensor_util import make_ndarray

    accumulator = EventAccumulator(str(Run(run).tensorboard), {"tensors": 0})
    accumulator.Reload()
    return {
        tag: [(event.step, make_ndarray(event.tensor_proto)) for event in accumulator.Tensors(tag)]
        for tag in accumulator.Tags()["tensors"]
    }


def assert_same_state(run, other, within=0):
    ours, theirs = Run(run).checkpoints.latest_step(), Run(other).checkpoints.latest_step()
    assert ours.keys() == theirs.keys()
    for name, value in ours.items():
        np.testing.assert_allclose(value, theirs[name], rtol=within, atol=within, err_msg=name)
