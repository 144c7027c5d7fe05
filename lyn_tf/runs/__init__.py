"""A run: its settings and their resolver, its folder, the data that it reads, and migrations."""

from lyn_tf.runs.folder import Run
from lyn_tf.runs.records import EVALUATION_VERSION, Description, KnownCollection, Splits

__all__ = ["EVALUATION_VERSION", "Description", "KnownCollection", "Run", "Splits"]
