"""Errors, progress, files, settings, the runtime, workers and the web server."""
