"""Two ways to call an export as a server does. Each takes (signature, inputs) pairs."""

import base64
import json
import shutil
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import tensorflow as tf
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

ROOT = Path(__file__).parents[1]


def b64(data):
    return {"b64": base64.b64encode(data).decode()}


def meta_graph(export):
    return SavedModel.FromString((export / "saved_model.pb").read_bytes()).meta_graphs[0]


def free_ports(count):
    sockets = [socket.create_server(("127.0.0.1", 0)) for _ in range(count)]
    ports = [each.getsockname()[1] for each in sockets]
    for each in sockets:
        each.close()
    return ports


def through_c_api(export, requests, alone=None):
    """The first `alone` requests run one by one, and the rest on 8 threads."""
    if sys.platform != "linux":
        pytest.skip("the C libraries are looked for under their Linux names")
    known = meta_graph(export).signature_def
    named = [
        {
            "feeds": {known[name].inputs[key].name: values for key, values in inputs.items()},
            "fetches": {key: info.name for key, info in known[name].outputs.items()},
        }
        for name, inputs in requests
    ]
    client = [sys.executable, "-I", "-S", ROOT / "tests/serving/c_api_client.py"]
    with tempfile.TemporaryDirectory() as scratch:
        done = subprocess.run(
            [*client, Path(tf.__file__).parent, shutil.copytree(export, f"{scratch}/1")],
            input=json.dumps({"requests": named, "alone": alone or len(named)}),
            capture_output=True,
            text=True,
        )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def through_server(export, requests, alone=None):
    """The real server, with the project's batching configuration, over REST."""
    if not (program := shutil.which("tensorflow_model_server")):
        pytest.skip("tensorflow_model_server is not on the path")
    grpc, rest = free_ports(2)
    url, known = f"http://127.0.0.1:{rest}/v1/models/model", meta_graph(export).signature_def
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def ask(request):
        name, inputs = request
        body = json.dumps({"signature_name": name, "inputs": inputs}).encode()
        outputs = json.load(opener.open(f"{url}:predict", body, 120))["outputs"]
        return outputs if isinstance(outputs, dict) else dict.fromkeys(known[name].outputs, outputs)

    def ready():
        try:
            return b"AVAILABLE" in opener.open(url, timeout=5).read()
        except OSError:
            return False

    with tempfile.TemporaryDirectory() as scratch:
        shutil.copytree(export, f"{scratch}/1")
        options = {
            "port": grpc,
            "rest_api_port": rest,
            "model_name": "model",
            "model_base_path": scratch,
            "enable_batching": "true",
            "batching_parameters_file": ROOT / "saved_models/batching.config",
        }
        server = subprocess.Popen([program, *(f"--{key}={v}" for key, v in options.items())])
        try:
            deadline = time.monotonic() + 120
            while not ready():
                assert server.poll() is None and time.monotonic() < deadline
                time.sleep(0.5)
            answers = list(map(ask, requests[:alone]))
            return answers + list(ThreadPoolExecutor(8).map(ask, requests[len(answers) :]))
        finally:
            server.kill()
            server.wait()
