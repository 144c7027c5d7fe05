"""What the rows take from the command line. A row whose input is missing is skipped."""

import os
from argparse import Namespace

import numpy as np

from benchmarks.timing import Skip
from lyn_tf.data import Example
from lyn_tf.data.sources import read
from lyn_tf.runs import Run


def flickr8k(options: Namespace, split: str) -> list[Example]:
    if not (options.data / "flickr8k").is_dir():
        raise Skip("give --data")
    return read(options.data / "flickr8k").split(split)


def given_run(options: Namespace) -> Run:
    if not Run(options.run).exists():
        raise Skip("give --run")
    return Run(options.run)


def precisions(options: Namespace) -> dict[str, list[str]]:
    """Ours, each with the flags that hold pytorch_side.py to float32 where we are held to it."""
    return {options.compute.precision: []} | {"float32": ["--float32"]}


def stacked_labels(batches: list[dict[str, np.ndarray]]) -> dict[str, np.ndarray]:
    """The batches' `labels` and `mask` for pytorch_side.py, each padded into one array."""
    longest = max(batch["labels"].shape[2] for batch in batches)

    def padded(part: np.ndarray) -> np.ndarray:
        return np.pad(part, [[0, 0], [0, 0], [0, longest - part.shape[2]]])

    names = {"labels": "labels", "mask": "label_mask"}
    return {
        key: np.stack([padded(batch[name]) for batch in batches]) for key, name in names.items()
    }


def released(options: Namespace) -> dict[str, str]:
    """The environment in which `python -P -m lyn_tf` is the released version."""
    if options.released is None:
        raise Skip("give --released")
    return os.environ | {"PYTHONPATH": str(options.released.resolve())}
