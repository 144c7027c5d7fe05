"""Time and peak memory of reading COCO captions, at two sizes: `python benchmarks/reading.py`."""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

CAPTIONS_PER_IMAGE = 5


def write_coco(folder: Path, captions: int) -> None:
    """A COCO folder with all of the original's keys. Its stand-in images often share a size."""
    rng = random.Random(0)
    words = ["".join(rng.choices("etaoinshrdlu", k=rng.randint(2, 7))) for _ in range(5000)]
    (folder / "annotations").mkdir()
    (folder / "train2017").mkdir()
    images, annotations = [], []
    for number in range(captions // CAPTIONS_PER_IMAGE):
        name = f"{number:012}.jpg"
        (folder / "train2017" / name).write_bytes(rng.randbytes(rng.randint(100, 1000)))
        images.append(
            {
                "license": 3,
                "file_name": name,
                "coco_url": f"http://images.example.org/train2017/{name}",
                "height": 480,
                "width": 640,
                "date_captured": "2013-11-21 01:37:46",
                "flickr_url": f"http://farm4.example.org/3448/{number}_ba19663418_z.jpg",
                "id": number,
            }
        )
    for number in range(captions):
        text = " ".join(rng.choices(words, k=11))
        annotations.append({"image_id": number % len(images), "id": number, "caption": text})
    rng.shuffle(annotations)
    document = json.dumps({"images": images, "annotations": annotations})
    (folder / "annotations" / "captions_train2017.json").write_text(document, encoding="utf-8")


def measure(captions: int) -> str:
    with tempfile.TemporaryDirectory() as folder:
        # In a process of its own, because a child inherits its parent's peak memory.
        subprocess.run([sys.executable, __file__, str(captions), "--write", folder], check=True)
        started = time.perf_counter()
        command = [sys.executable, "-m", "lyn_tf", "data", folder, "--json"]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
            assert process.stdout is not None
            output = process.stdout.read()
            usage = os.wait4(process.pid, 0)[2]
        elapsed = time.perf_counter() - started
    read = json.loads(output)["annotations"]
    peak = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    cpu = usage.ru_utime + usage.ru_stime
    return f"{read:>9,} captions: {elapsed:5.1f} s, {cpu:5.1f} s of CPU, {peak:5.0f} MiB"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("captions", type=int, nargs="*", default=[150_000, 600_000])
    parser.add_argument("--write", type=Path, metavar="DIR", help="only write the files there")
    arguments = parser.parse_args()
    if arguments.write:
        write_coco(arguments.write, arguments.captions[0])
    else:
        for captions in arguments.captions:
            print(measure(captions), flush=True)


if __name__ == "__main__":
    main()
