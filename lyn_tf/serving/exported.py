"""Calls an export as a client would."""

import json
from collections.abc import Sequence
from pathlib import Path

import tensorflow as tf

from lyn_tf.core.errors import LynError
from lyn_tf.core.files import check_version
from lyn_tf.data import Example, Skipped
from lyn_tf.methods.prediction import Prediction, predictions_from
from lyn_tf.pretrained.extraction import own_features
from lyn_tf.pretrained.headers import DAMAGED
from lyn_tf.pretrained.image_encoder import decode_or_explain
from lyn_tf.serving.export import ABOUT, VERSION, checksums, plain_path, versions
from lyn_tf.serving.signatures import PROBLEM


def find_export(path: Path) -> Path | None:
    """`path` if it is a version of an export, or else its newest version."""
    return next((p for p in [path, *versions(path)[::-1]] if (p / ABOUT).is_file()), None)


class ExportedModel:
    def __init__(self, folder: Path) -> None:
        try:
            about = json.loads((folder / ABOUT).read_bytes())
            check_version(about.get("version"), VERSION, folder)
            self._width, self.digest = about["width"], about["model"]
            if about["version"] > 1 and about["files"] != checksums(folder):
                raise ValueError
            with plain_path(folder) as name:
                self._model = tf.saved_model.load(name)
            self._serve = self._model.signatures["serving_default"]
        except LynError:
            raise
        except Exception as error:  # the loader raises whatever a damaged file leads it to
            raise LynError(f"{folder} is damaged: write it again with `lyn export`") from error
        self.takes_features = "features" in self._serve.structured_input_signature[1]

    def __call__(self, examples: Sequence[Example]) -> list[Prediction | Skipped]:
        if self.takes_features:
            features = own_features(examples, self._width).features
            inputs = {"features": tf.constant(features.batch(range(len(examples))).regions)}
            reasons = [""] * len(examples)
        else:
            files = [decode_or_explain(tf.identity, example.read) for example in examples]
            inputs = {"image": tf.stack(["" if isinstance(file, str) else file for file in files])}
            reasons = [file if isinstance(file, str) else "" for file in files]
        outputs = self._serve(**inputs)
        problems = outputs.pop(PROBLEM, tf.fill([len(examples)], "")).numpy()
        return [
            found if found.labels else Skipped(example.name, reason or problem.decode() or DAMAGED)
            for example, found, reason, problem in zip(
                examples, predictions_from(outputs), reasons, problems, strict=True
            )
        ]
