"""Trains and loads the linear tagger."""

import dataclasses
import json
import math
from collections.abc import Callable
from functools import partial

import numpy as np
from scipy import special

from lyn_tf.core.console import say
from lyn_tf.core.settings import flag
from lyn_tf.data.text import Tags
from lyn_tf.evaluation.metrics.tags import mean_average_precision
from lyn_tf.methods.board import Board
from lyn_tf.methods.fine_tuning import Network
from lyn_tf.methods.job import Job
from lyn_tf.runs import Run
from lyn_tf.runs.config import Config
from lyn_tf.runs.weights import Arrays, arrays_of, by_path
from lyn_tf.tags.linear.distilling import without_examples
from lyn_tf.tags.linear.learners import chosen_trial, evidence_of, learner_of, tagger_of
from lyn_tf.tags.linear.learning import Learner, Trial
from lyn_tf.tags.linear.network import LinearTags, label_of
from lyn_tf.tags.linear.predictor import LinearTagPredictor
from lyn_tf.tags.linear.tagger import LinearTagger
from lyn_tf.tags.linear.trials import trials_of
from lyn_tf.transfer.loop import is_better

GOAL = "two_way_precision"  # the mean of average precision over tags and over images
_FLAGS = ("weight_decay", "transfer_weight", "neighbors")
_OF_THE_MLP = (
    *("units", "epochs", "patience", "batch_size", "learning_rate", "learning_rate_decay"),
    *("dropout", "averaging", "form", "penalty_weight", "projection_units", "projection_rate"),
    *("rebuilds_per_epoch", "index"),
)


def train(job: Job) -> None:
    run, config = job.run, job.config
    if not job.cluster.is_chief or run.has_model():
        return
    if unused := [flag(name) for name in _OF_THE_MLP if name in config.given]:
        say(f"The linear tagger has no use for {', '.join(unused)}; --tagger mlp has.")
    learner = _learner(job)
    trial = chosen_trial(job.follows) if job.follows else _best_trial(job, learner)
    tagger = tagger_of(learner, trial, run, run.tags, job.dataset)
    if job.word_vectors is not None and not config.final_fit:
        say(f"The tags' names count with a weight of {tagger.weights.trust.mean():.2f}.")
    if not config.final_fit:
        say(tagger.scale.source)
    job.save(**tagger.to_arrays(), trial=np.array(json.dumps(vars(trial))))


def network_to_tune(job: Job) -> Network:
    """It starts as the tagger of the method's first settings, and learns what that believes.

    The encoder has the room to learn which one of its true tags a picture happened to be given, so
    an unknown tag cannot count as false here. It gets the probability of being true all the same.
    """
    run, config, trial = job.run, job.config, _trials(job.config)[0]
    make = partial(LinearTags, words=len(run.tags), width=run.description.width)
    model, splits = make(), (job.train, job.val)

    def on_the_chief() -> Arrays:
        learner = _learner(job)
        alone = dataclasses.replace(trial, transfer_weight=0.0)
        none_aside = np.zeros(len(run.tags), np.int8)
        model.copy_from(learner.tagger(alone, config.tags_per_image, none_aside))
        teacher = learner.tagger(trial, config.tags_per_image, none_aside)
        known = [evidence_of(run.description.width, run.tags, data) for data in splits]
        believed = [k.probabilities(teacher.confidences(teacher.space(k.vectors))) for k in known]
        return {"labels": label_of(np.concatenate(believed))}

    names = (example.name for data in splits for example in data.examples)
    rows = dict(zip(names, job.cluster.from_chief(on_the_chief)["labels"], strict=True))
    return Network(
        make, arrays_of(by_path(model)), lambda data: [[rows[e.name]] for e in data.examples]
    )


def load(run: Run) -> LinearTagPredictor:
    tagger, tags = LinearTagger.from_arrays(run.best()), run.tags
    if run.withholds_examples:
        tags = Tags([tags.forms[tag] for tag in tagger.offered])
        tagger = without_examples(tagger.without_those_aside())
    return LinearTagPredictor(tagger, tags, run.config.beam_size)


def _learner(job: Job) -> Learner:
    val = None if job.follows else job.val
    return learner_of(job.run, job.run.tags, [job.train, job.untagged], val, job.word_vectors)


def _trials(config: Config) -> list[Trial]:
    method = config.method_entry
    flags = _FLAGS if method.borrows else _FLAGS[:1]
    given = {name: getattr(config, name) for name in flags if name in config.given}
    trials = [dataclasses.replace(t, **given) for t in trials_of(method.tag_loss, method.borrows)]
    return list(dict.fromkeys(trials)) if config.tune else trials[:1]


def _best_trial(job: Job, learner: Learner) -> Trial:
    trials, goal = _trials(job.config), job.config.goal or GOAL
    board, scores = Board(job.run.tensorboard, job.config), list[float]()
    best, best_score = trials[0], float("nan")
    board.on_train_begin({"step": 0})
    for number, trial in enumerate(trials, 1):
        scores.append(score := learner.score(trial, _MEASURES[goal]))
        if math.isnan(score):
            say("Too few pictures have tags to compare settings on, so nothing is tuned.")
            break
        board.on_epoch_end(number, {"step": number, f"val_{goal}": score})
        said = ", ".join(f"{k} {v}".replace("_", " ") for k, v in vars(trial).items() if v)
        say(f"Try {number} of {len(trials)}, {said or 'by name'}: held-out {goal} {score:.4f}")
        if is_better(goal, score, best_score):
            best, best_score = trial, score
    board.on_train_end()
    if job.config.tune and not math.isnan(best_score):
        job.run.record_tuning(goal, list(zip(map(vars, trials), scores, strict=True)))
    return best


_MEASURES: dict[str, Callable[[np.ndarray, np.ndarray], float]] = {
    "nll": lambda logits, true: float(-special.log_softmax(logits, 1)[true].mean()),
    "average_precision": lambda logits, true: mean_average_precision(logits.T, true.T),
    GOAL: lambda logits, true: (
        (mean_average_precision(logits, true) + mean_average_precision(logits.T, true.T)) / 2
    ),
}
