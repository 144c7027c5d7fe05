"""The rows of `lyn serve`, against the same export called in this process."""

import base64
import http.client
import itertools
import json
import os
import statistics
import subprocess
import sys
from argparse import Namespace
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from pathlib import Path
from urllib.parse import quote, urlsplit

import tensorflow as tf

from benchmarks.inputs import flickr8k
from benchmarks.timing import Row, Skip, interleaved, spread
from lyn_tf.serving.exported import find_export, open_export
from lyn_tf.serving.folders import models_at

CLIENTS, PICTURES, TURNS = 8, 16, 2
ALONE = 3  # pictures for each of `--repeats`


def serve_tags(options: Namespace, scratch: Path) -> list[Row]:
    return _rows(options, "tags", options.tags_export)


def serve_captions(options: Namespace, scratch: Path) -> list[Row]:
    return _rows(options, "captions", options.captions_export)


def _rows(options: Namespace, kind: str, given: Path | None) -> list[Row]:
    if not (given and (folder := find_export(given))):
        raise Skip(f"give --{kind}-export")
    files = [example.read() for example in flickr8k(options, "val")[:PICTURES]]
    with ExitStack() as stack:
        model, about = open_export(folder)

        def directly(batch: list[bytes]) -> object:
            return model.signatures["serving_default"](image=tf.constant(batch))[kind].numpy()

        flags = [[], ["--fast-encoder"]] if about.get("fast_encoder") else [[]]
        started = [stack.enter_context(_server(folder, each)) for each in flags]
        directly(files[:CLIENTS])
        servers = [ready() for ready in started]
        clients = stack.enter_context(ThreadPoolExecutor(CLIENTS))

        def together(ask: Callable[[bytes], object], some: list[bytes] = files) -> object:
            return list(clients.map(ask, some))

        for ask in servers:
            together(ask, files[:CLIENTS])
        batches = [files[at : at + CLIENTS] for at in range(0, len(files), CLIENTS)]
        sides = [lambda: list(map(directly, batches)), *(partial(together, s) for s in servers)]
        theirs, *ours = interleaved(sides, min(TURNS, options.repeats))

        def in_turn(ask: Callable[[bytes], object]) -> Callable[[], object]:
            ask(files[0])
            pictures = itertools.cycle(files)
            return lambda: ask(next(pictures))

        sides = list(map(in_turn, [lambda file: directly([file]), *servers]))
        theirs_alone, *ours_alone = interleaved(sides, ALONE * options.repeats, pause=0.05)
    rows = []
    for words, times, alone in zip(flags, ours, ours_alone, strict=True):
        title = f"`{' '.join(['lyn serve', *words])}`, {kind}"
        rows += [_throughput(title, times, theirs), _latency(title, alone, theirs_alone)]
    return rows


def _throughput(title: str, ours: list[float], theirs: list[float]) -> Row:
    rates = (spread([PICTURES / each for each in times], " a second") for times in (ours, theirs))
    ratio = spread([slow / quick for quick, slow in zip(ours, theirs, strict=True)], "×")
    return [
        f"{title}: {CLIENTS} clients",
        f"the export, in batches of {CLIENTS}",
        *rates,
        ratio,
        "",
    ]


def _latency(title: str, ours: list[float], theirs: list[float]) -> Row:
    more = [1000 * (own - other) for own, other in zip(ours, theirs, strict=True)]
    low, middle, high = statistics.quantiles(more)
    cells = (spread([1000 * each for each in times], " ms") for times in (ours, theirs))
    note = f"half of the {len(more)} differences lie from {low:+.1f} to {high:+.1f} ms"
    return [f"{title}: one picture", "the export", *cells, f"{middle:+.1f} ms", note]


@contextmanager
def _server(folder: Path, flags: list[str]) -> Iterator[Callable[[], Callable[[bytes], object]]]:
    """Gives a function that waits for the server, and then gives one that sends it a picture."""
    words = ["serve", folder, "--rest-port", "0", "--grpc-port", "0", *flags]
    (name,) = models_at(folder)
    with subprocess.Popen(
        [sys.executable, "-m", "lyn_tf", *words],
        stdout=subprocess.PIPE,
        text=True,
        env=os.environ | {"LYN_TOKEN": ""},
    ) as process:
        try:
            yield lambda: partial(_ask, urlsplit(process.stdout.readline().split()[1]).netloc, name)
        finally:
            process.kill()


def _ask(address: str, name: str, file: bytes) -> object:
    """Each request has a new connection, and its time includes the client's JSON."""
    body = json.dumps({"instances": [{"b64": base64.b64encode(file).decode()}]}).encode()
    with closing(http.client.HTTPConnection(address)) as connection:
        connection.request("POST", f"/v1/models/{quote(name)}:predict", body)
        return json.load(connection.getresponse())["predictions"]


ROWS = (serve_tags, serve_captions)
