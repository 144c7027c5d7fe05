"""Prints the table of docs/performance.md: `python -m benchmarks --help`."""

import argparse
import os
import sys
import tempfile
from pathlib import Path

from benchmarks.timing import Skip
from lyn_tf.core.runtime import choose_compute


def main() -> None:
    compute = choose_compute()  # before anything else imports TensorFlow
    from benchmarks import evaluation, lstm, neighbors, pictures, pretrained

    subjects = (pictures, lstm, pretrained, evaluation, neighbors)
    rows = {row.__name__: row for subject in subjects for row in subject.ROWS}
    parser = argparse.ArgumentParser(prog="python -m benchmarks")
    parser.add_argument("--rows", nargs="+", choices=rows, default=list(rows))
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument(
        "--data",
        type=Path,
        default=os.environ.get("LYN_TEST_DATA", "../shared/data"),
        help="The folder that holds flickr8k/.",
    )
    parser.add_argument(
        "--run", type=Path, default="runs/flickr8k", help="A Flickr8k run of --released."
    )
    parser.add_argument("--new-run", type=Path, help="A run of today's default with the LSTM.")
    parser.add_argument(
        "--pretrained-run",
        type=Path,
        default="runs/few-labels",
        help="A run of the pretrained decoder on 300 Flickr8k images.",
    )
    parser.add_argument("--peer", type=Path, help="A checkout of ImageCaptioning.pytorch.")
    parser.add_argument("--torch-python", help="A Python with the rivals: see docs/performance.md.")
    parser.add_argument("--released", type=Path, help="A checkout of this project's first release.")
    options = parser.parse_args(namespace=argparse.Namespace(compute=compute))

    print(f"{options.compute}; {os.cpu_count()} cores\n")
    print("| Work | Against | Ours | Theirs | Ratio | Note |\n|---|---|---|---|---|---|")
    for name in options.rows:
        with tempfile.TemporaryDirectory() as scratch:
            try:
                for cells in rows[name](options, Path(scratch)):
                    print("| " + " | ".join(cells) + " |")
            except Skip as reason:
                print(f"| {name} | | | | | skipped: {reason} |")
        sys.stdout.flush()


main()
