"""Trains and loads taggers, and chooses their settings on validation data."""

from dataclasses import replace
from functools import partial
from typing import Any

from lyn_tf.core.console import say
from lyn_tf.core.settings import flag
from lyn_tf.evaluation.metrics.tags import average_precision
from lyn_tf.methods.fine_tuning import Network
from lyn_tf.methods.fitting import Labels, averaged_weights, new_loop, sizes_of, transfer_learner
from lyn_tf.methods.job import Job
from lyn_tf.methods.protocol import nll
from lyn_tf.pretrained.extraction import Encoded
from lyn_tf.runs import Run
from lyn_tf.runs.weights import assign, by_path, under
from lyn_tf.tags.mlp.network import Tagger
from lyn_tf.tags.predictor import GOAL, RANKED, TagPredictor
from lyn_tf.transfer.loop import Loop, is_better

# Each method gets the same number of tries: weight decays, or λ, N and a weight decay.
DECAYS = (0.25, 1.0, 2.0, 4.0, 16.0)
TRANSFERS = ((0.5, 8, 0.5), (2.0, 8, 1.0), (2.0, 16, 4.0), (8.0, 12, 1.0), (16.0, 20, 1.0))
PENALTY_BY_TRANSFER = 400  # μ / λ


def train(job: Job) -> None:
    """With `tune`, each try is a run inside this one, and the best one's model is kept."""
    job = replace(job, train=job.train.without_regions(), val=job.val.without_regions())
    if not job.config.tune:
        training_loop(job).fit()
        return
    trials: list[tuple[dict[str, Any], float]] = []
    best, best_score, goal = job.run, float("nan"), job.config.goal or GOAL
    borrows = bool(job.objective.transfer_weight) and not job.own_objective
    for number, settings in enumerate(tries(borrows), 1):
        trial = job.stage(f"try-{number}", tune=False, **settings)
        loop = training_loop(trial)
        loop.tells_epochs = False
        loop.fit()
        score = loop.progress.best_score
        said = " ".join(f"{flag(name)} {value:g}" for name, value in settings.items())
        say(f"Try {number} of {len(DECAYS)}, {said}: validation {goal} {score:.4f}")
        trials.append((settings, score))
        if is_better(goal, score, best_score):
            best, best_score = trial.run, score
    job.run.record_tuning(goal, trials)
    if job.cluster.is_chief:
        job.run.save_best(best.best())


def network_to_tune(job: Job) -> Network:
    train(job)
    return Network(
        lambda: Tagger(**sizes_of(job.run)), averaged_weights(job), partial(_labels, job)
    )


def tries(borrows: bool) -> list[dict[str, Any]]:
    if not borrows:
        return [{"weight_decay": decay} for decay in DECAYS]
    return [
        {
            "transfer_weight": weight,
            "penalty_weight": PENALTY_BY_TRANSFER * weight,
            "neighbors": neighbors,
            "weight_decay": decay,
        }
        for weight, neighbors, decay in TRANSFERS
    ]


def training_loop(job: Job) -> Loop:
    tags, val = job.run.tags, job.val_sample()
    labels = _labels(job, job.train)
    learner, groups = transfer_learner(job, lambda: Tagger(**sizes_of(job.run)), labels)
    predictor = TagPredictor(Tagger(**sizes_of(job.run)), tags, RANKED)
    references = [example.annotations for example in val.examples]

    def validate() -> dict[str, float]:
        lists = [prediction.tags for prediction in predictor.predict(val.features)]
        loss = nll(predictor, val.features, references)
        return {"nll": loss, "average_precision": average_precision(lists, references)}

    return new_loop(job, learner, groups, predictor.model, validate, GOAL)


def load(run: Run) -> TagPredictor:
    weights, tagger = under("averaged", run.best()), Tagger(**sizes_of(run))
    assign(by_path(tagger), weights)
    return TagPredictor(tagger, run.tags, run.config.beam_size)


def _labels(job: Job, data: Encoded) -> Labels:
    return [[job.run.tags.encode(tag) for tag in e.annotations] for e in data.examples]
