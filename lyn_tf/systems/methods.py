"""The table of methods, and how a run's captioner is trained and loaded."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np

from lyn_tf.config.config import Config
from lyn_tf.decoding.beam import BeamSearch
from lyn_tf.errors import LynError
from lyn_tf.metrics import score_captions
from lyn_tf.models.captioner import Captioner
from lyn_tf.neighbors.groups import NeighborGroups
from lyn_tf.neighbors.refresh import NeighborRefresh
from lyn_tf.runs import Run
from lyn_tf.runtime import Compute
from lyn_tf.systems.captioning import CaptionSystem
from lyn_tf.systems.pictures import Pictures
from lyn_tf.text import END, UNKNOWN, Vocabulary
from lyn_tf.training.board import Board
from lyn_tf.training.loop import Loop
from lyn_tf.training.objective import Objective
from lyn_tf.training.optimizers import optimizers
from lyn_tf.training.state import assign, under
from lyn_tf.training.transfer import NeighborTransfer
from lyn_tf.vision.extraction import Encoded
from lyn_tf.vision.resident import ResidentFeatures, fits

# How each method departs from the full objective.
METHODS: dict[str, dict[str, Any]] = {
    "lyn": {},
    "lyn-no-attention": {"attention": False},
    "no-refine": {"refine": False},
    "augment": {"attention": False, "similarity": False, "refine": False},
    "mle": {"transfer_weight": 0.0},
    "label-smoothing": {"transfer_weight": 0.0},
}
MOST_UNKNOWN = 0.1  # of the training tokens
EPOCH_BEAMS = 2  # for the CIDEr that is logged after each epoch
EPOCH_IMAGES = 1000  # the most validation images that an epoch is scored on


def objective_of(config: Config) -> Objective:
    objective = Objective(
        transfer_weight=config.transfer_weight,
        penalty_weight=config.penalty_weight,
        form=config.form,
        smoothing=config.smoothing if config.method == "label-smoothing" else 0.0,
    )
    return dataclasses.replace(objective, **METHODS[config.method])


def build_vocabulary(texts: Sequence[str], min_count: int) -> Vocabulary:
    """On a small set, `min_count` is lowered until few words are unknown."""
    for count in range(min(min_count, len(texts)), 0, -1):
        vocabulary = Vocabulary.build(texts, count)
        ids = [word for text in texts for word in vocabulary.encode(text)]
        if ids and ids.count(UNKNOWN) <= MOST_UNKNOWN * len(ids):
            return vocabulary
    raise LynError("the training annotations hold no words: check them with `lyn data`")


def training_loop(run: Run, train: Encoded, val: Encoded, compute: Compute) -> Loop:
    """Puts together all that trains the run's method."""
    config, vocabulary = run.description.config, run.vocabulary
    objective = objective_of(config)
    # A label that is cut short gets no end token, as it does not end there.
    labels = [
        [[*vocabulary.encode(text), END][: config.max_length + 1] for text in example.annotations]
        for example in train.examples
    ]
    groups = NeighborGroups(
        train.features,
        labels,
        neighbors=config.neighbors if objective.transfer_weight else 0,
        batch_size=config.batch_size,
        seed=config.seed,
    )
    tokens = [word for own in labels for label in own for word in label]
    captioner = _captioner(run, compute)
    captioner.adapt(*train.features.statistics, np.bincount(tokens, minlength=len(vocabulary)))
    model = NeighborTransfer(captioner, groups, objective, projection_units=config.projection_units)
    model.compile(*optimizers(config, groups.steps_per_epoch))
    if compute.on_gpu and fits(train.features):
        groups.resident = ResidentFeatures(train.features)
    refresh = NeighborRefresh(
        groups, rebuilds_per_epoch=config.rebuilds_per_epoch, index=config.index
    )

    averaged = _captioner(run, compute)
    averaged.set_weights(captioner.get_weights())
    system = CaptionSystem(averaged, vocabulary, _search(config, EPOCH_BEAMS))
    val = val.take(np.random.default_rng(0).permutation(len(val.examples))[:EPOCH_IMAGES])
    references = {example.name: example.annotations for example in val.examples}

    def validate() -> dict[str, float]:
        written = [prediction.captions or ("",) for prediction in system.predict(val.features)]
        scores = score_captions(dict(zip(references, written, strict=True)), references, ["cider"])
        nll = system.nll(val.features, list(references.values()))
        return {"nll": nll, "cider": scores.values["cider"] or 0.0}

    board = Board(run.tensorboard, config)
    callbacks = [board, Pictures(board, system, refresh, train, val)]
    return Loop(run, config, model, averaged, refresh, validate, callbacks)


def load_system(run: Run, config: Config, compute: Compute) -> CaptionSystem:
    """The run's best epoch. `config` says how to decode."""
    weights = under("averaged", run.best())
    captioner = _captioner(run, compute)
    assign(captioner.weights, weights)
    return CaptionSystem(captioner, run.vocabulary, _search(config, config.beam_size))


def _captioner(run: Run, compute: Compute) -> Captioner:
    config = run.description.config
    return Captioner(
        words=len(run.vocabulary),
        width=run.description.width,
        units=config.units,
        attention=config.attention,
        dropout=config.dropout,
        precision=compute.precision,
        xla=compute.xla_attention,
        seed=config.seed,
    )


def _search(config: Config, beams: int) -> BeamSearch:
    return BeamSearch(beams, config.max_length, config.min_length, config.length_penalty)
