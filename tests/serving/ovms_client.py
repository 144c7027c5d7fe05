"""Calls a server with Intel's ovmsclient, in a Python of its own: REST_PORT GRPC_PORT FILE..."""

import json
import sys
from pathlib import Path

import ovmsclient

rest, rpc, *files = sys.argv[1:]
inputs = {"image": [Path(file).read_bytes() for file in files]}


def answers(client):
    found = {
        "status": client.get_model_status("demo", 1),
        "metadata": client.get_model_metadata("demo", 1),
        "outputs": client.predict(inputs, "demo", 1, timeout=120),
    }
    try:
        client.predict(inputs, "cat", 1)
    except ovmsclient.ModelNotFoundError as error:
        found["missing"] = type(error).__name__
    return found


clients = (
    ovmsclient.make_http_client(f"127.0.0.1:{rest}"),
    ovmsclient.make_grpc_client(f"127.0.0.1:{rpc}"),
)
print(
    json.dumps(
        list(map(answers, clients)),
        default=lambda x: x.decode() if isinstance(x, bytes) else x.tolist(),
    )
)
