"""Servers for tests, and ways to call an export with (signature, inputs) pairs as a server does."""

import base64
import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

import grpc
import pytest
import requests as http
import tensorflow as tf
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

ROOT = Path(__file__).parents[1]
STOCK = ROOT / "lyn_tf/serving/tf_serving"
NO_SERVER = pytest.mark.skipif(
    not shutil.which("tensorflow_model_server"), reason="tensorflow_model_server is not on the path"
)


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
    """The real server, over REST."""
    known = meta_graph(export).signature_def

    def ask(request):
        name, inputs = request
        body = {"signature_name": name, "inputs": inputs}
        outputs = server.post("/v1/models/model:predict", json=body).json()["outputs"]
        return outputs if isinstance(outputs, dict) else dict.fromkeys(known[name].outputs, outputs)

    with tempfile.TemporaryDirectory() as scratch:
        version = shutil.copytree(export, Path(scratch, "model/1"))
        with tf_serving(version.parent) as server:
            answers = list(map(ask, requests[:alone]))
            return answers + list(ThreadPoolExecutor(8).map(ask, requests[len(answers) :]))


@dataclass
class Server:
    """A running server on this machine. `link` is what `lyn serve` printed."""

    process: subprocess.Popen
    rest_port: int
    grpc_port: int
    link: str = ""

    def request(self, method, path, **options):
        with http.Session() as session:
            session.trust_env = False  # or a proxy would be asked
            url = f"http://127.0.0.1:{self.rest_port}{path}"
            return session.request(method, url, timeout=120, **options)

    def get(self, path, **options):
        return self.request("GET", path, **options)

    def post(self, path, **options):
        return self.request("POST", path, **options)

    def channel(self):
        options = [("grpc.enable_http_proxy", 0), ("grpc.max_receive_message_length", -1)]
        return grpc.insecure_channel(f"127.0.0.1:{self.grpc_port}", options)

    def states(self, name):
        found = self.get(f"/v1/models/{name}").json().get("model_version_status", [])
        return {int(each["version"]): each["state"] for each in found}

    def wait_for(self, name, version, state="AVAILABLE"):
        deadline = time.monotonic() + 180
        while True:
            try:
                if self.states(name).get(version) == state:
                    return
            except http.ConnectionError:
                pass
            assert self.process.poll() is None and time.monotonic() < deadline
            time.sleep(0.1)


@contextmanager
def lyn_serve(path, *flags, **environment):
    words = ["serve", path, "--rest-port", "0", "--grpc-port", "0", *flags]
    with subprocess.Popen(
        [sys.executable, "-m", "lyn_tf", *words],
        stdout=subprocess.PIPE,
        encoding="utf-8",
        env=os.environ | {"LYN_TOKEN": ""} | environment,
    ) as process:
        try:
            link, rpc = (process.stdout.readline().split()[1] for _ in range(2))
            yield Server(process, urlsplit(link).port, int(rpc.rpartition(":")[2]), link)
        finally:
            process.kill()


@contextmanager
def tf_serving(folder):
    """The real server, with the project's batching, on a folder whose version 1 is there."""
    rpc, rest = free_ports(2)
    options = {
        "port": rpc,
        "rest_api_port": rest,
        "model_name": folder.name,
        "model_base_path": folder,
        "enable_batching": "true",
        "batching_parameters_file": STOCK / "batching.config",
    }
    words = [f"--{key}={value}" for key, value in options.items()]
    with subprocess.Popen(["tensorflow_model_server", *words]) as process:
        try:
            server = Server(process, rest, rpc)
            server.wait_for(folder.name, 1)
            yield server
        finally:
            process.kill()
