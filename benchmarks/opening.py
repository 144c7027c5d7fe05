"""How soon `lyn review` shows a folder: `python -m benchmarks.opening --help`. Linux only.

`new` is a bare folder of a set's pictures, each in many files, and an empty feature store.
`known` has small drawn files with made-up vectors in the store, and a table that tags some of them.
It has been read before, and is opened twice. The models are downloaded beforehand.
"""

import argparse
import hashlib
import io
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import urlencode
from urllib.request import ProxyHandler, Request, build_opener

import numpy as np
from PIL import Image

from lyn_tf.collection.fingerprints import identified
from lyn_tf.core.runtime import import_tensorflow
from lyn_tf.data.images import find_images
from lyn_tf.runs.collecting import read_collection
from lyn_tf.runs.of_folder import runs_at

WIDTH, IN_A_FOLDER, IN_A_SHARD, TAGGED_SHARE = 768, 1000, 10_000, 0.04


class Page:
    def __init__(self, process: subprocess.Popen, started: float) -> None:
        self._process, self._started = process, started
        self._link = process.stdout.readline().strip()

    def ask(self, path: str, sent: Any = None, **query: Any) -> Any:
        body = None if sent is None else json.dumps(sent).encode()
        headers = {"Content-Type": "application/json"}
        request = Request(f"{self._link}{path}?{urlencode(query)}", body, headers)
        answer = build_opener(ProxyHandler({})).open(request).read()
        return json.loads(answer) if path else answer

    def wait_until_ready(self, *, wholly: bool = False) -> None:
        while not (status := self.ask("status"))["ready"] or (wholly and status["work"]):
            time.sleep(0.25)

    def mark(self, what: str) -> None:
        status = Path(f"/proc/{self._process.pid}/status").read_text()
        peak = int(re.search(r"VmHWM:\s*(\d+)", status)[1]) * 1024 / 1e9
        print(f"{what}: {time.perf_counter() - self._started:.1f} s, {peak:.1f} GB", flush=True)

    def search(self) -> None:
        times = []
        for text in ("a red car", "a dog in the snow", "two children", "a boat"):
            started = time.perf_counter()
            assert self.ask("search", text=text, count=30)["cards"]
            times.append(f"{time.perf_counter() - started:.2f}")
        print(f"Searches: {', '.join(times)} s", flush=True)


@contextmanager
def opened(folder: Path) -> Iterator[Page]:
    command = [sys.executable, "-m", "lyn_tf", "review", "photos", "--cache-dir=cache", "--port=0"]
    started = time.perf_counter()
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, text=True) as process:
        try:
            (page := Page(process, started)).ask("")
            page.mark("The page")
            yield page
        finally:
            process.kill()


def write_files(folder: Path, count: int, originals: list[bytes]) -> list[str]:
    """Each JPEG gets its number as its last data, and so is a picture of its own."""
    names = [f"{number // IN_A_FOLDER + 1900}/{number}.jpg" for number in range(count)]
    for number, name in enumerate(names):
        if not number % IN_A_FOLDER:
            (folder / name).parent.mkdir(parents=True)
        data = originals[number % len(originals)]
        (folder / name).write_bytes(data[:-2] + str(number).encode() + data[-2:])
    return names


def new(options: argparse.Namespace, folder: Path) -> None:
    originals = [path.read_bytes() for path in find_images(options.data)[:1000]]
    write_files(folder / "photos", options.pictures or 30_000, originals)
    with opened(folder) as page:
        page.wait_until_ready()
        label = page.ask("proposals")[0]["label"]
        page.mark("Proposed tags")
        named = {"kind": "never", "label": label, "value": False}
        page.ask("record", {"key": "a", "entries": [named], "rest": []})
        assert page.ask("by-tag", label=label, count=15)["cards"]
        page.mark("The first grid")
        page.search()


def make_known(folder: Path, count: int, tags: int) -> None:
    import_tensorflow()
    from lyn_tf.pretrained import encoding
    from lyn_tf.pretrained.word_vectors import PROMPT

    rng, file, cache = np.random.default_rng(0), io.BytesIO(), folder / "cache"
    Image.new("RGB", (16, 16), "teal").save(file, "JPEG")
    names, true = (
        write_files(folder / "photos", count, [file.getvalue()]),
        rng.integers(tags, size=(count, 3)),
    )
    rows = (f"{names[at]},tag{true[at, 0]}\n" for at in range(0, count, round(1 / TAGGED_SHARE)))
    (folder / "photos/tags.csv").write_text("image,tag\n" + "".join(rows))

    run = runs_at(folder / "photos", cache_dir=str(cache))[0]
    source, meanings = encoding.source_of(run), rng.standard_normal((tags, WIDTH), np.float32)
    texts = [hashlib.sha256(PROMPT.format(f"tag{n}").encode()).digest() for n in range(tags)]
    source.text_tower(cache)._store.add(texts, meanings[:, None] / WIDTH**0.5)
    dataset, store = read_collection(run).as_read, source.without_regions.store(cache)
    examples = identified([*dataset.examples, *dataset.unlabelled], cache)
    for start in range(0, count, IN_A_SHARD):
        part = examples[start : start + IN_A_SHARD]
        vectors = meanings[true[[int(e.image.stem) for e in part]]].sum(1)
        vectors += 2 * rng.standard_normal(vectors.shape, np.float32)
        store.add([e.content for e in part], vectors[:, None])


def known(options: argparse.Namespace, folder: Path) -> None:
    if not (folder / "photos").exists():
        make_known(folder, options.pictures or 500_000, options.tags)
    with opened(folder) as page:
        page.wait_until_ready()
        page.mark("The first suggestions, the first time")
    with opened(folder) as page:
        page.wait_until_ready()
        assert page.ask("by-tag", label=page.ask("summary")["counts"][0][0], count=15)["cards"]
        page.mark("The first grid")
        if not options.first_only:
            page.wait_until_ready(wholly=True)
            page.mark(f"All {page.ask('summary')['pictures']:,} pictures")
        page.search()


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.opening", description=__doc__)
    parser.add_argument("which", choices=("new", "known"))
    parser.add_argument("--data", default=Path(os.environ.get("LYN_TEST_DATA", "."), "flickr8k"))
    parser.add_argument("--pictures", type=int, help="[30,000 new, or 500,000 known]")
    parser.add_argument("--tags", type=int, default=2000)
    parser.add_argument("--keep", type=Path, help="A folder that keeps the known pictures.")
    parser.add_argument("--first-only", action="store_true", help="Wait only for the first grid.")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        {"new": new, "known": known}[options.which](
            options, (options.keep or Path(scratch)).absolute()
        )


if __name__ == "__main__":
    main()
