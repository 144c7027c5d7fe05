"""The Keras model whose `train_step` adds neighbor transfer to any model of labels."""

from typing import Any

import keras
import tensorflow as tf

from lyn_tf.neighbors.groups import NeighborGroups
from lyn_tf.neighbors.projection import Projection
from lyn_tf.training.objective import Objective, similarity


class NeighborTransfer(keras.Model):
    """Trains `model` and r(·), each with an optimizer of its own.

    Args:
        model: takes a batch of `groups` and gives each token's loss, [B, G, T]. Or it gives a
            dictionary of `loss`, and perhaps `visual` and `uniform_loss`: see `Objective`.
        projection_units: the hidden width of r(·).
    """

    def __init__(
        self,
        model: keras.Layer,
        groups: NeighborGroups,
        objective: Objective | None = None,
        *,
        projection_units: int = 256,
    ) -> None:
        super().__init__(name="neighbor_transfer", dtype="float32")
        self.model, self.objective = model, objective or Objective()
        self.batch_size, self.neighbors = groups.batch_size, groups.neighbors
        self.projection = Projection(groups.features.width, projection_units, groups.seed)
        mean, deviation = groups.features.statistics
        self.projection.adapt(mean[0], deviation[0])
        names = ["own", "transfer", "penalty", "alpha", "k", "initial_k"] if self.neighbors else []
        self.means = {name: keras.metrics.Mean(name=name) for name in ["loss", *names]}
        if not model.built:
            model(groups.batch(0))
        self.built = True

    @property
    def metrics(self) -> list[keras.metrics.Metric]:
        return list(self.means.values())

    def compile(
        self, optimizer: keras.Optimizer, projection_optimizer: keras.Optimizer, **options: Any
    ) -> None:
        """The paper gives `projection_optimizer` a tenth of the other's rate."""
        super().compile(optimizer=optimizer, **{"jit_compile": False, **options})
        self.projection_optimizer = projection_optimizer
        # An optimizer that is not built has no slots to restore a checkpoint into.
        self.optimizer.build(self.model.trainable_variables)
        self.projection_optimizer.build(self.projection.trainable_variables)

    def call(self, batch: dict[str, tf.Tensor], training: bool = False) -> dict[str, tf.Tensor]:
        """The objective's terms for each image, with α for each token and K for each neighbor."""
        losses = self.model(batch, training=training)
        losses = losses if isinstance(losses, dict) else {"loss": losses}
        own, others = batch["vector"], batch["neighbor_vectors"]
        vectors = tf.concat([own, tf.reshape(others, [-1, own.shape[1]])], 0)

        def cosines(embedded: tf.Tensor) -> tf.Tensor:
            count = tf.shape(own)[0]
            return similarity(embedded[:count], tf.reshape(embedded[count:], tf.shape(others)))

        initial_k = cosines(self.projection.initial(vectors))
        k = cosines(self.projection(vectors)) if self.refines else initial_k
        terms = self.objective(
            losses["loss"],
            batch["label_mask"],
            k,
            initial_k,
            visual=losses.get("visual"),
            uniform_loss=losses.get("uniform_loss"),
        )
        alpha = losses["visual"] if "visual" in losses else tf.ones_like(losses["loss"])
        return terms | {"alpha": alpha, "k": k, "initial_k": initial_k}

    def train_step(self, batch: dict[str, tf.Tensor]) -> dict[str, tf.Tensor]:
        with tf.GradientTape() as tape:
            terms = self(batch, training=True)
            loss = tf.reduce_sum(terms["loss"]) / self.batch_size  # the batch of all replicas
            if self.model.losses:
                loss += tf.nn.scale_regularization_loss(tf.add_n(self.model.losses))
        parts = [(self.optimizer, self.model.trainable_variables)]
        if self.refines:
            parts.append((self.projection_optimizer, self.projection.trainable_variables))
        gradients = tape.gradient(loss, [variables for _, variables in parts])
        for (optimizer, variables), part in zip(parts, gradients, strict=True):
            # A sparse gradient would be gathered from the replicas row by row, repeats and all.
            optimizer.apply([g if g is None else tf.convert_to_tensor(g) for g in part], variables)

        mask = tf.cast(batch["label_mask"], tf.float32)
        borrowed = slice(tf.shape(mask)[1] - self.neighbors, None)
        terms["alpha"] = terms["alpha"][:, borrowed]
        lent = mask[:, borrowed, 0]
        weights = {"alpha": mask[:, borrowed], "k": lent, "initial_k": lent}
        for name, mean in self.means.items():
            mean.update_state(
                tf.reshape(terms[name], [-1]), tf.reshape(weights.get(name, mask[:, 0, 0]), [-1])
            )
        return {name: mean.result() for name, mean in self.means.items()}

    @property
    def refines(self) -> bool:
        return self.neighbors > 0 and self.objective.refine and self.objective.similarity
