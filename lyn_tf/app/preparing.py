"""Prepares a method's job: encodes the data, and describes the run in its folder."""

import dataclasses
import importlib
import json
import shutil
from collections.abc import Collection, Sequence
from contextlib import suppress
from types import ModuleType

from lyn_tf.app.planning import forecast, planned
from lyn_tf.app.regrouping import burst_splits
from lyn_tf.core.cluster import Cluster
from lyn_tf.core.console import say
from lyn_tf.core.errors import LynError
from lyn_tf.core.files import write_json_lines
from lyn_tf.data import Dataset, Example
from lyn_tf.data.changes import what_changed
from lyn_tf.data.text import Tags, Vocabulary
from lyn_tf.methods import fine_tuning_stage
from lyn_tf.methods.job import Job
from lyn_tf.pretrained.encoding import as_planned, compute_of, encode, encode_readable
from lyn_tf.pretrained.extraction import Encoded, digest_of
from lyn_tf.pretrained.source import EncoderSource
from lyn_tf.pretrained.word_vectors import word_vectors
from lyn_tf.runs import Description, Run
from lyn_tf.runs.choice import what_auto_picked
from lyn_tf.runs.holding_out import identified, inputs_digest, splits_of, was_given, with_contents
from lyn_tf.runs.inputs import require_split, validating
from lyn_tf.runs.material import Material
from lyn_tf.runs.registry import LINEAR
from lyn_tf.tags.current import own_meanings
from lyn_tf.tags.labels import with_extra_tags
from lyn_tf.tags.linear.untagged import untagged_sample
from lyn_tf.transfer.loop import is_better
from lyn_tf.transfer.objective import Objective


def prepare(
    run: Run,
    source: EncoderSource | None,
    material: Material,
    cluster: Cluster,
    objective: Objective | None = None,
) -> tuple[Job, Material]:
    """Encodes the training and validation data, and describes the run in its folder.

    Also gives the material as it is then split.
    """
    with_extra_tags(Tags([]), run.config)  # a mistake in the file should not wait for the encoder
    regroups = not (material.in_files.has_splits or run.config.group_column)
    if regroups and (run.splits or run.has_training_set()):
        names = run.splits.names if run.splits else {}
        material = material.in_splits({x: split for split, part in names.items() for x in part})
        regroups = False
    elif regroups:
        material = dataclasses.replace(material, in_files=with_contents(material.in_files, run))
    dataset = with_contents(material.seen, run)
    examples = _in_training(dataset, run)
    is_the_same = run.exists() and was_given(run, dataset, run)  # though its metadata may be new
    _check_before_encoding(run, examples, dataset, is_the_same)
    if not run.exists():
        run.config = planned(run.config, dataset, source, objective)
        fine_tuning_stage.check(run.config, source)
    config, compute = run.config, compute_of(run.config)
    source = source and as_planned(config, source)
    if not run.is_finished() and (told := forecast(config, dataset)):
        say(told)
    if source and (is_tuning := fine_tuning_stage.is_due(run, cluster)):
        fine_tuning_stage.store_activations(run, source, examples, cluster)
    if regroups:
        earlier = material.run.splits
        compared = encode(run, source, dataset.examples, cluster, to_compare=True)
        splits = burst_splits(compared, config.index, earlier)
        material = material.in_splits(splits)
        dataset = with_contents(material.seen, run)
    encoded = encode(run, source, _in_training(dataset, run), cluster)
    train, val = encoded.split("train"), encoded.split("val")
    require_split(len(train.examples), "train", dataset.source)
    require_split(len(val.examples), "val", dataset.source)
    texts = [text for example in train.examples for text in example.annotations]
    key, own = source.to_json() if source else None, repr(objective) if objective else None
    digest = run.description.data_digest if is_the_same else encoded.digest()
    description = Description(config, key, train.features.width, digest, own, material.revision)
    _check_workers(description, cluster)
    if run.exists() and run.description.data_digest != description.data_digest:
        raise _other_data(run, dataset, {item.place for item in encoded.skipped})
    labels = describe(run, description, train, cluster, dataset.wanted)
    if run.encoder_weights and not run.has_model():  # they may be those of --init-from
        run.keep_encoder_weights(run.encoder_weights)
    if run.writes and not run.splits:
        run.remember(splits_of(run, dataset.examples, material.references))
    if not run.inputs():
        run.record_inputs(inputs_digest(dataset, run))
    skipped = [*dataset.skipped, *encoded.skipped]
    if run.writes:
        write_json_lines(run.path / "skipped.jsonl", map(dataclasses.asdict, skipped))
    say(
        f"Training {config.method} on {len(train.examples):,} images with {len(texts):,} "
        f"annotations and {len(labels):,} {_labels_module(run).UNIT}; "
        f"{len(val.examples):,} images validate."
        + (f" {len(skipped):,} skipped: see {run.path / 'skipped.jsonl'}." if skipped else "")
    )
    if picked := what_auto_picked(config):
        say(picked)
    elif config.word_prior and isinstance(labels, Vocabulary):
        say(f"The decoder is {config.decoder}, with the word prior.")
    devices = cluster.strategy.num_replicas_in_sync
    say(f"Computing on {f'{devices} × ' * (devices > 1)}{compute}.")
    if compute.remark:
        say(compute.remark)
    job = Job(run, dataset, train, val, compute, cluster, objective)
    if source and is_tuning:
        fine_tuning_stage.fine_tune(_with_word_vectors(job, source), source)
        encoded = encode(run, source, encoded.examples, cluster)
        job = dataclasses.replace(job, train=encoded.split("train"), val=encoded.split("val"))
    return _with_extra_inputs(job, source), material


