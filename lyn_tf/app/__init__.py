"""The Python API, the commands and pipelines, which join all the other packages.

TensorFlow is imported only once the cheap checks have passed, so that a mistake is told at once.
"""
