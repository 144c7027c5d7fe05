"""Scores of captions against references. The figures are pycocoevalcap's."""

from lyn_tf.metrics.captions import CAPTION_METRICS, LIST_LENGTH, Scores, score_captions

__all__ = ["CAPTION_METRICS", "LIST_LENGTH", "Scores", "score_captions"]
