"""What the methods share that go on by policy gradient from a decoder trained by likelihood."""

from lyn_tf.baselines.policy_gradient.learners import PolicyGradient
from lyn_tf.captions import captioner
from lyn_tf.captions.decoder import Decoder
from lyn_tf.core.console import say
from lyn_tf.methods.fitting import groups_of, new_loop, warm_start
from lyn_tf.methods.job import Job
from lyn_tf.runs import Run
from lyn_tf.runs.registry import LIKELIHOOD
from lyn_tf.transfer.groups import NeighborGroups
from lyn_tf.transfer.loop import Loop
from lyn_tf.transfer.optimizers import AdamW, Schedule


def starting_policy(job: Job) -> tuple[Decoder, NeighborGroups]:
    """Without `init_from`, the decoder to start from is trained first, inside this run."""
    if job.config.init_from:
        start = Run(job.config.init_from)
    else:
        stage = job.stage(LIKELIHOOD, method=LIKELIHOOD)
        start = stage.run
        if not job.cluster.values(job.run.checkpoints.has_step())[0]:
            say(f"First, the {LIKELIHOOD} captioner from which {job.config.method} starts.")
            captioner.train(stage)
    with job.cluster.strategy.scope():
        model = captioner.new_decoder(job.run)
    model.dropout = 0.0  # the gradient must be of the policy that sampled the captions
    warm_start(job, start, averaged=model)
    captioner.adapt_words(job, model)
    return model, groups_of(job, captioner.labels_of(job, job.train))


def optimizer(job: Job, groups: NeighborGroups, name: str, rate: float) -> AdamW:
    return AdamW(Schedule(rate, job.config.learning_rate_decay, groups.steps_per_epoch), 0, name)


def policy_loop(
    job: Job, learner: PolicyGradient, groups: NeighborGroups, goal: str | None
) -> Loop:
    predictor = captioner.epoch_predictor(job)
    validate = captioner.validator(predictor, job.val_sample())
    loop = new_loop(job, learner, groups, predictor.model, validate, goal)
    loop.epochs = min(job.config.epochs, job.config.policy_epochs)
    return loop
