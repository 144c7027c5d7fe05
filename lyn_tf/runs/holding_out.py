"""Keeps a run's splits what they were, by the pictures' content and whatever their names."""

import dataclasses
import hashlib
import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from lyn_tf.collection import fingerprints
from lyn_tf.core.console import say
from lyn_tf.core.errors import LynError
from lyn_tf.core.files import cache_folder
from lyn_tf.core.textfiles import corpus_text, read_text
from lyn_tf.data import SPLITS, Dataset, Example
from lyn_tf.runs import Run, Splits
from lyn_tf.runs.inputs import capped
from lyn_tf.runs.migrations import hash_in_inputs
from lyn_tf.runs.overrides import READING
from lyn_tf.runs.records import VERSIONS

if TYPE_CHECKING:
    from lyn_tf.pretrained.extraction import Encoded

# Features that were computed anew may differ by this share of their spread over the training set.
SAME_PICTURE = 0.01
_AT_ONCE = 2048


def identified(examples: Sequence[Example], run: Run) -> list[Example]:
    return fingerprints.identified(examples, cache_folder(run.config.cache_dir))


def with_contents(dataset: Dataset, run: Run) -> Dataset:
    """With every picture `identified` that the run can learn from or be scored on."""
    unlabelled = identified(dataset.unlabelled, run) if run.task.is_tagging else dataset.unlabelled
    examples = tuple(identified(dataset.examples, run))
    return dataclasses.replace(dataset, examples=examples, unlabelled=tuple(unlabelled))


def was_given(model: Run, dataset: Dataset, run: Run) -> bool:
    """Whether `model` was trained on a data set `with_contents`, as `run` now reads it."""
    stored = model.inputs()
    return bool(stored and stored[1] == inputs_digest(dataset, run, stored[0]))


def inputs_digest(dataset: Dataset, run: Run, version: int = VERSIONS["inputs"]) -> str:
    """Changes with anything that could change the model."""
    digest = hashlib.sha256()
    for e in dataset.examples + (dataset.unlabelled if run.task.is_tagging else ()):
        pixels = hash_in_inputs(e, version)
        split = e.split if dataset.has_splits or version == 1 else ""  # a burst may have moved it
        said = [e.name, pixels.hex(), split, e.annotations, e.absent, e.complete]
        digest.update(json.dumps(said).encode())
    if version > 1 and (dataset.people or dataset.wanted):
        digest.update(json.dumps([dataset.people, dataset.wanted]).encode())
    for path in filter(None, (run.config.extra_tags, run.config.fully_tagged)):
        digest.update(json.dumps(read_text(path)).encode())
    if run.config.text_corpus:
        digest.update(
            json.dumps(corpus_text(Path(run.config.text_corpus), run.config.encoding)).encode()
        )
    return digest.hexdigest()


def splits_of(
    run: Run, examples: Sequence[Example], references: Mapping[str, Sequence[str]]
) -> Splits:
    """What the run is to remember of `identified` examples, and of the run that it starts from."""
    parts = {split: [e for e in examples if e.split == split and e.content] for split in SPLITS}
    start = _start_of(run)
    inherited = start.splits.trained_on if start and start.splits else set()
    return Splits(
        {split: [e.hashes[0] for e in part] for split, part in parts.items()},
        {split: _digest(part) for split, part in parts.items()},
        sorted(inherited),
        {split: [e.name for e in part] for split, part in parts.items()},
        {s: [[*references.get(e.name, ())] for e in parts[s]] for s in SPLITS if s != "train"},
    )


def as_remembered(run: Run, whole: Dataset, split: str) -> tuple[Dataset, list[Example]]:
    """Gives the run's share of `whole`, and the `identified` examples of `split`.

    Where a hash of its name chose a picture's split, a picture that the run knows keeps the one
    that it had, even if it now has another name.
    """
    dataset = capped(whole, run.config)
    examples = identified(dataset.split(split), run)
    if not run.splits or split not in whole.hashed:
        return dataset, examples
    remembered = [run.splits.split_of(e) for e in examples if e.content]
    if remembered == [split] * len(run.splits.contents[split]):
        return dataset, examples
    dataset = with_remembered_splits(run, whole)
    return dataset, dataset.split(split)


