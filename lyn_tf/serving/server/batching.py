"""Joins the rows of waiting requests into batches.

A free worker takes what is waiting at once. So a lone request waits for no company, and batches
grow by themselves when the workers are busy.
"""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, field

import numpy as np
from grpc import StatusCode

from lyn_tf.serving.server.limits import BATCH_ROWS, MOST_ROWS, WORKERS
from lyn_tf.serving.server.refusal import Refusal

Tensors = dict[str, np.ndarray]  # the first axis is the batch, and strings are objects
Work = Callable[[Tensors], Tensors]


@dataclass(eq=False)
class _Row:
    work: Work
    inputs: Tensors
    is_wanted: Callable[[], bool]
    outputs: Future[Tensors] = field(default_factory=Future)

    def goes_with(self, other: "_Row") -> bool:
        return self.work == other.work and all(
            values.shape == other.inputs[name].shape for name, values in self.inputs.items()
        )


class Batcher:
    def __init__(self) -> None:
        self._waiting: list[_Row] = []
        self._changed, self._is_open = threading.Condition(), True
        self._workers = [threading.Thread(target=self._work, daemon=True) for _ in range(WORKERS)]
        for worker in self._workers:
            worker.start()

    def run(
        self, work: Work, inputs: Tensors, is_wanted: Callable[[], bool] = lambda: True
    ) -> Tensors:
        """Gives `work(inputs)`, or refuses at once if the queue has no room for all their rows.

        Rows whose turn comes when `is_wanted` says no are not run.
        """
        count = len(next(iter(inputs.values())))
        rows = [_Row(work, _part(inputs, at, at + 1), is_wanted) for at in range(max(count, 1))]
        with self._changed:
            if not self._is_open:
                raise _stopping()
            if len(self._waiting) + len(rows) > MOST_ROWS:
                raise queue_is_full()
            self._waiting += rows
            self._changed.notify_all()
        return _joined([row.outputs.result() for row in rows])

    def close(self) -> None:
        """Refuses what is waiting, and finishes what is running."""
        with self._changed:
            self._is_open = False
            while self._waiting:
                self._waiting.pop().outputs.set_exception(_stopping())
            self._changed.notify_all()
        for worker in self._workers:
            worker.join()

    def _work(self) -> None:
        while self._is_open:
            _answer(self._next_batch())

    def _next_batch(self) -> list[_Row]:
        """The oldest row, and those that can be run with it."""
        with self._changed:
            self._changed.wait_for(lambda: self._waiting or not self._is_open)
            batch = [row for row in self._waiting if row.goes_with(self._waiting[0])][:BATCH_ROWS]
            self._waiting = [row for row in self._waiting if row not in batch]
        for row in batch:
            if not row.is_wanted():
                row.outputs.set_exception(Refusal("The client has left", StatusCode.CANCELLED))
        return [row for row in batch if not row.outputs.done()]


def queue_is_full() -> Refusal:
    return Refusal(
        "The batch scheduling queue to which this task was submitted is full; try again later",
        StatusCode.UNAVAILABLE,
    )


def _stopping() -> Refusal:
    return Refusal("The server is stopping", StatusCode.UNAVAILABLE)


def _answer(batch: list[_Row]) -> None:
    """If a batch fails, its rows are run alone, so that only the one at fault gets the error."""
    if not batch:
        return
    try:
        outputs = batch[0].work(_joined([row.inputs for row in batch]))
    except Exception as error:  # it is raised again in the request's own thread
        if len(batch) == 1:
            batch[0].outputs.set_exception(error)
        else:
            for row in batch:
                _answer([row])
    else:
        for at, row in enumerate(batch):
            row.outputs.set_result(_part(outputs, at, at + 1))


def _part(tensors: Tensors, start: int, stop: int) -> Tensors:
    return {name: values[start:stop] for name, values in tensors.items()}


def _joined(parts: list[Tensors]) -> Tensors:
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
