"""Finds what is probably wrong in a collection's labels, from features alone and with no model."""
