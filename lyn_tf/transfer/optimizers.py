"""The optimizers and their schedule."""

from dataclasses import asdict, dataclass
from typing import Any

import keras
import tensorflow as tf

from lyn_tf.runs.config import Config
from lyn_tf.runs.weights import Variables

WARM_UP_STEPS = 100
BETA_1, BETA_2, EPSILON = 0.9, 0.999, 1e-7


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


class AdamW(keras.optimizers.Optimizer):
    """Keras's AdamW by TensorFlow's fused kernel, which is much quicker. Biases do not decay."""

    def __init__(self, learning_rate: Any, weight_decay: float, name: str) -> None:
        super().__init__(learning_rate=learning_rate, weight_decay=weight_decay or None, name=name)
        self.exclude_from_weight_decay(var_names=["bias"])

    def build(self, variables: list[keras.Variable]) -> None:
        super().build(variables)
        self.momentums, self.velocities = self.add_optimizer_variables(
            variables, ["momentum", "velocity"]
        )

    def by_path(self, weights: Variables) -> dict[str, keras.Variable]:
        """The step count, and each slot under the path of its weight."""
        slots = {"iteration": self.iterations}
        for path, weight in ((path, each) for path, each in weights.items() if each.trainable):
            place = self._get_variable_index(weight)
            slots[f"{path}/momentum"] = self.momentums[place]
            slots[f"{path}/velocity"] = self.velocities[place]
        return slots

    def update_step(self, gradient: Any, variable: tf.Variable, learning_rate: tf.Tensor) -> None:
        place, step = self._get_variable_index(variable), tf.cast(self.iterations + 1, tf.float32)
        tf.raw_ops.ResourceApplyAdam(
            var=variable.handle,
            m=self.momentums[place].value.handle,
            v=self.velocities[place].value.handle,
            beta1_power=BETA_1**step,
            beta2_power=BETA_2**step,
            lr=learning_rate,
            beta1=BETA_1,
            beta2=BETA_2,
            epsilon=EPSILON,
            grad=tf.convert_to_tensor(gradient),
        )


def optimizers(config: Config, steps_per_epoch: int) -> tuple[keras.Optimizer, keras.Optimizer]:
    """For the decoder, and for r(·)."""

    def make(name: str, rate: float, weight_decay: float) -> keras.Optimizer:
        return AdamW(
            Schedule(rate, config.learning_rate_decay, steps_per_epoch), weight_decay, name
        )

    return (
        make("decoder", config.learning_rate, config.weight_decay),
        make("projection", config.learning_rate * config.projection_rate, 0.0),
    )
