"""Experiments: a file that spans a grid of runs, and the table and plots of their scores."""
