"""The linear tagger as a graph of stock ops."""

from dataclasses import replace

import numpy as np
import tensorflow as tf

from lyn_tf.data.text import Tags
from lyn_tf.tags.linear import graph_ops
from lyn_tf.tags.linear.space import EmbeddedPictures
from lyn_tf.tags.linear.tagger import LinearTagger
from lyn_tf.tags.predictor import SoftmaxTags, top_tags


class LinearTagPredictor(SoftmaxTags):
    """Gives each tag a confidence beside its score. Its lists lack the tags that are aside."""

    def __init__(self, tagger: LinearTagger, tags: Tags, count: int) -> None:
        space, (kernel, bias, _) = tagger.space, tagger.weights
        super().__init__(len(space.mean), tags, count)
        arrays = (
            space.keys,
            kernel,
            bias,
            space.mean,
            space.basis,
            space.name_vectors,
            space.collection,
        )
        self.variables = [tf.Variable(np.float32(array), trainable=False) for array in arrays]
        self._keys, kernel, bias, mean, basis, names, collection = self.variables
        space = replace(space, mean=mean, basis=basis, name_vectors=names, collection=collection)
        weights = tagger.weights._replace(kernel=kernel, bias=bias)
        self._tagger = replace(tagger, space=space, weights=weights)

    def serve(self, vector: tf.Tensor, *regions: tf.Tensor) -> dict[str, tf.Tensor]:
        seen = self._embed(vector)
        offered = self._tagger.offered
        scores = tf.nn.softmax(tf.gather(self._tagger.logits(seen, graph_ops), offered, axis=1))
        confidences = tf.gather(self._tagger.confidences(seen, graph_ops), offered, axis=1)
        names = [self.tags.forms[tag] for tag in offered]
        return top_tags(scores, names, self.count, confidences=confidences)

    def log_probabilities(self, vector: tf.Tensor) -> tf.Tensor:
        return tf.nn.log_softmax(self._tagger.logits(self._embed(vector), graph_ops))

    def ratings(self, vector: tf.Tensor) -> tf.Tensor:
        return self._tagger.confidences(self._embed(vector), graph_ops)

    def _embed(self, vector: tf.Tensor) -> EmbeddedPictures:
        return self._tagger.space.embed(vector, self._keys, graph_ops)
