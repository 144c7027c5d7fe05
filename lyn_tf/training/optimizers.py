"""The optimizers and their schedule."""

from dataclasses import asdict, dataclass
from typing import Any

import keras
import tensorflow as tf

from lyn_tf.config.config import Config

WARM_UP_STEPS = 100


@dataclass
class Schedule(keras.optimizers.schedules.LearningRateSchedule):
    """A linear warm-up, then a steady decay.

    It does not depend on the number of epochs, so a run that is given more of them later ends
    with the weights of one that had them from the start.
    """

    peak: float
    decay: float
    steps_per_epoch: int

    def __call__(self, step: tf.Tensor) -> tf.Tensor:
        step = tf.cast(step, tf.float32)
        warm = tf.minimum(1.0, (step + 1) / min(WARM_UP_STEPS, self.steps_per_epoch))
        return self.peak * warm * self.decay ** (step / self.steps_per_epoch)

    def get_config(self) -> dict[str, Any]:
        return asdict(self)


def optimizers(config: Config, steps_per_epoch: int) -> tuple[keras.Optimizer, keras.Optimizer]:
    """For the decoder, and for r(·)."""

    def make(name: str, rate: float, weight_decay: float) -> keras.Optimizer:
        schedule = Schedule(rate, config.learning_rate_decay, steps_per_epoch)
        optimizer = keras.optimizers.AdamW(schedule, weight_decay=weight_decay, name=name)
        optimizer.exclude_from_weight_decay(var_names=["bias"])
        return optimizer

    return (
        make("decoder", config.learning_rate, config.weight_decay),
        make("projection", config.learning_rate * config.projection_rate, 0.0),
    )
