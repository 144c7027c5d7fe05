"""Times `lyn train` from a folder to an export: `python -m benchmarks.whole_job DATA`. Linux only.

The folder has pictures of DATA with one annotation each, and the feature store starts empty. Where
DATA has too few pictures, they are used again, cropped differently and with another annotation.
"""

import argparse
import csv
import io
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from PIL import Image

from lyn_tf.data.reading import Reading
from lyn_tf.data.sources import read
from lyn_tf.runs import Run


def write_collection(data: str, task: str, count: int, folder: Path) -> None:
    examples = read(data, Reading(task=task)).examples
    order, rows = np.random.default_rng(0).permutation(len(examples)), [["image", task, "split"]]
    for number in range(count):
        turn, place = divmod(number, len(examples))
        example, name = examples[order[place]], f"{number}.jpg"
        if turn:
            image = Image.open(io.BytesIO(example.read()))
            image.crop((2 * turn, 2 * turn, *image.size)).save(folder / name, quality=90)
        else:
            (folder / name).write_bytes(example.read())
        split = {0: "val", 1: "test"}.get(place % 10, "train")
        rows.append([name, example.annotations[turn % len(example.annotations)], split])
    with (folder / "labels.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(rows)


def measure(data: str, task: str, decoder: str, count: int, folder: Path) -> list[str]:
    (pictures := folder / "pictures").mkdir(parents=True)
    write_collection(data, task, count, pictures)
    words = ["train", "--data", "pictures", "--task", task, "--out", "run", "--cache-dir", "cache"]
    words += ["--decoder", decoder] if decoder else []
    started, command = time.time(), [sys.executable, "-m", "lyn_tf", *words]
    with subprocess.Popen(command, cwd=folder, stdout=sys.stderr) as process:
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    # Each stage ends by writing a file.
    ends = [max(shard.stat().st_mtime for shard in folder.glob("cache/features/*/*/shard-*"))]
    ends += [(folder / "run" / "finished.json").stat().st_mtime, time.time()]
    seconds = [*np.diff([started, *ends]), ends[-1] - started]
    config = Run(folder / "run").config
    model = config.tagger if Run(folder / "run").task.is_tagging else config.decoder
    times = (f"{each:.0f} s" if each < 120 else f"{each / 60:.1f} min" for each in seconds)
    return [f"{count:,}", f"`{model}`", *times, f"{usage.ru_maxrss / 2**20:.1f} GiB"]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.whole_job", description=__doc__)
    parser.add_argument("data")
    parser.add_argument("--task", default="caption")
    parser.add_argument("--decoder", default="", help="In place of the one that auto picks.")
    parser.add_argument("--pictures", type=int, nargs="+", default=[300, 3000, 30_000])
    parser.add_argument("--keep", type=Path, help="A folder in which the runs stay.")
    options = parser.parse_args()
    print("| Pictures | Model | Encoding | Training | Export | In all | Peak memory |")
    print("|--:|---|--:|--:|--:|--:|--:|")
    for count in options.pictures:
        with tempfile.TemporaryDirectory() as scratch:
            folder = (options.keep or Path(scratch)) / str(count)
            print(
                "| "
                + " | ".join(measure(options.data, options.task, options.decoder, count, folder))
                + " |",
                flush=True,
            )


if __name__ == "__main__":
    main()
