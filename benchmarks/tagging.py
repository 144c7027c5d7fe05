"""The linear tagger's confidences and speed: `python -m benchmarks.tagging --help`."""

import argparse
import csv
import dataclasses
import hashlib
import os
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import numpy as np

from lyn_tf import Collection, Config, fit
from lyn_tf.collection.decisions import Entry
from lyn_tf.data.sources import read
from lyn_tf.runs import Run
from lyn_tf.runs.collecting import open_collection

TAGS = {"task": "tags", "export": False, "answers": False}
SEEDS, GRID = (0, 1, 2), 20
MANY, LARGE = 50_000, (200_000, 2000, 768)
AT_RANDOM = {"keepers": 0.2, "to print": 0.1, "Anna": 0.05}  # each one's share of tagged pictures


def calibration(root: Path, folder: Path) -> None:
    """With no flags, and one tag on each tagged picture. The untagged ones are scored."""
    aerial = read(root / "ucm/tags.csv", Config(task="tags")).examples
    for way in (None, "grid", "picture", "typed"):
        found = [_answered(aerial, 900, 300, way, folder / f"ucm-{seed}", seed) for seed in SEEDS]
        confidences, true = (np.concatenate([x[part].ravel() for x in found]) for part in (0, 1))
        bands = [np.minimum(confidences * 5, 4).astype(int) == band for band in range(5)]
        bands[0] &= confidences > 0  # a tag that is set aside has no confidence
        gaps = [confidences[band].mean() - true[band].mean() for band in bands]
        print(
            f"UC Merced, answers by {way}: gaps in five bands {np.round(gaps, 2)}; "
            f"{(confidences[true] >= 0.5).mean():.0%} of true tags reach 0.5",
            flush=True,
        )


