"""The linear tagger's confidences and speed: `python -m benchmarks.tagging --help`."""

import argparse
import csv
import dataclasses
import hashlib
import os
import shutil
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
SEEDS, GRID = (0, 1, 2), 20
MANY = 50_000


def calibration(root: Path, folder: Path) -> None:
    """With no flags, and one tag on each tagged picture. The untagged ones are scored."""
    aerial = read(root / "ucm/tags.csv", Config(task="tags")).examples
    for way in (None, "grid", "picture", "typed"):
        found = [_answered(aerial, 900, 300, way, folder / f"ucm-{seed}", seed) for seed in SEEDS]
        confidences, true = (np.concatenate([x[part].ravel() for x in found]) for part in (0, 1))
        bands = [np.minimum(confidences * 5, 4).astype(int) == band for band in range(5)]
        gaps = [confidences[band].mean() - true[band].mean() for band in bands]
        print(
            f"UC Merced, answers by {way}: gaps in five bands {np.round(gaps, 2)}; "
            f"{(confidences[true] >= 0.5).mean():.0%} of true tags reach 0.5",
            flush=True,
        )
    corel = read(root / "corel5k", Config(task="tags")).split("test")
    found = [_answered(corel, 499, 160, None, folder / f"corel-{seed}", seed) for seed in SEEDS]
    covered = np.mean([(confidences >= 0.5).any(1).mean() for confidences, _ in found])
    right = np.mean([true[confidences >= 0.5].mean() for confidences, true in found])
    print(
        f"Corel5k: {covered:.0%} of pictures have a tag at 0.5, and {right:.0%} of those are right"
    )


def _answered(
    examples: list, count: int, tagged: int, way: str | None, folder: Path, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """Confidences and the truth, for 300 untagged pictures, after 300 answers on the others."""
    from lyn_tf.tags.suggesting import TagSuggester

    rng, photos = np.random.default_rng(seed), folder / "photos"
    drawn = [examples[at] for at in rng.permutation(len(examples))[:count]]
    hidden = {e.image.name: e.annotations for e in drawn}
    rows = [(e.image.name, rng.choice(e.annotations)) for e in drawn[:tagged]]
    if not photos.exists():
        photos.mkdir(parents=True)
        for example in drawn:
            shutil.copy(example.image, photos)
        write_table(photos / "tags.csv", rows, 2)
        fit(Config(**TAGS, data=photos, out=folder / "run"))
    run = Run(folder / "run").with_settings(collection=folder / f"answers-{way}")
    model = TagSuggester(run, collection := open_collection(run, surveys=True))
    names, tags = [example.name for example in model.examples], list(model.tags)
    true = np.array([[tag in hidden[name] for tag in tags] for name in names])
    is_open = np.array([[tag not in e.annotations for tag in tags] for e in model.examples])
    is_scored = np.isin(names, list(hidden)[-300:])
    pool, ranks = np.flatnonzero(~is_scored), np.where(is_open, -model.confidences, 1)
    if way == "grid":
        order = rng.permutation(len(tags))
        pairs = [(p, t) for t in order for p in pool[np.argsort(ranks[pool, t])[:GRID]]]
    elif way == "picture":
        pairs = [(p, t) for p in rng.permutation(pool) for t in np.argsort(ranks[p])[:8]]
    else:
        pairs = [
            (p, t) for p in rng.permutation(pool) for t in np.flatnonzero(true[p] & is_open[p])
        ]
    if way:
        said = [(model.examples[p], tags[t], bool(true[p, t])) for p, t in pairs[:300]]
        collection.record([Entry("answer", e.picture, e.name, x, yes, way) for e, x, yes in said])
        model.retrain()
    return model.confidences[is_scored, : len(tags)], true[is_scored]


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
