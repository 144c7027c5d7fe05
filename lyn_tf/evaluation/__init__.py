"""Scores any method: the metrics, comparisons and their report, and human rating."""

from lyn_tf.data.tasks import JUDGED, TASKS
from lyn_tf.runs.config import Config

METRICS = (*dict.fromkeys(key for task in TASKS.values() for key in task.metrics), "kl")
ON_REQUEST = ("spice", "oracle_spice", "pmi_recall_at_100", *JUDGED)  # slow, or need a download


def metrics_of(config: Config) -> tuple[str, ...]:
    """The keys of `metrics.json`. Only the toy problem has a true posterior, for `kl`."""
    return (*config.task_entry.metrics, *(["kl"] if config.data == "toy" else []))


def usual_metrics(config: Config) -> list[str]:
    return [key for key in metrics_of(config) if key not in ON_REQUEST]
