"""Weights in 8 bits, and products in 8 bits by TensorFlow Lite's XNNPACK kernels."""

import os
import warnings
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from queue import Queue
from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow.lite.python import schema_py_generated as schema
from tensorflow.lite.tools import flatbuffer_utils

from lyn_tf.core.runtime import quiet_stderr

_MOST_WORKERS = 8  # each holds a copy of the kernels
Arrays = dict[str, np.ndarray]
Network = Callable[[Mapping[str, Any], tf.Tensor], tf.Tensor]  # of weights and inputs


def is_kernel(name: str, array: np.ndarray) -> bool:
    return array.ndim == 2 and "position" not in name


def quantize_kernel(kernel: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Integers from -127 to 127, and the scale of each row."""
    scale = np.maximum(np.maximum(kernel.max(1), -kernel.min(1)), 1e-20) / np.float32(127)
    return np.rint(kernel / scale[:, None]).astype(np.int8), scale


def quantized(name: str, kernel: np.ndarray) -> Arrays:
    """The kernel `NAME.weight` in 8 bits, with its `NAME.scale`, as `Layers` takes them."""
    names = name, name.removesuffix("weight") + "scale"
    return dict(zip(names, quantize_kernel(kernel), strict=True))


class Int8Network:
    """Runs a network with 8-bit products. Each row of a product's input gets a scale of its own.

    `shape` is that of the inputs that it takes at once. `weights` is called when they are needed.
    Cores work on separate inputs: those that share one spin while they wait for each other, which
    on a busy machine takes most of the time.
    """

    def __init__(
        self, network: Network, weights: Callable[[], Arrays], shape: tuple[int, ...]
    ) -> None:
        self._network, self._weights, self._shape = network, weights, shape
        self._workers = min(os.cpu_count() or 1, _MOST_WORKERS)

    def __call__(self, inputs: tf.Tensor) -> tf.Tensor:
        """Takes a batch of any size, also inside a `tf.function`."""
        with tf.init_scope():
            shape = self._idle.queue[0].get_output_details()[0]["shape"]
        outputs = tf.numpy_function(self._run, [inputs], tf.float32)
        return tf.ensure_shape(outputs, [None, *shape[1:]])

    def _run(self, inputs: np.ndarray) -> np.ndarray:
        parts = np.split(inputs, range(self._shape[0], len(inputs), self._shape[0]))
        with ThreadPoolExecutor(self._workers) as pool:
            return np.concatenate(list(pool.map(self._run_part, parts)))

    def _run_part(self, inputs: np.ndarray) -> np.ndarray:
        interpreter = self._idle.get()
        try:
            (taken,), (given,) = interpreter.get_input_details(), interpreter.get_output_details()
            interpreter.set_tensor(taken["index"], np.resize(inputs, self._shape))
            interpreter.invoke()
            return interpreter.get_tensor(given["index"])[: len(inputs)]
        finally:
            self._idle.put(interpreter)

    @cached_property
    def _idle(self) -> Queue[Any]:
        idle = Queue[Any]()
        with quiet_stderr(), warnings.catch_warnings(action="ignore"):  # of its move to LiteRT
            model = _converted(self._network, self._weights(), self._shape)
            for _ in range(self._workers):
                interpreter = tf.lite.Interpreter(model_content=model, num_threads=1)
                interpreter.allocate_tensors()
                idle.put(interpreter)
        return idle


def _converted(network: Network, weights: Arrays, shape: tuple[int, ...]) -> bytes:
    """The kernels are converted as inputs, and put in afterwards.

    Given them as constants, the converter takes ten times as long, and 7 GB for SigLIP. The norms'
    weights go the same way, or it would fold them into products that XNNPACK does not take.
    """
    late = {name: a for name, a in weights.items() if is_kernel(name, a) or "norm" in name}

    @tf.function(autograph=False)
    def run(inputs: tf.Tensor, *given: tf.Tensor) -> tf.Tensor:
        return network(weights | dict(zip(late, given, strict=True)), inputs)

    specs = (tf.TensorSpec(array.shape) for array in late.values())
    graph = run.get_concrete_function(tf.TensorSpec(shape), *specs)
    plain = tf.lite.TFLiteConverter.from_concrete_functions([graph]).convert()
    model = flatbuffer_utils.convert_bytearray_to_object(plain)
    (graph,) = model.subgraphs
    for place, (name, array) in zip(graph.inputs[1:], late.items(), strict=True):
        tensor, buffer = graph.tensors[place], schema.BufferT()
        if is_kernel(name, array):
            tensor.type = schema.TensorType.INT8
            tensor.quantization = schema.QuantizationParametersT()
            array, tensor.quantization.scale = quantize_kernel(array)
            tensor.quantization.zeroPoint = np.zeros(len(array), np.int64)
        tensor.buffer, buffer.data = len(model.buffers), array.ravel().view(np.uint8)
        model.buffers.append(buffer)
    graph.inputs = graph.inputs[:1]
    return flatbuffer_utils.convert_object_to_bytearray(model)
