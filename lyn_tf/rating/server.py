"""Serves a study: openly on the loopback address, and on any other only with its token."""

import ipaddress
import logging
import socket

from waitress import create_server

from lyn_tf.console import say
from lyn_tf.errors import LynError
from lyn_tf.rating.pages import application
from lyn_tf.rating.study import Study


def serve(study: Study, host: str, port: int) -> None:
    """Prints the page's address, and returns at Ctrl-C."""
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
        app = application(study, bound if address.is_loopback else None)
        logging.getLogger("waitress.queue").setLevel(logging.ERROR)
        server = create_server(app, sockets=[listener], max_request_body_size=2**16)

        name = socket.gethostname() if address.is_unspecified else bound
        link = f"http://{f'[{name}]' if ':' in name else name}:{port}/"
        if not address.is_loopback:
            link += f"?token={study.token}"
            say("Anyone with this address can see the pictures and rate. It is not encrypted.")
        say("Open this address. Every answer is saved at once, and Ctrl-C stops.")
        print(link, flush=True)
        server.run()
