"""The run folder: its files and their versions."""

from lyn_tf.runs.folder import Description, Run

__all__ = ["Description", "Run"]
