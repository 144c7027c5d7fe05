"""Evaluates any system."""

from lyn_tf.config.config import Config
from lyn_tf.metrics import CAPTION_METRICS, RECALLS, TAG_METRICS

METRICS = (*CAPTION_METRICS, *RECALLS, *TAG_METRICS, "nll", "kl")
ON_REQUEST = ("spice", "oracle_spice", "pmi_recall_at_100")  # too slow to compute unasked


def metrics_of(config: Config) -> tuple[str, ...]:
    """The keys of `metrics.json`. Only the toy problem has a true posterior, for `kl`."""
    if config.task != "tags":
        return (*CAPTION_METRICS, *RECALLS, "nll")
    return (*TAG_METRICS, "nll", *(["kl"] if config.data == "toy" else []))
