"""What a model says about one image."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any

from lyn_tf.core.errors import LynError
from lyn_tf.data.tasks import CAPTIONS

NO_CONFIDENCES = (
    "this model gives no confidences: train a tagger with --tagger linear, or a captioner with "
    "--decoder vlm"
)
NO_SCORES = "this model cannot score a given label: use a trained captioner or tagger"
_OF_GRAPHS = ("boxes", "confidences")
_EXTRAS = (*_OF_GRAPHS, "trees", "words")


@dataclass(frozen=True)
class Prediction:
    """An image's captions or tags, the best first.

    Args:
        labels: the texts, which `captions` and `tags` also give.
        scores: a caption's log-probability, or the probability that one tag given to the image
            would be this one.
        kind: `captions` or `tags`.
        boxes: from word detectors, each label's left, top, right and bottom, from 0 to 1.
        confidences: from the linear tagger or the vision-language decoder, the probability that
            each label is true of the image.
        trees: from a grammar, each caption's syntactic tree, in brackets.
        words: from a grammar, each caption's words. Each has the `word`, its `source` and the
            `detections` behind it.

    Example:
        >>> Prediction(("A dog runs.", "A dog."), (-2.0, -3.5)).first(1).captions
        ('A dog runs.',)
    """

    labels: tuple[str, ...]
    scores: tuple[float, ...]
    kind: str = CAPTIONS.kind
    boxes: tuple[tuple[float, ...], ...] = ()
    confidences: tuple[float, ...] = ()
    trees: tuple[str, ...] = ()
    words: tuple[tuple[dict[str, Any], ...], ...] = ()

    @property
    def captions(self) -> tuple[str, ...]:
        return self.labels

    @property
    def tags(self) -> tuple[str, ...]:
        return self.labels

    def first(self, count: int | None) -> "Prediction":
        return self._only(range(len(self.labels))[:count])

    def without(self, labels: Sequence[str]) -> "Prediction":
        return self._only([place for place, label in enumerate(self.labels) if label not in labels])

    def above(self, confidence: float) -> "Prediction":
        """Only the labels of at least this confidence, which may be none."""
        if len(self.confidences) < len(self.labels):
            raise LynError(NO_CONFIDENCES)
        return self._only([at for at, own in enumerate(self.confidences) if own >= confidence])

    def with_confidences(self) -> list[tuple[str, float | None]]:
        """Each label with its confidence, or with None if the model gives none."""
        return list(zip_longest(self.labels, self.confidences))

    def to_json(self) -> dict[str, Any]:
        extras = {name: values for name in _EXTRAS if (values := getattr(self, name))}
        return {self.kind: self.labels, "scores": self.scores} | extras

    def _only(self, places: Sequence[int]) -> "Prediction":
        if len(places) == len(self.labels):
            return self
        lists = ((name, getattr(self, name)) for name in ("labels", "scores", *_EXTRAS))
        kept = {name: own and tuple(map(own.__getitem__, places)) for name, own in lists}
        return Prediction(kind=self.kind, **kept)


def predictions_from(outputs: Mapping[str, Any]) -> list[Prediction]:
    """From a graph's [B, K] outputs, less the places that hold nothing."""
    (kind,) = outputs.keys() - {"scores", *_OF_GRAPHS}
    texts, scores = outputs[kind].numpy(), outputs["scores"].numpy().tolist()
    boxes, confidences = (
        outputs[name].numpy().tolist() if name in outputs else [()] * len(texts)
        for name in _OF_GRAPHS
    )
    return [
        Prediction(
            tuple(map(bytes.decode, row)), tuple(own), kind, tuple(map(tuple, where)), tuple(sure)
        ).without([""])
        for row, own, where, sure in zip(texts, scores, boxes, confidences, strict=True)
    ]
