"""Time to find that nothing has changed in a library: `python -m benchmarks.unchanged_library`.

Every picture has a sidecar, and one in twenty has an answer that was written to it. It fails if a
command takes over 15 seconds for 100,000 pictures.
"""

import argparse
import contextlib
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.photo_library import write_library

SECONDS_A_PICTURE = 15 / 100_000
TRAINING = "--task tags --encoder builtin --no-tune --max-train-images 500 --no-export"


def lyn(command: str) -> tuple[float, str]:
    started = time.perf_counter()
    words = [sys.executable, "-m", "lyn_tf", *command.split()]
    said = subprocess.run(words, stdout=subprocess.PIPE, text=True, check=True).stdout
    return time.perf_counter() - started, said


def prepare(count: int) -> None:
    Path("photos").mkdir()
    write_library(Path("photos"), count)
    lyn(f"train --data photos {TRAINING} --out run")
    names = sorted(path.relative_to("photos") for path in Path("photos").rglob("*.jpg"))
    rows = "".join(f"{name},harbor,accept\n" for name in names[::20])
    Path("answers.csv").write_text(f"image,label,decision\n{rows}")
    lyn("review run --import answers.csv")
    lyn("apply run --to xmp --write")
    lyn("update run --allow-worse")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pictures", type=int, default=100_000)
    parser.add_argument("--keep", type=Path, help="A folder that keeps the library for next time.")
    arguments, slowest = parser.parse_args(), 0.0
    with tempfile.TemporaryDirectory() as spare, contextlib.chdir(arguments.keep or spare):
        os.environ["LYN_CACHE_DIR"] = "cache"
        if not Path("photos").exists():
            prepare(arguments.pictures)
        for command in ("update run", "apply run --to xmp"):
            times, said = zip(*(lyn(command) for _ in range(3)), strict=True)
            assert all("nothing is new" in x.lower() or "nothing new" in x for x in said), said
            slowest = max(slowest, statistics.median(times))
            print(f"lyn {command}: {', '.join(f'{each:.1f}' for each in times)} s", flush=True)
    return int(slowest > SECONDS_A_PICTURE * arguments.pictures)


if __name__ == "__main__":
    sys.exit(main())
