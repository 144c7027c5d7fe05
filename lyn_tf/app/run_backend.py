"""Predicts with a run."""

from collections.abc import Sequence

from lyn_tf.core.files import cache_folder
from lyn_tf.data import Example, Skipped
from lyn_tf.methods import method_module
from lyn_tf.methods.prediction import Prediction
from lyn_tf.methods.protocol import GoesByName, Predictor
from lyn_tf.pretrained.encoding import as_trained, compute_of, encode, source_of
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
        run, source = self._run, self._source
        if isinstance(self._predictor, GoesByName):
            lacking = f"{run.config.detections} has no object for it"
            found = zip(examples, self._predictor.predict_named(examples), strict=True)
            return [each if each.labels else Skipped(e.name, lacking) for e, each in found]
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
        predictions = iter(self._predictor.predict(encoded.features))
        skipped = {entry.place: entry for entry in encoded.skipped}
        results = [skipped.get(example.name) or next(predictions) for example in examples]
        unknown = f"--method {run.config.method} knows only the images of its own data"
        return [
            result if isinstance(result, Skipped) or result.labels else Skipped(e.name, unknown)
            for e, result in zip(examples, results, strict=True)
        ]
