"""Requests for the tests of servers, and the answers that they should get."""

import numpy as np
import pytest
import tensorflow as tf
from tensorflow_serving.apis.predict_pb2 import PredictRequest
from tensorflow_serving.apis.prediction_service_pb2_grpc import PredictionServiceStub

from lyn_tf.data.scenes import scene
from lyn_tf.serving.export import plain_path

PICTURES = [scene(f"served {number}").draw() for number in range(3)]
PREDICT = "/v1/models/demo:predict"


def listed(values):
    values = np.asarray(values)
    return (
        np.char.decode(values.astype(bytes)).tolist() if values.dtype == object else values.tolist()
    )


def called_directly(export):
    """A function from a signature's name and inputs to its outputs as lists, with no server."""
    with plain_path(export) as folder:
        model = tf.saved_model.load(folder)

    def call(name="serving_default", **inputs):
        outputs = model.signatures[name](**{key: tf.constant(v) for key, v in inputs.items()})
        return {key: listed(values.numpy()) for key, values in outputs.items()}

    return call


def predict_request(name="demo", signature="", **inputs):
    tensors = {key: tf.make_tensor_proto(values) for key, values in inputs.items()}
    return PredictRequest(model_spec={"name": name, "signature_name": signature}, inputs=tensors)


def over_grpc(server, request, **options):
    with server.channel() as channel:
        return PredictionServiceStub(channel).Predict(request, timeout=120, **options)


def outputs_of(response):
    return {key: listed(tf.make_ndarray(tensor)) for key, tensor in response.outputs.items()}


def columns_of(response):
    """The rows of a REST answer, by column."""
    rows = response.json()["predictions"]
    return {key: [row[key] for row in rows] for key in rows[0]}


def upload(server, *files, path=PREDICT, **options):
    return server.post(path, files=[("image", ("any name", file)) for file in files], **options)


def assert_same(found, wanted):
    assert found.keys() == wanted.keys()
    for key, values in wanted.items():
        is_text = np.asarray(values).dtype.kind == "U"
        assert (
            found[key] == values
            if is_text
            else np.array(found[key]) == pytest.approx(np.array(values), abs=1e-3)
        ), key
