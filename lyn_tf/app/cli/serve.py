"""`lyn serve`."""

import argparse
from pathlib import Path

from lyn_tf.core.web.server import add_host
from lyn_tf.serving.server.running import serve


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "path",
        metavar="EXPORT_OR_FOLDER",
        type=Path,
        help="One version, a model's folder of versions, or a folder of models.",
    )
    add_host(parser)
    for name, port in (("rest", 8501), ("grpc", 8500)):
        parser.add_argument(
            f"--{name}-port",
            metavar="PORT",
            type=int,
            default=port,
            help="0 takes a free one. [%(default)s]",
        )
    parser.add_argument(
        "--fast-encoder",
        action="store_true",
        help="Run SigLIP with 8-bit products. It is quicker under load, and some answers change.",
    )


def run(arguments: argparse.Namespace) -> None:
    address = arguments.host, arguments.rest_port, arguments.grpc_port
    serve(arguments.path, *address, fast_encoder=arguments.fast_encoder)
