"""TF Serving's gRPC API: `Predict`, `GetModelMetadata` and `GetModelStatus`."""

import math
from collections.abc import Callable, Iterable
from typing import Any

import grpc
import numpy as np
import tensorflow as tf
from tensorflow.core.framework.tensor_pb2 import TensorProto
from tensorflow.core.framework.types_pb2 import DataType
from tensorflow_serving.apis import get_model_metadata_pb2, get_model_status_pb2, predict_pb2
from tensorflow_serving.apis.model_pb2 import ModelSpec

from lyn_tf.core.web.guards import is_bearer_of
from lyn_tf.serving.server.limits import LARGEST_REQUEST
from lyn_tf.serving.server.refusal import Refusal, no_token
from lyn_tf.serving.server.service import Service
from lyn_tf.serving.server.version import DEFAULT, Signature

_SIGNATURES = "signature_def"


class Handler(grpc.GenericRpcHandler):
    """With a `token`, a call that lacks it is refused before its message is read."""

    def __init__(self, service: Service, token: str | None) -> None:
        self._service, self._token = service, token
        self._methods = {
            "/tensorflow.serving.PredictionService/Predict": _method(
                self._predict, predict_pb2.PredictRequest
            ),
            "/tensorflow.serving.PredictionService/GetModelMetadata": _method(
                self._metadata, get_model_metadata_pb2.GetModelMetadataRequest
            ),
            "/tensorflow.serving.ModelService/GetModelStatus": _method(
                self._status, get_model_status_pb2.GetModelStatusRequest
            ),
        }

    def service(self, call: grpc.HandlerCallDetails) -> grpc.RpcMethodHandler | None:
        given = dict(call.invocation_metadata).get("authorization", "")
        if self._token is None or is_bearer_of(self._token, given):
            return self._methods.get(call.method)
        return grpc.stream_unary_rpc_method_handler(lambda _, context: _abort(context, no_token()))

    def _predict(self, request: Any, context: grpc.ServicerContext) -> Any:
        spec = request.model_spec
        version, name = self._service.version(spec), spec.signature_name or DEFAULT
        if not (signature := version.signatures.get(name)):
            raise Refusal(
                f'Serving signature key "{name}" not found.', grpc.StatusCode.FAILED_PRECONDITION
            )
        _check_inputs(signature, request.inputs)
        wanted = _wanted_outputs(signature, list(request.output_filter))
        if (size := sum(map(_unpacked_size, request.inputs.values()))) > LARGEST_REQUEST:
            raise Refusal(
                f"A request must be under {LARGEST_REQUEST >> 20} MiB: send less at once",
                grpc.StatusCode.RESOURCE_EXHAUSTED,
            )
        with self._service.room_for(size):
            inputs = {key: _array(key, tensor) for key, tensor in request.inputs.items()}
            outputs = self._service.predict(signature, inputs, is_wanted=context.is_active)
        answered = ModelSpec(name=spec.name, version={"value": version.number}, signature_name=name)
        tensors = {key: _proto(outputs[key]) for key in wanted}
        return predict_pb2.PredictResponse(model_spec=answered, outputs=tensors)

    def _metadata(self, request: Any, context: grpc.ServicerContext) -> Any:
        if not request.metadata_field:
            raise Refusal("GetModelMetadataRequest must specify at least one metadata_field")
        for field in request.metadata_field:
            if field != _SIGNATURES:
                raise Refusal(f"Metadata field {field} is not supported")
        version = self._service.version(request.model_spec)
        answered = ModelSpec(name=request.model_spec.name, version={"value": version.number})
        response = get_model_metadata_pb2.GetModelMetadataResponse(model_spec=answered)
        response.metadata[_SIGNATURES].Pack(version.definitions)
        return response

    def _status(self, request: Any, context: grpc.ServicerContext) -> Any:
        return self._service.status(request.model_spec)


def _method(answer: Callable[[Any, grpc.ServicerContext], Any], kind: Any) -> grpc.RpcMethodHandler:
    def handle(request: Any, context: grpc.ServicerContext) -> Any:
        try:
            if not request.HasField("model_spec"):
                raise Refusal("Missing ModelSpec")
            return answer(request, context)
        except Refusal as error:
            _abort(context, error)

    return grpc.unary_unary_rpc_method_handler(
        handle, kind.FromString, lambda response: response.SerializeToString()
    )


def _abort(context: grpc.ServicerContext, error: Refusal) -> None:
    context.abort(error.code, str(error))


def _check_inputs(signature: Signature, tensors: Any) -> None:
    given, dtypes = set(tensors), signature.dtypes
    extra, missing = given - dtypes.keys(), dtypes.keys() - given
    if len(given) != len(dtypes):
        raise Refusal(
            f"input size does not match signature: {len(given)}!={len(dtypes)} "
            f"len({_braced(given)}) != len({_braced(dtypes)}). Sent extra: {_braced(extra)}. "
            f"Missing but required: {_braced(missing)}."
        )
    for at, (name, dtype) in enumerate(dtypes.items()):
        if name in missing:
            raise Refusal(
                f"Signature input alias: {name}(feed name: "
                f"{signature.definition.inputs[name].name}) not found in request and no default "
                f"value provided. Inputs expected to be in the request {_braced(given)}"
            )
        if tensors[name].dtype != dtype.as_datatype_enum:
            wanted, sent = map(_type_name, (dtype.as_datatype_enum, tensors[name].dtype))
            raise Refusal(f"Expects arg[{at}] to be {wanted} but {sent} is provided")


def _wanted_outputs(signature: Signature, asked: list[str]) -> list[str]:
    known = list(signature.definition.outputs)
    for at, name in enumerate(asked):
        if name not in known:
            raise Refusal(
                f"output tensor alias not found in signature: {name} "
                f"Outputs expected to be in the set {_braced(known)}."
            )
        if name in asked[:at]:
            raise Refusal(f"duplicate output tensor alias: {name}")
    return asked or known


def _unpacked_size(tensor: TensorProto) -> int:
    """In bytes, about. A small message can be a huge tensor: its last value fills up its shape."""
    count = math.prod(max(axis.size, 0) for axis in tensor.tensor_shape.dim[:256])
    lengths = list(map(len, tensor.string_val)) or [0]
    filled = sum(lengths) + max(count - len(lengths), 0) * lengths[-1]
    each = 32 if tensor.dtype == tf.string.as_datatype_enum else 4
    return max(filled + each * count, len(tensor.tensor_content))


def _array(name: str, tensor: TensorProto) -> np.ndarray:
    try:
        parsed = tf.io.parse_tensor(tensor.SerializeToString(), tensor.dtype)
        return np.asarray(parsed.numpy(), parsed.dtype.as_numpy_dtype)
    except (tf.errors.OpError, ValueError):
        raise Refusal(f"tensor parsing error: {name}") from None


def _proto(values: np.ndarray) -> TensorProto:
    """Clients of TF Serving read `float_val`, which `tf.make_tensor_proto` would leave empty."""
    field = "string_val" if values.dtype == object else "float_val"
    return TensorProto(
        dtype=tf.as_dtype(values.dtype).as_datatype_enum,
        tensor_shape=tf.TensorShape(values.shape).as_proto(),
        **{field: values.ravel().tolist()},
    )


def _type_name(number: int) -> str:
    return DataType.Name(number)[3:].lower() if number in DataType.values() else "an unknown type"


def _braced(names: Iterable[str]) -> str:
    return "{" + ",".join(sorted(names)) + "}"
