"""Sends an export mutated pictures, then the largest that it takes, and checks time and memory.

    PYTHONPATH=tests python -m benchmarks.fuzz saved_models/demo/1 [COUNT]

The export runs in a child process. Each batch holds two sound pictures, whose answers must not
change. A whole batch must be answered within the time that is allowed for one picture.
"""

import itertools
import multiprocessing
import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor

import numpy as np
from PIL import Image
from serving.mutations import mutated, picture, saved

from lyn_tf.core.runtime import import_tensorflow

SECONDS, BYTES, AT_ONCE = 2, 2e9, 25
_served = {}


def ask(export, files):
    """Gives the outputs, the processor's seconds and the peak of memory. It runs in the child."""
    tf = import_tensorflow()
    if not _served:
        _served["model"] = tf.saved_model.load(export)
    started = time.process_time()
    outputs = _served["model"].signatures["serving_default"](image=tf.constant(files))
    seconds, usage = time.process_time() - started, resource.getrusage(resource.RUSAGE_SELF)
    return {key: value.numpy() for key, value in outputs.items()}, seconds, usage.ru_maxrss * 1024


def extremes():
    yield "JPEG, 70 MP", saved(Image.new("RGB", (10_000, 7_000), "red"), "JPEG")
    options = {"progressive": True, "subsampling": 0}
    yield "progressive JPEG, 70 MP", saved(Image.new("RGB", (10_000, 7_000)), "JPEG", **options)
    for kind, mode in [("PNG", "RGB"), ("PNG", "RGBA"), ("WEBP", "RGBA"), ("GIF", "P")]:
        image = Image.new(mode, (5_000, 5_000))
        yield f"{mode} {kind}, 25 MP", saved(image, kind, lossless=True, method=0)
    yield "PNG, 65,535 × 1", saved(Image.new("RGBA", (65_535, 1)), "PNG")
    yield "PNG, 20,000 × 20,000", saved(Image.new("1", (20_000, 20_000)), "PNG")


def main(export, count=10_000):
    sound, files = [saved(picture(), "JPEG"), saved(picture(20, 60), "PNG")], mutated(int(count))
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as child:
        expected, _, peak = child.submit(ask, export, sound).result()
        print(f"Loaded: {peak / 1e9:.2f} GB")

        def check(batch):
            found, seconds, peak = child.submit(ask, export, [sound[0], *batch, sound[1]]).result()
            for key, values in expected.items():
                ours = found[key][[0, -1]]
                same = np.allclose(ours, values, atol=1e-4) if key == "scores" else ours == values
                assert np.all(same), f"the sound pictures got other {key}"
            return found["problem"][1:-1], seconds, peak

        results = [check(b) for b in iter(lambda: list(itertools.islice(files, AT_ONCE)), [])]
        refused = sum(bool(problem) for result in results for problem in result[0])
        slowest, peak = max(result[1] for result in results), results[-1][2]
        print(f"{int(count):,} files, {refused:,} refused; slowest batch {slowest:.2f} s, ", end="")
        print(f"peak {peak / 1e9:.2f} GB")
        for name, data in extremes():
            (problem,), seconds, peak = check([data])
            slowest = max(slowest, seconds)
            print(f"{name}: {seconds:.2f} s, peak {peak / 1e9:.2f} GB {problem.decode()}")
        _, seconds, peak = check(
            [saved(Image.new("RGBA", (5_000 - n, 5_000)), "PNG") for n in range(4)]
        )
        print(f"Four RGBA PNGs of 25 MP: {seconds:.2f} s, peak {peak / 1e9:.2f} GB")
    return 0 if slowest < SECONDS and peak < BYTES else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
