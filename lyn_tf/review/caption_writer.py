"""Caption suggestions for a run's whole collection. TensorFlow must have been imported."""

from collections.abc import Sequence
from itertools import islice

import numpy as np

from lyn_tf.collection.collection import Collection
from lyn_tf.core.files import cache_folder
from lyn_tf.methods import method_module
from lyn_tf.methods.prediction import Prediction
from lyn_tf.methods.protocol import GoesByName, Predictor
from lyn_tf.methods.training_index import load_projection
from lyn_tf.pretrained import encoding
from lyn_tf.pretrained.extraction import Encoded
from lyn_tf.pretrained.source import EncoderSource
from lyn_tf.review.coverage import Coverage
from lyn_tf.review.kept_lists import KeptLists
from lyn_tf.runs import Run
from lyn_tf.runs.inputs import capped
from lyn_tf.tags.linear.ops import unit

_EMBEDDED_AT_ONCE = 4096


class CaptionWriter:
    """Pictures are places in `examples`, and are compared in r(·)'s space.

    Args:
        run: whose model writes.
        collection: the pictures.
        compared: takes their place, with the vectors of another run, by which they are compared.
        earlier: a writer of the same run, whose model is not loaded again.

    Attributes:
        written: the lists that are known so far, also from earlier commands.
        gives_confidences: whether those lists have any.
    """

    def __init__(
        self,
        run: Run,
        collection: Collection,
        compared: Encoded | None = None,
        earlier: "CaptionWriter | None" = None,
    ) -> None:
        self.run, shipped, self._cache = run, run.shipped(), cache_folder(run.config.cache_dir)
        self._source: EncoderSource | None = earlier._source if earlier else encoding.source_of(run)
        self._predictor: Predictor = (
            earlier._predictor if earlier else method_module(shipped.config).load(shipped)
        )
        encoded = compared or encoding.encode_collection(
            run, self._source, capped(collection.dataset, run.config)
        )
        self.examples, self._features = encoded.examples, encoded.features
        self.gives_confidences = run.config.gives_confidences

        # A vision-language model takes seconds a picture, so it sees only those that are asked for.
        is_slow = run.config.reads_tokens
        self._tokens = encoding.as_trained(run, self._source) if self._source and is_slow else None
        self._kept = KeptLists(shipped) if is_slow else None
        self.written = self._kept.of(self.examples) if self._kept else {}

        embed = unit if compared else load_projection(shipped)
        chunks = self._features.chunks(_EMBEDDED_AT_ONCE)
        self._vectors = np.concatenate([embed(self._features.vectors(part)) for part in chunks])
        labelled = [place for place, example in enumerate(self.examples) if example.annotations]
        self._coverage = Coverage(self._vectors, labelled)
        self._training = np.array([p for p in labelled if self.examples[p].split == "train"], int)
        self._training_vectors = self._vectors[self._training]

    def write(self, pictures: Sequence[int]) -> list[Prediction]:
        """Each picture's captions, or none if its file has gone. Call it from one thread."""
        if lacking := [picture for picture in pictures if picture not in self.written]:
            self.written |= self._predict(lacking)
        return [self.written.get(picture, Prediction((), ())) for picture in pictures]

    def worth_asking(self, labelled: Sequence[int], count: int) -> list[int]:
        """The pictures, other than those `labelled`, whose captions would teach the most."""
        return self._coverage.farthest(labelled, count)

    def neighbors(self, picture: int, count: int) -> list[int]:
        ranked = self._training[np.argsort(self._training_vectors @ -self._vectors[picture])]
        own = self.examples[picture].picture
        others = (int(place) for place in ranked if self.examples[place].picture != own)
        return list(islice(others, count))

    def _predict(self, pictures: list[int]) -> dict[int, Prediction]:
        examples = [self.examples[picture] for picture in pictures]
        if isinstance(self._predictor, GoesByName):
            return dict(zip(pictures, self._predictor.predict_named(examples), strict=True))
        if not (self._tokens and self._kept):
            found = self._predictor.predict(self._features.take(pictures))
            return dict(zip(pictures, found, strict=True))
        seen = self._tokens.stored(examples, self._cache)
        for example, each in zip(
            seen.examples, self._predictor.predict(seen.features), strict=True
        ):
            self._kept.add(example, each)
        return {pictures[place]: each for place, each in self._kept.of(examples).items()}
