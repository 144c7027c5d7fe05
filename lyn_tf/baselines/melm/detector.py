"""Stage 1: word detectors, learned by noisy-OR over boxes that nobody labelled.

Shapes: B images, R regions, X boxes, W words. Word w is id `FIRST_WORD + w` of the vocabulary.
"""

import math
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from lyn_tf.captions.decoding.rules import FIRST_WORD
from lyn_tf.core.tensors import NO_DROPOUT, Dropout
from lyn_tf.methods.image_model import ImageModel

WORDS = 1000
SCALES = (2 / 7, 3 / 7, 5 / 7, 1.0)  # a box's side, as a share of the picture's
PRECISION = 0.3  # τ
LEAST_LIFT = 1.5  # of a detector's average precision over chance


class Boxes(NamedTuple):
    pooling: np.ndarray  # [X, R], the mean of the regions in each box
    corners: np.ndarray  # [X, 4]: left, top, right and bottom, from 0 to 1


def boxes_of(regions: int) -> Boxes:
    """Squares of each scale on a grid of regions, each overlapping the next by about half."""
    grid = math.isqrt(regions)
    pooling, corners = [], []
    for side in sorted({max(1, round(scale * grid)) for scale in SCALES}):
        count = math.ceil((grid - side) / math.ceil(side / 2)) + 1
        starts = np.linspace(0, grid - side, count).round().astype(int)
        for top, left in ((top, left) for top in starts for left in starts):
            cells = np.zeros((grid, grid))
            cells[top : top + side, left : left + side] = 1 / side**2
            pooling.append(cells.ravel())
            corners.append(np.array([left, top, left + side, top + side]) / grid)
    return Boxes(np.array(pooling, np.float32), np.array(corners, np.float32))


def noisy_or(logits: tf.Tensor, mask: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """log p and log (1 - p), [B, W], where 1 - p = Π_x (1 - σ(logit_x)) over the boxes in `mask`.

    The floor keeps log p finite, and passes the gradient on.
    """
    logits = logits + tf.stop_gradient(tf.nn.relu(-50 - logits))
    absent = -tf.einsum("bxw,bx->bw", tf.nn.softplus(logits), tf.cast(mask, logits.dtype))
    return tf.math.log(-tf.math.expm1(absent)), absent


class Detector(ImageModel):
    """A logistic regression for each word, on a box's features beside the whole image's.

    `grid` is the number of regions where they are an encoder's square grid. If it is 0, each of
    the user's regions is a box. With `whole_only` it is the classifier that MIL is compared with.
    """

    def __init__(self, *, words: int, grid: int, whole_only: bool = False, **sizes: Any) -> None:
        super().__init__("Detector", words=min(WORDS, words - FIRST_WORD), units=0, **sizes)
        self.whole_only, width = whole_only, self.width
        self.boxes = boxes_of(grid) if grid else None
        self.box_kernel = self._weight("box_kernel", np.zeros((width, self.words)), not whole_only)
        self.output_kernel = self._weight("output_kernel", np.zeros((width, self.words)))
        self.output_bias = self._weight("output_bias", np.zeros(self.words))
        self.built = True

    def adapt(
        self, mean: np.ndarray, deviation: np.ndarray, counts: np.ndarray | None = None
    ) -> None:
        """Starts from each word's share of the images. `counts` has theirs at id 0."""
        super().adapt(mean, deviation)
        if counts is not None:
            shares = (counts[FIRST_WORD:][: self.words] + 0.5) / (counts[0] + 1)
            self.output_bias.assign(np.log(-np.log1p(-shares)).astype(np.float32))

    def box_logits(
        self,
        vector: tf.Tensor,
        regions: tf.Tensor,
        region_mask: tf.Tensor,
        drop: Dropout = NO_DROPOUT,
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """[B, X, W], and which boxes there are."""
        whole = self.logits(drop.by_image(self.standardize(vector)))[:, None]
        if self.whole_only:
            return whole, region_mask[:, :1]
        boxes, mask = self.standardize(regions, regions=True), region_mask
        if self.boxes:
            boxes = tf.einsum("xr,brd->bxd", self.boxes.pooling, boxes)
            mask = tf.ones_like(boxes[..., 0], tf.bool)
        images, each = tf.shape(mask)[0], tf.shape(mask)[1]
        rows = drop.by_image(tf.reshape(boxes, [-1, self.width]), tf.range(images * each) // each)
        own = tf.reshape(self._dense(rows, self.box_kernel), [images, each, self.words])
        # Lowered by the log of their number, the boxes together start out as likely as one.
        count = tf.reduce_sum(tf.cast(mask, tf.float32), 1)[:, None, None]
        return own + (whole - tf.math.log(count)), mask

    def detect(self, *images: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Each word's log-probability, and its most probable box, [B, W]."""
        logits, mask = self.box_logits(*images)
        best = tf.argmax(tf.where(mask[..., None], logits, -np.inf), 1, tf.int32)
        return noisy_or(logits, mask)[0], best

    def call(self, inputs: dict[str, tf.Tensor], training: bool = False) -> dict[str, tf.Tensor]:
        """An image has one label, that of `label_of`. Its first token takes the whole loss."""
        drop = Dropout.of(inputs, self.dropout if training else 0)
        images = inputs["vector"], inputs["regions"], inputs["region_mask"]
        present, absent = noisy_or(*self.box_logits(*images, drop))
        labels = inputs["labels"]
        said = tf.reduce_any(labels[:, 0, :, None] == FIRST_WORD + tf.range(self.words), 1)
        loss = -tf.reduce_sum(tf.where(said, present, absent), 1)
        return {"loss": loss[:, None, None] * tf.one_hot(0, tf.shape(labels)[2])}


def label_of(captions: list[list[int]]) -> list[int]:
    """A zero, which stands for the image, and then each word that its captions have."""
    return sorted({0, *(word for caption in captions for word in caption if word >= FIRST_WORD)})


def said_words(captions: list[list[list[int]]], words: int) -> np.ndarray:
    """[images, W]: whether one of an image's captions has the word."""
    said = np.zeros((len(captions), words), bool)
    for row, own in zip(said, captions, strict=True):
        row[[word - FIRST_WORD for word in label_of(own)[1:] if word - FIRST_WORD < words]] = True
    return said


def average_precisions(scores: np.ndarray, said: np.ndarray) -> np.ndarray:
    """For each word, of the images in the order of their `scores` [images, W]."""
    right = np.take_along_axis(said, np.argsort(-scores, 0, kind="stable"), 0)
    so_far = right.cumsum(0) / np.arange(1, len(right) + 1)[:, None]
    return (so_far * right).sum(0) / np.maximum(right.sum(0), 1)


def thresholds(scores: np.ndarray, said: np.ndarray) -> np.ndarray:
    """From held-out images, the log-probability at which each word counts as detected, [W].

    It is one value, below which further detections would have a precision under τ. Words such as
    "a" and "of", which the picture says little about, are never detected.
    """
    visual = average_precisions(scores, said) >= LEAST_LIFT * said.mean(0)
    pooled = scores[:, visual].ravel()
    order = np.argsort(-pooled, kind="stable")
    taken = np.append(0, np.cumsum(said[:, visual].ravel()[order] - PRECISION)).argmax()
    return np.where(visual, np.append(0, pooled[order])[taken], np.inf).astype(np.float32)
