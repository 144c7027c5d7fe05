"""The Keras model whose `train_step` adds neighbor transfer to any model of labels."""

from typing import Any

import keras
import tensorflow as tf

from lyn_tf.neighbors.groups import NeighborGroups
from lyn_tf.training.learner import Learner
from lyn_tf.training.objective import Objective, similarity


class NeighborTransfer(Learner):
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
        terms = (
            ["own", "transfer", "penalty", "alpha", "k", "initial_k"] if groups.neighbors else []
        )
        super().__init__(model, groups, projection_units, ["loss", *terms])
        self.objective, self.neighbors = objective or Objective(), groups.neighbors

    def compile(  # type: ignore[override]
        self, optimizer: keras.Optimizer, projection_optimizer: keras.Optimizer, **options: Any
    ) -> None:
        """The paper gives `projection_optimizer` a tenth of the other's rate."""
        super().compile(optimizer, **options)
        self.projection_optimizer = projection_optimizer
        projection_optimizer.build(self.projection.trainable_variables)

    def parts(self) -> dict[str, list[keras.Variable]]:
        return super().parts() | {"projection_optimizer": self.projection_optimizer.variables}

    def rates(self) -> dict[str, float]:
        own = {"projection_rate": float(self.projection_optimizer.learning_rate)}
        return super().rates() | (own if self.refines else {})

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
        parts = [(self.optimizer, self.model), (self.projection_optimizer, self.projection)]
        self._descend(tape, loss, parts if self.refines else parts[:1])

        mask = tf.cast(batch["label_mask"], tf.float32)
        borrowed = slice(tf.shape(mask)[1] - self.neighbors, None)
        terms["alpha"] = terms["alpha"][:, borrowed]
        lent = mask[:, borrowed, 0]
        weights = {"alpha": mask[:, borrowed], "k": lent, "initial_k": lent}
        for name in self.means:
            self._record(name, terms[name], weights.get(name, mask[:, 0, 0]))
        return {name: mean.result() for name, mean in self.means.items()}

    @property
    def refines(self) -> bool:
        return self.neighbors > 0 and self.objective.refine and self.objective.similarity
