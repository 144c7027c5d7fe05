"""Stores one of each format as today's code writes it, with the answers that it gives.

From `tests/`: `python -m stored.freeze stored/NAME.zip`. Add an archive when a format gets a new
version, and never write one again.
"""

import contextlib
import json
import os
import sys
import tempfile
import zipfile
from pathlib import Path

from helpers import TINY
from rating.studies import make_study

from lyn_tf import Config, fit, load
from lyn_tf.datasets.scenes import scene
from lyn_tf.rating.study import Answer

SMALL = TINY | {"max_images": 16, "units": 8, "epochs": 1, "min_count": 1, "export": False}
RUNS = {
    "captioner": SMALL | {"export": True, "export_to": "export"},
    "tagger": SMALL | {"task": "tags", "tune": False},
    "consensus": SMALL | {"method": "consensus"},
}


def answers_of(path):
    """A captioner answers by beam search, since a later release may choose its lists better."""
    options = {"decoding": "beam"} if path == "captioner" else {}
    (found,) = load(path, **options).predict([scene("frozen").draw()], top=1)
    return [found.captions[0], float(found.scores[0])]


def without_folder(path, folder):
    """A run's settings name the temporary folder. It must open anywhere, so any other will do."""
    data = path.read_bytes()
    return data.replace(os.fsencode(folder), b"/elsewhere") if path.suffix == ".json" else data


def write_all():
    os.environ["LYN_CACHE_DIR"] = "cache"
    for name, settings in RUNS.items():
        fit(Config(**settings, out=name))
    study = make_study(Path("ratings.sqlite"), [Path("captioner"), Path("consensus")], size=2)
    question = study.protocol.questions[0].key
    study.record([Answer("simulated", min(study.trials), False, question, 3)])
    answers = {name: answers_of(name) for name in (*RUNS, "export")}
    expected = {"settings": RUNS, "answers": answers, "ratings": study.answers()}
    Path("expected.json").write_text(json.dumps(expected))


if __name__ == "__main__":
    target = Path(sys.argv[1]).absolute()
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        write_all()
        with zipfile.ZipFile(target, "x", zipfile.ZIP_LZMA) as archive:
            for path in sorted(Path().rglob("*")):
                if path.is_file() and "tensorboard" not in path.parts:
                    archive.writestr(str(path), without_folder(path, folder))
