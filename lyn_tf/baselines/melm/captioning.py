"""The stages put together: from an image to its ranked captions."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import tensorflow as tf

from lyn_tf.baselines.melm.dmsm import Dmsm
from lyn_tf.baselines.melm.language import tokens_of
from lyn_tf.baselines.melm.mert import sentence_features
from lyn_tf.baselines.melm.search import Candidates, Search
from lyn_tf.baselines.melm.tagging import WordTagger
from lyn_tf.captions.ranker import CandidateRanker
from lyn_tf.core.console import progress
from lyn_tf.data.text import END, Vocabulary
from lyn_tf.methods.graph import padded, tensors
from lyn_tf.methods.prediction import Prediction
from lyn_tf.pretrained.features import Features


@dataclass
class Melm:
    """`weights` are MERT's. A caption's score is its log-probability under the language model."""

    vocabulary: Vocabulary
    tagger: WordTagger
    search: Search
    dmsm: Dmsm | None
    gru: CandidateRanker | None
    weights: np.ndarray

    def predict(self, features: Features) -> list[Prediction]:
        predictions = []
        for candidates, rows in self.lists(features):
            best = np.argsort(-rows @ self.weights, kind="stable")[: self.tagger.count]
            texts = (self.vocabulary.decode(candidates.captions[place]) for place in best)
            predictions.append(Prediction(tuple(texts), tuple(candidates.scores[best].tolist())))
        return predictions

    def lists(self, features: Features) -> Iterator[tuple[Candidates, np.ndarray]]:
        """Each image's M-best list, with its captions' features."""
        with progress("Searching", len(features)) as advance:
            for image, detected in enumerate(self.tagger.detected(features)):
                candidates, extras = self.search(detected), []
                if self.dmsm:
                    labels = padded([[(*caption, END) for caption in candidates.captions]])
                    vector = tf.cast(features.vectors([image]), tf.float32)
                    extras.append(self.dmsm.cosines(vector, labels).numpy()[0])
                if self.gru:
                    extras.append(self.gru.scores(tensors(features, [image]), candidates.captions))
                yield candidates, sentence_features(candidates, *extras)
                advance(1)

    def losses(
        self, features: Features, labels: Sequence[Sequence[str]]
    ) -> tuple[np.ndarray, np.ndarray]:
        images = np.repeat(range(len(labels)), list(map(len, labels)))
        captions = [self.vocabulary.encode(text) for own in labels for text in own]
        model, detected = self.search.model, self.tagger.detected(features)
        tokens = tokens_of(model.ngrams, captions, [detected[image] for image in images])
        owners = images[tokens.caption]
        return np.bincount(owners, -model.log_probabilities(tokens)), np.bincount(owners)

    def detections(self, features: Features) -> list[Prediction]:
        counts = (len(detected.words) for detected in self.tagger.detected(features))
        return list(map(Prediction.first, self.tagger.predict(features), counts))