def library(root: Path, folder: Path) -> None:
    """Corel5k's test pictures, a third with their keywords and with some given at random."""
    from lyn_tf.tags.suggesting import TagSuggester

    corel = read(root / "corel5k", Config(task="tags")).split("test")
    hidden = {example.image.name: example.annotations for example in corel}
    for name, most in (("all its keywords", None), ("one keyword", 1)):
        found = []
        for seed in SEEDS:
            rng, place = np.random.default_rng(seed), folder / f"corel-{most}-{seed}"
            tagged = rng.permutation(list(hidden))[: len(hidden) // 3]
            rows = [(x, tag) for x in tagged for tag in rng.permutation(hidden[x])[:most]]
            rows += [(x, tag) for x in tagged for tag, p in AT_RANDOM.items() if rng.random() < p]
            run = _trained(corel, rows, place)
            model = TagSuggester(run, open_collection(run))
            is_new = np.array([not example.annotations for example in model.examples])
            offered = np.array([tag for tag in model.tags if tag not in model.aside])
            sure = every_confidence(model)[is_new][:, np.isin(model.tags, offered)]
            true = np.array([np.isin(offered, hidden[e.name]) for e in model.examples])[is_new]
            shown = np.isin(offered[np.argsort(-sure, 1)[:, :5]], list(AT_RANDOM)).any(1)
            real = set(model.tags) - set(AT_RANDOM)
            likely = sure >= 0.5
            shares = likely.any(1), true[likely], shown, [tag in model.aside for tag in real]
            found.append(list(map(np.mean, shares)))
        print(
            "Corel5k, {} on a picture: {:.0%} of the others have a tag at 0.5, and {:.0%} of those "
            "are right; {:.1%} have a random keyword in their first five; {:.1%} of real tags are "
            "set aside".format(name, *np.mean(found, 0)),
            flush=True,
        )


def few_tags(root: Path, folder: Path) -> None:
    """Every third picture of Corel5k. Thirty have one of three keywords, which most do not show."""
    corel = read(root / "corel5k", Config(task="tags")).examples[::3]
    hidden = {example.image.name: example.annotations for example in corel}
    counts = Counter(tag for tags in hidden.values() for tag in tags)
    usable, found = sorted(tag for tag, count in counts.items() if 30 <= count <= 90), []
    (photos := folder / "photos").mkdir()
    for example in corel:
        shutil.copy(example.image, photos)
    for seed in range(2 * len(SEEDS)):
        tags = (rng := np.random.default_rng(seed)).choice(usable, 3, replace=False)
        true = sorted((name, tag) for name in hidden for tag in tags if tag in hidden[name])
        write_table(
            photos / "tags.csv", given := [true[n] for n in rng.permutation(len(true))[:30]], 2
        )
        likely = {(row.image, row.label) for row in Collection(photos).suggest()}
        found.append([len(likely.intersection(true)), len(likely), len(true) - len(given)])
    right, suggested, lacking = np.sum(found, 0)
    print(
        f"{right / suggested:.0%} of the tags at 0.5 are right, and {right / lacking:.0%} are found"
    )


def exports(root: Path, folder: Path) -> None:
    """What it costs that an export holds no examples. 300 pictures have one tag each."""
    from lyn_tf.evaluation.metrics.tags import mean_average_precision
    from lyn_tf.tags.linear.training import load

    aerial, corel = (read(root / x, Config(task="tags")) for x in ("ucm/tags.csv", "corel5k"))
    for name, examples in (("UC Merced", aerial.examples), ("Corel5k", corel.split("test"))):
        found = []
        for seed in SEEDS:
            rng = np.random.default_rng(seed)
            drawn = [examples[at] for at in rng.permutation(len(examples))]
            rows = [(e.image.name, rng.choice(e.annotations)) for e in drawn[:300]]
            run, scored = _trained(drawn[:-199], rows, folder / f"{name}-{seed}"), drawn[-199:]
            vectors = _vectors(run, scored)
            ours, its = (load(each.shipped()) for each in (run, run.as_exported()))
            true = np.array([np.isin(its.tags.forms, e.annotations) for e in scored])
            offered = [ours.tags.ids[tag] for tag in its.tags.forms]
            ratings = ours.ratings(vectors).numpy()[:, offered], its.ratings(vectors).numpy()
            found.append([mean_average_precision(each, true) for each in ratings])
        print(f"{name}: mean average precision of the run and its export {np.mean(found, 0)}")


def _vectors(run: Run, examples: list) -> np.ndarray:
    from lyn_tf.pretrained.encoding import encode, source_of

    return encode(run, source_of(run), examples).features.vectors(range(len(examples)))


def large(root: Path, folder: Path) -> None:
    """Made-up features of 200,000 pictures. Each shows three of 2,000 tags, and was given one."""
    rng, (pictures, tags, width) = np.random.default_rng(0), LARGE
    frequencies = 1 / np.arange(10, 10 + tags)
    true = rng.choice(tags, (pictures, 3), p=frequencies / frequencies.sum())
    directions = rng.standard_normal((tags, width), np.float32)
    vectors = np.lib.format.open_memmap(folder / "features.npy", "w+", "f2", (pictures, width))
    for part in np.array_split(np.arange(pictures), 100):
        vectors[part] = directions[true[part]].sum(1) + 2 * rng.standard_normal((len(part), width))
    del vectors
    write_table(folder / "tags.csv", [(f"{n}.jpg", f"tag{x[0]}") for n, x in enumerate(true)], 2)
    words = ["--data", folder / "tags.csv", "--features", folder / "features.npy"]
    words += ["--out", folder / "run", "--export-to", folder / "export"]
    timed(f"Training on {pictures:,} × {tags:,}", "train", "--task", "tags", *words)
    print(f"Peak memory: {resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1e6:.1f} GB")


def _trained(examples: list, rows: list[tuple], folder: Path) -> Run:
    if not (photos := folder / "photos").exists():
        photos.mkdir(parents=True)
        for example in examples:
            shutil.copy(example.image, photos)
        write_table(photos / "tags.csv", rows, 2)
        fit(Config(**TAGS, data=photos, out=folder / "run"))
    return Run(folder / "run")


def _answered(
    examples: list, count: int, tagged: int, way: str | None, folder: Path, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """Confidences and the truth, for 300 untagged pictures, after 300 answers on the others."""
    from lyn_tf.tags.suggesting import TagSuggester

    rng = np.random.default_rng(seed)
    drawn = [examples[at] for at in rng.permutation(len(examples))[:count]]
    hidden = {e.image.name: e.annotations for e in drawn}
    rows = [(e.image.name, rng.choice(e.annotations)) for e in drawn[:tagged]]
    run = _trained(drawn, rows, folder).with_settings(collection=folder / f"answers-{way}")
    model = TagSuggester(run, collection := open_collection(run, surveys=True))
    names, tags = [example.name for example in model.examples], list(model.tags)
    true = np.array([[tag in hidden[name] for tag in tags] for name in names])
    is_open = np.array([[tag not in e.annotations for tag in tags] for e in model.examples])
    is_scored = np.isin(names, list(hidden)[-300:])
    pool, ranks = np.flatnonzero(~is_scored), np.where(is_open, -every_confidence(model), 1)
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
        model = TagSuggester(run, collection)
    sure = every_confidence(model)[is_scored, : len(tags)]
    return sure * [tag not in model.aside for tag in tags], true[is_scored]


def speed(root: Path, folder: Path) -> None:
    """Whole commands with a warm store. The large collection is Corel5k's files ten times over."""
    from lyn_tf.core.files import cache_folder
    from lyn_tf.pretrained.keys import stored_key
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
    model = TagSuggester(run, collection)
    print(f"Retraining after 100 answers: {time.perf_counter() - started:.1f} s")

    # Each copy gets a few bytes at its end, so that it is a picture of its own to the store.
    key = stored_key(run.description.encoder)
    caches = cache_folder(None), folder / "cache"
    warm, store = (FeatureStore(cache, key, has_regions=False) for cache in caches)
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


def every_confidence(suggester) -> np.ndarray:
    return np.concatenate(list(suggester.all_confidences()))


def write_table(path: Path, rows: list[tuple], columns: int = 3) -> None:
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([("image", "tag", "split")[:columns], *rows])


def timed(title: str, *words: object) -> None:
    started = time.perf_counter()
    subprocess.run([sys.executable, "-m", "lyn_tf", *map(str, words)], check=True)
    print(f"{title}: {time.perf_counter() - started:.1f} s", flush=True)


def main() -> None:
    measures = {
        each.__name__: each for each in (calibration, library, few_tags, exports, large, speed)
    }
    parser = argparse.ArgumentParser(prog="python -m benchmarks.tagging")
    parser.add_argument("what", choices=measures)
    parser.add_argument("--data-root", default=os.environ.get("LYN_TEST_DATA", "."), type=Path)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        measures[options.what](options.data_root.resolve(), Path(folder))


if __name__ == "__main__":
    main()
