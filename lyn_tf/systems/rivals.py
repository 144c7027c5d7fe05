"""Trains `scst` and `cgan`. Each goes on by policy gradient from a captioner trained as `mle`."""

import dataclasses
from collections.abc import Callable

import numpy as np
import tensorflow as tf

from lyn_tf.console import say
from lyn_tf.metrics.cider import Cider
from lyn_tf.models.captioner import Captioner
from lyn_tf.models.evaluator import Evaluator
from lyn_tf.neighbors.groups import NeighborGroups
from lyn_tf.runs import Run
from lyn_tf.systems import captioners
from lyn_tf.systems.job import Job
from lyn_tf.text import tokenize
from lyn_tf.training.loop import Loop
from lyn_tf.training.optimizers import AdamW, Schedule
from lyn_tf.training.policy import Adversarial, Reward, SelfCritical

EVALUATOR_RATE = 1e-3
JUDGED_AT_ONCE = 128


def training_loop(job: Job) -> Loop:
    """Without `init_from`, the `mle` captioner is trained first, inside this run."""
    start = Run(job.config.init_from) if job.config.init_from else _train_start(job)
    config = dataclasses.replace(
        job.config, epochs=min(job.config.epochs, job.config.policy_epochs)
    )
    groups = job.groups(captioners.labels_of(job, job.train))
    system, val = captioners.epoch_system(job), job.val_sample()
    validate = captioners.validator(system, val)

    def optimizer(name: str, rate: float) -> AdamW:
        return AdamW(Schedule(rate, config.learning_rate_decay, groups.steps_per_epoch), 0, name)

    with job.cluster.strategy.scope():
        model = captioners.new_captioner(job.run, job.compute)
        assert isinstance(model, Captioner)
        model.dropout = 0.0  # the gradient must be of the policy that drew the captions
        sizes = {"max_length": config.max_length, "samples": config.samples}
        learner: SelfCritical | Adversarial
        if config.method == "scst":
            learner = SelfCritical(model, groups, _cider_reward(job), **sizes)
            learner.compile(optimizer("decoder", config.policy_rate))
        else:
            settings = captioners.network_settings(job.run)
            settings["dropout"] /= 2
            evaluator = Evaluator(**settings)
            evaluator.adapt(*job.train.features.statistics)
            warm_up = config.policy_epochs * groups.steps_per_epoch // 3
            learner = Adversarial(model, groups, evaluator, **sizes, warm_up=warm_up)
            learner.compile(
                optimizer("decoder", config.policy_rate), optimizer("evaluator", EVALUATOR_RATE)
            )
    job.start_from(start, model, None)

    if isinstance(learner, SelfCritical):
        return job.loop(learner, groups, system.model, validate, "cider", config=config)
    held_out = NeighborGroups(
        val.features, captioners.labels_of(job, val), neighbors=0, batch_size=JUDGED_AT_ONCE
    )
    accuracy = _evaluator_accuracy(learner, held_out)
    # An adversary's scores say little about which epoch is best, so the last is kept.
    return job.loop(
        learner, groups, system.model, lambda: validate() | accuracy(), None, config=config
    )


def _train_start(job: Job) -> Run:
    stage = job.stage("mle", method="mle")
    if not job.cluster.values(job.run.has_checkpoint())[0]:
        say(f"First, the mle captioner from which {job.config.method} starts.")
        captioners.training_loop(stage).fit()
    return stage.run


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
