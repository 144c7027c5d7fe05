"""Comparisons of systems: their tables, their plots and the HTML report."""

from lyn_tf.evaluation.reports.writing import compare_runs

__all__ = ["compare_runs"]
