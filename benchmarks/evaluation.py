"""The rows of evaluation."""

from argparse import Namespace
from pathlib import Path

import numpy as np

from benchmarks import cider as cider_commands
from benchmarks.inputs import flickr8k, given_run
from benchmarks.timing import Row, compared, interleaved
from lyn_tf.methods import captioner
from lyn_tf.text import END
from lyn_tf.workflow import stages


def recall(options: Namespace, scratch: Path) -> list[Row]:
    run = given_run(options)
    data = stages.encode(run, stages.source_of(run), flickr8k(options, "val"))
    system = captioner.load(run)
    pool = [text for example in data.examples for text in example.annotations]
    labels = [[*run.vocabulary.encode(text), END] for text in pool]
    order = np.argsort([len(label) for label in labels])
    ranked, scored, many, few = [], [], 100, 3

    def ours() -> None:
        images = range(len(ranked) * many, (len(ranked) + 1) * many)
        ranked.append(system.rank(data.features.take(images), pool, 100))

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
    error = max(
        np.abs(losses[places] - np.sort(losses)[:100]).max()
        for lists, table in zip(ranked, scored, strict=True)
        for places, losses in zip(lists, table, strict=False)
    )
    cells = compared(*times, " s", (1000 / many, 1000 / few))
    note = f"top 100 scores within {error:.0e}"
    return [["Recall@100, 1,000 × 5,000", "scoring every pair", *cells, note]]


def cider(options: Namespace, scratch: Path) -> list[Row]:
    flickr8k(options, "test")
    sides = cider_commands.prepare(options.data, scratch)
    ours, theirs = (side() for side in sides)
    note = f"differ by {max(abs(ours[key] - theirs[key]) for key in ours):.0e}"
    cells = compared(*interleaved(sides, min(3, options.repeats)), " s")
    return [["CIDEr and oracle CIDEr, 20,000 captions", "pycocoevalcap", *cells, note]]


ROWS = (
    recall,
    cider,
)
