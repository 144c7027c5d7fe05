"""TF Serving's REST API, which here also takes plain uploads, and a page that makes them."""

import json
import re
from typing import Any
from urllib.parse import unquote, urlsplit

import numpy as np
from flask import Flask, Response, render_template, request
from google.protobuf.json_format import MessageToDict
from google.protobuf.message import Message
from grpc import StatusCode
from tensorflow_serving.apis.model_pb2 import ModelSpec
from werkzeug.exceptions import HTTPException

from lyn_tf.core.web.guards import Access, NoToken, guarded_application
from lyn_tf.serving.server import json_tensors
from lyn_tf.serving.server.batching import Tensors
from lyn_tf.serving.server.refusal import Refusal, no_token
from lyn_tf.serving.server.service import Service
from lyn_tf.serving.server.version import DEFAULT, IMAGE, Signature, Version

_MODEL = (
    r"(?i)/v1/models(?:/(?P<name>[^/:]+))?"
    r"(?:/versions/(?P<version>[0-9]+)|/labels/(?P<label>[^/:]+))?"
)
_PATHS = {
    "GET": re.compile(_MODEL + "(?:/(?P<action>metadata))?"),
    "POST": re.compile(_MODEL + ":(?P<action>predict|classify|regress)"),
}
_STATUS = {
    StatusCode.INVALID_ARGUMENT: 400,
    StatusCode.FAILED_PRECONDITION: 400,
    StatusCode.OUT_OF_RANGE: 400,
    StatusCode.UNAUTHENTICATED: 401,
    StatusCode.NOT_FOUND: 404,
    StatusCode.RESOURCE_EXHAUSTED: 429,
    StatusCode.UNIMPLEMENTED: 501,
    StatusCode.UNAVAILABLE: 503,
}


def application(service: Service, access: Access) -> Flask:
    app = guarded_application(__name__, access)

    @app.get("/")
    def page() -> str:
        served = service.models.served().items()
        names = [name for name, version in served if IMAGE in version.signatures[DEFAULT].dtypes]
        return render_template("serve.html", names=sorted(names))

    @app.route("/v1/<path:_>", methods=["GET", "POST", "PUT", "PATCH", "DELETE"])
    def api(_: str) -> Response:
        path = urlsplit(request.environ["REQUEST_URI"]).path  # in which a name is still escaped
        pattern = _PATHS.get(request.method)
        if not (found := pattern and pattern.fullmatch(path)):
            raise Refusal(f"Malformed request: {request.method} {path}")
        spec, action = _model_spec(found), (found["action"] or "").lower()
        if not action:
            return _json(_fields(service.status(spec)))
        if action == "metadata":
            return _json(_metadata(spec.name, service.version(spec)))
        if action != "predict":
            service.version(spec)
            raise Refusal(f"An export has no signature to {action} with: use :predict")
        is_upload = request.mimetype == "multipart/form-data"
        with service.room_for(request.content_length or 0):
            return _json((_predict_upload if is_upload else _predict_json)(service, spec))

    @app.errorhandler(Refusal)
    def refuse(error: Refusal) -> Response:
        return _json({"error": str(error)}, _STATUS.get(error.code, 500))

    @app.errorhandler(HTTPException)
    def fail(error: HTTPException) -> Response:
        if not request.path.startswith("/v1/"):
            return Response(error.description, error.code, mimetype="text/plain")
        if not isinstance(error, NoToken):
            return _json({"error": error.description}, error.code)
        response = refuse(no_token())
        response.headers["WWW-Authenticate"] = "Bearer"
        return response

    return app


def _model_spec(found: re.Match[str]) -> ModelSpec:
    if not found["name"]:
        raise Refusal("Missing model name in request.")
    name = unquote(found["name"].encode("latin-1"))
    try:
        version = found["version"] and {"value": int(found["version"])}
        return ModelSpec(name=name, version=version, version_label=found["label"])
    except ValueError:
        raise Refusal(f"Failed to convert version: {found['version']} to numeric.") from None


def _predict_json(service: Service, spec: ModelSpec) -> dict[str, Any]:
    document = json_tensors.parse(request.get_data(cache=False))
    version = service.version(spec)
    signature = _signature(version, document.get("signature_name"))
    inputs, by_row = json_tensors.read_inputs(document, signature.dtypes), "instances" in document
    del document  # it is several times as large as the tensors, and they may wait for long
    return json_tensors.write_outputs(service.predict(signature, inputs), by_row=by_row)


def _predict_upload(service: Service, spec: ModelSpec) -> dict[str, Any]:
    """Each `image` of the form is a row. Any other input is a field of text for each row."""
    version = service.version(spec)
    signature = _signature(version, request.form.get("signature_name"))
    if IMAGE not in signature.dtypes:
        raise Refusal(f"{signature.name} of {spec.name} takes features: send them as JSON")
    if not (files := [file.read() for file in request.files.getlist(IMAGE)]):
        raise Refusal(f"The form has no file named {IMAGE}: send one as with -F {IMAGE}=@dog.jpg")
    inputs: Tensors = {IMAGE: np.array(files, object)}
    for name in signature.dtypes.keys() - {IMAGE}:
        inputs[name] = np.array([text.encode() for text in request.form.getlist(name)], object)
        if len(inputs[name]) != len(files):
            raise Refusal(f"Send one field named {name} for each {IMAGE}")
    outputs = service.predict(signature, inputs, converts=True)
    return json_tensors.write_outputs(outputs, by_row=True)


def _signature(version: Version, name: str | None) -> Signature:
    if signature := version.signatures.get(name or DEFAULT):
        return signature
    raise Refusal(f'Serving signature name: "{name}" not found in signature def')


def _metadata(name: str, version: Version) -> dict[str, Any]:
    return {
        "model_spec": _fields(ModelSpec(name=name, version={"value": version.number})),
        "metadata": {"signature_def": _fields(version.definitions)},
    }


def _fields(message: Message) -> dict[str, Any]:
    return MessageToDict(
        message, always_print_fields_with_no_presence=True, preserving_proto_field_name=True
    )


def _json(value: dict[str, Any], status: int | None = 200) -> Response:
    text = json.dumps(value, ensure_ascii=False) + "\n"
    return Response(text.encode(errors="backslashreplace"), status, mimetype="application/json")
