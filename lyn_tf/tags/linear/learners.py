"""Joins the linear tagger's learner to a run's data. It needs no TensorFlow."""

import json
from collections.abc import Iterable, Sequence

import numpy as np

from lyn_tf.data import Dataset
from lyn_tf.data.text import Tags
from lyn_tf.pretrained.extraction import Encoded
from lyn_tf.runs import Run
from lyn_tf.tags.linear.evidence import Evidence
from lyn_tf.tags.linear.learning import Learner, Trial
from lyn_tf.tags.linear.ops import unit
from lyn_tf.tags.linear.setting_aside import tags_aside
from lyn_tf.tags.linear.tagger import LinearTagger

_AT_ONCE = 4096


def chosen_trial(run: Run) -> Trial:
    """The settings that the run's model was trained with."""
    return Trial(**json.loads(run.best()["trial"].item()))


def evidence_of(width: int, tags: Tags, *parts: Encoded | None) -> Evidence:
    """What the examples of `parts` say of `tags`."""
    present = [part for part in parts if part and part.examples]
    examples = [example for part in present for example in part.examples]
    chunks = (part.features.vectors(x) for part in present for x in part.features.chunks(_AT_ONCE))
    return Evidence.of(examples, _compact(chunks, len(examples), width), tags)


def inherited(run: Run, tags: Tags, own: Evidence) -> Evidence:
    """With --init-from, the pictures that the earlier runs trained on, and this one lacks."""
    found, asked, each = own[:0], {run.path.resolve()}, run
    while (path := each.config.init_from) and (each := Run(path)).exists():
        if each.path.resolve() in asked:
            break
        asked.add(each.path.resolve())
        vectors = _compact(
            [each.training_vectors()], len(each.training_examples), own.vectors.shape[1]
        )
        theirs = Evidence.of(each.training_examples, vectors, tags)
        known = {row.tobytes() for row in (*own.vectors, *found.vectors)}
        found += theirs[np.array([row.tobytes() not in known for row in theirs.vectors])]
    return found


def learner_of(
    run: Run,
    tags: Tags,
    train: Sequence[Encoded | None],
    val: Encoded | None,
    names: np.ndarray | None,
) -> Learner:
    width = next(part for part in train if part and part.examples).features.width
    training = evidence_of(width, tags, *train)
    return Learner(
        training + inherited(run, tags, training),
        evidence_of(width, tags, val),
        np.zeros((len(tags), width)) if names is None else names,
        seen_in_training=bool(run.config.fine_tune_blocks),
    )


def tagger_of(learner: Learner, trial: Trial, run: Run, tags: Tags, data: Dataset) -> LinearTagger:
    aside = tags_aside(tags, data, learner.known, learner.space)
    return learner.tagger(trial, run.config.tags_per_image, aside, all_occur=data.has_splits)


def _compact(chunks: Iterable[np.ndarray], count: int, width: int) -> np.ndarray:
    """Only their directions matter, and those fit in half the room."""
    vectors, start = np.empty((count, width), np.float16), 0
    for chunk in chunks:
        vectors[start : (start := start + len(chunk))] = unit(chunk)
    return vectors
