import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from grpc import StatusCode

from lyn_tf.serving.server.batching import Batcher
from lyn_tf.serving.server.limits import BATCH_ROWS, MOST_ROWS, WORKERS
from lyn_tf.serving.server.refusal import Refusal


class Busy:
    """A batcher whose workers are all held, so that what is sent now waits in its queue."""

    def __init__(self, threads):
        self.batcher, self.batches, self._threads = Batcher(), [], threads
        self.free, held = threading.Event(), threading.Semaphore(0)

        def hold(inputs):
            held.release()
            self.free.wait()
            return inputs

        for _ in range(WORKERS):
            threads.submit(self.batcher.run, hold, {"x": np.zeros(1)})
            held.acquire()

    def double(self, inputs):
        self.batches.append(inputs["x"].tolist())
        if (inputs["x"] < 0).any():
            raise ValueError("negative")
        return {"y": 2 * inputs["x"]}

    def send(self, values, *more):
        """Returns once the request is in the queue."""
        wanted = len(self.batcher._waiting) + len(values)
        answer = self._threads.submit(self.batcher.run, self.double, {"x": np.array(values)}, *more)
        while len(self.batcher._waiting) < wanted and not answer.done():
            time.sleep(0.001)
        return answer


@pytest.fixture
def busy():
    with ThreadPoolExecutor(16) as threads:
        yield (held := Busy(threads))
        held.free.set()
        held.batcher.close()


def test_requests_of_one_shape_are_joined_and_split_and_each_gets_its_own_rows(busy):
    requests = [[1], [[2, 3]], list(range(4, 4 + BATCH_ROWS)), [[30, 31]], [40]]
    answers = list(map(busy.send, requests))
    busy.free.set()
    for request, answer in zip(requests, answers, strict=True):
        np.testing.assert_array_equal(answer.result()["y"], 2 * np.array(request))
    first, rest = [1, *range(4, 3 + BATCH_ROWS)], [3 + BATCH_ROWS, 40]
    assert sorted(busy.batches, key=str) == sorted([first, rest, [[2, 3], [30, 31]]], key=str)


def test_a_full_queue_refuses_while_the_workers_are_still_busy(busy):
    waiting = busy.send(range(MOST_ROWS - 1))
    assert busy.send([1, 2]).exception().code == StatusCode.UNAVAILABLE
    last = busy.send([3])
    busy.free.set()
    assert len(waiting.result()["y"]) == MOST_ROWS - 1 and last.result()["y"] == [6]


def test_a_row_that_fails_or_is_not_wanted_costs_the_others_nothing(busy):
    sound, wrong, left = busy.send([1, 2]), busy.send([-1]), busy.send([7], lambda: False)
    busy.free.set()
    assert list(sound.result()["y"]) == [2, 4] and str(wrong.exception()) == "negative"
    assert left.exception().code == StatusCode.CANCELLED
    assert busy.batches == [[1, 2, -1], [1], [2], [-1]]


def test_closing_refuses_what_waits_and_what_comes_later(busy):
    waiting, closing = busy.send([1]), threading.Thread(target=busy.batcher.close)
    closing.start()
    assert "stopping" in str(waiting.exception())
    with pytest.raises(Refusal, match="stopping"):
        busy.batcher.run(busy.double, {"x": np.ones(1)})
