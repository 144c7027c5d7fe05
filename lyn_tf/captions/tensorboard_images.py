"""Shows in TensorBoard what a captioner borrows, where it attends and what it writes."""

from collections.abc import Sequence
from typing import Any

import keras
import numpy as np

from lyn_tf.captions.drawing import Card, sheet, spotlight, sprite, thumbnail
from lyn_tf.captions.predictor import CaptionPredictor
from lyn_tf.methods.board import Board
from lyn_tf.pretrained.extraction import Encoded
from lyn_tf.transfer.index import NOBODY
from lyn_tf.transfer.refresh import NeighborRefresh

SHOWN = 4
SHOWN_NEIGHBORS = 5
SHOWN_WORDS = 24
PROJECTED = 1024


class TensorBoardImages(keras.callbacks.Callback):
    def __init__(
        self,
        board: Board,
        refresh: NeighborRefresh,
        predictor: CaptionPredictor,
        train: Encoded,
        val: Encoded,
    ) -> None:
        super().__init__()
        self.board, self.predictor, self.refresh = board, predictor, refresh
        self.train, self.val = train, val.take(_evenly_spaced(len(val.examples), SHOWN))
        self._projected = _evenly_spaced(len(train.examples), PROJECTED)
        self._sprite: Any = None

    def on_epoch_end(self, epoch: int, logs: dict[str, Any]) -> None:
        step, rows = int(logs["step"]), [["Image", "Captions", "A reference"]]
        for place, prediction in enumerate(self.predictor.predict(self.val.features)):
            example = self.val.examples[place]
            rows.append([example.name, " / ".join(prediction.captions), example.annotations[0]])
            if prediction.captions and (cards := self._attention(place, prediction.captions[0])):
                self.board.picture(f"attention/{place}", sheet(cards), step)
        self.board.table("captions", rows, step)
        if self.refresh.groups.neighbors:
            for place, image in enumerate(_evenly_spaced(len(self.train.examples), SHOWN)):
                self.board.picture(f"borrowed/{place}", sheet(self._borrowed(image)), step)
            self._project()

    def _attention(self, image: int, caption: str) -> list[Card]:
        ids = self._ids(caption)
        outputs = self.predictor.teacher_force(self.val.features, [image], [[ids]])
        if "attention" not in outputs:
            return []
        picture = thumbnail(self.val.examples[image])
        words = self._shaded(ids, _alpha(outputs)[0])
        headings = [f"alpha {alpha:.2f}" if "visual" in outputs else "" for _, alpha in words]
        return [Card(picture, "where each word looks")] + [
            Card(spotlight(picture, attention), heading, [word])
            for word, heading, attention in zip(
                words, headings, outputs["attention"][0, 0], strict=False
            )
        ]

    def _borrowed(self, image: int) -> list[Card]:
        """The image, then its neighbors, with each word shaded by α given the image."""
        neighbors = [other for other in self.refresh.groups.table[image] if other != NOBODY]
        group = [image, *neighbors[:SHOWN_NEIGHBORS]]
        examples = [self.train.examples[member] for member in group]
        labels = [self._ids(example.annotations[0]) for example in examples]
        visual = _alpha(self.predictor.teacher_force(self.train.features, [image], [labels]))
        visual[0] = 0
        embedded = self._embed(group)
        headings = ["own caption"] + [
            f"neighbor, K {max(0, k):.2f}" for k in embedded[1:] @ embedded[0]
        ]
        return [
            Card(thumbnail(example), heading, self._shaded(ids, alpha))
            for example, heading, ids, alpha in zip(examples, headings, labels, visual, strict=True)
        ]

    def _project(self) -> None:
        examples = [self.train.examples[image] for image in self._projected]
        first = self._sprite is None and examples[0].image is not None
        self._sprite = sprite(examples) if first else self._sprite
        labels = [example.annotations[0] for example in examples]
        self.board.projector(self._embed(self._projected), labels, self._sprite)

    def _embed(self, images: Sequence[int]) -> np.ndarray:
        return self.model.projection(self.train.features.vectors(images)).numpy()

    def _ids(self, text: str) -> list[int]:
        return self.predictor.text.labels([text], SHOWN_WORDS)[0]

    def _shaded(self, ids: list[int], alpha: np.ndarray) -> list[tuple[str, float]]:
        spans = self.predictor.text.spans(ids)[:SHOWN_WORDS]
        return [(word, float(alpha[place])) for word, place in spans]


def _alpha(outputs: dict[str, np.ndarray]) -> np.ndarray:
    """Of the first image, [G, T]. A fixed gate has none, and its words are not shaded."""
    return outputs.get("visual", 0 * outputs["loss"])[0]


def _evenly_spaced(count: int, wanted: int) -> list[int]:
    return np.linspace(0, count - 1, min(count, wanted)).astype(int).tolist()
