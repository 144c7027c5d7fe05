"""What a reviewer's answers teach the tagger: `python -m benchmarks.asking --help`.

A run starts from 300 pictures with one tag each. A simulated reviewer answers from the hidden tags,
either the questions of *Worth asking* or random ones among the pictures' five best suggestions, and
retrains after each batch. Mean average precision is measured on the test split.
"""

import argparse
import os
import shutil
import tempfile
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from benchmarks.tagging import every_confidence
from lyn_tf import Config, fit
from lyn_tf.collection.decisions import Entry
from lyn_tf.evaluation.metrics.tags import mean_average_precision
from lyn_tf.runs import Run
from lyn_tf.runs.collecting import open_collection
from lyn_tf.runs.inputs import read_data

ANSWERS, BATCH, SHOWN = 500, 100, 5
SETS = {
    "Corel5k": {"data": "corel5k", "extra_tags": "corel5k/words"},
    "UC Merced": {"data": "ucm/tags.csv"},
}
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
            [Entry("answer", e.picture, e.name, x, yes, "grid") for e, x, yes in said]
        )
        model = TagSuggester(run, collection)
        scores.append(mean_average_precision(every_confidence(model)[test], true[test]))
    return scores


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.asking")
    parser.add_argument("--data-root", default=os.environ.get("LYN_TEST_DATA", "."), type=Path)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--plot", default="asking.png")
    options = parser.parse_args()
    figure = Figure((8, 3), layout="constrained")
    for axes, (name, paths) in zip(figure.subplots(1, len(SETS)), SETS.items(), strict=True):
        settings = {key: options.data_root / path for key, path in paths.items()}
        settings |= {"task": "tags", "annotations_per_image": 1, "labelled_images": 300}
        curves = {way: [] for way in WAYS}
        for seed in options.seeds:
            with tempfile.TemporaryDirectory() as folder:
                run = Run(fit(Config(**settings, data_seed=seed, out=folder, export=False)))
                for way in WAYS:
                    curves[way].append(curve(run, way, seed))
        for way, found in curves.items():
            gains = np.array(found)[:, -1] - np.array(found)[:, 0]
            print(f"{name}, {way}: gains {gains.round(4)}, mean {gains.mean():.4f}", flush=True)
            axes.plot(range(0, ANSWERS + 1, BATCH), np.mean(found, 0), marker="o", label=way)
        axes.set(title=name, xlabel="Answers", ylabel="Mean average precision")
        axes.legend(frameon=False)
    figure.savefig(options.plot, dpi=100)


if __name__ == "__main__":
    main()
