"""The baseline that gives training captions at random. Every score is 0."""

import numpy as np

from lyn_tf.data.selection import draw
from lyn_tf.methods.job import Job
from lyn_tf.methods.prediction import Prediction
from lyn_tf.pretrained.features import Features
from lyn_tf.runs import Run


class Shuffled:
    """The choice depends on the seed and on the picture's bytes."""

    def __init__(self, run: Run) -> None:
        self._texts = [text for example in run.training_examples for text in example.annotations]
        self._seed, self._count = run.config.seed, min(run.config.beam_size, len(self._texts))

    def predict(self, features: Features) -> list[Prediction]:
        predictions = []
        for content in features.contents:
            rng = np.random.default_rng(int(draw(self._seed, content) * 2**53))
            order = rng.choice(len(self._texts), self._count, replace=False)
            labels = tuple(self._texts[place] for place in order)
            predictions.append(Prediction(labels, (0.0,) * len(labels)))
        return predictions


def train(job: Job) -> None:
    job.save()


load = Shuffled
