"""What the loop trains: a model, r(·), their optimizers and a `train_step`."""

from collections.abc import Sequence
from typing import Any

import keras
import tensorflow as tf

from lyn_tf.transfer.groups import NeighborGroups
from lyn_tf.transfer.projection import Projection


class Learner(keras.Model):
    """`terms` name what a step logs, each as a mean. One of them is `loss`."""

    def __init__(
        self, model: keras.Layer, groups: NeighborGroups, projection_units: int, terms: list[str]
    ) -> None:
        super().__init__(name="learner", dtype="float32")
        self.model, self.batch_size = model, groups.batch_size
        self.projection = Projection.of(groups.features, projection_units, groups.seed)
        self.means = {name: keras.metrics.Mean(name=name) for name in terms}
        if not model.built:
            model(groups.batch(0))
        self.built = True

    @property
    def metrics(self) -> list[keras.metrics.Metric]:
        return list(self.means.values())

    def compile(self, optimizer: keras.Optimizer, **options: Any) -> None:
        super().compile(optimizer=optimizer, **{"jit_compile": False, **options})
        # An optimizer that is not built has no slots to restore a checkpoint into.
        self.optimizer.build(self.model.trainable_variables)

    def trained(self) -> list[tuple[str, keras.Layer, str]]:
        """Each layer's name in a checkpoint, the layer, and the attribute that is its optimizer."""
        return [("model", self.model, "optimizer"), ("projection", self.projection, "")]

    def parts(self) -> dict[str, list[keras.Variable]]:
        """The variables of each layer and optimizer."""
        layers = {name: layer.weights for name, layer, _ in self.trained()}
        return layers | {name: getattr(self, name).variables for *_, name in self.trained() if name}

    def rates(self) -> dict[str, float]:
        return {"decoder_rate": float(self.optimizer.learning_rate)}

    def _descend(
        self,
        tape: tf.GradientTape,
        loss: tf.Tensor,
        parts: Sequence[tuple[keras.Optimizer, keras.Layer]],
    ) -> None:
        gradients = tape.gradient(loss, [layer.trainable_variables for _, layer in parts])
        for (optimizer, layer), part in zip(parts, gradients, strict=True):
            # A sparse gradient would be gathered from the replicas row by row, repeats and all.
            dense = [each if each is None else tf.convert_to_tensor(each) for each in part]
            optimizer.apply(dense, layer.trainable_variables)

    def _record(self, name: str, values: tf.Tensor, weights: tf.Tensor) -> None:
        self.means[name].update_state(tf.reshape(values, [-1]), tf.reshape(weights, [-1]))
