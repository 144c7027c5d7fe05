"""The word detectors at work: for the language model, and alone as a tagger."""

import numpy as np
import tensorflow as tf

from lyn_tf.baselines.melm.detector import Detector
from lyn_tf.baselines.melm.language import Detected
from lyn_tf.captions.decoding.rules import FIRST_WORD
from lyn_tf.data.tasks import TAGS
from lyn_tf.data.text import Vocabulary
from lyn_tf.methods.graph import GraphPredictor, tensors
from lyn_tf.pretrained.features import Features
from lyn_tf.tags.predictor import top_tags

AT_ONCE = 64


class WordTagger(GraphPredictor):
    """Gives the `count` most probable of the words that can be detected, each with its box."""

    kind = TAGS.kind

    def __init__(
        self, model: Detector, thresholds: np.ndarray, vocabulary: Vocabulary, count: int
    ) -> None:
        super().__init__(model.width, AT_ONCE)
        self.model, self.thresholds, self.count = model, thresholds, count
        self.variables = [weight.value for weight in model.weights]
        visual = np.isfinite(thresholds)
        self._words = np.flatnonzero(visual | ~visual.any())
        self._forms = [vocabulary.forms[FIRST_WORD + word] for word in self._words.tolist()]

    def serve(self, *images: tf.Tensor) -> dict[str, tf.Tensor]:
        scores, best = (tf.gather(part, self._words, axis=1) for part in self.model.detect(*images))
        extras = {"boxes": tf.gather(self.model.boxes.corners, best)} if self.model.boxes else {}
        return top_tags(tf.exp(scores), self._forms, self.count, **extras)

    def detected(self, features: Features) -> list[Detected]:
        found = []
        for row in word_scores(self.model, features):
            words = np.flatnonzero(row >= self.thresholds)
            found.append(Detected(FIRST_WORD + words, row[words].astype(np.float64)))
        return found


def word_scores(model: Detector, features: Features) -> np.ndarray:
    """Each word's log-probability, [images, W]."""
    chunks = features.chunks(AT_ONCE)
    return np.concatenate([model.detect(*tensors(features, chunk))[0] for chunk in chunks])
