"""A run at work: its hardware, its encoder and its system, each loaded once."""

import dataclasses
import hashlib
import json
from collections.abc import Collection, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from lyn_tf.cluster import Cluster
from lyn_tf.config.config import Config
from lyn_tf.console import say
from lyn_tf.datasets import Dataset, Example, Skipped
from lyn_tf.errors import LynError
from lyn_tf.evaluation import ON_REQUEST, metrics_of
from lyn_tf.evaluation.evaluate import evaluate_system
from lyn_tf.files import write_json_lines
from lyn_tf.runs import Description, Run
from lyn_tf.runtime import choose_compute
from lyn_tf.serving.export import current_export, write_export
from lyn_tf.systems.captioners import build_vocabulary
from lyn_tf.systems.job import Job
from lyn_tf.systems.methods import method_of
from lyn_tf.systems.protocol import Exportable, Prediction, System
from lyn_tf.text import Tags, Vocabulary
from lyn_tf.vision.encoders import EncoderKey, load_encoder
from lyn_tf.vision.extraction import Encoded, own_features
from lyn_tf.vision.source import EncoderSource, cache_folder
from lyn_tf.workflow.inputs import DECODING, model_digest, require_split

MOST_UNREADABLE = 0.5  # of the images


class OpenRun:
    def __init__(self, run: Run, config: Config, cluster: Cluster | None = None) -> None:
        self.run, self.config, self.cluster = run, config, cluster or Cluster()
        self.compute = choose_compute(config.precision, config.onednn, config.xla)

    @cached_property
    def source(self) -> EncoderSource | None:
        """None for a run on the user's own features."""
        if self.run.exists():
            key = self.run.description.encoder
            return EncoderSource(EncoderKey(**key), xla=self.compute.xla_encoder) if key else None
        if self.config.encoder is None:
            return None
        encoder = load_encoder(self.config.encoder, self.config.image_size, self.compute.precision)
        return EncoderSource(encoder.key, xla=self.compute.xla_encoder, loaded=encoder)

    @cached_property
    def system(self) -> System:
        return method_of(self.config).load(self.run, self.config, self.compute)

    @cached_property
    def digest(self) -> str:
        return model_digest(self.run, self.config)

    @property
    def takes_features(self) -> bool:
        return self.source is None

    def encode(self, examples: Sequence[Example], cluster: Cluster | None = None) -> Encoded:
        if self.source is None:
            return own_features(examples, self.run.description.width if self.run.exists() else None)
        encoded = self.source.stored(examples, cache_folder(self.config.cache_dir), cluster)
        if encoded.skipped:
            first, count = encoded.skipped[0], len(encoded.skipped)
            if self.config.strict:
                raise LynError(f"{first.place}: {first.reason}; mend it, or leave out --strict")
            if count > MOST_UNREADABLE * len(examples) and not self.config.allow_missing:
                raise LynError(
                    f"{count:,} of {len(examples):,} images are unreadable, such as {first.place} "
                    f"({first.reason}): mend them, or go on with --allow-missing"
                )
            say(f"Unreadable images skipped: {count:,}, such as {first.place} ({first.reason}).")
        return encoded

    def prepare(self, dataset: Dataset) -> Job:
        """Encodes the data and describes the run."""
        run, config = self.run, self.config
        encoded = self.encode(dataset.split("train") + dataset.split("val"), self.cluster)
        train, val = encoded.split("train"), encoded.split("val")
        require_split(len(train.examples), "train", dataset.source)
        require_split(len(val.examples), "val", dataset.source)
        key = self.source.to_json() if self.source else None
        description = Description(config, key, train.features.width, _data_digest(encoded))
        self._check_workers(description)
        if run.exists() and run.description.data_digest != description.data_digest:
            raise LynError(
                f"{run.path} was trained on other images or annotations than {dataset.source} now "
                "has: give a new --out"
            )
        texts = [text for example in train.examples for text in example.annotations]
        saved = self._labels(description, texts).to_json() if self.cluster.is_chief else None
        labels = (Tags if config.task == "tags" else Vocabulary).from_json(
            self.cluster.values(saved)[0]
        )
        run.describe(description, labels)
        run.remember(train.examples, lambda: train.features.vectors(range(len(train.examples))))
        skipped = [*dataset.skipped, *encoded.skipped]
        if run.writes:
            write_json_lines(run.path / "skipped.jsonl", map(dataclasses.asdict, skipped))
        say(
            f"Training {config.method} on {len(train.examples):,} images with {len(texts):,} "
            f"annotations and {len(labels):,} {'tags' if config.task == 'tags' else 'words'}; "
            f"{len(val.examples):,} images validate."
            + (f" {len(skipped):,} skipped: see {run.path / 'skipped.jsonl'}." if skipped else "")
        )
        return Job(run, dataset, train, val, self.compute, self.cluster)

    def train(self, job: Job) -> None:
        method_of(self.config).train(job)

    def evaluate(
        self, data: Encoded, name: str, metrics: Collection[str], dataset: Dataset
    ) -> dict[str, Any]:
        """`dataset` has all the annotations of the training split."""
        left_out = {
            key: "not asked for: run `lyn evaluate RUN --split SPLIT`"
            + (f" with --metrics {key}" if key in ON_REQUEST else "")
            for key in metrics_of(self.config)
            if key not in metrics
        }
        return evaluate_system(
            self.system,
            data,
            self.run,
            self.config,
            self.run.evaluation(name),
            metrics=metrics,
            left_out=left_out,
            about={
                "model": self.digest,
                "data": _data_digest(data),
                "decoding": {key: getattr(self.config, key) for key in DECODING},
            },
            known={
                text
                for example in dataset.split("train") or self.run.training_examples
                for text in example.annotations
            },
        )

    def export(self, folder: Path) -> Path | None:
        """None for a method that has no graph."""
        if existing := current_export(folder, self.digest):
            return existing
        portable = dataclasses.replace(self.compute, precision="float32", xla_attention=False)
        method = method_of(self.config)
        system = (method.load_served or method.load)(self.run, self.config, portable)
        if not isinstance(system, Exportable):
            return None
        encoder = self.source.encoder("float32") if self.source else None
        return write_export(folder, system, encoder, self.run, self.config, self.digest)

    def __call__(self, examples: Sequence[Example]) -> list[Prediction | Skipped]:
        source, precision = self.source, self.compute.precision
        encoded = source.fresh(examples, precision) if source else self.encode(examples)
        predictions = iter(self.system.predict(encoded.features))
        skipped = {entry.place: entry for entry in encoded.skipped}
        results = [skipped.get(example.name) or next(predictions) for example in examples]
        unknown = f"--method {self.config.method} knows only the images of its own data"
        return [
            result if isinstance(result, Skipped) or result.labels else Skipped(e.name, unknown)
            for e, result in zip(examples, results, strict=True)
        ]

    def _labels(self, description: Description, texts: list[str]) -> Vocabulary | Tags:
        if self.run.exists():
            return self.run.labels
        config = self.config
        own: Any = (
            Tags.build(texts)
            if config.task == "tags"
            else build_vocabulary(texts, config.min_count)
        )
        if not config.init_from:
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

    def _check_workers(self, description: Description) -> None:
        replicas, config = self.cluster.strategy.num_replicas_in_sync, self.config
        ours = {"settings": config.identity() | {"encoder": None, "epochs": config.epochs}}
        ours |= {"encoder or precision": (description.encoder or {}) | {"name": None}}
        workers = self.cluster.values(ours | {"data": description.data_digest})
        for index, worker in enumerate(workers):
            for part in (part for part in worker if worker[part] != workers[0][part]):
                raise LynError(
                    f"worker {index} differs from the chief in its {part}: "
                    "give all workers the same command and the same data"
                )
        if config.batch_size < replicas:
            raise LynError(f"--batch-size must be at least {replicas}, the number of devices")


def _data_digest(data: Encoded) -> str:
    digest = hashlib.sha256()
    for example, content in zip(data.examples, data.features.contents, strict=True):
        digest.update(json.dumps([example.split, example.annotations, str(content)]).encode())
    return digest.hexdigest()
