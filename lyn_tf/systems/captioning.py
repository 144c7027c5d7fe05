"""A trained captioner as a system: it writes, scores and ranks captions."""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import tensorflow as tf

from lyn_tf.console import progress
from lyn_tf.decoding.beam import BeamSearch
from lyn_tf.decoding.ranking import PrefixTree, State
from lyn_tf.decoding.rendering import render
from lyn_tf.models.captioner import Captioner, Context
from lyn_tf.systems.protocol import Prediction, predictions_from
from lyn_tf.text import END, Vocabulary
from lyn_tf.vision.features import Features

BEAMS_AT_ONCE = 1024
_SCORED_AT_ONCE = 256  # labels


class CaptionSystem:
    def __init__(self, model: Captioner, vocabulary: Vocabulary, search: BeamSearch) -> None:
        self.model, self.vocabulary, self.search = model, vocabulary, search
        # Features are cast outside, so that each function is traced once whatever their type.
        images = [
            tf.TensorSpec([None, model.width]),
            tf.TensorSpec([None, None, model.width]),
            tf.TensorSpec([None, None], tf.bool),
        ]
        ids = tf.TensorSpec([None], tf.int32)
        rows = tf.TensorSpec([None, None], model.precision)
        gates = tf.TensorSpec([1, None], model.precision)
        regions = tf.TensorSpec([1, None, model.units], model.precision)
        one_image = Context(gates, regions, regions, tf.TensorSpec([1, None]))
        state = tuple(tf.TensorSpec([None, model.units], part.dtype) for part in model.start(0))
        pairs = tf.TensorSpec([None, 2], tf.int32)
        labels = tf.TensorSpec([None, None, None], tf.int32)
        self._serve = tf.function(self.serve, [*images])
        self._force = tf.function(self._teacher_forcing, [*images, labels])
        self._look = tf.function(model.look, [*images])
        self._expand = tf.function(self._next_words, [one_image, rows, ids, ids, state, pairs])

    @property
    def variables(self) -> list[tf.Variable]:
        return [weight.value for weight in self.model.weights]

    def serve(
        self, vector: tf.Tensor, regions: tf.Tensor, region_mask: tf.Tensor
    ) -> dict[str, tf.Tensor]:
        model, images = self.model, tf.shape(vector)[0]
        step = partial(model.step, model.look(vector, regions, region_mask), model.word_gates())
        tokens, scores = self.search(step, model.start(images), images)
        outputs = {"captions": render(tokens, self.vocabulary), "scores": scores}
        shape = [None, self.search.beams]
        return {name: tf.ensure_shape(value, shape) for name, value in outputs.items()}

    def predict(self, features: Features) -> list[Prediction]:
        predictions = []
        with progress("Writing captions", len(features)) as advance:
            for chunk in features.chunks(max(1, min(128, BEAMS_AT_ONCE // self.search.beams))):
                predictions += predictions_from(**self._serve(*_tensors(features, chunk)))
                advance(len(chunk))
        return predictions

    def nll(self, features: Features, labels: Sequence[Sequence[str]]) -> float:
        total, tokens = 0.0, 0
        for chunk in features.chunks(max(1, _SCORED_AT_ONCE // max(map(len, labels)))):
            ids = [[[*self.vocabulary.encode(text), END] for text in labels[i]] for i in chunk]
            total += float(self.force(features, chunk, ids)["loss"].sum(dtype=np.float64))
            tokens += sum(len(label) for own in ids for label in own)
        return total / tokens

    def force(
        self, features: Features, images: Sequence[int], labels: Sequence[Sequence[Sequence[int]]]
    ) -> dict[str, np.ndarray]:
        """`loss`, `visual` and `attention` for each token of each image's labels, [B, G, T, …]."""
        longest = max(len(label) for own in labels for label in own)
        padded = np.zeros((len(labels), max(map(len, labels)), longest), np.int32)
        for image, own in enumerate(labels):
            for place, label in enumerate(own):
                padded[image, place, : len(label)] = label
        outputs = self._force(*_tensors(features, images), padded)
        return {name: value.numpy() for name, value in outputs.items()}

    def rank(self, features: Features, pool: Sequence[str], k: int) -> list[list[int]]:
        tree = PrefixTree([self.vocabulary.encode(text) for text in pool])
        word_gates, expand = self.model.word_gates(), self._expand.get_concrete_function()
        start = tuple(part.numpy() for part in self.model.start(1))

        def top(image: int) -> list[int]:
            context = self._look(*_tensors(features, [image]))

            def step(*arrays: np.ndarray | State) -> tuple[np.ndarray, State]:
                inputs = tf.nest.map_structure(tf.convert_to_tensor, arrays)
                gains, new = expand(context, word_gates, *inputs)
                return gains.numpy(), tuple(part.numpy() for part in new)

            return tree.top(step, start, k)[0].tolist()

        # While one thread walks its tree in Python, another's products keep the cores busy.
        ranked = []
        threads = ThreadPoolExecutor(min(4, (os.cpu_count() or 1) + 1))
        try:
            with progress("Ranking the pool", len(features)) as advance:
                for places in threads.map(top, range(len(features))):
                    ranked.append(places)
                    advance(1)
        finally:
            threads.shutdown(cancel_futures=True)
        return ranked

    def _teacher_forcing(
        self, vector: tf.Tensor, regions: tf.Tensor, region_mask: tf.Tensor, labels: tf.Tensor
    ) -> dict[str, tf.Tensor]:
        images = {"vector": vector, "regions": regions, "region_mask": region_mask}
        outputs = self.model(images | {"labels": labels, "label_mask": labels > 0})
        return {name: outputs[name] for name in ("loss", "visual", "attention")}

    def _next_words(
        self,
        context: Context,
        word_gates: tf.Tensor,
        words: tf.Tensor,
        parents: tf.Tensor,
        state: tuple[tf.Tensor, tf.Tensor],
        pairs: tf.Tensor,
    ) -> tuple[tf.Tensor, tuple[tf.Tensor, tf.Tensor]]:
        log_probabilities, state = self.model.step(
            context, word_gates, tf.zeros_like(words), words, parents, state
        )
        return tf.gather_nd(log_probabilities, pairs), state


def _tensors(features: Features, images: Sequence[int]) -> tuple[tf.Tensor, ...]:
    vector, regions, mask = map(tf.constant, features.batch(images))
    return tf.cast(vector, tf.float32), tf.cast(regions, tf.float32), mask
