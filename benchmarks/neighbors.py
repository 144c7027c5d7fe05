"""The rows of the neighbor search."""

from argparse import Namespace
from pathlib import Path

import numpy as np
import tensorflow as tf
from tensorboard.backend.event_processing.plugin_event_accumulator import EventAccumulator

from benchmarks.inputs import given_run
from benchmarks.timing import Row, compared, interleaved, spread
from lyn_tf.transfer.index import find_neighbors, search_exact


def neighbors(options: Namespace, scratch: Path) -> list[Row]:
    count, rng = 500_000, np.random.default_rng(0)
    vectors = rng.standard_normal((count, 256), np.float32)
    vectors += rng.standard_normal((2000, 256), np.float32)[rng.integers(2000, size=count)]
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    sample, results = rng.choice(count, 2048, replace=False), {}
    sides = [
        lambda: results.update(ours=find_neighbors(vectors, 4)[sample]),
        lambda: results.update(exact=search_exact(vectors, 5, vectors[sample])[:, 1:]),
    ]
    cells = compared(*interleaved(sides, min(3, options.repeats)), " s", (1, count / len(sample)))
    found = (results["exact"][:, :, None] == results["ours"][:, None]).any(-1).mean()
    return [["All neighbors, 500,000 × 256", "exact search", *cells, f"recall {found:.3f}"]]


def waiting(options: Namespace, scratch: Path) -> list[Row]:
    events = EventAccumulator(str(given_run(options).tensorboard), {"tensors": 0})
    events.Reload()
    shares = [100 * tf.make_ndarray(e.tensor_proto) for e in events.Tensors("speed/waiting_share")]
    return [["Waiting for input or a rebuild", "", spread(shares, "%"), "", "", "of an epoch"]]


ROWS = (
    neighbors,
    waiting,
)
