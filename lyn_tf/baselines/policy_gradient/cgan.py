"""The conditional GAN of Dai et al. 2017, whose reward comes from a learned evaluator."""

from collections.abc import Callable

import numpy as np
import tensorflow as tf

from lyn_tf.baselines.policy_gradient.evaluator import Evaluator
from lyn_tf.baselines.policy_gradient.learners import Adversarial
from lyn_tf.baselines.policy_gradient.starting import optimizer, policy_loop, starting_policy
from lyn_tf.captions import captioner
from lyn_tf.methods.fitting import sizes_of
from lyn_tf.methods.job import Job
from lyn_tf.transfer.groups import NeighborGroups

EVALUATOR_RATE = 1e-3
JUDGED_AT_ONCE = 128

load = captioner.load


def train(job: Job) -> None:
    (model, groups), config, val = starting_policy(job), job.config, job.val_sample()
    sizes = {"max_length": config.max_length, "samples": config.samples}
    with job.cluster.strategy.scope():
        evaluator = Evaluator(**sizes_of(job.run) | {"dropout": config.dropout / 2})
        evaluator.adapt(*job.train.features.statistics)
        warm_up = config.policy_epochs * groups.steps_per_epoch // 3
        learner = Adversarial(model, groups, evaluator, **sizes, warm_up=warm_up)
        learner.compile(
            optimizer(job, groups, "decoder", config.policy_rate),
            optimizer(job, groups, "evaluator", EVALUATOR_RATE),
        )
    labels = captioner.labels_of(job, val)
    held_out = NeighborGroups(val.features, labels, neighbors=0, batch_size=JUDGED_AT_ONCE)
    # An adversary's scores say little about which epoch is best, so the last is kept.
    loop = policy_loop(job, learner, groups, None)
    validate, accuracy = loop.validate, _evaluator_accuracy(learner, held_out)
    loop.validate = lambda: validate() | accuracy()
    loop.fit()


def _evaluator_accuracy(
    learner: Adversarial, held_out: NeighborGroups
) -> Callable[[], dict[str, float]]:
    """How often a human caption is put above a generated one, and above another image's."""

    @tf.function(input_signature=[held_out.signature()])
    def wins(batch: dict[str, tf.Tensor]) -> tf.Tensor:
        batch = learner.with_noise(batch)
        human, *others = learner.judge(batch, learner.generate(batch))
        signs = tf.sign(human[:, None] - tf.stack(others, 1))
        return tf.boolean_mask((signs + 1) / 2, batch["label_mask"][:, 0, 0])

    def accuracy() -> dict[str, float]:
        steps = range(held_out.steps_per_epoch)
        shares = np.concatenate([wins(held_out.batch(step)) for step in steps]).mean(0)
        return dict(zip(("over_generated", "over_mismatched"), shares.tolist(), strict=True))

    return accuracy
