"""The parts from which every method that trains a network builds its training loop."""

from collections.abc import Callable, Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from lyn_tf.methods.board import Board
from lyn_tf.methods.image_model import ImageModel
from lyn_tf.methods.job import Job
from lyn_tf.pretrained.extraction import Encoded
from lyn_tf.pretrained.resident import ResidentFeatures, fits
from lyn_tf.runs import Run
from lyn_tf.runs.weights import Arrays, assign, by_path, under
from lyn_tf.transfer.groups import NeighborGroups
from lyn_tf.transfer.learner import Learner
from lyn_tf.transfer.loop import Loop
from lyn_tf.transfer.neighbor_transfer import NeighborTransfer
from lyn_tf.transfer.optimizers import optimizers
from lyn_tf.transfer.refresh import NeighborRefresh

Labels = Sequence[Sequence[Sequence[int]]]  # the tokens of each label of each image


def sizes_of(run: Run) -> dict[str, Any]:
    """The arguments of `ImageModel` that the run decides."""
    sizes = {"words": len(run.labels), "width": run.description.width, "units": run.config.units}
    return sizes | {"dropout": run.config.dropout, "seed": run.config.seed}


def groups_of(job: Job, labels: Labels) -> NeighborGroups:
    config = job.config
    neighbors = config.neighbors if job.objective.transfer_weight else 0
    options = {"neighbors": neighbors, "batch_size": config.batch_size, "seed": config.seed}
    return NeighborGroups(job.train.features, labels, **options)


def transfer_learner(
    job: Job, make: Callable[[], ImageModel], labels: Labels
) -> tuple[NeighborTransfer, NeighborGroups]:
    """A new model under the job's objective, on every replica."""
    config, groups = job.config, groups_of(job, labels)
    tokens = [token for own in labels for label in own for token in label]
    with job.cluster.strategy.scope():
        model, units = make(), config.projection_units
        counts = np.bincount(tokens, minlength=len(job.run.labels))
        model.adapt(*job.train.features.statistics, counts)
        learner = NeighborTransfer(model, groups, job.objective, projection_units=units)
        learner.compile(*optimizers(config, groups.steps_per_epoch))
    if config.init_from:
        warm_start(job, Run(config.init_from), averaged=model, projection=learner.projection)
    return learner, groups


def warm_start(job: Job, source: Run, **layers: keras.Layer) -> None:
    """`source` is read only by the chief, and only until this run has a checkpoint."""
    if job.cluster.is_chief and not job.run.checkpoints.has_step():
        for name, layer in layers.items():
            assign(by_path(layer), under(name, source.best()), growing=True)


def new_loop(
    job: Job,
    learner: Learner,
    groups: NeighborGroups,
    averaged: keras.Model,
    validate: Callable[[], dict[str, float]],
    goal: str | None,
    pictures: Callable[[Board, NeighborRefresh], keras.callbacks.Callback] | None = None,
) -> Loop:
    """`validate` scores `averaged`. `goal` is the method's own, which the setting overrides."""
    config = job.config
    averaged.set_weights(learner.model.get_weights())
    if job.compute.on_gpu and fits(job.train.features):
        with job.cluster.strategy.scope():
            groups.resident = ResidentFeatures(job.train.features)
    refresh = NeighborRefresh(
        groups, rebuilds_per_epoch=config.rebuilds_per_epoch, index=config.index
    )
    board = Board(job.run.tensorboard, config)
    callbacks = [board, pictures(board, refresh)] if pictures else [board]
    goal = None if config.goal == "last" else config.goal or goal
    return Loop(job.run, learner, averaged, refresh, validate, goal, callbacks)


def likelihood_loop(
    job: Job,
    learner: Learner,
    groups: NeighborGroups,
    averaged: keras.Model,
    labels: Callable[[Encoded], Labels],
    goal: str | None,
) -> Loop:
    """A loop whose one score, `nll`, is the mean loss of a validation label."""
    val = job.val_sample()
    held_out = NeighborGroups(val.features, labels(val), neighbors=0, batch_size=groups.batch_size)

    @tf.function(input_signature=[held_out.signature()], autograph=False)
    def losses(batch: dict[str, tf.Tensor]) -> tf.Tensor:
        mask = batch["label_mask"]
        return tf.reduce_sum(tf.where(mask, averaged(batch)["loss"], 0.0), 2)[mask[..., 0]]

    def validate() -> dict[str, float]:
        batches = map(held_out.batch, range(held_out.steps_per_epoch))
        return {"nll": float(np.concatenate(list(map(losses, batches))).mean())}

    return new_loop(job, learner, groups, averaged, validate, goal)


def averaged_weights(job: Job) -> Arrays:
    """Those of the model that the job has trained, on the chief."""
    return under("averaged", job.run.best()) if job.cluster.is_chief else {}
