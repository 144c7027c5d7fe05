"""`lyn serve` speaks TF Serving's protocol. Where that is installed, it takes the same tests."""

import json
import os
import re
import subprocess
from pathlib import Path

import grpc
import numpy as np
import pytest
import tensorflow as tf
from PIL import Image
from servers import ROOT, b64, meta_graph
from serving.calling import (
    PICTURES,
    PREDICT,
    assert_same,
    columns_of,
    outputs_of,
    over_grpc,
    predict_request,
)
from tensorflow_serving.apis.get_model_metadata_pb2 import GetModelMetadataRequest, SignatureDefMap
from tensorflow_serving.apis.get_model_status_pb2 import GetModelStatusRequest, ModelVersionStatus
from tensorflow_serving.apis.model_service_pb2_grpc import ModelServiceStub
from tensorflow_serving.apis.predict_pb2 import PredictRequest
from tensorflow_serving.apis.prediction_service_pb2_grpc import PredictionServiceStub

MANUAL = (ROOT / "docs/serving.md").read_text("utf-8")
FILES = list(map(b64, PICTURES))


@pytest.fixture(scope="module")
def photograph(tmp_path_factory):
    """Larger than gRPC takes by default."""
    path = tmp_path_factory.mktemp("photograph") / "dog.jpg"
    noise = np.random.default_rng(0).integers(256, size=(2000, 3000, 3), dtype=np.uint8)
    Image.fromarray(noise).save(path, quality=92)
    assert path.stat().st_size > 2**22
    return path.read_bytes()


def run_from_manual(pattern, server):
    (command,) = re.findall(pattern, MANUAL)
    command = command.replace("localhost:8501", f"127.0.0.1:{server.rest_port}")
    environment = os.environ | {"no_proxy": "127.0.0.1"}
    done = subprocess.run(command, shell=True, capture_output=True, check=True, env=environment)
    (row,) = json.loads(done.stdout)["predictions"]
    return {key: [value] for key, value in row.items()}


def test_the_manuals_rest_call(server, direct, photograph):
    Path("dog.jpg").write_bytes(photograph)
    assert_same(run_from_manual(r"(?m)^printf .*\n.*curl .*", server), direct(image=[photograph]))


def test_the_manuals_upload(ours, direct, photograph):
    Path("dog.jpg").write_bytes(photograph)
    assert_same(run_from_manual(r"(?m)^curl -F .*", ours), direct(image=[photograph]))


