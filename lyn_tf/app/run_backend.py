"""Predicts with a run."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from lyn_tf.core.errors import LynError
from lyn_tf.core.files import cache_folder
from lyn_tf.core.runtime import import_tensorflow
from lyn_tf.data import Example, Skipped
from lyn_tf.methods import method_module
from lyn_tf.methods.prediction import NO_SCORES, Prediction
from lyn_tf.methods.protocol import GoesByName, Predictor, ScoresInGraph
from lyn_tf.pretrained.encoding import as_trained, compute_of, encode, source_of
from lyn_tf.pretrained.extraction import Encoded
from lyn_tf.pretrained.features import Features
from lyn_tf.pretrained.store import FeatureStore
from lyn_tf.runs import Run


class RunBackend:
    """What `Model` calls for a run. A `predictor` takes the place of the run's own."""

    def __init__(self, run: Run, predictor: Predictor | None = None) -> None:
        self._store: FeatureStore | None = None
        run = run.shipped()
        source = source_of(run)
        self._run, self._source = run, source and as_trained(run, source)
        self._predictor = predictor or method_module(run.config).load(run)
        self.takes_features = self._source is None and not run.config.detections

    @property
    def digest(self) -> str:
        return self._run.model_digest()

    def use_store(self) -> None:
        """From now on takes features from the store, at its precision, and adds those it lacks."""
        if self._source:
            self._store = self._source.store(cache_folder(self._run.config.cache_dir))

    def __call__(self, examples: Sequence[Example]) -> list[Prediction | Skipped]:
        if isinstance(self._predictor, GoesByName):
            lacking = f"{self._run.config.detections} has no object for it"
            found = zip(examples, self._predictor.predict_named(examples), strict=True)
            return [each if each.labels else Skipped(e.name, lacking) for e, each in found]
        encoded = self._encoded(examples)
        predictions = iter(self._predictor.predict(encoded.features))
        skipped = {entry.place: entry for entry in encoded.skipped}
        results = [skipped.get(example.name) or next(predictions) for example in examples]
        unknown = f"--method {self._run.config.method} knows only the images of its own data"
        return [
            result if isinstance(result, Skipped) or result.labels else Skipped(e.name, unknown)
            for e, result in zip(examples, results, strict=True)
        ]

    def embed(self, examples: Sequence[Example]) -> np.ndarray:
        from lyn_tf.methods.training_index import load_projection

        vectors = self._features(examples).vectors(range(len(examples)))
        return np.asarray(load_projection(self._run)(vectors))

    def score(self, examples: Sequence[Example], labels: Sequence[str]) -> np.ndarray:
        from lyn_tf.methods.graph import tensors

        if not isinstance(self._predictor, ScoresInGraph):
            raise LynError(NO_SCORES)
        images = tensors(self._features(examples), range(len(examples)))
        return self._score(*images, import_tensorflow().constant(labels)).numpy()

    @cached_property
    def _score(self) -> Any:
        assert isinstance(self._predictor, ScoresInGraph)
        from lyn_tf.methods.graph import image_specs

        tf = import_tensorflow()
        specs = [*image_specs(self._run.description.width), tf.TensorSpec([None], tf.string)]
        return tf.function(self._predictor.score, specs, autograph=False)

    def _features(self, examples: Sequence[Example]) -> Features:
        if (encoded := self._encoded(examples)).skipped:
            raise encoded.skipped[0].as_error()
        return encoded.features

    def _encoded(self, examples: Sequence[Example]) -> Encoded:
        run, source = self._run, self._source
        if not source:
            encoded = encode(run, None, examples)
        elif self._store:
            encoded = source.through(self._store, examples)
        elif source.key.fast and run.config.precision != "float32":
            encoded = source.fresh(examples, source.key.precision)
        else:
            encoded = source.fresh(examples, compute_of(run.config).precision)
        if self._store and encoded.examples:
            encoded = encoded.without_regions()
        return encoded
