"""Joins a run to the page of `lyn review`. TensorFlow must have been imported."""

import dataclasses
from collections.abc import Sequence
from contextlib import suppress
from itertools import islice

import numpy as np

from lyn_tf import datasets
from lyn_tf.datasets import Example
from lyn_tf.errors import LynError
from lyn_tf.inference.protocol import GoesByName
from lyn_tf.inference.training_index import load_projection
from lyn_tf.methods import method_module
from lyn_tf.review.captions import CaptionReview
from lyn_tf.review.collection import Review
from lyn_tf.review.coverage import Coverage
from lyn_tf.review.tags import TagReview
from lyn_tf.runs import Run
from lyn_tf.workflow import encoding
from lyn_tf.workflow.holding_out import identified
from lyn_tf.workflow.inputs import read_data, read_whole
from lyn_tf.workflow.suggesting import TagSuggester

_EMBEDDED_AT_ONCE = 4096


def open_review(run: Run) -> Review:
    """Encodes the pictures that the feature store lacks, and loads the run's model."""
    if run.task.is_tagging:
        return TagReview(run.path, TagSuggester(run))
    return CaptionReview(run.path, CaptionWriter(run))


def collection(run: Run) -> list[Example]:
    """Every readable picture of the run's data, labelled or not, with its `content`."""
    whole = read_whole(run.config)
    return [e for e in identified([*whole.examples, *whole.unlabelled], run) if e.content]


def picture_files(run: Run) -> dict[str, Example] | None:
    """For a run on the user's own features, the pictures behind them by name. Otherwise None."""
    if run.config.features is None:
        return None
    config = dataclasses.replace(run.config, features=None, allow_missing=True, strict=False)
    with suppress(datasets.NoImages):
        found = datasets.read(config.data, config)
        return {example.name: example for example in (*found.examples, *found.unlabelled)}
    raise LynError(
        f"{run.path} was trained on --features, and the page needs the pictures: "
        "give their folder with --images"
    )


class CaptionWriter:
    """A run that writes, as the page's `CaptionModel`. Pictures are compared in r(·)'s space."""

    def __init__(self, run: Run) -> None:
        dataset, shipped = read_data(run.config), run.shipped()
        encoded = encoding.encode_collection(run, encoding.source_of(run), dataset)
        self.examples, self._features = encoded.examples, encoded.features
        self._predictor = method_module(shipped.config).load(shipped)

        embed, chunks = load_projection(shipped), self._features.chunks(_EMBEDDED_AT_ONCE)
        self._vectors = np.concatenate([embed(self._features.vectors(part)) for part in chunks])
        labelled = [place for place, example in enumerate(self.examples) if example.annotations]
        self._coverage = Coverage(self._vectors, labelled)
        self._training = np.array([p for p in labelled if self.examples[p].split == "train"], int)
        self._training_vectors = self._vectors[self._training]

    def write(self, picture: int) -> Sequence[str]:
        if isinstance(self._predictor, GoesByName):
            return self._predictor.predict_named([self.examples[picture]])[0].labels
        return self._predictor.predict(self._features.take([picture]))[0].labels

    def worth_asking(self, labelled: Sequence[int], count: int) -> list[int]:
        return self._coverage.farthest(labelled, count)

    def neighbors(self, picture: int, count: int) -> list[int]:
        ranked = self._training[np.argsort(self._training_vectors @ -self._vectors[picture])]
        own = self.examples[picture].content
        others = (int(place) for place in ranked if self.examples[place].content != own)
        return list(islice(others, count))
