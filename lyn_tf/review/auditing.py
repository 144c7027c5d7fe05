"""Audits the data of a run, with the run's stored features."""

import copy
import dataclasses
import os
from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from lyn_tf.collection.decisions import BY_EDIT
from lyn_tf.core.errors import LynError
from lyn_tf.core.runtime import import_tensorflow
from lyn_tf.data import Dataset
from lyn_tf.data.meaning import speller
from lyn_tf.data.text import Tags
from lyn_tf.methods.likeness import CANDIDATES, centered
from lyn_tf.review.audit.duplicates import duplicates
from lyn_tf.review.audit.finding import Finding
from lyn_tf.review.audit.labels import Names, audit_captions, audit_tags
from lyn_tf.review.audit.spelling import TagList
from lyn_tf.runs import Run
from lyn_tf.runs.answered import with_answers
from lyn_tf.runs.collecting import open_collection
from lyn_tf.runs.inputs import read_whole
from lyn_tf.runs.registry import LINEAR
from lyn_tf.tags.linear.setting_aside import PERSON
from lyn_tf.tags.linear.tagger import LinearTagger

if TYPE_CHECKING:
    from lyn_tf.pretrained.source import EncoderSource

HARMLESS = 0.1  # the score of a spelling that training takes care of
MOST_REPEATED = 10  # pictures; an unseen tag on more is meant, and no mistake


def audit(run: Run | str | os.PathLike[str], **overrides: Any) -> list[Finding]:
    """Lists what is probably wrong in the labels of all splits, the worst first.

    The data is read as it is now, with the answers of `lyn review`. A label that a reviewer
    accepted is not doubted again.

    Args:
        run: the run, or its folder. It need not have finished training.
        overrides: settings that say which data to read, or what to compute with.
    """
    run = (run if isinstance(run, Run) else Run(run)).with_settings(**overrides)
    collection = open_collection(run)
    whole, decisions = collection.dataset, collection.decisions
    import_tensorflow(run.config.onednn)
    from lyn_tf.pretrained import encoding
    from lyn_tf.runs import holding_out
    from lyn_tf.transfer.index import find_neighbors

    dataset = with_answers(holding_out.with_remembered_splits(run, whole), decisions, run)
    source = encoding.source_of(run)
    published = copy.copy(run)  # fine-tuned blocks have learned the wrong labels too
    published.encoder_weights = None
    data = encoding.encode(published, source, dataset.examples, to_compare=True)
    if not (examples := data.examples):
        raise LynError(f"{whole.source} has no readable image with a label: see `lyn data`")
    vectors = data.features.vectors(range(len(examples)))

    check = audit_tags if run.task.is_tagging else audit_captions
    found = check(examples, vectors, _names(run, source, vectors.shape[1]))
    if run.task.is_tagging and not run.config.keep_case:
        found += _merged_spellings(run, dataset)
    contents, points = [example.content for example in examples], centered(vectors)
    neighbors = find_neighbors(points, CANDIDATES, run.config.index, contents)
    found += duplicates(examples, points, neighbors)

    meant = _meant_tags(run, dataset)
    found = [each for each in found if each.kind != "mismatch" or each.label not in meant]
    accepted = {
        (example.name, key)
        for example in examples
        for key, entry in decisions.of(example.picture).answers.items()
        if entry.value and entry.how != BY_EDIT
    }
    kept = (
        dataclasses.replace(each, score=round(each.score, 4))
        for each in sorted(found, key=lambda each: (-each.score, each.image, each.label))
        if each.kind != "mismatch" or (each.image, decisions.key(each.label)) not in accepted
    )
    return list(kept)


def _merged_spellings(run: Run, dataset: Dataset) -> list[Finding]:
    """Reading makes one tag of `Coral` and `coral`, but the user's files still have both."""
    as_written = read_whole(run.config.with_derived(keep_case=True))
    names = {example.name for example in dataset.examples}
    tags = {tag for example in dataset.examples for tag in example.annotations}
    variants = TagList([e for e in as_written.examples if e.name in names]).variants()
    spell = speller(tags)
    merged = (each for each in variants if spell(each.label) != each.label)
    return [dataclasses.replace(each, score=HARMLESS) for each in merged]


def _meant_tags(run: Run, dataset: Dataset) -> set[str]:
    """Of the tags that the run set aside, those that are not about what a picture shows."""
    if run.config.tagger != LINEAR or not run.is_finished():
        return set()
    model = run.shipped()
    counts = Counter(tag for example in dataset.examples for tag in example.annotations)
    pairs = zip(model.tags.forms, LinearTagger.from_arrays(model.best()).aside, strict=True)
    return {tag for tag, why in pairs if why == PERSON or (why and counts[tag] > MOST_REPEATED)}


def _names(run: Run, source: "EncoderSource | None", width: int) -> Names:
    """Of a caption's words, only those of the run's vocabulary are worth the text tower's time."""
    from lyn_tf.pretrained.text_tower import has_text_tower
    from lyn_tf.pretrained.word_vectors import word_vectors

    def names(terms: Sequence[str]) -> np.ndarray:
        vectors = np.zeros((len(terms), width), np.float32)
        takes_all = run.task.is_tagging or not run.exists()
        known = [at for at, term in enumerate(terms) if takes_all or term in run.vocabulary.ids]
        if known and source and has_text_tower(source.key):
            vectors[known] = word_vectors(Tags([terms[at] for at in known]), source.key, run.config)
        return vectors

    return names
