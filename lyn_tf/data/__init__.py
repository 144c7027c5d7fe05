"""Data sets in the formats that people have, their splits and their text. `sources.read` reads."""

from lyn_tf.data.records import SPLITS, Dataset, Example, Skipped

__all__ = ["SPLITS", "Dataset", "Example", "Skipped"]
