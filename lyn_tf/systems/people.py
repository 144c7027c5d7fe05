"""The baselines whose captions people wrote: of another image, or of this one."""

import json
from contextlib import suppress

import numpy as np

from lyn_tf.config.config import Config
from lyn_tf.datasets import Example
from lyn_tf.datasets.selection import draw
from lyn_tf.errors import LynError
from lyn_tf.runs import Run
from lyn_tf.runtime import Compute
from lyn_tf.systems.job import Job
from lyn_tf.systems.memory import untrained_projection
from lyn_tf.systems.protocol import Prediction
from lyn_tf.vision.extraction import content_of
from lyn_tf.vision.features import Features


class Shuffled:
    """Training captions, drawn by the seed and the picture's bytes. Every score is 0."""

    def __init__(self, run: Run, count: int) -> None:
        self._texts = [text for example in run.training_examples for text in example.annotations]
        self._seed, self._count = run.description.config.seed, min(count, len(self._texts))

    def predict(self, features: Features) -> list[Prediction]:
        predictions = []
        for content in features.contents:
            chance = np.random.default_rng(int(draw(self._seed, content) * 2**53))
            order = chance.choice(len(self._texts), self._count, replace=False)
            labels = tuple(self._texts[place] for place in order)
            predictions.append(Prediction(labels, (0.0,) * len(labels)))
        return predictions


class Human:
    """One of the picture's own captions, drawn by seed. It has none for a picture that is new."""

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
    arrays = untrained_projection(job.train.features)
    if job.config.method == "human":
        if all(len(example.annotations) < 2 for example in job.val.examples):
            raise LynError(
                f"{job.dataset.source} has one annotation a validation image, and --method human "
                "scores one against the others: add more, or choose another method"
            )
        captions = {}
        for example in job.dataset.examples:
            with suppress(OSError):
                drawn = min(example.annotations, key=lambda text: draw(job.config.seed, text))
                captions[content_of(example).hex()] = drawn
        arrays["captions"] = np.frombuffer(json.dumps(captions).encode(), np.uint8)
    job.run.save_best(arrays)


def load(run: Run, config: Config, compute: Compute) -> Shuffled | Human:
    return Human(run) if config.method == "human" else Shuffled(run, config.beam_size)