def final_job(job: Job, source: EncoderSource | None) -> Job:
    """The same training on the images of all splits, for as many epochs as the best model had."""
    run, cluster = job.run, job.cluster
    final = Run(run.final, writes=run.writes)
    if run.config.tagger == LINEAR:
        final.config = config = run.config.with_derived(final_fit=False)
    else:
        epoch = int(run.best()["standing/best_epoch"]) if cluster.is_chief else None
        best = cluster.values(epoch)[0]
        tuned = run.tuned_settings(is_better) if cluster.is_chief and run.config.tune else {}
        chosen = cluster.values(tuned)[0] | {"epochs": best, "tune": False}
        chosen |= {"goal": "last"} if "last" in run.task.goals else {}
        config = dataclasses.replace(run.config, **chosen, final_fit=False)
        final.config = config.with_given({*config.identity()} - ({"method"} - run.config.given))
    data = encode(run, source, job.dataset.examples, cluster)
    digest = data.digest()
    if final.exists() and was_given(run, job.dataset, run):
        digest = final.description.data_digest
    elif run.writes and final.exists() and final.description.data_digest != digest:
        shutil.rmtree(final.folder)  # the test pictures have changed
        return final_job(job, source)
    description = dataclasses.replace(run.description, config=config, data_digest=digest)
    describe(final, description, data, cluster, job.dataset.wanted)
    if run.encoder_weights:
        final.keep_encoder_weights(run.encoder_weights)
    say(f"Now training the model for use on all {len(data.examples):,} images, held out or not.")
    return _with_extra_inputs(dataclasses.replace(job, run=final, train=data, follows=run), source)


def _in_training(dataset: Dataset, run: Run) -> list[Example]:
    return dataset.split("train") + validating(dataset.split("val"), run.config)


def _check_before_encoding(
    run: Run, examples: Sequence[Example], dataset: Dataset, is_the_same: bool
) -> None:
    """Finds from the files' bytes alone the mistakes that would otherwise show hours later."""
    readable = [example for example in examples if example.content]
    train, val = ({e.content for e in readable if e.split == split} for split in ("train", "val"))
    if val and val <= train:
        raise LynError(
            f"{dataset.source}: every image of the val split is a copy of a training image: "
            "put other pictures in that split"
        )
    with suppress(OSError, ValueError, KeyError):  # without this file, encoding must tell
        lines = (run.path / "skipped.jsonl").read_bytes().splitlines()
        skipped = {json.loads(line)["place"] for line in lines}
        kept = [example for example in readable if example.name not in skipped]
        digests = (digest_of(part, [e.content for e in part]) for part in (kept, readable))
        if run.exists() and not is_the_same and run.description.data_digest not in digests:
            raise _other_data(run, dataset, skipped)