def test_the_manuals_grpc_call(server, direct, photograph, capsys, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    Path("dog.jpg").write_bytes(photograph)
    (code,) = re.findall(r"(?s)```python\n(import grpc.*?)```", MANUAL)
    exec(code.replace("localhost:8500", f"127.0.0.1:{server.grpc_port}"), {})
    assert capsys.readouterr().out.strip() == direct(image=[photograph])["captions"][0][0]


def test_rows_and_columns_with_names_and_without(server, direct):
    files = [*PICTURES, b"no picture\0"] * 5  # more than a batch
    wanted, sent = direct(image=files), list(map(b64, files))
    for instances in (sent, [{"image": file} for file in sent]):
        assert_same(columns_of(server.post(PREDICT, json={"instances": instances})), wanted)
    for inputs in (sent, {"image": sent}):
        answer = server.post("/v1/models/demo/versions/1:predict", json={"inputs": inputs})
        assert_same(answer.json()["outputs"], wanted)
    assert_same(outputs_of(over_grpc(server, predict_request(image=files))), wanted)


def test_a_lone_output_has_no_name_and_text_needs_no_base64(server, direct):
    texts = ["a red circle", "ein grünes Quadrat", ""]
    wanted = pytest.approx(direct("score", image=PICTURES, caption=texts)["score"], abs=1e-3)
    rows = [{"image": file, "caption": text} for file, text in zip(FILES, texts, strict=True)]
    by_row = server.post(PREDICT, json={"signature_name": "score", "instances": rows})
    assert by_row.json() == {"predictions": wanted}
    columns = {"image": FILES, "caption": texts}
    by_column = server.post(PREDICT, json={"signature_name": "score", "inputs": columns})
    assert by_column.json() == {"outputs": wanted}


def test_floats_go_there_and_back_and_may_be_nan(server, direct):
    features = server.post(PREDICT, json={"signature_name": "encode", "inputs": FILES}).json()
    rows = np.array(features["outputs"], np.float32)
    rows[1, 0, 0] = np.nan
    wanted = direct("from_features", features=rows)
    assert wanted["captions"][0] == direct(image=PICTURES)["captions"][0] and wanted["problem"][1]
    body = json.dumps({"signature_name": "from_features", "instances": rows.tolist()})
    assert_same(columns_of(server.post(PREDICT, data=body)), wanted)
    response = over_grpc(server, predict_request(signature="from_features", features=rows))
    assert_same(outputs_of(response), wanted)


def test_grpc_names_what_answered_and_gives_only_the_outputs_asked_for(server, direct):
    request = predict_request(image=PICTURES[:1])
    request.output_filter.append("scores")
    response = over_grpc(server, request)
    spec = response.model_spec
    assert (spec.name, spec.version.value, spec.signature_name) == ("demo", 1, "serving_default")
    assert list(response.outputs) == ["scores"]
    wanted = direct(image=PICTURES[:1])["scores"][0]
    assert list(response.outputs["scores"].float_val) == pytest.approx(wanted, abs=1e-3)


def test_status_and_metadata(server, demo):
    status = {"error_code": "OK", "error_message": ""}
    wanted = {"model_version_status": [{"version": "1", "state": "AVAILABLE", "status": status}]}
    for path in ("/v1/models/demo", "/v1/models/demo/versions/1"):
        assert server.get(path).json() == wanted
    about = server.get("/v1/models/demo/metadata").json()
    assert about["model_spec"] == {"name": "demo", "signature_name": "", "version": "1"}
    assert about["metadata"]["signature_def"]["signature_def"]["embed"]["inputs"]["image"] == {
        "dtype": "DT_STRING",
        "tensor_shape": {"dim": [{"size": "-1", "name": ""}], "unknown_rank": False},
        "name": "embed_image:0",
    }
    spec, signatures = {"name": "demo"}, SignatureDefMap()
    with server.channel() as channel:
        found = ModelServiceStub(channel).GetModelStatus(GetModelStatusRequest(model_spec=spec))
        request = GetModelMetadataRequest(model_spec=spec, metadata_field=["signature_def"])
        described = PredictionServiceStub(channel).GetModelMetadata(request)
    assert list(found.model_version_status) == [
        ModelVersionStatus(version=1, state="AVAILABLE", status={})
    ]
    assert described.metadata["signature_def"].Unpack(signatures)
    assert dict(signatures.signature_def) == dict(meta_graph(demo / "1").signature_def)


def of(signature, **body):
    return {"signature_name": signature, **body}


WRONG_BODIES = [
    ("", "JSON Parse error: The document is empty"),
    ('{"instances": [', "JSON Parse error: "),
    ([1], "JSON Value: [1] Is not object"),
    ({}, "Missing 'inputs' or 'instances' key"),
    ({"inputs": [], "instances": []}, "expecting only one of 'inputs' or 'instances'"),
    ({"instances": 3}, "Expecting 'instances' to be an list/array"),
    ({"instances": []}, "No values in 'instances' array"),
    (of(3, inputs=[""]), "'signature_name' key must be a string value"),
    (of("x", inputs=[""]), 'Serving signature name: "x" not found in signature def'),
    ({"instances": [1]}, "JSON Value: 1 Type: Number is not of expected type: string"),
    ({"instances": [{"b64": "#"}]}, "Unable to base64 decode"),
    ({"inputs": [{"b65": ""}]}, "not formatted correctly for base64 data"),
    ({"instances": [{"picture": ""}]}, "JSON object: does not have named input: picture"),
    ({"instances": [{"image": ""}, ""]}, "Expecting object but got list at item 1"),
    ({"instances": ["", {"image": ""}]}, "Expecting value/list but got object at item 1"),
    ({"inputs": {"picture": [""]}}, "Missing named input: image in 'inputs' object."),
    ({"inputs": "one"}, "must have at least one dimension"),
    ({"inputs": [""] * 65}, "Task size 65 is larger than maximum input batch size 64"),
    (of("score", instances=[""]), "instances is a plain list, but expecting list of objects"),
    (of("score", inputs=[""]), "inputs is a plain value/list, but expecting an object"),
    (of("score", instances=[{"image": ""}]), "keys must be equal to: caption,image"),
    (of("score", inputs={"image": [""], "caption": ["", ""]}), "equal 0th-dimension size"),
    (of("from_features", inputs=[[True]]), "Type: True is not of expected type: float"),
    (of("from_features", inputs=[[1], [1, 2]]), "unexpected size: 2 at level: 1 expected size: 1"),
    (of("from_features", inputs=[[1], 1]), "found at incorrect level: 2"),
    (of("from_features", inputs=[1, [1]]), "Encountered list at unexpected level: 1 expected < 1"),
    (of("from_features", instances=[[1], [1, 2]]), "Expecting tensor size: 1 but got: 2"),
    (of("from_features", instances=[[[1, 2]], [1, 2]]), "Expecting shape [1,2] but got: [2]"),
]
WRONG_PATHS = [
    ("POST", "models/cat:predict", 404, "Servable not found for request: Latest(cat)"),
    ("POST", "models/demo/versions/2:predict", 404, "request: Specific(demo, 2)"),
    ("POST", "models/demo/labels/a:predict", 400, "Unrecognized servable version label: a"),
    ("POST", "models/demo", 400, "Malformed request: POST /v1/models/demo"),
    ("GET", "models/demo:predict", 400, "Malformed request: GET /v1/models/demo:predict"),
    ("GET", "models", 400, "Missing model name in request."),
    ("GET", "models/cat", 404, "Could not find any versions of model cat"),
    ("GET", "models/demo/versions/2", 404, "Could not find version 2 of model demo"),
    ("GET", f"models/demo/versions/{2**64}", 400, "Failed to convert version"),
    ("GET", "models/cat/metadata", 404, "Servable not found for request: Latest(cat)"),
]


def test_rest_errors(server):
    for body, message in WRONG_BODIES:
        answer = server.post(PREDICT, data=body if isinstance(body, str) else json.dumps(body))
        assert answer.status_code == 400 and message in answer.json()["error"], body
    for method, path, status, message in WRONG_PATHS:
        answer = server.request(method, f"/v1/{path}", json={"inputs": [""]})
        assert answer.status_code == status and message in answer.json()["error"], path


def test_grpc_errors(server):
    def changed(**fields):
        request = predict_request(image=[b""])
        request.MergeFrom(PredictRequest(**fields))
        return request

    cut = tf.make_tensor_proto(np.ones((1, 2, 3), np.float32))
    cut.tensor_content = cut.tensor_content[:-4]
    wrong = [
        (PredictRequest(), "INVALID_ARGUMENT", "Missing ModelSpec"),
        (predict_request("cat", image=[b""]), "NOT_FOUND", "request: Latest(cat)"),
        (changed(model_spec={"version": {"value": 0}}), "NOT_FOUND", "Specific(demo, 0)"),
        (predict_request(signature="x"), "FAILED_PRECONDITION", 'signature key "x" not found.'),
        (predict_request(), "INVALID_ARGUMENT", "Sent extra: {}. Missing but required: {image}."),
        (predict_request(picture=[b""]), "INVALID_ARGUMENT", "Signature input alias: image"),
        (predict_request(image=[1.0]), "INVALID_ARGUMENT", "to be string but float is provided"),
        (changed(output_filter=["x"]), "INVALID_ARGUMENT", "alias not found in signature: x"),
        (changed(output_filter=["scores"] * 2), "INVALID_ARGUMENT", "duplicate output tensor"),
        (
            predict_request(signature="from_features", features=cut),
            "INVALID_ARGUMENT",
            "tensor parsing error: features",
        ),
    ]
    for request, code, message in wrong:
        with pytest.raises(grpc.RpcError) as raised:
            over_grpc(server, request)
        assert raised.value.code().name == code and message in raised.value.details(), message
    for fields, message in [([], "at least one metadata_field"), (["x"], "x is not supported")]:
        request = GetModelMetadataRequest(model_spec={"name": "demo"}, metadata_field=fields)
        with server.channel() as channel, pytest.raises(grpc.RpcError, match=message):
            PredictionServiceStub(channel).GetModelMetadata(request)


@pytest.mark.slow
@pytest.mark.skipif(not os.environ.get("LYN_OVMS_PYTHON"), reason="`make test-all` sets it up")
def test_a_client_that_others_wrote_gets_right_answers(server, direct):
    for number, picture in enumerate(PICTURES):
        Path(f"{number}.png").write_bytes(picture)
    words = [
        ROOT / "tests/serving/ovms_client.py",
        server.rest_port,
        server.grpc_port,
        "0.png",
        "1.png",
        "2.png",
    ]
    done = subprocess.run(
        [os.environ["LYN_OVMS_PYTHON"], "-I", *map(str, words)],
        capture_output=True,
        env=os.environ | {"no_proxy": "127.0.0.1"},
    )
    assert done.returncode == 0, done.stderr.decode()
    over_rest, over_rpc = json.loads(done.stdout)
    for found in (over_rest, over_rpc):
        assert found["status"]["1"]["state"] == "AVAILABLE"
        assert found["missing"] == "ModelNotFoundError"
        assert_same(found["outputs"], direct(image=PICTURES))
    assert over_rpc["metadata"]["inputs"] == {"image": {"shape": [-1], "dtype": "DT_STRING"}}
    # It unpacks REST metadata only as its own server spells them, and hands on TF Serving's.
    assert over_rest["metadata"]["model_spec"]["version"] == "1"
