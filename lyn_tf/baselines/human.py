"""The yardstick: one of a picture's own captions, which is scored against the others."""

import json
from contextlib import suppress

import numpy as np

from lyn_tf.collection.fingerprints import content_of
from lyn_tf.core.errors import LynError
from lyn_tf.data import Example
from lyn_tf.data.selection import draw
from lyn_tf.methods.job import Job
from lyn_tf.methods.prediction import Prediction
from lyn_tf.pretrained.features import Features
from lyn_tf.runs import Run


class Human:
    """The seed chooses the caption. There is none for a picture that is new."""

    def __init__(self, run: Run) -> None:
        self._captions: dict[str, str] = json.loads(run.best()["captions"].tobytes())

    def predict(self, features: Features) -> list[Prediction]:
        found = (self._captions.get(bytes(content).hex()) for content in features.contents)  # type: ignore[call-overload]
        return [Prediction((text,), (0.0,)) if text else Prediction((), ()) for text in found]

    def references(self, example: Example, prediction: Prediction) -> tuple[str, ...]:
        others = list(example.annotations)
        with suppress(ValueError, IndexError):
            others.remove(prediction.labels[0])
        return tuple(others)


def train(job: Job) -> None:
    if not job.cluster.is_chief or job.run.has_model():
        return
    if all(len(example.annotations) < 2 for example in job.val.examples):
        raise LynError(
            f"{job.dataset.source} has one annotation a validation image, and --method human "
            "scores one against the others: add more, or choose another method"
        )
    captions = {}
    for example in job.dataset.examples:
        with suppress(OSError):
            chosen = min(example.annotations, key=lambda text: draw(job.config.seed, text))
            captions[content_of(example).hex()] = chosen
    job.save(captions=np.frombuffer(json.dumps(captions).encode(), np.uint8))


load = Human