def with_remembered_splits(run: Run, whole: Dataset) -> Dataset:
    """The run's share of `whole`, `identified`, as `as_remembered` divides it."""
    if not (run.splits and whole.hashed):
        dataset = capped(whole, run.config)
        return dataclasses.replace(dataset, examples=tuple(identified(dataset.examples, run)))
    pool, known, moved = identified(whole.examples, run), set(), 0
    names = {name for part in run.splits.names.values() for name in part}
    for place, example in enumerate(pool):
        if example.split in whole.hashed and (own := run.splits.split_of(example)) in whole.hashed:
            known.add(example.name)
            if own != example.split:
                pool[place] = dataclasses.replace(example, split=own)
                moved += example.name not in names
    if moved:
        say(f"{moved:,} images keep the splits that they had in training, whatever their names.")
    return capped(dataclasses.replace(whole, examples=tuple(pool)), run.config, first=known)


def unseen(run: Run, data: "Encoded", split: str) -> "Encoded":
    """Leaves out of a held-out split each picture that the run's weights were trained on."""
    if split == "train" or not (seen := _trained_on(run, data)).any():
        return data
    example = data.examples[int(seen.argmax())].name
    if seen.all():
        raise LynError(
            f"every image of the {split} split, such as {example}, is a copy of one that "
            f"{run.path} trains on: put other pictures in that split"
        )
    say(
        f"{seen.sum():,} of the {len(seen):,} {split} images, such as {example}, are not scored, "
        "because the run trained on the same pictures."
    )
    return data.take(np.flatnonzero(~seen))


def evaluation_name(run: Run, examples: Sequence[Example], split: str) -> str:
    """`split` if the examples are that split of the run's own data, or else a name of their own."""
    if reads_its_own_data(run):
        return split
    digest = _digest(examples)
    return split if run.splits and run.splits.digests[split] == digest else f"{split}-{digest[:8]}"


def reads_its_own_data(run: Run) -> bool:
    stored, deciding = run.description.config, ("data", *READING, "max_images")
    return all(getattr(run.config, name) == getattr(stored, name) for name in deciding)


def _digest(examples: Sequence[Example]) -> str:
    """Changes with any picture or annotation, but not with their names or their order."""
    pairs = sorted((e.content.hex(), sorted(e.annotations)) for e in examples if e.content)
    return hashlib.sha256(json.dumps(pairs).encode()).hexdigest()


def _start_of(run: Run) -> Run | None:
    start = Run(run.config.init_from) if run.config.init_from else None
    return start if start and start.exists() else None


def _trained_on(run: Run, data: "Encoded") -> np.ndarray:
    """A run without a record of contents is asked through its training vectors."""
    seen, asked, each = np.zeros(len(data.examples), bool), set(), run
    while each.folder.resolve() not in asked:
        asked.add(each.folder.resolve())
        if each.splits:
            trained, examples = each.splits.trained_on, identified(data.examples, run)
            seen |= [not trained.isdisjoint(example.hashes) for example in examples]
        elif each.has_training_set() and each.description.width == data.features.width:
            seen |= _among_training_vectors(each, data)
        each = _start_of(each) or each
    return seen


def _among_training_vectors(run: Run, data: "Encoded") -> np.ndarray:
    """The user's own features are never computed anew, so they must be equal."""
    theirs, ours = run.training_vectors(), data.features.vectors(range(len(data.examples)))
    if run.description.encoder is None:
        known = {hashlib.sha256(row).digest() for row in theirs}
        return np.array([hashlib.sha256(row).digest() in known for row in ours])
    sample = theirs[:: len(theirs) // _AT_ONCE + 1].astype(np.float32)
    mean, nearest = sample.mean(0), np.full(len(ours), np.inf)
    ours = ours - mean
    for start in range(0, len(theirs), _AT_ONCE):
        part = theirs[start : start + _AT_ONCE] - mean
        nearest = np.minimum(nearest, (np.square(part).sum(1) - 2 * ours @ part.T).min(1))
    return nearest + np.square(ours).sum(1) <= SAME_PICTURE**2 * sample.var(0).sum()
