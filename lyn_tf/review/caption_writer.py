"""Caption suggestions for a run's whole collection. TensorFlow must have been imported."""

from collections.abc import Sequence
from itertools import islice

import numpy as np

from lyn_tf.collection.collection import Collection
from lyn_tf.methods import method_module
from lyn_tf.methods.protocol import GoesByName
from lyn_tf.methods.training_index import load_projection
from lyn_tf.pretrained import encoding
from lyn_tf.pretrained.with_tokens import WithTokens
from lyn_tf.review.coverage import Coverage
from lyn_tf.runs import Run
from lyn_tf.runs.inputs import capped

_EMBEDDED_AT_ONCE = 4096


class CaptionWriter:
    """Pictures are places in `examples`, and are compared in r(·)'s space."""

    def __init__(self, run: Run, collection: Collection) -> None:
        dataset, shipped = capped(collection.dataset, run.config), run.shipped()
        source = encoding.source_of(run)
        encoded = encoding.encode_collection(run, source, dataset)
        self._source = source and encoding.as_trained(run, source)
        self.examples, self._features = encoded.examples, encoded.features
        self._predictor = method_module(shipped.config).load(shipped)

        embed, chunks = load_projection(shipped), self._features.chunks(_EMBEDDED_AT_ONCE)
        self._vectors = np.concatenate([embed(self._features.vectors(part)) for part in chunks])
        labelled = [place for place, example in enumerate(self.examples) if example.annotations]
        self._coverage = Coverage(self._vectors, labelled)
        self._training = np.array([p for p in labelled if self.examples[p].split == "train"], int)
        self._training_vectors = self._vectors[self._training]

    def write(self, picture: int) -> Sequence[str]:
        """A picture's captions, the best first. Call it from one thread."""
        if isinstance(self._predictor, GoesByName):
            return self._predictor.predict_named([self.examples[picture]])[0].labels
        features = self._features.take([picture])
        if isinstance(self._source, WithTokens):  # too slow to have been made for every picture
            seen = self._source.fresh([self.examples[picture]], self._source.key.precision)
            features = seen.features
        return self._predictor.predict(features)[0].labels if len(features) else ()

    def worth_asking(self, labelled: Sequence[int], count: int) -> list[int]:
        """The pictures, other than those `labelled`, whose captions would teach the most."""
        return self._coverage.farthest(labelled, count)

    def neighbors(self, picture: int, count: int) -> list[int]:
        ranked = self._training[np.argsort(self._training_vectors @ -self._vectors[picture])]
        own = self.examples[picture].picture
        others = (int(place) for place in ranked if self.examples[place].picture != own)
        return list(islice(others, count))
