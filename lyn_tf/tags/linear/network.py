"""The linear tagger as a network, through which the encoder's last blocks can be trained."""

import numpy as np
import tensorflow as tf

from lyn_tf.core.tensors import Batch
from lyn_tf.methods.image_model import ImageModel
from lyn_tf.tags.linear import graph_ops
from lyn_tf.tags.linear.confidence import Calibration
from lyn_tf.tags.linear.regression import Weights
from lyn_tf.tags.linear.space import COMPONENTS, Space
from lyn_tf.tags.linear.tagger import LinearTagger

_STEPS = 1000  # in which a label gives a probability


class LinearTags(ImageModel):
    """It sees each picture without neighbors. Its loss is the cross-entropy of its confidences."""

    def __init__(self, *, words: int, width: int) -> None:
        super().__init__("LinearTags", words=words, width=width, units=min(COMPONENTS, width))
        self.center = self._weight("center", np.zeros(width), False)
        self.basis = self._weight("basis", np.zeros((width, self.units)), False)
        self.names = self._weight("names", np.zeros((width, words)), False)
        self.calibration = self._weight("calibration", np.zeros(3), False)
        self.output_kernel = self._weight("output_kernel", np.zeros((self.units, words)))
        self.output_bias = self._weight("output_bias", np.zeros(words))
        self.built = True

    def copy_from(self, tagger: LinearTagger) -> None:
        space, weights = tagger.space, tagger.weights
        self.center.assign(space.mean)
        self.basis.assign(space.basis)
        self.names.assign(weights.trust * space.name_vectors)
        self.calibration.assign(np.array(tagger.scale.calibration))
        self.output_kernel.assign(weights.kernel)
        self.output_bias.assign(weights.bias)

    def call(self, inputs: Batch, training: bool = False) -> Batch:
        """An image has one label, that of `label_of`, with a token for each tag."""
        space = Space(self.center.value, self.basis.value, self.names.value, np.empty(0), tagged=0)
        weights = Weights(self.output_kernel.value, self.output_bias.value, trust=np.ones((), "f"))
        logits = weights.logits(space.embed(inputs["vector"], None, graph_ops))
        odds = Calibration(*tf.unstack(self.calibration.value)).log_odds(logits, graph_ops)
        targets = tf.cast(inputs["labels"][:, 0], tf.float32) / _STEPS
        return {"loss": tf.nn.sigmoid_cross_entropy_with_logits(targets, odds)[:, None]}


def label_of(probabilities: np.ndarray) -> np.ndarray:
    """Of each tag, as the integers that a batch's labels are."""
    return np.rint(probabilities * _STEPS).astype(np.int32)