def _other_data(run: Run, dataset: Dataset, unreadable: Collection[str]) -> LynError:
    """The files may have changed, or the way in which a newer release reads them."""
    changes = ""
    if run.has_training_set():
        changes = f" ({what_changed(run.training_examples, dataset, unreadable)})"
    return LynError(
        f"{run.path} was trained on other images or annotations than {dataset.source} now gives, "
        f"read as {dataset.format}{changes}: take the changes in with `lyn update`, "
        "or give a new --out"
    )


def describe(
    run: Run, description: Description, train: Encoded, cluster: Cluster, wanted: Sequence[str] = ()
) -> Vocabulary | Tags:
    """A tagger that goes by names too gets the `wanted` tags, which may have no example."""
    texts = [text for example in train.examples for text in example.annotations]
    texts += wanted if run.config.tagger == LINEAR and run.config.word_prior else ()
    saved = _labels(run, description, texts).to_json() if cluster.is_chief else None
    labels = run.labels_class.from_json(cluster.values(saved)[0])
    run.describe(description, labels)
    return labels


def _labels_module(run: Run) -> ModuleType:
    return importlib.import_module(f"lyn_tf.{run.task.labels_module}")


def _with_extra_inputs(job: Job, source: EncoderSource | None) -> Job:
    """Keeps the training set, and adds text vectors and untagged pictures where they are used."""
    run, config, train = job.run, job.config, job.train
    run.save_training_set(
        train.examples, lambda: train.features.vectors(range(len(train.features)))
    )
    if not job.cluster.is_chief or (config.tagger == LINEAR and run.has_model()):
        return job
    if config.tagger == LINEAR and (sample := untagged_sample(job.dataset, config)):
        job = dataclasses.replace(
            job, untagged=encode_readable(run, source, identified(sample, run))
        )
        say(f"{len(sample):,} untagged images serve as neighbors.")
    return _with_word_vectors(job, source)


def _with_word_vectors(job: Job, source: EncoderSource | None) -> Job:
    if not (job.cluster.is_chief and source and job.config.word_prior):
        return job
    vectors = (
        own_meanings(job.run, source, job.run.tags)
        if job.config.tagger == LINEAR
        else word_vectors(job.run.labels, source.key, job.config)
    )
    return dataclasses.replace(job, word_vectors=vectors)


def _labels(run: Run, description: Description, texts: list[str]) -> Vocabulary | Tags:
    config, own = run.config, _labels_module(run).labels_for(run, texts)
    if run.exists() or not config.init_from:
        return own
    source = Run(config.init_from)
    theirs = source.description
    weights = [(part.encoder or {}).get("weights") for part in (theirs, description)]
    if theirs.width != description.width or weights[0] != weights[1]:
        raise LynError(
            f"--init-from {source.path} was trained on other features than these: "
            "use its encoder, or leave the flag out"
        )
    return own.after(source.labels)


def _check_workers(description: Description, cluster: Cluster) -> None:
    replicas, config = cluster.strategy.num_replicas_in_sync, description.config
    ours = {"settings": config.identity() | {"encoder": None, "epochs": config.epochs}}
    ours |= {"encoder or precision": (description.encoder or {}) | {"name": None, "revision": None}}
    workers = cluster.values(ours | {"data": description.data_digest})
    for index, worker in enumerate(workers):
        for part in (part for part in worker if worker[part] != workers[0][part]):
            raise LynError(
                f"worker {index} differs from the chief in its {part}: "
                "give all workers the same command and the same data"
            )
    if config.batch_size < replicas:
        raise LynError(f"--batch-size must be at least {replicas}, the number of devices")
