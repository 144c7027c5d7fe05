"""Serves a page: openly on the loopback address, and on any other only with a token."""

import argparse
import ipaddress
import logging
import secrets
import socket
from collections.abc import Callable

from flask import Flask
from waitress import create_server

from lyn_tf.core.console import say
from lyn_tf.core.errors import LynError
from lyn_tf.core.web.guards import Access

LARGEST_REQUEST = 2**20  # bytes


def add_address(parser: argparse.ArgumentParser, port: int) -> None:
    """Adds `--host` and `--port`, the latter with the given default."""
    parser.add_argument(
        "--host", default="127.0.0.1", help="Any but a loopback address gets a token. [%(default)s]"
    )
    parser.add_argument("--port", type=int, default=port, help="0 takes a free one. [%(default)s]")


def serve(
    build: Callable[[Access], Flask], host: str, port: int, command: str, token: str | None = None
) -> None:
    """Prints the page's address on standard output, and returns at Ctrl-C.

    Args:
        build: makes the application, with `guarded_application`. Several threads will call it.
        host: the name or address to listen on.
        port: the port to listen on, or 0 for a free one.
        command: such as `lyn rate`, for messages.
        token: a stored one keeps the address valid after a restart. By default it is new.
    """
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family)
    except (OSError, OverflowError) as error:
        raise LynError(
            f"cannot listen on {host}, port {port} ({error}): give another --port or --host"
        ) from None
    with listener:
        bound, port = listener.getsockname()[:2]
        address = ipaddress.ip_address(bound)
        token = None if address.is_loopback else token or secrets.token_urlsafe(16)
        app = build(Access(command, bound, token))
        logging.getLogger("waitress.queue").setLevel(logging.ERROR)
        server = create_server(app, sockets=[listener], max_request_body_size=LARGEST_REQUEST)

        name = socket.gethostname() if address.is_unspecified else bound
        link = f"http://{f'[{name}]' if ':' in name else name}:{port}/"
        if token:
            link += f"?token={token}"
            say("Anyone with this address can see the pictures and answer. It is not encrypted.")
        say("Open this address. Every answer is saved at once, and Ctrl-C stops.")
        print(link, flush=True)
        server.run()
