"""What the rows take from the command line. A row whose input is missing is skipped."""

import os
from argparse import Namespace

from benchmarks.timing import Skip
from lyn_tf.datasets import Example, read
from lyn_tf.runs import Run


def flickr8k(options: Namespace, split: str) -> list[Example]:
    if not (options.data / "flickr8k").is_dir():
        raise Skip("give --data")
    return read(options.data / "flickr8k").split(split)


def given_run(options: Namespace) -> Run:
    if not Run(options.run).exists():
        raise Skip("give --run")
    return Run(options.run)


def released(options: Namespace) -> dict[str, str]:
    """The environment in which `python -P -m lyn_tf` is the released version."""
    if options.released is None:
        raise Skip("give --released")
    return os.environ | {"PYTHONPATH": str(options.released.resolve())}
