"""Gives and scores tags with a trained tagger."""

from collections.abc import Sequence

import numpy as np
import tensorflow as tf

from lyn_tf.core.tensors import look_up
from lyn_tf.data.tasks import TAGS
from lyn_tf.data.text import Tags
from lyn_tf.methods.graph import GraphPredictor
from lyn_tf.pretrained.features import Features
from lyn_tf.tags.mlp.network import Tagger

GOAL = "average_precision"  # what epochs and settings are chosen by
RANKED = 50  # the tags of an image that it is computed on
_AT_ONCE = 512


class SoftmaxTags(GraphPredictor):
    """A tag's score is the probability that one tag given to the image would be this one."""

    kind = TAGS.kind

    def __init__(self, width: int, tags: Tags, count: int) -> None:
        super().__init__(width, _AT_ONCE)
        self.tags, self.count = tags, count

    def log_probabilities(self, vector: tf.Tensor) -> tf.Tensor:
        raise NotImplementedError

    def ratings(self, vector: tf.Tensor) -> tf.Tensor:
        return self.log_probabilities(vector)

    def serve(self, vector: tf.Tensor, *regions: tf.Tensor) -> dict[str, tf.Tensor]:
        return top_tags(tf.exp(self.log_probabilities(vector)), self.tags.forms, self.count)

    def score(
        self, vector: tf.Tensor, regions: tf.Tensor, region_mask: tf.Tensor, text: tf.Tensor
    ) -> tf.Tensor:
        lowered = {tag.lower(): index for tag, index in self.tags.ids.items()}
        ids, alike = look_up(text, self.tags.ids), look_up(tf.strings.lower(text, "utf-8"), lowered)
        ids = tf.where(ids < 0, alike, ids)
        probabilities = tf.exp(self.log_probabilities(vector))
        return tf.reduce_sum(probabilities * tf.one_hot(ids, len(self.tags)), 1)

    def losses(
        self, features: Features, labels: Sequence[Sequence[str]]
    ) -> tuple[np.ndarray, np.ndarray]:
        """Tags that training never saw are left out."""
        known = [[index for tag in own for index in self.tags.encode(tag)] for own in labels]
        losses = []
        for chunk in features.chunks(_AT_ONCE):
            rows = self.log_probabilities(features.vectors(chunk)).numpy()
            losses += [-row[known[image]].sum() for image, row in zip(chunk, rows, strict=True)]
        return np.array(losses, np.float64), np.array([len(own) for own in known])


class TagPredictor(SoftmaxTags):
    """Tags with the MLP."""

    def __init__(self, model: Tagger, tags: Tags, count: int) -> None:
        super().__init__(model.width, tags, count)
        self.model, self.variables = model, [weight.value for weight in model.weights]

    def log_probabilities(self, vector: tf.Tensor) -> tf.Tensor:
        return self.model.log_probabilities(vector)


def top_tags(
    scores: tf.Tensor, tags: Sequence[str], count: int, **extras: tf.Tensor
) -> dict[str, tf.Tensor]:
    """The best `count` of `scores` [B, tags] as a graph's outputs, with theirs of `extras`."""
    scores, chosen = tf.math.top_k(scores, min(count, len(tags)))
    forms = tf.constant([tag.encode(errors="replace") for tag in tags])
    theirs = {name: tf.gather(values, chosen, batch_dims=1) for name, values in extras.items()}
    return {TAGS.kind: tf.gather(forms, chosen), "scores": scores} | theirs
