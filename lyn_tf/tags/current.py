"""The tagger that suggests for a collection: the run's own, or one that knows the newer answers."""

import hashlib
import json
from collections.abc import Sequence
from operator import attrgetter

import numpy as np

from lyn_tf.collection.decisions import Decisions
from lyn_tf.core.files import cache_folder
from lyn_tf.data import Example
from lyn_tf.data.text import Tags
from lyn_tf.pretrained import encoding
from lyn_tf.pretrained.source import EncoderSource
from lyn_tf.pretrained.word_vectors import vectors_by
from lyn_tf.runs import Run
from lyn_tf.runs.config import DECODING, names_in
from lyn_tf.runs.holding_out import identified, was_given
from lyn_tf.runs.material import Material
from lyn_tf.runs.registry import LINEAR
from lyn_tf.tags.labels import with_extra_tags, with_names
from lyn_tf.tags.last_model import LastModel, TagModel
from lyn_tf.tags.linear.learners import chosen_trial, learner_of, tagger_of
from lyn_tf.tags.linear.tagger import LinearTagger
from lyn_tf.tags.linear.trials import trials_of
from lyn_tf.tags.linear.untagged import untagged_sample

_SAID = attrgetter("annotations", "absent", "complete", "reviewed", "in_a_grid")


def trained_model(run: Run) -> TagModel:
    shipped = run.shipped()
    return TagModel(LinearTagger.from_arrays(shipped.best()), shipped.tags)


def current_model(material: Material, source: EncoderSource | None) -> TagModel:
    """It depends only on the data and the answers. Only `lyn update` changes the run."""
    run, decisions, seen = material.run, material.decisions, material.seen
    shipped = run.shipped() if run.has_model() else None
    is_linear = run.config.tagger == LINEAR
    is_answered = decisions and decisions.pictures
    if shipped and is_linear and (not is_answered or was_given(run, seen, run)):
        return trained_model(run)

    uses_all = run.config.final_fit or not (shipped and seen.split("train"))
    labelled, held_out = (seen.examples, []) if uses_all else map(seen.split, ("train", "val"))
    parts = [identified(x, run) for x in (labelled, untagged_sample(seen, run.config), held_out)]
    kept = _still_wanted(shipped, decisions) if shipped else with_extra_tags(Tags([]), run.config)
    given = Tags.build(tag for example in labelled for tag in example.annotations)
    tags = given.after(kept) if shipped else with_names(given, kept.forms)
    in_files = {tag for example in material.in_files.examples for tag in example.annotations}
    tags = with_names(tags, seen.wanted)
    answered_only = frozenset(tags.ids.keys() - in_files - kept.ids.keys())
    trial = chosen_trial(shipped) if shipped and is_linear else None
    if not (trial and trial.loss):
        trial = trials_of(None, borrows=True)[0]

    plan = run.config.identity() | dict.fromkeys(names_in(DECODING))  # which only make the lists
    settings = plan, run.config.tags_per_image, source and source.to_json(), trial
    of_tags = tags.forms, sorted(answered_only), seen.people, seen.wanted, seen.has_splits
    last, inputs = source and LastModel(run, source.key), _digest(parts, settings, of_tags)
    if last and (model := last.load(inputs)):
        return model
    train, untagged, val = (encoding.encode_readable(run, source, x) if x else None for x in parts)
    learner = learner_of(run, tags, [train, untagged], val, own_meanings(run, source, tags))
    model = TagModel(tagger_of(learner, trial, run, tags, seen), tags, answered_only)
    if last:
        last.save(model, inputs)
    return model


def name_vectors(run: Run, source: EncoderSource | None, tags: Tags) -> np.ndarray | None:
    tower = source.text_tower(cache_folder(run.config.cache_dir)) if source else None
    is_wanted = run.config.word_prior or run.config.tagger != LINEAR
    return vectors_by(tower, tags) if tower and is_wanted and tags else None


def own_meanings(run: Run, source: EncoderSource | None, tags: Tags) -> np.ndarray | None:
    """The names' vectors less what all names share, which a short list could not show."""
    if (names := name_vectors(run, source, tags)) is None:
        return None
    return names - name_vectors(run, source, Tags(["something"]))


def _digest(parts: Sequence[Sequence[Example]], *more: object) -> str:
    """Of the pictures, of all that is said of them, and of whatever else a fit depends on."""
    said = [[(e.rendering or e.content, *_SAID(e)) for e in part] for part in parts]
    return hashlib.sha256(json.dumps([said, more], default=repr).encode()).hexdigest()


def _still_wanted(model: Run, decisions: Decisions | None) -> Tags:
    """A model's tags, less those that were merged, or whose answers were all taken back."""
    if not decisions:
        return model.tags
    usual, withdrawn = decisions.merger(), decisions.withdrawn()
    kept = (tag for tag in model.tags.forms if usual(tag) == tag)
    listed = with_extra_tags(Tags([]), model.config).ids if withdrawn else ()
    return Tags([tag for tag in kept if tag in listed or decisions.key(tag) not in withdrawn])
