"""A tagger that scores each tag by the cosine between an image and the mean of the tag's images."""

import numpy as np
import tensorflow as tf

from lyn_tf.data.tasks import TAGS
from lyn_tf.methods.graph import GraphPredictor
from lyn_tf.methods.job import Job
from lyn_tf.runs import Run
from lyn_tf.tags.predictor import top_tags


def train(job: Job) -> None:
    vectors = job.train.features.vectors(range(len(job.train.examples))).astype(np.float32)
    has = np.array(
        [[tag in e.annotations for e in job.train.examples] for tag in job.run.tags.forms]
    )
    mean = vectors.mean(0)
    job.save(mean=mean, centroids=has.astype(np.float32) @ (vectors - mean))


class Centroids(GraphPredictor):
    kind = TAGS.kind

    def __init__(self, run: Run) -> None:
        super().__init__(run.description.width, images_at_once=512)
        self.tags, self.count = run.tags.forms, run.config.beam_size
        self.variables = [tf.Variable(run.best()[name]) for name in ("mean", "centroids")]

    def serve(self, vector: tf.Tensor, *regions: tf.Tensor) -> dict[str, tf.Tensor]:
        mean, centroids = self.variables
        images, tags = (tf.nn.l2_normalize(rows, 1) for rows in (vector - mean, centroids))
        return top_tags(tf.matmul(images, tags, transpose_b=True), self.tags, self.count)


def load(run: Run) -> Centroids:
    return Centroids(run)
