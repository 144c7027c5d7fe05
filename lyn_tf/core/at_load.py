"""Lets an export compute what depends on its weights alone once, as it is loaded.

Such a value then costs neither time in each request nor room in the export's files.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from typing import Any

import tensorflow as tf


class Initializer(tf.saved_model.experimental.TrackableResource):
    """Save `variables` beside it. They are empty until a loader has restored the weights."""

    def __init__(self) -> None:
        super().__init__()
        self._known: dict[Any, tuple[tf.Variable, tf.TensorShape, Callable[[], tf.Tensor]]] = {}

    @property
    def variables(self) -> list[tf.Variable]:
        return [variable for variable, _, _ in self._known.values()]

    def read(self, compute: Callable[..., tf.Tensor], *arguments: Any) -> tf.Tensor:
        if (key := (compute, *map(id, arguments))) not in self._known:
            with tf.init_scope():
                bound = partial(compute, *arguments)
                like = tf.function(bound, autograph=False).get_concrete_function().outputs[0]
                empty = tf.Variable(tf.zeros([0], like.dtype), False, shape=tf.TensorShape(None))
            self._known[key] = empty, like.shape, bound
        variable, shape, _ = self._known[key]
        return tf.ensure_shape(variable.value(), shape)

    def _create_resource(self) -> tf.Tensor:
        return tf.raw_ops.VarHandleOp(dtype=tf.bool, shape=[])  # never used, but it must have one

    def _initialize(self) -> None:
        for variable, _, compute in self._known.values():
            variable.assign(compute(), read_value=False)


_initializer = ContextVar[Initializer | None]("initializer", default=None)


def at_load(compute: Callable[..., tf.Tensor], *arguments: Any) -> tf.Tensor:
    """Gives `compute(*arguments)`, which may read only variables that never change in an export."""
    initializer = _initializer.get()
    return compute(*arguments) if initializer is None else initializer.read(compute, *arguments)


def is_exporting() -> bool:
    return _initializer.get() is not None


@contextmanager
def exporting() -> Iterator[Initializer]:
    """What is traced meanwhile works only in a SavedModel that holds the initializer."""
    token = _initializer.set(initializer := Initializer())
    try:
        yield initializer
    finally:
        _initializer.reset(token)
