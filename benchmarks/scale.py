"""An epoch's time and memory at 6,000 and 60,000 images: `python -m benchmarks.scale`. Linux only.

The features are synthetic and clustered, of DINOv2-small's shape, in a real store. The
model and its settings are the default ones.
"""

import json
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

import numpy as np

from lyn_tf import Config
from lyn_tf.core.runtime import choose_compute
from lyn_tf.data import Dataset, Example
from lyn_tf.data.text import Vocabulary
from lyn_tf.runs import Description, Run

SIZES, VALIDATION, WIDTH, WORDS = (6_000, 60_000), 100, 384, 1450


def measure(images: int, folder: Path) -> dict[str, float]:
    compute = choose_compute()
    import keras

    from lyn_tf.captions.captioner import training_loop
    from lyn_tf.core.cluster import Cluster
    from lyn_tf.methods.job import Job
    from lyn_tf.pretrained.extraction import Encoded
    from lyn_tf.pretrained.keys import EncoderKey
    from lyn_tf.pretrained.store import FeatureStore

    rng, count = np.random.default_rng(0), images + VALIDATION
    store = FeatureStore(folder, EncoderKey("synthetic", "none", 196))
    contents = [number.to_bytes(32) for number in range(count)]
    centers = rng.standard_normal((images // 100, WIDTH), np.float32)
    rows = rng.standard_normal((100, 50, WIDTH), np.float32).astype(np.float16)
    for start in range(0, count, 100):
        rows[:, 0] = rng.permutation(centers)[np.arange(100) % 60] + rng.normal(size=(100, WIDTH))
        store.add(contents[start : start + 100], rows)

    words = np.array([f"w{number}" for number in range(WORDS)])
    zipf = 1 / np.arange(1, WORDS + 1)
    texts = [
        " ".join(rng.choice(words, round(rng.gamma(8, 1.35)) + 1, p=zipf / zipf.sum()))
        for _ in range(count)
    ]
    examples = [Example(str(number), "", (text,)) for number, text in enumerate(texts)]
    data = Encoded(examples, store.features(contents), [])
    run = Run(folder / "run")
    run.describe(
        Description(Config(epochs=1, decoder="adaptive"), None, WIDTH, ""),
        Vocabulary.build(texts, 1),
    )
    train, val = data.take(range(images)), data.take(range(images, count))
    loop = training_loop(Job(run, Dataset("", "", ()), train, val, compute, Cluster()))
    loop.step(loop.groups.batch(0))  # tracing is no part of an epoch
    result = {"mib": 0.0}
    loop.callbacks.callbacks.append(
        keras.callbacks.LambdaCallback(on_epoch_end=lambda _, v: result.update(v))
    )

    def watch() -> None:
        while True:  # RssAnon leaves out mapped files
            status = Path("/proc/self/status").read_text()
            result["mib"] = max(result["mib"], int(status.split("RssAnon:")[1].split()[0]) / 1024)
            time.sleep(0.1)

    threading.Thread(target=watch, daemon=True).start()
    loop.fit()
    return result


def main() -> None:
    if sys.argv[1:]:
        with tempfile.TemporaryDirectory() as folder:
            print(json.dumps(measure(int(sys.argv[1]), Path(folder))))
        return
    print("| Images | An epoch | Waiting | Peak memory, less the mapped store |\n|---|---|---|---|")
    for images in SIZES:
        command = [sys.executable, "-m", "benchmarks.scale", str(images)]
        found = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
        cells = f"{found['seconds']:.0f} s | {found['waiting_share']:.1%} | {found['mib']:,.0f} MiB"
        print(f"| {images:,} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
