"""The requests that TF Serving replays as it loads a version, so that no client waits for it."""

import io
from collections.abc import Mapping
from typing import Any

import numpy as np
import tensorflow as tf
from PIL import Image
from tensorflow_serving.apis.prediction_log_pb2 import PredictionLog


def write_warm_up(path: str, signatures: Mapping[str, Any], rows: int, width: int) -> None:
    """One request a signature. `rows` is the number of rows in an image's features."""
    with tf.io.TFRecordWriter(path) as writer:
        for name, function in signatures.items():
            log = PredictionLog()
            request = log.predict_log.request
            request.model_spec.signature_name = name
            for spec in function.structured_input_signature[0]:
                values = tf.make_tensor_proto(sample(spec.name, rows, width))
                request.inputs[spec.name].CopyFrom(values)
            writer.write(log.SerializeToString())


def sample(name: str, rows: int, width: int) -> np.ndarray:
    """A batch of one, for the input of that name."""
    if name == "features":
        return np.ones((1, rows, width), np.float32)
    photograph = io.BytesIO()
    Image.linear_gradient("L").convert("RGB").save(photograph, "JPEG")
    return np.array([photograph.getvalue() if name == "image" else b"a picture"], object)
