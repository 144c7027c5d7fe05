"""What a method is given to train on, and the parts that all methods put together alike."""

import dataclasses
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import keras
import numpy as np

from lyn_tf.cluster import Cluster
from lyn_tf.config.config import Config
from lyn_tf.datasets import Dataset
from lyn_tf.models.base import ImageModel
from lyn_tf.neighbors.groups import Label, NeighborGroups
from lyn_tf.neighbors.refresh import NeighborRefresh
from lyn_tf.runs import Run
from lyn_tf.runtime import Compute
from lyn_tf.training.board import Board
from lyn_tf.training.learner import Learner
from lyn_tf.training.loop import Loop
from lyn_tf.training.objective import Objective
from lyn_tf.training.optimizers import optimizers
from lyn_tf.training.state import grow, under
from lyn_tf.training.transfer import NeighborTransfer
from lyn_tf.vision.extraction import Encoded
from lyn_tf.vision.resident import ResidentFeatures, fits

# How each method that borrows departs from the full objective.
BORROWING: dict[str, dict[str, Any]] = {
    "lyn": {},
    "lyn-no-attention": {"attention": False},
    "no-refine": {"refine": False},
    "augment": {"attention": False, "similarity": False, "refine": False},
}
FEWEST_SCORED, MOST_SCORED = 300, 1000


def objective_of(config: Config) -> Objective:
    return Objective(
        transfer_weight=config.transfer_weight if config.method in BORROWING else 0.0,
        penalty_weight=config.penalty_weight,
        form=config.form,
        smoothing=config.smoothing if config.method == "label-smoothing" else 0.0,
        **BORROWING.get(config.method, {}),
    )


@dataclass(frozen=True)
class Job:
    run: Run
    dataset: Dataset
    train: Encoded
    val: Encoded
    compute: Compute
    cluster: Cluster

    @property
    def config(self) -> Config:
        return self.run.description.config

    def stage(self, name: str, **changes: Any) -> "Job":
        return dataclasses.replace(self, run=self.run.stage(name, **changes))

    def val_sample(self) -> Encoded:
        """What an epoch or a setting is scored on: few enough not to outlast the training."""
        order = np.random.default_rng(0).permutation(len(self.val.examples))
        count = np.clip(len(self.train.examples) // 4, FEWEST_SCORED, MOST_SCORED)
        return self.val.take(order[:count])

    def groups(self, labels: Sequence[Sequence[Label]]) -> NeighborGroups:
        config = self.config
        return NeighborGroups(
            self.train.features,
            labels,
            neighbors=config.neighbors if objective_of(config).transfer_weight else 0,
            batch_size=config.batch_size,
            seed=config.seed,
        )

    def transfer(
        self, make: Callable[[], ImageModel], labels: Sequence[Sequence[Sequence[int]]]
    ) -> tuple[NeighborTransfer, NeighborGroups]:
        """A new model under the method's objective, on every replica."""
        config, groups = self.config, self.groups(labels)
        tokens = [token for own in labels for label in own for token in label]
        with self.cluster.strategy.scope():
            model = make()
            counts = np.bincount(tokens, minlength=len(self.run.labels))
            model.adapt(*self.train.features.statistics, counts)
            learner = NeighborTransfer(
                model, groups, objective_of(config), projection_units=config.projection_units
            )
            learner.compile(*optimizers(config, groups.steps_per_epoch))
        if config.init_from:
            self.start_from(Run(config.init_from), learner.model, learner.projection)
        return learner, groups

    def start_from(self, source: Run, model: keras.Layer, projection: keras.Layer | None) -> None:
        """`source` is read only by the chief, and only until this run has a checkpoint."""
        if self.cluster.is_chief and not self.run.has_checkpoint():
            best = source.best()
            grow(model.weights, under("averaged", best))
            grow(projection.weights if projection else [], under("projection", best))

    def loop(
        self,
        learner: Learner,
        groups: NeighborGroups,
        averaged: ImageModel,
        validate: Callable[[], dict[str, float]],
        goal: str | None,
        pictures: Callable[[Board, NeighborRefresh], keras.callbacks.Callback] | None = None,
        config: Config | None = None,
    ) -> Loop:
        """`goal` is the method's own, which the setting overrides."""
        config, goal = config or self.config, self.config.goal or goal
        averaged.set_weights(learner.model.get_weights())
        if self.compute.on_gpu and fits(self.train.features):
            with self.cluster.strategy.scope():
                groups.resident = ResidentFeatures(self.train.features)
        refresh = NeighborRefresh(
            groups, rebuilds_per_epoch=config.rebuilds_per_epoch, index=config.index
        )
        board = Board(self.run.tensorboard, self.config)
        callbacks = [board, pictures(board, refresh)] if pictures else [board]
        return Loop(self.run, config, learner, averaged, refresh, validate, goal, callbacks)
