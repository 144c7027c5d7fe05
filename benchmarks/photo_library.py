"""Time of `lyn data` on pictures with XMP sidecars: `python benchmarks/photo_library.py`.

It fails if the largest library takes over a minute for 100,000 pictures, or if the time grows a
fifth faster than the number of pictures.
"""

import argparse
import json
import random
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from PIL import Image

SECONDS_A_PICTURE, GROWTH = 60 / 100_000, 1.2
IN_A_FOLDER = 500
SIDECAR = """<x:xmpmeta xmlns:x="adobe:ns:meta/">
 <rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">
  <rdf:Description rdf:about="" xmlns:dc="http://purl.org/dc/elements/1.1/"
    xmlns:lr="http://ns.adobe.com/lightroom/1.0/"
    xmlns:crs="http://ns.adobe.com/camera-raw-settings/1.0/"
    {settings}>
   <dc:subject><rdf:Bag>{flat}</rdf:Bag></dc:subject>
   <lr:hierarchicalSubject><rdf:Bag>{levels}</rdf:Bag></lr:hierarchicalSubject>
  </rdf:Description>
 </rdf:RDF>
</x:xmpmeta>
"""


def write_library(folder: Path, count: int) -> None:
    """Tiny JPEGs. A sidecar has 60 settings of a raw developer, and nine in ten have five tags."""
    rng = random.Random(0)
    words = ["".join(rng.choices("etaoinshrdlu", k=7)) for _ in range(2000)]
    settings = "\n    ".join(f'crs:Setting{number}="+0.{number}"' for number in range(60))
    for number in range(count):
        path = folder / f"album {number // IN_A_FOLDER}" / f"IMG_{number:06}.jpg"
        path.parent.mkdir(exist_ok=True)
        Image.frombytes("RGB", (16, 16), rng.randbytes(16 * 16 * 3)).save(path)
        tags = rng.sample(words, 5) if number % 10 else []
        flat = "".join(f"<rdf:li>{tag}</rdf:li>" for tag in tags)
        levels = "".join(f"<rdf:li>Places|{tag}</rdf:li>" for tag in tags[:2])
        text = SIDECAR.format(settings=settings, flat=flat, levels=levels)
        path.with_name(f"{path.name}.xmp").write_text(text, encoding="utf-8")


def measure(count: int) -> float:
    """Returns the processor's seconds, for the whole command."""
    with tempfile.TemporaryDirectory() as folder:
        write_library(Path(folder), count)
        before, started = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
        command = [sys.executable, "-m", "lyn_tf", "data", folder, "--task", "tags", "--json"]
        summary = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
        elapsed, after = time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN)
    assert summary["annotations"] == 5 * summary["images"] == 5 * (count - summary["unlabelled"])
    cpu = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    print(f"{count:>9,} pictures: {elapsed:5.1f} s, {cpu:5.1f} s of CPU", flush=True)
    return cpu


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pictures", type=int, nargs="*", default=[10_000, 100_000])
    counts = sorted(parser.parse_args().pictures)
    times = list(map(measure, counts))
    more, longer = counts[-1] / counts[0], times[-1] / times[0]
    print(f"{more:.0f} times the pictures take {longer:.1f} times as long.")
    return int(times[-1] > SECONDS_A_PICTURE * counts[-1] or longer > GROWTH * more)


if __name__ == "__main__":
    sys.exit(main())
