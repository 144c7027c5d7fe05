"""Gives a linear tagger's lists in NumPy, as `LinearTagPredictor` does in a graph."""

import numpy as np
from scipy import special

from lyn_tf.data.tasks import TAGS
from lyn_tf.data.text import Tags
from lyn_tf.methods.prediction import Prediction
from lyn_tf.pretrained.features import Features
from lyn_tf.tags.linear.tagger import LinearTagger


class TagLists:
    def __init__(self, tagger: LinearTagger, tags: Tags, count: int) -> None:
        self._tagger, self._count = tagger.without_those_aside(), count
        self._tags = np.array(tags.forms, object)[tagger.offered]

    def predict(self, features: Features) -> list[Prediction]:
        found, tagger = [], self._tagger
        for seen in tagger.space.blocks(features.vectors(range(len(features)))) if features else ():
            scores, confidences = special.softmax(tagger.logits(seen), 1), tagger.confidences(seen)
            for own, sure in zip(scores, confidences, strict=True):
                best = np.argsort(-own, kind="stable")[: self._count]
                tags, *numbers = (tuple(each[best].tolist()) for each in (self._tags, own, sure))
                found.append(Prediction(tags, numbers[0], TAGS.kind, confidences=numbers[1]))
        return found
