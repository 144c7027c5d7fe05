"""Rewrites a transformer's dense layers so that oneDNN runs each as one kernel.

TensorFlow fuses a product, its bias and a GELU only if they are of matrices, and written just so.
Keras writes them otherwise, and its exact GELU alone takes a third of the time in bfloat16.
"""

import math
from functools import partial
from typing import Any

import keras
import tensorflow as tf

# Attention's projections, by how many axes they sum over.
_SUMMED_AXES = {"abc,cde->abde": 1, "abcd,cde->abe": 2}


def fuse_dense_layers(model: keras.Model) -> None:
    """The weights stay as they are, and the outputs but for rounding."""
    for layer in model._flatten_layers():
        summed = 1 if type(layer) is keras.layers.Dense else None
        if type(layer) is keras.layers.EinsumDense:
            summed = _SUMMED_AXES.get(layer.equation)
        if summed and layer.built and layer.bias is not None and not layer.quantization_mode:
            layer.call = partial(_dense, layer, summed)


def _dense(layer: Any, summed: int, inputs: tf.Tensor, training: bool | None = None) -> tf.Tensor:
    taken, given = layer.kernel.shape[:summed], layer.kernel.shape[summed:]
    kernel = tf.reshape(layer.kernel, [math.prod(taken), -1])
    rows = tf.reshape(inputs, [-1, math.prod(taken)]) @ kernel
    rows = tf.nn.bias_add(rows, tf.reshape(layer.bias, [-1]))
    rows = _gelu(rows) if layer.activation is keras.activations.gelu else layer.activation(rows)
    outputs = tf.reshape(rows, tf.concat([tf.shape(inputs)[:-summed], given], 0))
    return tf.ensure_shape(outputs, [*inputs.shape[:-summed], *given])


def _gelu(rows: tf.Tensor) -> tf.Tensor:
    return 0.5 * rows * (1.0 + tf.math.erf(rows * 0.5**0.5))
