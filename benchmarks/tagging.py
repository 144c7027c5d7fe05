"""The linear tagger's confidences and speed: `python -m benchmarks.tagging --help`."""

import argparse
import csv
import dataclasses
import hashlib
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from lyn_tf import Config, fit
from lyn_tf.collection.decisions import Entry
from lyn_tf.data.sources import read
from lyn_tf.runs import Run
from lyn_tf.runs.collecting import open_collection

TAGS = {"task": "tags", "export": False, "answers": False}
BINS = np.array([0.05, 0.15, 0.45, 0.55, 0.75, 0.85, 0.95, 1.0])
MANY = 50_000


def calibration(root: Path, folder: Path) -> None:
    for split in ("val", "train"):
        print(f"With 30 fully tagged pictures from the {split} split:")
        (folder / split).mkdir()
        reliability(root, folder / split, split)


def reliability(root: Path, folder: Path, split: str) -> None:
    """300 pictures of UC Merced have one tag each, 30 have all, and no other label is seen."""
    from lyn_tf.tags.suggesting import TagSuggester

    examples = read(root / "ucm/tags.csv", Config(task="tags")).examples
    hidden = {Path(example.image).name: example.annotations for example in examples}
    pool = [example for example in examples if example.split == "train"]
    test = [(e.image, tag, "test") for e in examples if e.split == "test" for tag in e.annotations]
    pairs = []
    for seed in range(3):
        rng = np.random.default_rng(seed)
        drawn = [pool[at] for at in rng.permutation(len(pool))]
        rows = [(e.image, rng.choice(e.annotations), "train") for e in drawn[:300]]
        others = drawn[300:] if split == "train" else [e for e in examples if e.split == split]
        whole = [others[at] for at in rng.permutation(len(others))[:30]]
        rows += [(e.image, tag, "val") for e in whole for tag in e.annotations]
        write_table(table := folder / f"tags-{seed}.csv", rows + test)
        run = Run(fit(Config(**TAGS, data=table, out=folder / f"run-{seed}")))
        model = TagSuggester(run, open_collection(run))
        for example, row in zip(model.examples, model.confidences, strict=True):
            if example.split == "test":
                true = hidden[Path(example.image).name]
                pairs += [(own, tag in true) for tag, own in zip(model.tags, row, strict=True)]
    confidences, true = np.transpose(pairs)
    for low, high in BINS.reshape(-1, 2):
        inside = true[(confidences >= low) & (confidences <= high)]
        print(f"Confidence {low} to {high}: {inside.mean():.0%} of {len(inside):,} are true")


def speed(root: Path, folder: Path) -> None:
    """Whole commands with a warm store. The large collection is Corel5k's files ten times over."""
    from lyn_tf.core.files import cache_folder
    from lyn_tf.pretrained.encoders import stored_key
    from lyn_tf.pretrained.store import FeatureStore
    from lyn_tf.tags.suggesting import TagSuggester

    examples = read(root / "corel5k", Config(task="tags")).examples
    write_table(folder / "tags.csv", [(e.image, e.annotations[-1]) for e in examples], 2)
    train = ["train", "--task", "tags", "--data", folder / "tags.csv", "--out", folder / "run"]
    timed(f"Training on {len(examples):,} pictures", *train, "--no-export")

    run = Run(folder / "run").with_settings(collection=folder / "collection")
    model = TagSuggester(run, collection := open_collection(run, surveys=True))
    said = [(model.examples[p], model.tags[t], p % 2 == 0) for p, t in model.worth_asking(100)]
    collection.record([Entry("answer", e.picture, e.name, tag, yes) for e, tag, yes in said])
    started = time.perf_counter()
    model.retrain()
    print(f"Retraining after 100 answers: {time.perf_counter() - started:.1f} s")

    # Each copy gets a few bytes at its end, so that it is a picture of its own to the store.
    key = stored_key(run.description.encoder)
    warm, store = FeatureStore(cache_folder(None), key), FeatureStore(folder / "cache", key)
    (folder / "many").mkdir()
    features = warm.features([example.content for example in model.examples])
    for start in range(0, MANY, 500):
        places = [number % len(features) for number in range(start, start + 500)]
        files = [model.examples[at].read() + str(start).encode() for at in places]
        for number, data in enumerate(files, start):
            (folder / f"many/{number}.jpg").write_bytes(data)
        contents = [hashlib.sha256(data).digest() for data in files]
        store.add(contents, np.stack(list(map(features.load, places))))
    config = dataclasses.replace(run.config, cache_dir=str(folder / "cache"))
    run.describe(dataclasses.replace(run.description, config=config), run.tags)
    predict = ["predict", run.path, folder / "many", "--csv", folder / "many.csv"]
    timed(f"Predicting for {MANY:,} pictures", *predict)


def write_table(path: Path, rows: list[tuple], columns: int = 3) -> None:
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([("image", "tag", "split")[:columns], *rows])


def timed(title: str, *words: object) -> None:
    started = time.perf_counter()
    subprocess.run([sys.executable, "-m", "lyn_tf", *map(str, words)], check=True)
    print(f"{title}: {time.perf_counter() - started:.1f} s", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.tagging")
    parser.add_argument("what", choices=["calibration", "speed"])
    parser.add_argument("--data-root", default=os.environ.get("LYN_TEST_DATA", "."), type=Path)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        measure = calibration if options.what == "calibration" else speed
        measure(options.data_root.resolve(), Path(folder))


if __name__ == "__main__":
    main()
