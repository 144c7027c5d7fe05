"""Blind human judgment of captions: the study, its local page, and its results."""
