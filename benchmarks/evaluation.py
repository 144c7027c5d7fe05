"""The rows of evaluation."""

import json
import os
import shutil
import subprocess
import sys
from argparse import Namespace
from functools import partial
from itertools import pairwise
from pathlib import Path

import numpy as np

from benchmarks import cider as cider_commands
from benchmarks.inputs import flickr8k, given_run, released
from benchmarks.timing import Row, Skip, compared, interleaved
from lyn_tf.captions import captioner
from lyn_tf.data.text import END
from lyn_tf.pretrained import encoding

ROOT = Path(__file__).parents[1]
_UNREAD = shutil.ignore_patterns("eval", "tensorboard")


def evaluate(options: Namespace, scratch: Path) -> list[Row]:
    """Each side runs once, on its own copy of a run that the released version trained."""
    environments, results = (os.environ | {"PYTHONPATH": str(ROOT)}, released(options)), []
    run = given_run(options)
    encoding.encode(
        run, encoding.source_of(run), flickr8k(options, "test")
    )  # so that neither has to

    used = [sum(os.times()[2:4])]  # the processor's seconds in child processes

    def side(environment: dict[str, str]) -> None:
        copy = shutil.copytree(run.path, scratch / str(len(results)), ignore=_UNREAD)
        command = [sys.executable, "-P", "-m", "lyn_tf", "evaluate", copy, "--json"]
        done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
        if done.returncode:
            raise Skip(done.stderr.strip().splitlines()[-1])
        results.append(json.loads(done.stdout))
        used.append(sum(os.times()[2:4]))

    cells = compared(*interleaved([partial(side, each) for each in environments], 1), " s")
    ours, theirs = results
    gaps = {k: abs(ours[k] / value - 1) for k, value in theirs.items() if isinstance(value, float)}
    note = "one run, {:.0f} and {:.0f} core-seconds; ".format(*np.diff(used))
    note += f"{len(gaps)} scores within {max(gaps.values()):.2%} ({max(gaps, key=gaps.get)})"
    return [["`lyn evaluate` on Flickr8k", "the first release", *cells, note]]


def recall(options: Namespace, scratch: Path) -> list[Row]:
    run = given_run(options)
    data = encoding.encode(run, encoding.source_of(run), flickr8k(options, "val"))
    system = captioner.load(run)
    pool = [text for example in data.examples for text in example.annotations]
    labels = [[*run.vocabulary.encode(text), END] for text in pool]
    order = np.argsort([len(label) for label in labels])
    ends = np.cumsum([len(example.annotations) for example in data.examples])
    own = [range(start, end) for start, end in pairwise([0, *ends])]
    ranked, scored, many, few = [], [], 96, 3

    def ours() -> None:
        images = range(len(ranked) * many, (len(ranked) + 1) * many)
        ranked.append(system.rank(data.features.take(images), pool, 100, [own[n] for n in images]))

    def every_pair() -> None:
        losses = np.zeros((few, len(pool)))
        for row in range(few):
            for places in np.array_split(order, 20):
                image, part = len(scored) * many + row, [labels[place] for place in places]
                losses[row, places] = system.teacher_force(data.features, [image], [part])["loss"][
                    0
                ].sum(1)
        scored.append(losses)

    ours(), every_pair()
    times = interleaved([ours, every_pair], min(options.repeats, len(data.examples) // many - 1))
    same = [
        set(places).intersection(its) == set(np.argsort(losses)[:100]).intersection(its)
        for turn, (lists, table) in enumerate(zip(ranked, scored, strict=True))
        for places, losses, its in zip(lists, table, own[turn * many :], strict=False)
    ]
    cells = compared(*times, " s", (1000 / many, 1000 / few))
    note = f"the same captions are found for {sum(same)} of {len(same)} images"
    return [["Recall@100, 1,000 × 5,000", "scoring every pair", *cells, note]]


def cider(options: Namespace, scratch: Path) -> list[Row]:
    flickr8k(options, "test")
    sides = cider_commands.prepare(options.data, scratch)
    ours, theirs = (side() for side in sides)
    note = f"differ by {max(abs(ours[key] - theirs[key]) for key in ours):.0e}"
    cells = compared(*interleaved(sides, min(2, options.repeats)), " s")
    return [["CIDEr and oracle CIDEr, 20,000 captions", "pycocoevalcap", *cells, note]]


ROWS = (
    evaluate,
    recall,
    cider,
)
