"""Starts the two servers, and stops them."""

import os
import re
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path

import grpc

from lyn_tf.core.console import say
from lyn_tf.core.errors import LynError
from lyn_tf.core.runtime import choose_compute
from lyn_tf.core.web.server import access_to, authority, link_to, listen, web_server
from lyn_tf.serving.folders import models_at
from lyn_tf.serving.server.batching import Batcher
from lyn_tf.serving.server.limits import LARGEST_REQUEST, THREADS

TOKEN_VARIABLE = "LYN_TOKEN"
_GRACE_SECONDS = 5
_WAITRESS = {
    "threads": THREADS,
    "connection_limit": 4 * THREADS,  # an idle one counts, and any more wait to be accepted
    "asyncore_use_poll": True,
    "recv_bytes": 2**18,
}


def serve(path: Path, host: str, rest_port: int, grpc_port: int, *, fast_encoder: bool) -> None:
    """Prints the REST and the gRPC address once the models are loaded, and returns at Ctrl-C."""
    _check_has_exports(path)
    token = _given_token()
    with ExitStack() as stack:  # what is wrong with the arguments is told before anything loads
        listener = stack.enter_context(listen(host, rest_port, "--rest-port"))
        access = access_to(listener, "lyn serve")
        access = replace(access, token=token or access.token)
        rpc_server, grpc_port = _grpc_server(access.address, grpc_port)

        choose_compute()
        from lyn_tf.serving.server import rest, rpc
        from lyn_tf.serving.server.models import Models
        from lyn_tf.serving.server.service import Service
        from lyn_tf.serving.server.version import Version

        models = Models(path, partial(Version, fast_encoder=fast_encoder))
        errors = models.refresh()
        if errors and not models.served():
            raise errors[0]
        for error in errors:
            say(f"error: {error}")

        stopped = threading.Event()
        watcher = threading.Thread(target=models.watch, args=[stopped], daemon=True)
        watcher.start()
        stack.callback(watcher.join)
        stack.callback(stopped.set)
        service = Service(models, batcher := Batcher())
        stack.callback(batcher.close)
        rpc_server.add_generic_rpc_handlers([rpc.Handler(service, access.token)])
        rpc_server.start()
        stack.callback(lambda: rpc_server.stop(_GRACE_SECONDS).wait())
        server = web_server(
            rest.application(service, access), listener, LARGEST_REQUEST, **_WAITRESS
        )

        if access.token:
            shown = f"${TOKEN_VARIABLE}" if token else access.token
            say(f"Requests need the header `authorization: Bearer {shown}`. Nothing is encrypted.")
        say("The first address has the REST API and a page to try it. Ctrl-C stops.")
        link = link_to(listener, None if token else access.token)
        print(f"REST {link}\ngRPC {authority(access.address, grpc_port)}", flush=True)
        server.run()


def _check_has_exports(path: Path) -> None:
    if (path / "run.json").is_file():
        raise LynError(f"{path} is a run: serve the folder that `lyn export {path}` prints")
    if not models_at(path):
        raise LynError(f"{path} holds no export: give a folder that `lyn export` wrote")


def _given_token() -> str | None:
    token = os.environ.get(TOKEN_VARIABLE)
    if token and not re.fullmatch(r"[A-Za-z0-9._~+/=-]+", token):
        raise LynError(f"${TOKEN_VARIABLE} must fit in a header: use only letters, digits and -._")
    return token or None


def _grpc_server(address: str, port: int) -> tuple[grpc.Server, int]:
    """A server that holds its port but has not started, and that port."""
    listen(address, port, "--grpc-port").close()  # gRPC itself would not say what is wrong
    options = {"grpc.max_receive_message_length": LARGEST_REQUEST, "grpc.so_reuseport": 0}
    server = grpc.server(
        ThreadPoolExecutor(THREADS), options=list(options.items()), maximum_concurrent_rpcs=THREADS
    )
    return server, server.add_insecure_port(
        f"[{address}]:{port}" if ":" in address else f"{address}:{port}"
    )
