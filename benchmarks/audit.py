"""How many planted errors `lyn audit` lists first: `python -m benchmarks.audit --help`.

Each picture keeps one of its labels, and 5% of those are swapped for a label that the picture does
not have. The result is written as a table and audited, and the first 5% of all findings counted.
With `--repeated TAG`, the only wrong labels are that tag on six pictures.
"""

import argparse
import csv
import os
import tempfile
import time
from pathlib import Path

import numpy as np

from lyn_tf import Config
from lyn_tf.core.runtime import import_tensorflow
from lyn_tf.data import Example
from lyn_tf.review.auditing import audit
from lyn_tf.runs import Run
from lyn_tf.runs.inputs import read_data
from lyn_tf.runs.material import Material
from lyn_tf.runs.resolver import run_to_train

SHARE, REPEATS = 0.05, 6


def planted(examples: list[Example], seed: int, uniform: bool) -> tuple[list[str], set[str]]:
    """Each picture's label, and the pictures whose label is wrong.

    A wrong one is drawn from the other pictures' kept labels, or `uniform`ly from all labels.
    """
    rng = np.random.default_rng(seed)
    labels = [e.annotations[rng.integers(len(e.annotations))] for e in examples]
    pool = sorted({label for e in examples for label in e.annotations}) if uniform else list(labels)
    swapped = rng.permutation(len(examples))[: round(SHARE * len(examples))]
    for at in swapped:
        while labels[at] in examples[at].annotations:
            labels[at] = pool[rng.integers(len(pool))]
    return labels, {Path(examples[at].image).name for at in swapped}


def repeated(examples: list[Example], seed: int, tag: str) -> tuple[list[str], set[str]]:
    """As `planted`, but the wrong labels are all `tag`."""
    rng = np.random.default_rng(seed)
    labels = [e.annotations[rng.integers(len(e.annotations))] for e in examples]
    without = [at for at, example in enumerate(examples) if tag not in example.annotations]
    for at in (swapped := rng.permutation(without)[:REPEATS]):
        labels[at] = tag
    return labels, {Path(examples[at].image).name for at in swapped}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.audit")
    home = os.environ.get("LYN_TEST_DATA", "../shared/data")
    parser.add_argument("--data", default=f"{home}/corel5k")
    parser.add_argument("--task", default="tags")
    parser.add_argument("--encoder", default="google/siglip-base-patch16-224")
    parser.add_argument("--max-train-images", type=int, help="Use only so many training images.")
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3, 4, 5])
    parser.add_argument("--repeated", metavar="TAG", help="Plant this one tag six times instead.")
    options = parser.parse_args()
    import_tensorflow()
    from lyn_tf.app import preparing
    from lyn_tf.core.cluster import Cluster
    from lyn_tf.pretrained import encoding

    settings = {"task": options.task, "encoder": options.encoder}
    dataset = read_data(
        Config(**settings, data=options.data, max_train_images=options.max_train_images)
    )
    examples = dataset.split("train") if options.max_train_images else list(dataset.examples)
    print("| Wrong labels | Planted | Among the first 5% | By seed | Listed | CPU seconds |")
    print("|---|--:|--:|---|--:|--:|")
    for uniform in (False, True) if options.task == "tags" and not options.repeated else (False,):
        shares, listed, seconds = [], [], []
        for seed in options.seeds:
            if options.repeated:
                labels, wrong = repeated(examples, seed, options.repeated)
            else:
                labels, wrong = planted(examples, seed, uniform)
            with tempfile.TemporaryDirectory() as scratch:
                with (table := Path(scratch, "labels.csv")).open("w", newline="") as file:
                    rows = ((e.image, label) for e, label in zip(examples, labels, strict=True))
                    csv.writer(file).writerows([("image", "label"), *rows])
                config = Config(**settings, data=table, text_column="label", out=f"{scratch}/run")
                run = run_to_train(config)  # it is described, and need not be trained
                preparing.prepare(
                    run, encoding.source_of(run), Material(run, read_data(run.config)), Cluster()
                )
                started = time.process_time()
                found = audit(Run(run.path))
                seconds.append(time.process_time() - started)
            hits = [f.kind == "mismatch" and Path(f.image).name in wrong for f in found]
            shares.append(sum(hits[: round(SHARE * len(examples))]) / len(wrong))
            listed.append(len(found))
        each = ", ".join(f"{share:.0%}" for share in shares)
        kind = options.repeated or ("uniform" if uniform else "by frequency")
        print(
            f"| {kind} | {len(wrong)} | {np.mean(shares):.1%} "
            f"| {each} | {np.mean(listed):.0f} | {np.median(seconds):.0f} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
