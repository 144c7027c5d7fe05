"""Scores of captions and tags against references. The captions' figures are pycocoevalcap's."""

from lyn_tf.metrics.captions import CAPTION_METRICS, LIST_LENGTH, Scores, score_captions
from lyn_tf.metrics.tags import TAG_METRICS, score_tags

__all__ = [
    "CAPTION_METRICS",
    "LIST_LENGTH",
    "TAG_METRICS",
    "Scores",
    "score_captions",
    "score_tags",
]
