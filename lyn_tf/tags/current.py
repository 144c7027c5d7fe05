"""The tagger that suggests for a collection: the run's own, or one that knows the newer answers."""

from typing import NamedTuple

import numpy as np

from lyn_tf.data.text import Tags
from lyn_tf.pretrained import encoding
from lyn_tf.pretrained.text_tower import has_text_tower
from lyn_tf.pretrained.word_vectors import word_vectors
from lyn_tf.runs import Run
from lyn_tf.runs.holding_out import identified, was_given
from lyn_tf.runs.material import Material
from lyn_tf.runs.registry import LINEAR
from lyn_tf.tags.linear.tagger import LinearTagger
from lyn_tf.tags.linear.training import chosen_trial, learner_of, tagger_of
from lyn_tf.tags.linear.trials import trials_of
from lyn_tf.tags.linear.untagged import untagged_sample


class TagModel(NamedTuple):
    tagger: LinearTagger
    tags: Tags


def current_model(material: Material) -> TagModel:
    """It depends only on the data and the answers. Only `lyn update` changes the run."""
    run, decisions, seen = material.run, material.decisions, material.seen
    shipped, is_linear = run.shipped(), run.config.tagger == LINEAR
    if is_linear and (not (decisions and decisions.pictures) or was_given(run, seen, run)):
        return TagModel(LinearTagger.from_arrays(shipped.best()), shipped.tags)

    labelled = seen.examples if run.config.final_fit else seen.split("train")
    held_out = [] if run.config.final_fit else seen.split("val")
    source = encoding.source_of(run)
    train, untagged, val = (
        encoding.encode_readable(run, source, identified(part, run)) if part else None
        for part in (labelled, untagged_sample(seen, run.config), held_out)
    )
    usual = decisions.merger() if decisions else str
    kept = Tags([tag for tag in shipped.tags.forms if usual(tag) == tag])
    tags = Tags.build(tag for example in labelled for tag in example.annotations).after(kept)
    trial = chosen_trial(shipped) if is_linear else None
    if not (trial and trial.loss):
        trial = trials_of(None, borrows=True)[0]
    learner = learner_of(run, tags, [train, untagged], val, name_vectors(run, tags))
    return TagModel(tagger_of(learner, trial, run, tags, seen), tags)


def name_vectors(run: Run, tags: Tags) -> np.ndarray | None:
    source, wanted = encoding.source_of(run), run.config.word_prior or run.config.tagger != LINEAR
    if wanted and source and has_text_tower(source.key):
        return word_vectors(tags, source.key, run.config)
    return None
