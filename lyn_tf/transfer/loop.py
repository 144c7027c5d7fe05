"""The training loop: steps, validation, early stopping, checkpoints and resuming.

It is our own because Keras's `fit` can neither resume inside an epoch nor run on several workers.
"""

import dataclasses
import math
import signal
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from lyn_tf.core.cluster import Cluster
from lyn_tf.core.console import progress, say
from lyn_tf.core.errors import LynError
from lyn_tf.runs import Run
from lyn_tf.runs.weights import Arrays, Variables, arrays_of, assign, by_path, prefixed, under
from lyn_tf.transfer.learner import Learner
from lyn_tf.transfer.refresh import NeighborRefresh

LOG_STEPS = 20  # the logged terms are means over this many steps
CHECKPOINT_SECONDS = 600  # besides one at the end of each epoch


@dataclass
class Progress:
    """How far training has come. Checkpoints hold it under `standing`."""

    step: int = 0
    epochs: int = 0  # trained and validated
    best_epoch: int = 0
    best_score: float = math.nan


def is_better(goal: str, score: float, best: float) -> bool:
    return math.isnan(best) or (score < best if goal == "nll" else score > best)


class Loop:
    """Trains `model`, and keeps in `averaged` a running average of the weights of `model.model`.

    `validate` scores `averaged`. The epoch that is kept is the best by the score named `goal`, or
    without one the last. Batch logs that end a logging window carry the loss terms, the rates and
    the speed as floats, with `step`.

    Of several workers, the chief alone validates, saves and calls `callbacks`.
    """

    def __init__(
        self,
        run: Run,
        model: Learner,
        averaged: keras.Layer,
        refresh: NeighborRefresh,
        validate: Callable[[], dict[str, float]],
        goal: str | None,
        callbacks: Sequence[keras.callbacks.Callback] = (),
    ) -> None:
        self.run, self.config, self.model, self.averaged = run, run.config, model, averaged
        self.refresh, self.groups, self.validate = refresh, refresh.groups, validate
        self.goal, self.progress = goal, Progress()
        self.epochs, self.tells_epochs = run.config.epochs, True
        self._cluster = Cluster(model.distribute_strategy)
        callbacks = [refresh, *callbacks] if self._cluster.is_chief else [refresh]
        self.callbacks = keras.callbacks.CallbackList(callbacks, model=model)
        self._strategy = self._cluster.strategy
        self._span = range(0)
        self._batches = self._strategy.distribute_datasets_from_function(self._dataset)
        self.step = tf.function(self._step, input_signature=[self._batches.element_spec])
        self._saved_at = time.monotonic()
        self._stop_asked = False

    def fit(self) -> None:
        self._restore()
        state = self.progress
        if self._finished():
            self._tell(f"Training is complete, after {state.epochs} epochs.")
            return
        if state.step:
            say(f"Resuming from step {state.step:,}, in epoch {state.epochs + 1}.")
        self.callbacks.on_train_begin({"step": state.step})
        try:
            with self._stopping_politely():
                while not self._finished():
                    self._epoch()
        finally:
            self.callbacks.on_train_end()
        if state.epochs < self.epochs:
            self._tell(
                f"Stopping early: validation {self.goal} was best in epoch {state.best_epoch}."
            )

    def _tell(self, message: str) -> None:
        if self.tells_epochs:
            say(message)

    def _finished(self) -> bool:
        stale = self.progress.epochs - self.progress.best_epoch
        return self.progress.epochs >= self.epochs or stale >= self.config.patience

    def _epoch(self) -> None:
        state, epoch, started = self.progress, self.progress.epochs, time.perf_counter()
        self.callbacks.on_epoch_begin(epoch)
        title = f"Epoch {epoch + 1} of {self.epochs}"
        self.refresh.waited = 0.0
        waited = self._train_epoch(title) + self.refresh.waited
        trained = time.perf_counter() - started

        scores = self._cluster.values(self.validate() if self._cluster.is_chief else None)[0]
        self._check_finite(*scores.values())
        state.epochs += 1
        if not self.goal or is_better(self.goal, scores[self.goal], state.best_score):
            state.best_score = scores[self.goal or "nll"]
            state.best_epoch = state.epochs
            # Before the checkpoint that counts it: a crash in between only repeats the epoch.
            self.run.save_best(self._arrays("averaged", "projection") | self._shared_arrays())
        logs = {"step": state.step, "waiting_share": waited / trained, "seconds": trained}
        self.callbacks.on_epoch_end(epoch, logs | {f"val_{k}": v for k, v in scores.items()})
        self._save_if(True)

        seconds = time.perf_counter() - started
        left = seconds * (self.epochs - state.epochs) / 60
        self._tell(
            f"{title}: validation "
            + ", ".join(f"{name} {value:.3f}" for name, value in scores.items())
            + f"; {seconds:.0f} s"
            + ("" if self._finished() or epoch == 0 else f", at most {math.ceil(left)} min left")
        )

    def _train_epoch(self, title: str) -> float:
        """Runs the epoch's remaining steps. Returns the seconds spent waiting for input."""
        state, steps = self.progress, self.groups.steps_per_epoch
        first = state.epochs * steps
        waited, window_step, window_time = 0.0, state.step, time.perf_counter()
        with progress(title, steps, state.step - first) as advance:
            while state.step < first + steps:
                self._span = range(state.step, self.refresh.span_end(state.step))
                asked = time.perf_counter()
                for batch in self._batches:
                    waited += time.perf_counter() - asked
                    place = state.step - first
                    self.callbacks.on_train_batch_begin(place)
                    self.step(batch)
                    state.step += 1
                    logs: dict[str, Any] = {"step": state.step}
                    if state.step % LOG_STEPS == 0 or place + 1 == steps:
                        images = (state.step - window_step) * self.groups.batch_size
                        logs |= self._window(images / (time.perf_counter() - window_time))
                        window_step, window_time = state.step, time.perf_counter()
                    self.callbacks.on_train_batch_end(place, logs)
                    advance(1)
                    self._save_if(time.monotonic() > self._saved_at + CHECKPOINT_SECONDS)
                    asked = time.perf_counter()
                waited += time.perf_counter() - asked  # for the pass to end
        return waited

    def _step(self, batch: Any) -> None:
        def replica_step(part: dict[str, tf.Tensor]) -> None:
            resident = self.groups.resident
            self.model.train_step(resident.complete(part) if resident else part)

        self._strategy.run(replica_step, args=(batch,))
        steps = tf.cast(self.model.optimizer.iterations, tf.float32)
        rate = 1 / tf.maximum(1.0, self.config.averaging * steps)
        pairs = zip(
            self.averaged.trainable_weights, self.model.model.trainable_weights, strict=True
        )
        for average, weight in pairs:
            tf.raw_ops.ResourceApplyGradientDescent(
                var=average.value.handle, alpha=rate, delta=average.value - weight.value
            )

    def _dataset(self, context: tf.distribute.InputContext) -> tf.data.Dataset:
        each = context.num_replicas_in_sync // context.num_input_pipelines
        replicas = range(context.input_pipeline_id * each, (context.input_pipeline_id + 1) * each)
        return self.groups.dataset(lambda: self._span, replicas, context.num_replicas_in_sync)

    def _window(self, images_per_second: float) -> dict[str, float]:
        logs = {name: float(mean.result()) for name, mean in self.model.means.items()}
        self.model.reset_metrics()
        self._check_finite(logs["loss"])
        return logs | self.model.rates() | {"images_per_second": images_per_second}

    def _check_finite(self, *values: float | np.ndarray) -> None:
        if not all(np.isfinite(value).all() for value in values):
            raise LynError(
                f"{self.run.path}: the loss is not finite by step {self.progress.step}, which was "
                "not saved: train into a new --out with a lower --learning-rate"
            )

    @cached_property
    def _parts(self) -> dict[str, Variables]:
        parts: dict[str, Variables] = {"averaged": by_path(self.averaged)}
        for name, layer, optimizer in self.model.trained():
            parts[name] = by_path(layer)
            if optimizer:
                parts[optimizer] = getattr(self.model, optimizer).by_path(parts[name])
        return parts

    def _arrays(self, *names: str) -> Arrays:
        arrays: Arrays = {}
        for name in names:
            arrays |= prefixed(name, arrays_of(self._parts[name]))
        self._check_finite(*arrays.values())
        return arrays

    def _shared_arrays(self) -> Arrays:
        state = {k: np.asarray(v) for k, v in dataclasses.asdict(self.progress).items()}
        return prefixed("standing", state) | prefixed("neighbors", self.refresh.state())

    def _state(self) -> Arrays:
        return self._arrays(*self._parts) | self._shared_arrays()

    def _save_if(self, due: bool) -> None:
        """Saves, too, if any worker was asked to stop. Then all of them stop."""
        stopping = any(self._cluster.values(self._stop_asked))
        if (due or stopping) and self._cluster.is_chief:
            self.run.checkpoints.save_step(self.progress.step, self._state())
            self._saved_at = time.monotonic()
        if stopping:
            self._cluster.wait()
            raise KeyboardInterrupt

    def _restore(self) -> None:
        arrays = self._cluster.from_chief(
            lambda: self.run.checkpoints.latest_step() or self._state()
        )
        for name, variables in self._parts.items():
            assign(variables, under(name, arrays))
        self.refresh.restore(under("neighbors", arrays))
        self.progress = Progress(**{k: v.item() for k, v in under("standing", arrays).items()})

    @contextmanager
    def _stopping_politely(self) -> Iterator[None]:
        """Ctrl-C or SIGTERM saves after the current step. A second one stops at once."""

        def ask(number: int, frame: Any) -> None:
            if self._stop_asked:
                raise KeyboardInterrupt
            self._stop_asked = True

        in_main = threading.current_thread() is threading.main_thread()
        numbers = (signal.SIGINT, signal.SIGTERM) if in_main else ()
        before = {number: signal.signal(number, ask) for number in numbers}
        try:
            yield
        finally:
            for number, handler in before.items():
                signal.signal(number, handler)
