"""The rows that start from picture files: encoding, serving and predicting."""

import io
import itertools
import subprocess
import sys
from argparse import Namespace
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import tensorflow as tf
from PIL import Image

from benchmarks.inputs import flickr8k, given_run, released
from benchmarks.timing import Row, Skip, compared, in_pytorch, interleaved
from lyn_tf import export
from lyn_tf.data.tasks import CAPTIONS
from lyn_tf.pretrained.encoders import load_encoder
from lyn_tf.pretrained.image_encoder import ImageEncoder
from lyn_tf.runs import Run

IMAGES = 48
PHOTOGRAPH, GRAIN, QUALITY = (4000, 3000), 3, 92  # which make files of about 3 MB, as phones do


def encode(options: Namespace, scratch: Path) -> list[Row]:
    examples = flickr8k(options, "test")[:IMAGES]
    fast, exact = (_encoding(options, [e.read for e in examples], each) for each in (True, False))
    arguments = CAPTIONS.encoder, scratch, *(example.image for example in examples)
    with in_pytorch(options.torch_python, *arguments, script="rival_encoders.py") as started:
        rival, (name, others) = started
        *ours, theirs = interleaved([fast, exact, rival], 2 * options.repeats)
    notes = (
        "; ".join(f"{key}: {value} ms" for key, value in others.items()),
        str(options.compute.precision),
    )
    titles = "Encoding a JPEG file", "The same with `--no-fast-encoder`"
    return [
        [title, name, *compared(times, theirs, " ms", (1000 / IMAGES,) * 2), note]
        for title, times, note in zip(titles, ours, notes, strict=True)
    ]


def photographs(options: Namespace, scratch: Path) -> list[Row]:
    rng, large, small = np.random.default_rng(0), list[io.BytesIO](), list[io.BytesIO]()
    for example in flickr8k(options, "test")[: IMAGES // 4]:
        smooth = np.asarray(Image.open(example.image).convert("RGB").resize(PHOTOGRAPH))
        grain = GRAIN * rng.standard_normal((*PHOTOGRAPH[::-1], 1), np.float32)
        picture = Image.fromarray((smooth + grain).clip(0, 255).astype(np.uint8))
        for files, image in ((large, picture), (small, picture.resize((224, 224)))):
            files.append(io.BytesIO())
            image.save(files[-1], "JPEG", quality=QUALITY)
    sides = [_encoding(options, [f.getvalue for f in files] * 4, True) for files in (large, small)]
    cells = compared(*interleaved(sides, 2 * options.repeats), " ms", (1000 / IMAGES,) * 2)
    note = f"files of {np.mean([file.tell() for file in large]) / 1e6:.1f} MB"
    return [["Encoding a 12-megapixel JPEG file", "the same at 224 pixels", *cells, note]]


def served(options: Namespace, scratch: Path) -> list[Row]:
    files = [example.read() for example in flickr8k(options, "val")[: 5 * options.repeats]]
    command = _released_lyn(options, "export", given_run(options).path, "--to", scratch / "theirs")
    command()
    folders = export(_new_run(options), scratch / "ours"), scratch / "theirs" / "1"

    def serving(folder: Path) -> Callable[[], object]:
        model, images = tf.saved_model.load(str(folder)), itertools.cycle(files)
        model.signatures["serving_default"](image=tf.constant(files[:1]))
        return lambda: model.signatures["serving_default"](image=tf.constant([next(images)]))

    times = interleaved(list(map(serving, folders)), len(files))
    ours, theirs = (sum(f.stat().st_size for f in each.rglob("*")) / 2**20 for each in folders)
    sizes = f"{ours:.0f} MiB", f"{theirs:.0f} MiB", f"{theirs / ours:.2f}×"
    cells, note = compared(*times, " ms", (1000, 1000)), "from JPEG bytes to 20 captions"
    return [
        ["The export, one image alone", "the first release", *cells, note],
        ["The export's size", "the first release", *sizes, ""],
    ]


def cold_predict(options: Namespace, scratch: Path) -> list[Row]:
    picture = flickr8k(options, "val")[0].image
    words = [sys.executable, "-m", "lyn_tf", "predict", _new_run(options), picture]
    sides = [
        partial(subprocess.run, words, check=True, capture_output=True),
        _released_lyn(options, "predict", given_run(options).path, picture),
    ]
    cells = compared(*interleaved(sides, options.repeats), " s")
    return [["`lyn predict` of one image, from a cold start", "the first release", *cells, ""]]


def _encoding(
    options: Namespace, files: list[Callable[[], bytes]], fast: bool
) -> Callable[[], object]:
    loaded = load_encoder(CAPTIONS.encoder, precision=options.compute.precision, fast=fast)
    encoder = ImageEncoder(loaded, xla=options.compute.xla_encoder)
    list(encoder(files[:1]))
    return lambda: list(encoder(files))


def _released_lyn(options: Namespace, *words: object) -> Callable[[], object]:
    command = [sys.executable, "-P", "-m", "lyn_tf", *map(str, words)]
    return partial(subprocess.run, command, env=released(options), check=True, capture_output=True)


def _new_run(options: Namespace) -> Path:
    if not (options.new_run and Run(options.new_run).exists()):
        raise Skip("give --new-run")
    return options.new_run


ROWS = (encode, photographs, served, cold_predict)
