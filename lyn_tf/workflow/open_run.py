"""A run at work: its hardware, its encoder and its system, each loaded once."""

import dataclasses
import hashlib
import json
from collections.abc import Collection, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from lyn_tf.config.config import Config
from lyn_tf.console import say
from lyn_tf.datasets import Dataset, Example, Skipped
from lyn_tf.errors import LynError
from lyn_tf.evaluation import METRICS
from lyn_tf.evaluation.evaluate import evaluate_system
from lyn_tf.files import write_json_lines
from lyn_tf.runs import Description, Run
from lyn_tf.runtime import choose_compute
from lyn_tf.serving.export import current_export, write_export
from lyn_tf.systems.methods import build_vocabulary, load_system, training_loop
from lyn_tf.systems.protocol import Prediction, System
from lyn_tf.training.loop import Loop
from lyn_tf.vision.encoders import EncoderKey, load_encoder
from lyn_tf.vision.extraction import Encoded, own_features
from lyn_tf.vision.source import EncoderSource, cache_folder
from lyn_tf.workflow.inputs import model_digest, require_split

MOST_UNREADABLE = 0.5  # of the images


class OpenRun:
    def __init__(self, run: Run, config: Config) -> None:
        self.run, self.config = run, config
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
        return load_system(self.run, self.config, self.compute)

    @property
    def takes_features(self) -> bool:
        return self.source is None

    def encode(self, examples: Sequence[Example]) -> Encoded:
        if self.source is None:
            return own_features(examples, self.run.description.width if self.run.exists() else None)
        encoded = self.source.stored(examples, cache_folder(self.config.cache_dir))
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

    def prepare(self, dataset: Dataset) -> tuple[Loop, Encoded]:
        """Encodes the data and describes the run. Gives the loop and the validation data."""
        run, config = self.run, self.config
        encoded = self.encode(dataset.split("train") + dataset.split("val"))
        train, val = encoded.split("train"), encoded.split("val")
        require_split(len(train.examples), "train", dataset.source)
        require_split(len(val.examples), "val", dataset.source)
        digest = _data_digest(encoded)
        if run.exists() and run.description.data_digest != digest:
            raise LynError(
                f"{run.path} was trained on other images or annotations than {dataset.source} now "
                "has: give a new --out"
            )
        texts = [text for example in train.examples for text in example.annotations]
        vocabulary = run.vocabulary if run.exists() else build_vocabulary(texts, config.min_count)
        key = self.source.to_json() if self.source else None
        run.describe(Description(config, key, train.features.width, digest), vocabulary)
        skipped = [*dataset.skipped, *encoded.skipped]
        write_json_lines(run.path / "skipped.jsonl", map(dataclasses.asdict, skipped))
        say(
            f"Training {config.method} on {len(train.examples):,} images with {len(texts):,} "
            f"annotations and {len(vocabulary):,} words; {len(val.examples):,} images validate."
            + (f" {len(skipped):,} skipped: see {run.path / 'skipped.jsonl'}." if skipped else "")
        )
        return training_loop(run, train, val, self.compute), val

    def evaluate(self, data: Encoded, split: str, metrics: Collection[str]) -> dict[str, Any]:
        left_out = {
            key: f"not asked for: run `lyn evaluate RUN --split {split}`"
            + (" with --metrics spice oracle_spice" if "spice" in key else "")
            for key in METRICS
            if key not in metrics
        }
        return evaluate_system(
            self.system,
            data,
            self.run.evaluation(split),
            metrics=metrics,
            left_out=left_out,
            seed=self.config.data_seed,
            about={"model": model_digest(self.run, self.config), "data": _data_digest(data)},
        )

    def evaluation(self, split: str) -> dict[str, Any] | None:
        """The saved scores, if they are of the present model."""
        folder = self.run.evaluation(split)
        try:
            if json.loads((folder / "about.json").read_bytes())["model"] == model_digest(
                self.run, self.config
            ):
                return json.loads((folder / "metrics.json").read_bytes())
        except (OSError, ValueError, KeyError):
            pass
        return None

    def export(self, folder: Path) -> Path:
        digest = model_digest(self.run, self.config)
        if existing := current_export(folder, digest):
            return existing
        portable = dataclasses.replace(self.compute, precision="float32", xla_attention=False)
        system = load_system(self.run, self.config, portable)
        encoder = self.source.encoder("float32") if self.source else None
        return write_export(system, encoder, self.run.description.width, folder, digest)

    def __call__(self, examples: Sequence[Example]) -> list[Prediction | Skipped]:
        source, precision = self.source, self.compute.precision
        encoded = source.fresh(examples, precision) if source else self.encode(examples)
        predictions = iter(self.system.predict(encoded.features))
        skipped = {entry.place: entry for entry in encoded.skipped}
        return [skipped.get(example.name) or next(predictions) for example in examples]


def _data_digest(data: Encoded) -> str:
    digest = hashlib.sha256()
    for example, content in zip(data.examples, data.features.contents, strict=True):
        digest.update(json.dumps([example.split, example.annotations, str(content)]).encode())
    return digest.hexdigest()
