"""The processes and devices that train together, and what they tell each other."""

import io
import json
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import numpy as np

from lyn_tf.core.console import say
from lyn_tf.core.errors import LynError
from lyn_tf.core.runtime import import_tensorflow, quiet_stderr

Arrays = dict[str, np.ndarray]


def place_in_cluster() -> tuple[int, int]:
    """This process's number and the count of processes, from TF_CONFIG. Number 0 is the chief."""
    text = os.environ.get("TF_CONFIG", "").strip()
    try:
        if not (described := json.loads(text or "{}")):
            return 0, 1
        jobs, task = described["cluster"], described["task"]
        if jobs.keys() <= {"chief", "worker"} and all(type(job) is list for job in jobs.values()):
            tasks = [(job, n) for job in ("chief", "worker") for n in range(len(jobs.get(job, ())))]
            return tasks.index((task["type"], task["index"])), len(tasks)
    except (ValueError, KeyError, TypeError, AttributeError):
        pass
    raise LynError(
        'TF_CONFIG does not name this worker in a cluster: unset it, or write {"cluster": '
        '{"worker": ["HOST:PORT", "HOST:PORT"]}, "task": {"type": "worker", "index": 0}}'
    )


class Cluster:
    """A tf.distribute strategy's workers. All must make the same calls in the same order."""

    def __init__(self, strategy: Any = None) -> None:
        self._tf = tf = import_tensorflow()
        self.strategy = strategy or tf.distribute.get_strategy()
        several = isinstance(self.strategy, tf.distribute.MultiWorkerMirroredStrategy)
        self.index, self.count = place_in_cluster() if several else (0, 1)
        self.is_chief = self.index == 0
        self._gather = tf.function(self._gather_bytes, [tf.TensorSpec([None], tf.int32)])

    def gather(self, arrays: Arrays) -> list[Arrays]:
        """Every worker's `arrays`, in the workers' order."""
        if self.count == 1:
            return [arrays]
        buffer = io.BytesIO()
        np.savez(buffer, allow_pickle=False, **arrays)
        size = buffer.tell()
        words = np.frombuffer(size.to_bytes(8) + buffer.getvalue() + bytes(-size % 4), np.int32)
        received, parts = io.BytesIO(self._gather(words).numpy().tobytes()), []
        for _ in range(self.count):
            size = int.from_bytes(received.read(8))
            part = received.read(size + -size % 4)[:size]
            parts.append(dict(np.load(io.BytesIO(part), allow_pickle=False)))
        return parts

    def from_chief(self, make: Callable[[], Arrays]) -> Arrays:
        """What `make` gives on the chief. No other worker calls it."""
        return self.gather(make() if self.is_chief else {})[0]

    def values(self, value: Any) -> list[Any]:
        """Every worker's `value`, which is anything that JSON holds."""
        if self.count == 1:
            return [value]
        parts = self.gather({"json": np.frombuffer(json.dumps(value).encode(), np.uint8)})
        return [json.loads(part["json"].tobytes()) for part in parts]

    def wait(self) -> None:
        self.values(None)

    @contextmanager
    def watched(self) -> Iterator[None]:
        """Turns the loss of a worker into an error that says what to do."""
        errors = self._tf.errors
        lost = (errors.UnavailableError, errors.AbortedError, errors.CancelledError)
        try:
            yield
        except (*lost, errors.DeadlineExceededError, errors.InternalError) as error:
            if self.count == 1:
                raise
            cause = (error.message.strip() or type(error).__name__).splitlines()[0][:160]
            raise LynError(
                f"another worker has stopped or cannot be reached, or a device failed ({cause}): "
                "run the same command again on all of them, and they go on from the last checkpoint"
            ) from error

    def _gather_bytes(self, words: Any) -> Any:
        """A worker's first replica speaks for it."""
        each = self.strategy.num_replicas_in_sync // self.count
        spoken = self.strategy.experimental_distribute_values_from_function(
            lambda context: words[:0] if context.replica_id_in_sync_group % each else words
        )
        return self.strategy.gather(spoken, axis=0)


@cache
def join() -> Cluster:
    """All the workers of TF_CONFIG, or else all GPUs here. It must come before any computation."""
    tf = import_tensorflow()
    index, count = place_in_cluster()
    if count == 1:
        several = len(tf.config.list_logical_devices("GPU")) > 1
        return Cluster(tf.distribute.MirroredStrategy() if several else None)
    say(f"Worker {index} of {count} is waiting for the others.")
    try:
        with quiet_stderr():
            return Cluster(tf.distribute.MultiWorkerMirroredStrategy())
    except (RuntimeError, ValueError, tf.errors.OpError) as error:
        cause = str(error).strip().splitlines()[0][:160]
        raise LynError(
            f"cannot join the workers of TF_CONFIG ({cause}): check their addresses, that the "
            "port is free, and that TensorFlow has computed nothing in this process yet"
        ) from error
