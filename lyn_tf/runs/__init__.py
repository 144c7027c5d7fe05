"""The run folder: its files and their versions."""

from lyn_tf.runs.folder import EVALUATION_VERSION, Description, KnownCollection, Run, Splits

__all__ = ["EVALUATION_VERSION", "Description", "KnownCollection", "Run", "Splits"]
