"""Makes a tower, or a part of one, ready to run at a precision."""

from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

from lyn_tf.pretrained.keys import INT8
from lyn_tf.pretrained.quantizing import Arrays, Int8Network, is_kernel, quantized
from lyn_tf.pretrained.siglip import ImageTower, TextModel

AnyTower = ImageTower | TextModel
Ready = tuple[Callable[[tf.Tensor], tf.Tensor], list[tf.Variable]]  # and all that it reads


def image_network(
    tower: ImageTower,
    precision: str,
    start: int | None = None,
    stop: int | None = None,
    changed: Arrays | None = None,
) -> Ready:
    """`changed` takes the place of some published weights."""
    size, cut = tower.config["image_size"], (start, stop)
    shape = (1, *((size, size, 3) if start is None else tower.tokens_shape))
    return network(tower, lambda: tower.arrays(*cut) | (changed or {}), precision, shape, *cut)


def network(
    tower: AnyTower, read: Callable[[], Arrays], precision: str, shape: tuple[int, ...], *cut: Any
) -> Ready:
    """`shape` is that of the inputs that 8-bit products take at once. `cut` goes to the tower."""
    if precision == INT8:
        return Int8Network(
            lambda weights, x: tower(tower.layers(weights), x, *cut), read, shape
        ), []
    values: dict[str, np.ndarray | tf.Tensor] = {}
    for name, array in read().items():
        if not is_kernel(name, array):
            values[name] = array
        elif tower.is_rounded:
            values |= quantized(name, array)
        else:
            values[name] = tf.cast(array, precision)
    variables = {name: tf.Variable(value, trainable=False) for name, value in values.items()}
    layers = tower.layers(variables, precision)
    return lambda inputs: tower(layers, inputs, *cut), list(variables.values())
