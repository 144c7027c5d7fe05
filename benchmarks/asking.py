"""What a reviewer's answers teach the tagger: `python -m benchmarks.asking --help`.

A run starts from 300 pictures of UC Merced with one tag each. A simulated reviewer answers from the
hidden tags, either the questions of *Worth asking* or random ones among the pictures' five best
suggestions. The tagger learns after each batch, and is scored on the test split.
"""

import argparse
import os
import shutil
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.tagging import every_confidence
from lyn_tf import Config, fit
from lyn_tf.collection.decisions import Entry
from lyn_tf.evaluation.metrics.tags import mean_average_precision
from lyn_tf.runs import Run
from lyn_tf.runs.collecting import open_collection
from lyn_tf.runs.inputs import read_data

ANSWERS, BATCH, SHOWN = 500, 100, 5
WAYS = ("Worth asking", "Random suggestions")


def curve(run: Run, way: str, seed: int) -> list[float]:
    from lyn_tf.tags.suggesting import TagSuggester

    answers = run.path / "collection"
    shutil.rmtree(answers, ignore_errors=True)
    collection = open_collection(run.with_settings(collection=answers), surveys=True)
    model, rng = TagSuggester(run, collection), np.random.default_rng(seed)
    hidden = {example.name: example.annotations for example in read_data(run.config).examples}
    true = np.array([[tag in hidden.get(e.name, ()) for tag in model.tags] for e in model.examples])
    is_open = np.array([[t not in e.annotations for t in model.tags] for e in model.examples])
    splits = np.array([example.split for example in model.examples])
    test, train = splits == "test", np.flatnonzero(splits == "train")
    scores = [mean_average_precision(every_confidence(model)[test], true[test])]
    for _ in range(ANSWERS // BATCH):
        if way == WAYS[0]:
            pairs = model.worth_asking(BATCH)
        else:
            best = np.argsort(np.where(is_open, -every_confidence(model), 1)[train], 1)[:, :SHOWN]
            drawn = rng.choice(best.size, BATCH, replace=False)
            pairs = list(zip(train[drawn // SHOWN], best.ravel()[drawn], strict=True))
        is_open[tuple(np.transpose(pairs))] = False
        said = [(model.examples[p], model.tags[t], bool(true[p, t])) for p, t in pairs]
        collection.record(
            [Entry("answer", e.picture, e.name, x, yes, "picture") for e, x, yes in said]
        )
        model = TagSuggester(run, collection)
        scores.append(mean_average_precision(every_confidence(model)[test], true[test]))
    return scores


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.asking")
    parser.add_argument("--data-root", default=os.environ.get("LYN_TEST_DATA", "."), type=Path)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    options, gains = parser.parse_args(), {way: [] for way in WAYS}
    settings = {"data": options.data_root / "ucm/tags.csv", "task": "tags", "export": False}
    settings |= {"annotations_per_image": 1, "labelled_images": 300}
    for seed in options.seeds:
        with tempfile.TemporaryDirectory() as folder:
            run = Run(fit(Config(**settings, data_seed=seed, out=folder)))
            for way in WAYS:
                scores = curve(run, way, seed)
                gains[way].append(scores[-1] - scores[0])
    for way, found in gains.items():
        print(f"{way}: gains {np.round(found, 4)}, mean {np.mean(found):.4f}")


if __name__ == "__main__":
    main()
