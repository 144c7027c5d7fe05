"""Scores of captions and tags against references. The captions' figures are pycocoevalcap's."""

from lyn_tf.metrics.captions import CAPTION_METRICS, LIST_LENGTH, Scores, score_captions
from lyn_tf.metrics.tags import TAG_METRICS, score_tags

RECALLS = ("recall_at_100", "pmi_recall_at_100")  # which need a model

__all__ = [
    "CAPTION_METRICS",
    "LIST_LENGTH",
    "RECALLS",
    "TAG_METRICS",
    "Scores",
    "score_captions",
    "score_tags",
]
