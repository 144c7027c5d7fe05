"""Self-critical sequence training (Rennie et al. 2017), with CIDEr as the reward."""

import numpy as np
import tensorflow as tf

from lyn_tf.baselines.policy_gradient.learners import Reward, SelfCritical
from lyn_tf.baselines.policy_gradient.starting import optimizer, policy_loop, starting_policy
from lyn_tf.captions import captioner
from lyn_tf.data.text import tokenize
from lyn_tf.evaluation.metrics.cider import Cider
from lyn_tf.methods.job import Job

load = captioner.load


def train(job: Job) -> None:
    (model, groups), config = starting_policy(job), job.config
    sizes = {"max_length": config.max_length, "samples": config.samples}
    with job.cluster.strategy.scope():
        learner = SelfCritical(model, groups, _cider_reward(job), **sizes)
        learner.compile(optimizer(job, groups, "decoder", config.policy_rate))
    policy_loop(job, learner, groups, "cider").fit()


def _cider_reward(job: Job) -> Reward:
    """CIDEr against the annotations that training has, with their document frequencies."""
    references = [list(map(tokenize, example.annotations)) for example in job.train.examples]
    cider, decode = Cider(references), job.run.vocabulary.decode

    def score(images: np.ndarray, tokens: np.ndarray) -> np.ndarray:
        captions = [[tokenize(decode(row))] for row in tokens.tolist()]
        scores = cider.score(captions, [references[image] for image in images])
        return np.concatenate(scores).astype(np.float32)

    return lambda images, tokens: tf.ensure_shape(
        tf.numpy_function(score, [images, tokens], tf.float32, stateful=False), [None]
    )
