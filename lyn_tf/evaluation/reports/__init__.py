"""Comparisons of systems: their tables, their plots and the HTML report."""
