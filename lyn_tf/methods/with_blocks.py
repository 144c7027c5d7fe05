"""A model of images, together with the encoder's last blocks that give it its features."""

import keras
import tensorflow as tf

from lyn_tf.core.tensors import Batch
from lyn_tf.methods.image_model import ImageModel
from lyn_tf.pretrained.quantizing import Arrays
from lyn_tf.pretrained.siglip import ImageTower


class WithBlocks(keras.Model):
    """Takes batches whose features are what goes into block number `cut` of `tower`.

    Each weight of the blocks is the published one plus `pace` times a trained change. So one
    optimizer moves them at that share of its rate, and weight decay draws them to the published.
    """

    def __init__(
        self, model: ImageModel, tower: ImageTower, cut: int, pace: float, precision: str
    ) -> None:
        super().__init__(name="with_blocks", dtype="float32")
        self.model, self.pace, published = model, pace, tower.arrays(cut)
        self.changes = {
            name: self.add_weight(array.shape, "zeros", name=name)
            for name, array in published.items()
        }
        # Keras does not track these, so no checkpoint holds them.
        fixed = {name: tf.Variable(array, trainable=False) for name, array in published.items()}
        self._published = lambda: fixed
        self._blocks = lambda weights, x: tower(tower.layers(weights, precision), x, cut)
        self.built = True

    @tf.autograph.experimental.do_not_convert
    def call(self, inputs: Batch, training: bool = False) -> Batch:
        weights = {k: v + self.pace * self.changes[k] for k, v in self._published().items()}
        rows = self._blocks(weights, tf.concat([inputs["vector"][:, None], inputs["regions"]], 1))
        mask = tf.ones_like(rows[:, 1:, 0], tf.bool)
        seen = {"vector": rows[:, 0], "regions": rows[:, 1:], "region_mask": mask}
        return self.model(inputs | seen, training=training)

    def block_weights(self) -> Arrays:
        return {
            k: v.numpy() + self.pace * self.changes[k].numpy() for k, v in self._published().items()
        }
