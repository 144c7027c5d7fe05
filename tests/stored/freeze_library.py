"""Stores a library that was reviewed and written to, with its runs, as today's commands leave it.

From `tests/`: `python -m stored.freeze_library stored/libraries/NAME.zip`. It uses only the command
line, so any release can run it.
"""

import contextlib
import os
import shutil
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

import numpy as np
from PIL import Image

from lyn_tf.app.cli import main

TAGS = ["kite", "boat", "Möwe"]
ANSWERS = {
    "tags": [
        ["new/0.jpg,kite,accept", "new/0.jpg,boat,reject", "new/1.jpg,Places|Rome,accept"],
        ["0.jpg,boat,accept", "1.jpg,boat,reject", "new/2.jpg,Möwe,accept"],
        ["new/2.jpg,(any other tag),reject", "(any picture),blur,reject"],
    ],
    "captions": [["new/0.jpg,A kite over the sea.,accept", "new/1.jpg,A wrong thing.,reject"]],
}
METHODS = {"tags": "--task tags --no-tune", "captions": "--method nearest"}


def lyn(command):
    assert main(command.split()) == 0


def write_all():
    """`states/N` has the library as it was before the Nth writing."""
    os.environ["LYN_CACHE_DIR"] = "cache"
    Path("photos/new").mkdir(parents=True)
    for number, name in enumerate([*range(12), "new/0", "new/1", "new/2"]):
        blots = np.random.default_rng(number).integers(0, 256, (4, 6, 3), np.uint8)
        picture = Image.fromarray(blots).resize((48, 32), Image.Resampling.BICUBIC)
        picture.save(f"photos/{name}.jpg")
        if number < 12:
            labels = f"-Subject={TAGS[number % 3]}", f"-Description=A {TAGS[number % 3]} at sea."
            subprocess.run(["exiftool", "-q", "-Rating=3", *labels, f"photos/{name}.jpg.xmp"])
    for run, method in METHODS.items():
        lyn(f"train --data photos --encoder builtin --no-export --no-xla {method} --out {run}")
    batches = [(run, rows) for run, each in ANSWERS.items() for rows in each]
    for number, (run, rows) in enumerate(batches):
        Path("a.csv").write_text("\n".join(["image,label,decision", *rows]), "utf-8")
        lyn(f"review {run} --import a.csv")
        if number != 2:
            shutil.copytree("photos", f"states/{number}", ignore=shutil.ignore_patterns(".lyn"))
            lyn(f"apply {run} --to xmp --write")
    Path("a.csv").unlink()
    shutil.rmtree("cache")


if __name__ == "__main__":
    target = Path(sys.argv[1]).absolute()
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        write_all()
        with zipfile.ZipFile(target, "x", zipfile.ZIP_LZMA) as archive:
            for path in sorted(Path().rglob("*")):
                if path.is_file() and "tensorboard" not in path.parts:
                    data = path.read_bytes()
                    if path.suffix in (".json", ".jsonl"):
                        data = data.replace(os.fsencode(folder), b"/elsewhere")
                    archive.writestr(str(path), data)
