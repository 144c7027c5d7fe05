"""Serves a page: openly on the loopback address, and on any other only with a token."""

import argparse
import ipaddress
import logging
import secrets
import socket
from collections.abc import Callable
from typing import Any

from flask import Flask
from waitress import create_server
from waitress.channel import HTTPChannel
from waitress.parser import HTTPRequestParser
from waitress.utilities import RequestEntityTooLarge

from lyn_tf.core.console import say
from lyn_tf.core.errors import LynError
from lyn_tf.core.web.guards import Access

LARGEST_REQUEST = 2**20  # bytes


def add_address(parser: argparse.ArgumentParser, port: int) -> None:
    """Adds `--host` and `--port`, the latter with the given default."""
    add_host(parser)
    parser.add_argument("--port", type=int, default=port, help="0 takes a free one. [%(default)s]")


def add_host(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--host", default="127.0.0.1", help="Any but a loopback address gets a token. [%(default)s]"
    )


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
    listener = listen(host, port)
    with listener:
        access = access_to(listener, command, token)
        server = web_server(build(access), listener)
        if access.token:
            say("Anyone with this address can see the pictures and answer. It is not encrypted.")
        say("Open this address. Every answer is saved at once, and Ctrl-C stops.")
        print(link_to(listener, access.token), flush=True)
        server.run()


def listen(host: str, port: int, flag: str = "--port") -> socket.socket:
    """`flag` is the one that gave the port, which an error names."""
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host, port), family=family)
    except (OSError, OverflowError) as error:
        raise LynError(
            f"cannot listen on {host}, port {port} ({error}): give another {flag} or --host"
        ) from None


def access_to(listener: socket.socket, command: str, token: str | None = None) -> Access:
    """Asks for `token`, or for a new one, unless only this machine can reach the listener."""
    bound = listener.getsockname()[0]
    is_local = ipaddress.ip_address(bound).is_loopback
    return Access(command, bound, None if is_local else token or secrets.token_urlsafe(16))


def web_server(
    app: Flask, listener: socket.socket, largest: int = LARGEST_REQUEST, **adjustments: Any
) -> Any:
    """A server of waitress, to be `run`. A body of `largest` bytes or more is refused unread."""
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)
    server = create_server(app, sockets=[listener], max_request_body_size=largest, **adjustments)
    server.channel_class = _Channel
    return server


def link_to(listener: socket.socket, token: str | None) -> str:
    return f"http://{authority(*listener.getsockname()[:2])}/" + f"?token={token}" * bool(token)


def authority(bound: str, port: int) -> str:
    """The `host:port` at which others reach what listens on the address `bound`."""
    name = socket.gethostname() if ipaddress.ip_address(bound).is_unspecified else bound
    return f"[{name}]:{port}" if ":" in name else f"{name}:{port}"


class _Parser(HTTPRequestParser):
    """A client may ask before it sends a body, as curl does. Waitress would always say yes."""

    def received(self, data: bytes) -> int:
        consumed = super().received(data)
        if isinstance(self.error, RequestEntityTooLarge):
            self.expect_continue, largest = False, self.adj.max_request_body_size
            self.error.body = f"A request must be under {largest >> 20} MiB: send less at once."
        return consumed


class _Channel(HTTPChannel):
    parser_class = _Parser
