"""Calls an export as a client would."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from lyn_tf.captions.decoding.rules import IMPOSSIBLE
from lyn_tf.core.errors import LynError
from lyn_tf.core.files import check_version
from lyn_tf.data import Example, Skipped
from lyn_tf.methods.prediction import NO_SCORES, Prediction, predictions_from
from lyn_tf.pretrained.extraction import own_features
from lyn_tf.pretrained.headers import DAMAGED
from lyn_tf.pretrained.image_encoder import decode_or_explain
from lyn_tf.serving.export import VERSION, checksums, plain_path
from lyn_tf.serving.folders import ABOUT, is_export, versions
from lyn_tf.serving.signatures import PROBLEM


def find_export(path: Path) -> Path | None:
    """`path` if it is a version of an export, or else its newest version."""
    return next((p for p in [path, *versions(path)[::-1]] if is_export(p)), None)


def open_export(folder: Path) -> tuple[Any, dict[str, Any]]:
    """The loaded SavedModel, and what the export says of itself."""
    with blaming_damage(folder):
        about = json.loads((folder / ABOUT).read_bytes())
        check_version(about.get("version"), VERSION, folder)
        if about["version"] > 1 and about["files"] != checksums(folder):
            raise ValueError
        with plain_path(folder) as name:
            return tf.saved_model.load(name), about


@contextmanager
def blaming_damage(folder: Path) -> Iterator[None]:
    try:
        yield
    except LynError:
        raise
    except Exception as error:  # the loader raises whatever a damaged file leads it to
        raise LynError(f"{folder} is damaged: write it again with `lyn export`") from error


class ExportedModel:
    def __init__(self, folder: Path) -> None:
        self._model, about = open_export(folder)
        with blaming_damage(folder):
            self._width, self.digest = about["width"], about["model"]
            self._serve = self._model.signatures["serving_default"]
        self.takes_features = "features" in self._serve.structured_input_signature[1]

    def __call__(self, examples: Sequence[Example]) -> list[Prediction | Skipped]:
        inputs, reasons = self._inputs(examples)
        outputs = self._serve(**inputs)
        problems = outputs.pop(PROBLEM, tf.fill([len(examples)], "")).numpy()
        return [
            found if found.labels else Skipped(example.name, reason or problem.decode() or DAMAGED)
            for example, found, reason, problem in zip(
                examples, predictions_from(outputs), reasons, problems, strict=True
            )
        ]

    def embed(self, examples: Sequence[Example]) -> np.ndarray:
        found = self._model.signatures["embed"](**self._readable(examples))["embedding"].numpy()
        for place in np.flatnonzero(~found.any(1)).tolist():
            raise Skipped(examples[place].name, DAMAGED).as_error()
        return found

    def score(self, examples: Sequence[Example], labels: Sequence[str]) -> np.ndarray:
        if not (score := self._model.signatures.get("score")):
            raise LynError(NO_SCORES)
        inputs = self._readable(examples)
        (label,) = score.structured_input_signature[1].keys() - inputs.keys()
        found = score(**inputs, **{label: tf.constant(labels)})["score"].numpy()
        if len(doubted := np.flatnonzero((found == 0) | (found <= IMPOSSIBLE))):
            self.embed(
                [examples[place] for place in doubted.tolist()]
            )  # A refused file scores so too.
        return found

    def _readable(self, examples: Sequence[Example]) -> dict[str, tf.Tensor]:
        inputs, reasons = self._inputs(examples)
        for example, reason in zip(examples, reasons, strict=True):
            if reason:
                raise Skipped(example.name, reason).as_error()
        return inputs

    def _inputs(self, examples: Sequence[Example]) -> tuple[dict[str, tf.Tensor], list[str]]:
        """Also gives why each example cannot be read, or nothing."""
        if self.takes_features:
            features = own_features(examples, self._width).features
            inputs = {"features": tf.constant(features.batch(range(len(examples))).regions)}
            reasons = [""] * len(examples)
        else:
            files = [decode_or_explain(tf.identity, example.read) for example in examples]
            inputs = {"image": tf.stack(["" if isinstance(file, str) else file for file in files])}
            reasons = [file if isinstance(file, str) else "" for file in files]
        return inputs, reasons
