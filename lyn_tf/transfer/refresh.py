"""The Keras callback that keeps the neighbors in step with r(·)."""

import time
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cached_property
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from lyn_tf.core.cluster import Cluster
from lyn_tf.transfer.groups import NeighborGroups
from lyn_tf.transfer.index import NOBODY, find_neighbors


class NeighborRefresh(keras.callbacks.Callback):
    """Finds the neighbors anew on a schedule, from the `projection` of the model being trained.

    An epoch is cut into `rebuilds_per_epoch` spans. As a span begins, the images are embedded on
    the training device. The index is built on the host while the span trains, and its table holds
    from the first step of the next. Under Keras's `fit`, which prefetches through an epoch, keep to
    one span an epoch. Several workers share the embedding, and all take the chief's table.

    Args:
        groups: the groups whose `table` is replaced.
        rebuilds_per_epoch: how many spans an epoch has.
        index: `exact`, `scann`, or `auto` for ScaNN from 20,000 images.

    Example:
        >>> groups = NeighborGroups(np.eye(4), [[0], [0], [1], [1]], neighbors=1)
        >>> callbacks = [NeighborRefresh(groups, index="exact")]  # for the model's `fit`
    """

    def __init__(
        self, groups: NeighborGroups, *, rebuilds_per_epoch: int = 1, index: str = "auto"
    ) -> None:
        super().__init__()
        if index not in ("auto", "exact", "scann"):
            raise ValueError(f"`index` must be auto, exact or scann, not {index!r}")
        self.groups, self.index = groups, index
        cuts = np.arange(rebuilds_per_epoch + 1) * groups.steps_per_epoch // rebuilds_per_epoch
        self._cuts = np.unique(cuts)
        self._first_table: np.ndarray | None = None
        self._pending: Future[np.ndarray] | None = None
        self._pending_weights: list[np.ndarray] = []
        vectors = tf.TensorSpec([None, groups.features.width], groups.features.load(0).dtype)
        self._embed = tf.function(
            lambda vectors: self.model.projection(vectors), [vectors], autograph=False
        )
        self.waited = 0.0  # seconds for which training stood still

    def span_end(self, step: int) -> int:
        """The next step after `step` at which the table may change."""
        place = step % self.groups.steps_per_epoch
        return step - place + int(self._cuts[self._cuts > place][0])

    def on_train_begin(self, logs: dict[str, Any] | None = None) -> None:
        if self._first_table is None and self.groups.neighbors:
            self._start_rebuild()
            self._first_table = self._finish_rebuild()

    def on_epoch_begin(self, epoch: int, logs: dict[str, Any] | None = None) -> None:
        self.groups.epoch = epoch

    def on_train_batch_begin(self, batch: int, logs: dict[str, Any] | None = None) -> None:
        learns = self.groups.neighbors and self.model.objective.refine
        if learns and batch in self._cuts and (batch or self.groups.epoch):
            started = time.perf_counter()
            self._start_rebuild()
            self.waited += time.perf_counter() - started

    def on_train_batch_end(self, batch: int, logs: dict[str, Any] | None = None) -> None:
        if not self._pending_weights or batch + 1 not in self._cuts:
            return
        started = time.perf_counter()
        before = self.groups.table
        self._finish_rebuild()
        self.waited += time.perf_counter() - started
        if logs is not None:
            logs["replaced"] = replaced_share(before, self.groups.table)

    def on_epoch_end(self, epoch: int, logs: dict[str, Any] | None = None) -> None:
        if logs is not None and self._first_table is not None:
            logs["replaced_since_start"] = replaced_share(self._first_table, self.groups.table)

    def embed(self) -> np.ndarray:
        """r(·) of every training image, on the chief. Other workers get no rows."""
        features, cluster = self.groups.features, self._cluster
        embedded = np.empty((len(features) * cluster.is_chief, features.width), np.float32)
        for chunk in features.chunks(2048 * cluster.count):
            share = np.array_split(chunk, cluster.count)[cluster.index]
            source = self.groups.resident or features
            rows = self._embed(source.vectors(share)).numpy() if len(share) else embedded[:0]
            parts = [part["rows"] for part in cluster.gather({"rows": rows})]
            if cluster.is_chief:
                embedded[chunk.start : chunk.stop] = np.concatenate(parts)
        return embedded

    def state(self) -> dict[str, np.ndarray]:
        """For a checkpoint. A pending rebuild is saved as the weights that it started from."""
        if self._first_table is None:
            return {}
        pending = {f"pending_{place}": value for place, value in enumerate(self._pending_weights)}
        return {"table": self.groups.table, "first_table": self._first_table, **pending}

    def restore(self, state: dict[str, np.ndarray]) -> None:
        if not state:
            return
        self.groups.table, self._first_table = state["table"], state["first_table"]
        if "pending_0" in state:
            projection = self.model.projection
            current = projection.get_weights()
            projection.set_weights([state[f"pending_{place}"] for place in range(len(current))])
            self._start_rebuild()
            projection.set_weights(current)

    @cached_property
    def _cluster(self) -> Cluster:
        return Cluster(self.model.distribute_strategy)

    def _start_rebuild(self) -> None:
        self._pending_weights = self.model.projection.get_weights()
        embedded, groups = self.embed(), self.groups
        if self._cluster.is_chief:
            host = ThreadPoolExecutor(1)
            self._pending = host.submit(
                find_neighbors, embedded, groups.neighbors, self.index, groups.features.contents
            )
            host.shutdown(wait=False)

    def _finish_rebuild(self) -> np.ndarray:
        found = {"table": self._pending.result()} if self._pending else {}
        self.groups.table = self._cluster.gather(found)[0]["table"]
        self._pending, self._pending_weights = None, []
        return self.groups.table


def replaced_share(before: np.ndarray, after: np.ndarray) -> float:
    """The share of the neighbors in `before` that are none in `after`, whatever their order."""
    gone = [((column[:, None] != after).all(1) & (column != NOBODY)).sum() for column in before.T]
    return float(sum(gone) / max(1, (before != NOBODY).sum()))
