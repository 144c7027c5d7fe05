"""What the review page writes back, from no labels: `python -m benchmarks.from_nothing --help`.

A bare folder gets the names of its set's 17 commonest tags. A simulated reviewer answers truthfully
in grids of 15. They go from tag to tag, and stay for four grids or until the page says that the tag
needs no more answers. The score is the F1 of all that would be written, with every rest taken.
"""

import argparse
import csv
import os
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from lyn_tf.collection.decisions import IN_A_GRID, Entry
from lyn_tf.core.runtime import import_tensorflow
from lyn_tf.data.reading import Reading
from lyn_tf.data.sources import read
from lyn_tf.review.tags import BEST, DOUBTFUL, TagReview
from lyn_tf.review.writing_back import Writing
from lyn_tf.runs import Run
from lyn_tf.runs.collecting import open_collection
from lyn_tf.runs.of_folder import runs_at

TAGS, GRID, VISIT, TILES, SCORED_EVERY = 17, 15, 4, 2000, 250
SETS = {"UC Merced": ("ucm/tags.csv", 1), "Corel5k, every third picture": ("corel5k", 3)}
WAYS = ("The page's tiles", "Random tiles")
Pair = tuple[str, str]  # a picture's name, and a tag


class Reviewer:
    def __init__(self, run: Run, tags: list[str], true: set[Pair]) -> None:
        self._run, self._tags, self._true = run, tags, true
        self._collection = open_collection(run, surveys=True)
        self._collection.record(
            [Entry("never", label=x, value=False) for x in tags]
            + [Entry("rest", label=x) for x in tags]
        )
        self.learn()

    def learn(self) -> None:
        """As the page does in the background."""
        from lyn_tf.tags.suggesting import TagSuggester

        self._review = TagReview(self._collection, TagSuggester(self._run, self._collection), {})

    def of_the_page(self) -> Iterator[Pair]:
        waiting = list(self._tags)
        while waiting:
            tag = waiting.pop(0)
            for which in (BEST, *[DOUBTFUL] * (VISIT - 1)):
                yield from (
                    (c["image"], tag) for c in self._review.by_tag(tag, which, GRID)["cards"]
                )
                if self._review.by_tag(tag, DOUBTFUL, GRID)["settled"]:
                    break
            else:
                waiting.append(tag)

    def at_random(self) -> Iterator[Pair]:
        examples, count = self._review.examples, len(self._tags)
        for pair in np.random.default_rng(0).permutation(len(examples) * count):
            yield examples[pair // count].name, self._tags[pair % count]

    def curve(self, tiles: Iterator[Pair]) -> dict[int, float]:
        pictures, scores, seen = {e.name: e.picture for e in self._review.examples}, {}, 0
        scores[0] = self.f1()
        for seen, (name, tag) in zip(range(1, TILES + 1), tiles, strict=False):
            entry = Entry("answer", pictures[name], name, tag, (name, tag) in self._true, IN_A_GRID)
            self._review.record(str(seen), [entry], [])
            if seen % SCORED_EVERY == 0:
                self.learn()
                scores[seen] = self.f1()
        return scores | {seen: self.f1()}

    def f1(self) -> float:
        writing = Writing({self._run: "csv"}, suggestions={"tags": self._review.taken()})
        (table,) = writing.plan(lambda note: None).changes
        written = {
            (row[0], row[1]) for row in list(csv.reader(table.after.decode().splitlines()))[1:]
        }
        return 2 * len(written & self._true) / (len(written) + len(self._true))


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.from_nothing", description=__doc__)
    parser.add_argument("--data-root", default=os.environ.get("LYN_TEST_DATA", "."), type=Path)
    parser.add_argument("--plot", default="from-nothing.png")
    options, figure = parser.parse_args(), Figure((8, 3), layout="constrained")
    import_tensorflow()
    for axes, (title, (data, every)) in zip(figure.subplots(1, 2), SETS.items(), strict=True):
        examples = read(options.data_root / data, Reading(task="tags")).examples[::every]
        tags = [x for x, _ in Counter(x for e in examples for x in e.annotations).most_common(TAGS)]
        true = {(f"{n}.jpg", x) for n, e in enumerate(examples) for x in e.annotations if x in tags}
        for way in WAYS:
            with tempfile.TemporaryDirectory() as folder:
                for number, example in enumerate(examples):
                    Path(folder, f"{number}.jpg").write_bytes(example.read())
                reviewer = Reviewer(runs_at(folder, task="tags")[0], tags, true)
                tiles = reviewer.of_the_page() if way == WAYS[0] else reviewer.at_random()
                scores = reviewer.curve(tiles)
            print(f"{title}, {way}: {', '.join(f'{n}: {x:.3f}' for n, x in scores.items())}")
            axes.plot(list(scores), list(scores.values()), marker="o", label=way)
        axes.axhline(scores[0], color="gray", linestyle=":", label="Names alone")
        axes.set(title=title, xlabel="Tiles seen", ylabel="F1 of what is written", ylim=(0, 1))
    axes.legend(frameon=False, loc="lower right")
    figure.savefig(options.plot, dpi=100)


if __name__ == "__main__":
    main()
