"""The Keras model whose `train_step` adds neighbor transfer to any model of labels."""

from typing import Any, Self

import keras
import numpy as np
import tensorflow as tf

from lyn_tf.core.tensors import Batch
from lyn_tf.transfer.groups import NeighborGroups
from lyn_tf.transfer.learner import Learner
from lyn_tf.transfer.objective import Objective, similarity


@keras.saving.register_keras_serializable("lyn_tf")
class NeighborTransfer(Learner):
    """A Keras model that trains `model` and r(·), each with an optimizer of its own.

    `fit`, `evaluate` and `predict` take the `dataset()` of any `NeighborGroups`. To `save` it,
    `model` must be one that Keras can save. Import this class before `load_model`.

    Args:
        model: takes a batch of `groups` and gives each token's loss, [B, G, T]. Or it gives a
            dictionary of `loss`, and perhaps `visual` and `uniform_loss`: see `Objective`.
        groups: the training data, which also sets the scale of the features.
        objective: by default `Objective()`.
        projection_units: the hidden width of r(·).

    Example:
        >>> class Classifier(keras.Model):
        ...     def build(self, _):
        ...         self.dense = keras.layers.Dense(2)
        ...
        ...     def call(self, batch):
        ...         losses = -tf.nn.log_softmax(self.dense(batch["vector"]))
        ...         return tf.gather(losses, batch["labels"], batch_dims=1)
        >>> groups = NeighborGroups(np.eye(4), [[0], [0], [1], [1]], neighbors=1)
        >>> model = NeighborTransfer(Classifier(), groups)
        >>> model.compile("adam")
        >>> _ = model.fit(groups.dataset(), shuffle=False, verbose=0)
        >>> model.predict(groups.dataset(), verbose=0)["embedding"].shape
        (4, 4)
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
        self._shapes = [len(groups.features.load(0)) - 1, groups.features.width, groups.longest]

    def compile(
        self, optimizer: Any = "adam", projection_optimizer: Any = None, **options: Any
    ) -> None:
        """Takes optimizers or their names. By default r(·) gets the first's at a tenth the rate."""
        super().compile(optimizer, **options)
        if projection_optimizer is None:
            config = self.optimizer.get_config() | {"name": "projection"}
            config["learning_rate"] = float(self.optimizer.learning_rate) / 10
            projection_optimizer = type(self.optimizer).from_config(config)
        self.projection_optimizer = keras.optimizers.get(projection_optimizer)
        self.projection_optimizer.build(self.projection.trainable_variables)

    def get_compile_config(self) -> dict[str, Any] | None:
        if not self.compiled:
            return None
        second = keras.saving.serialize_keras_object(self.projection_optimizer)
        return super().get_compile_config() | {"projection_optimizer": second}

    def compile_from_config(self, config: dict[str, Any]) -> None:
        self.compile(**keras.saving.deserialize_keras_object(config))

    def get_config(self) -> dict[str, Any]:
        parts = {"model": self.model, "objective": self.objective}
        return keras.saving.serialize_keras_object(parts) | {
            "projection_units": self.projection.hidden_bias.shape[0],
            "groups": {"neighbors": self.neighbors, "batch_size": self.batch_size},
            "shapes": list(self._shapes),
        }

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        """The data is not saved, so one blank image of its shape gives the weights theirs."""
        config = keras.saving.deserialize_keras_object(config)
        *rows, tokens = config.pop("shapes")
        groups = NeighborGroups(np.zeros((1, *rows)), [[[0] * tokens]], **config.pop("groups"))
        config["model"](groups.batch(0))
        return cls(groups=groups, **config)

    def trained(self) -> list[tuple[str, keras.Layer, str]]:
        return [super().trained()[0], ("projection", self.projection, "projection_optimizer")]

    def rates(self) -> dict[str, float]:
        own = {"projection_rate": float(self.projection_optimizer.learning_rate)}
        return super().rates() | (own if self.refines else {})

    def call(self, batch: Batch, training: bool = False) -> Batch:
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

    def train_step(self, batch: Batch) -> Batch:
        with tf.GradientTape() as tape:
            terms = self(batch, training=True)
            loss = tf.reduce_sum(terms["loss"]) / self.batch_size  # the batch of all replicas
            if self.model.losses:
                loss += tf.nn.scale_regularization_loss(tf.add_n(self.model.losses))
        parts = [(self.optimizer, self.model), (self.projection_optimizer, self.projection)]
        self._descend(tape, loss, parts if self.refines else parts[:1])
        return self._logged(batch, terms)

    def test_step(self, batch: Batch) -> Batch:
        return self._logged(batch, self(batch))

    def predict_step(self, batch: Batch) -> Batch:
        terms = self(batch) | {"embedding": self.projection(batch["vector"])}
        del terms["alpha"]  # its shape differs from batch to batch
        real = batch["label_mask"][:, 0, 0]
        return {name: part[real] for name, part in (terms | {"image": batch["image"]}).items()}

    def predict(self, *arguments: Any, **options: Any) -> dict[str, np.ndarray]:
        """Gives each image's loss terms, its neighbors' K and its `embedding`, in rows' order."""
        found = super().predict(*arguments, **options)
        order = np.argsort(found.pop("image"))
        return {name: values[order] for name, values in found.items()}

    def _logged(self, batch: Batch, terms: Batch) -> Batch:
        mask = tf.cast(batch["label_mask"], tf.float32)
        borrowed = slice(tf.shape(mask)[1] - tf.shape(terms["k"])[1], None)
        terms["alpha"] = terms["alpha"][:, borrowed]
        lent = mask[:, borrowed, 0]
        weights = {"alpha": mask[:, borrowed], "k": lent, "initial_k": lent}
        for name in self.means:
            self._record(name, terms[name], weights.get(name, mask[:, 0, 0]))
        return {name: mean.result() for name, mean in self.means.items()}

    @property
    def refines(self) -> bool:
        return self.neighbors > 0 and self.objective.refine and self.objective.similarity
