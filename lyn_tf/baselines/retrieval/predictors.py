"""The baselines that copy from the nearest training images, and write nothing of their own."""

from collections.abc import Sequence

import numpy as np
import tensorflow as tf

from lyn_tf.captions.decoding.agreement import Agreement
from lyn_tf.captions.decoding.rules import IMPOSSIBLE
from lyn_tf.data.selection import draw
from lyn_tf.data.tasks import TAGS
from lyn_tf.data.text import Tags
from lyn_tf.methods.graph import GraphPredictor
from lyn_tf.methods.training_index import TrainingIndex
from lyn_tf.runs import Run
from lyn_tf.tags.predictor import top_tags

CHOICES_OF_K = (3, 5, 10, 20, 40, 60, 90, 140)


class Retrieval(GraphPredictor):
    """Gives `count` labels an image, from its `k` nearest where the method has a k."""

    def __init__(self, run: Run, index: TrainingIndex, count: int) -> None:
        super().__init__(run.description.width, 16)
        self.index, self.count = index, count
        self.variables = list(index.variables)
        self._k = self._keep(1)

    def choose(self, k: int) -> None:
        self._k.assign(k)

    def _nearest(self, vector: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        cosines, images = self.index.nearest(vector, max(CHOICES_OF_K))
        return cosines[:, : self._k], images[:, : self._k]

    def _keep(self, value: object) -> tf.Variable:
        self.variables.append(tf.Variable(value, trainable=False))
        return self.variables[-1]

    def _keep_texts(self, texts: Sequence[str]) -> tf.Variable:
        return self._keep([text.encode(errors="replace") for text in texts])

    def _keep_starts(self) -> tf.Variable:
        """Where each training image's annotations begin among those of all, and the end."""
        return self._keep(np.cumsum([0, *(len(e.annotations) for e in self.index.examples)]))

    def _annotations(self, starts: tf.Variable, images: tf.Tensor) -> tf.RaggedTensor:
        """One row for each of `images` [B, k], flattened, with its annotations' numbers."""
        images = tf.reshape(images, [-1])
        return tf.ragged.range(tf.gather(starts, images), tf.gather(starts, images + 1))


class Nearest(Retrieval):
    """A caption, drawn by seed, of each of the nearest images. Its score is their cosine."""

    def __init__(self, run: Run, index: TrainingIndex, count: int) -> None:
        super().__init__(run, index, count)
        seed = run.config.seed
        self._texts = self._keep_texts(
            [min(e.annotations, key=lambda text: draw(seed, text)) for e in index.examples]
        )

    def serve(self, vector: tf.Tensor, *regions: tf.Tensor) -> dict[str, tf.Tensor]:
        cosines, images = self.index.nearest(vector, self.count)
        return {self.kind: tf.gather(self._texts, images), "scores": cosines}


class Consensus(Retrieval):
    """The neighbors' distinct captions, by mean CIDEr against the rest (Devlin et al. 2015)."""

    def __init__(self, run: Run, index: TrainingIndex, count: int) -> None:
        super().__init__(run, index, count)
        corpus = [example.annotations for example in index.examples]
        texts = [text for own in corpus for text in own]
        first: dict[str, int] = {}
        self._original = self._keep([first.setdefault(text, at) for at, text in enumerate(texts)])
        self._texts, self._starts = self._keep_texts(texts), self._keep_starts()
        self._agreement = Agreement(corpus)
        self.variables += self._agreement.variables

    def serve(self, vector: tf.Tensor, *regions: tf.Tensor) -> dict[str, tf.Tensor]:
        _, images = self._nearest(vector)
        rows = self._annotations(self._starts, images)
        found = tf.RaggedTensor.from_row_splits(
            rows.values, rows.row_splits[:: tf.shape(images)[1]]
        )
        group = found.value_rowids()
        others = tf.cast(tf.gather(tf.maximum(found.row_lengths() - 1, 1), group), tf.float32)
        scores = self._agreement(found.values, group) / others

        originals = tf.cast(tf.gather(self._original, found.values), tf.int64)
        _, text = tf.unique(group * self._texts.shape[0] + originals)
        places = tf.range(tf.size(text))
        repeated = (
            tf.gather(tf.math.unsorted_segment_min(places, text, tf.size(text)), text) < places
        )

        def table(values: tf.Tensor, nothing: object) -> tf.Tensor:
            rows = found.with_values(tf.where(repeated, nothing, values)).to_tensor(nothing)
            return tf.pad(rows, [[0, 0], [0, self.count]], constant_values=nothing)

        scores, chosen = tf.math.top_k(table(scores, IMPOSSIBLE), self.count)
        texts = table(tf.gather(self._texts, found.values), "")
        return {self.kind: tf.gather(texts, chosen, batch_dims=1), "scores": scores}


class Frequency(Retrieval):
    """The most frequent tags, whatever the image. A score is the share of images that have one."""

    kind = TAGS.kind

    def __init__(self, run: Run, index: TrainingIndex, count: int) -> None:
        super().__init__(run, index, count)
        if not run.config.consults_examples:
            self.variables = []
        self.tags: Tags = run.tags
        self.ids = [self.tags.encode(tag)[0] for e in index.examples for tag in e.annotations]
        counts = np.bincount(self.ids, minlength=len(self.tags))
        self.shares = (counts / len(index)).astype(np.float32)

    def serve(self, vector: tf.Tensor, *regions: tf.Tensor) -> dict[str, tf.Tensor]:
        return top_tags(self.ratings(vector), self.tags.forms, self.count)

    def ratings(self, vector: tf.Tensor) -> tf.Tensor:
        return tf.zeros_like(vector[:, :1]) + self.shares


class Vote(Frequency):
    """The share of the neighbors that have each tag, weighted by cosine. Frequency breaks ties."""

    def __init__(self, run: Run, index: TrainingIndex, count: int) -> None:
        super().__init__(run, index, count)
        self._ids, self._starts = self._keep(np.array(self.ids)), self._keep_starts()

    def ratings(self, vector: tf.Tensor) -> tf.Tensor:
        cosines, images = self._nearest(vector)
        rows, weights = self._annotations(self._starts, images), tf.nn.relu(cosines)
        shape = tf.shape(images, tf.int64)
        places = tf.stack([rows.value_rowids() // shape[1], tf.gather(self._ids, rows.values)], 1)
        cast = tf.gather(tf.reshape(weights, [-1]), rows.value_rowids())
        votes = tf.scatter_nd(places, cast, [shape[0], len(self.tags)]) + 1e-3 * self.shares
        total = tf.reduce_sum(weights, 1, keepdims=True) + 1e-3
        return votes / total
