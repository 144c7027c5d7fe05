"""Evaluates any system."""

from lyn_tf.metrics import CAPTION_METRICS

METRICS = (*CAPTION_METRICS, "recall_at_100", "nll")
