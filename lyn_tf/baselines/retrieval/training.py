"""Sets up the baselines that copy from training images, and chooses their k."""

import numpy as np

from lyn_tf.baselines.retrieval.predictors import (
    CHOICES_OF_K,
    Consensus,
    Frequency,
    Nearest,
    Retrieval,
    Vote,
)
from lyn_tf.core.console import say
from lyn_tf.evaluation.metrics.captions import best_cider
from lyn_tf.evaluation.metrics.tags import average_precision
from lyn_tf.methods.job import Job
from lyn_tf.methods.training_index import TrainingIndex, load_projection
from lyn_tf.runs import Run
from lyn_tf.tags.predictor import GOAL, RANKED
from lyn_tf.transfer.projection import Projection

PREDICTORS = {"nearest": Nearest, "consensus": Consensus, "frequency": Frequency, "vote": Vote}


def train(job: Job) -> None:
    if job.cluster.is_chief and not job.run.has_model():
        has_k = PREDICTORS[job.config.method] in (Consensus, Vote)
        job.save(k=np.asarray(_best_k(job) if has_k else 1))


def load(run: Run) -> Retrieval:
    index = TrainingIndex(run, load_projection(run), frozen=True)
    predictor = PREDICTORS[run.config.method](run, index, run.config.beam_size)
    predictor.choose(int(run.best()["k"]))
    return predictor


def _best_k(job: Job) -> int:
    index = TrainingIndex(job.run, Projection.of(job.train.features, 1), frozen=True)
    tags, val = job.run.task.is_tagging, job.val_sample()
    predictor = PREDICTORS[job.config.method](job.run, index, RANKED if tags else 1)
    goal, scores = GOAL if tags else "cider", {}
    for k in sorted({min(choice, len(index)) for choice in CHOICES_OF_K}):
        predictor.choose(k)
        lists = [prediction.labels for prediction in predictor.predict(val.features)]
        references = [example.annotations for example in val.examples]
        scores[k] = (average_precision if tags else best_cider)(lists, references)
    k = max(scores, key=scores.__getitem__)
    job.run.record_tuning(goal, [({"k": each}, score) for each, score in scores.items()])
    say(f"Validation {goal} is best, at {scores[k]:.3f}, with {k} neighbors.")
    return k
