"""The values that a method is given to train on."""

import dataclasses
from dataclasses import dataclass
from typing import Any

import numpy as np

from lyn_tf.core.cluster import Cluster
from lyn_tf.core.runtime import Compute
from lyn_tf.data import Dataset
from lyn_tf.methods.training_index import untrained_projection
from lyn_tf.pretrained.extraction import Encoded
from lyn_tf.runs import Run
from lyn_tf.runs.config import Config
from lyn_tf.runs.options import SmoothingOptions
from lyn_tf.transfer.objective import Objective

FEWEST_SCORED, MOST_SCORED = 300, 1000
ONLY_SHOWN, SLOWLY_SHOWN = 32, 6  # where the scores choose nothing


@dataclass(frozen=True)
class Job:
    run: Run  # where the result goes
    dataset: Dataset
    train: Encoded
    val: Encoded
    compute: Compute
    cluster: Cluster
    own_objective: Objective | None = None  # the user's, in place of the method's
    word_vectors: np.ndarray | None = None  # for the word prior, on the chief
    untagged: Encoded | None = None  # for the linear tagger, on the chief
    follows: Run | None = None  # for a final fit, the run that chose its settings

    @property
    def config(self) -> Config:
        return self.run.config

    @property
    def objective(self) -> Objective:
        return self.own_objective or objective_of(self.config)

    def stage(self, name: str, **changes: Any) -> "Job":
        """The same data, for a run inside this one that has other settings."""
        return dataclasses.replace(self, run=self.run.stage(name, **changes))

    def val_sample(self) -> Encoded:
        """What an epoch or a setting is scored on: few enough not to outlast the training."""
        order = np.random.default_rng(0).permutation(len(self.val.examples))
        count = np.clip(len(self.train.examples) // 4, FEWEST_SCORED, MOST_SCORED)
        shown = SLOWLY_SHOWN if self.config.reads_tokens else ONLY_SHOWN
        return self.val.take(order[: shown if self.config.goal == "last" else count])

    def save(self, **arrays: np.ndarray) -> None:
        """Saves the model of a method that trains no r(·). `run.best()` gives the arrays back."""
        self.run.save_best(untrained_projection(self.train.features) | arrays)


def objective_of(config: Config) -> Objective:
    method = config.method_entry
    settings = {key: getattr(config, key) for key in ("transfer_weight", "penalty_weight", "form")}
    settings["smoothing"] = config.smoothing if SmoothingOptions in method.options else 0.0
    return Objective(**settings | dict(method.objective))
