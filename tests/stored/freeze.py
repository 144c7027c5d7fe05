"""Stores one of each format as today's code writes it, with the answers that it gives.

From `tests/`: `python -m stored.freeze stored/NAME.zip [RUN...]`. Add an archive when a format gets
a new version or a new kind of run appears, and never write one again.
"""

import contextlib
import json
import os
import shutil
import sys
import tempfile
import zipfile
from pathlib import Path

from baselines.grammar.made_up import scene_trees, write_wordnet
from evaluation.rating.studies import make_study
from helpers import TINY
from published import write_deep_siglip, write_language_model, write_siglip

from lyn_tf import Config, fit, load
from lyn_tf.app.cli import main
from lyn_tf.data.scenes import dataset, scene
from lyn_tf.evaluation.rating.study import Answer
from lyn_tf.runs import Run

SMALL = TINY | {"max_images": 16, "units": 8, "epochs": 1, "min_count": 1, "export": False}
RUNS = {
    "captioner": SMALL | {"export": True, "export_to": "export"},
    "tagger": SMALL | {"task": "tags", "tune": False, "tagger": "mlp"},
    "linear": SMALL | {"task": "tags", "tune": False, "encoder": "siglip", "tags_per_image": 6},
    "consensus": SMALL | {"method": "consensus"},
    "gru": SMALL | {"method": "gru"},
    "melm": SMALL | {"method": "melm", "melm_features": "gru"},
    "cgan": SMALL | {"method": "cgan", "units": 4, "policy_epochs": 2},
    "human": SMALL | {"method": "human"},
    "pretrained": SMALL
    | {"encoder": "siglip", "decoder": "pretrained", "language_model": "gpt2", "max_length": 6},
    "midge": SMALL | {"method": "midge", "text_corpus": "trees.conllu"},
    "tuned": SMALL
    | {"task": "tags", "tune": False, "tagger": "mlp", "encoder": "deep", "fast_encoder": True}
    | {"fine_tune_blocks": 1, "fine_tune_rate": 0.01},
    "prior": SMALL | {"encoder": "siglip", "decoder": "adaptive"},
}
DECODING = ("captioner", "gru", "cgan", "pretrained", "prior")
PIPELINE = 'method = "nearest"\nmax_images = 16\n[[evaluation]]\nmetrics = ["cider"]\n'


def answers_of(path):
    """A captioner answers by beam search, since a later release may choose its lists better."""
    options = {"decoding": "beam"} if path in DECODING else {}
    known = path == "human"  # it has no answer for a new picture
    picture = scene(Run(path).training_examples[0].name if known else "frozen").draw()
    (found,) = load(path, **options).predict([picture], top=1)
    return [found.captions[0], float((found.confidences or found.scores)[0])]


def without_folder(path, folder):
    """A run's settings name the temporary folder. It must open anywhere, so any other will do."""
    data = path.read_bytes()
    return data.replace(os.fsencode(folder), b"/elsewhere") if path.suffix == ".json" else data


def write_all(names):
    os.environ["LYN_CACHE_DIR"] = "cache"
    write_wordnet("wordnet")
    os.environ["WNSEARCHDIR"] = "wordnet"
    Path("trees.conllu").write_text(scene_trees(e.annotations[0] for e in dataset().split("train")))
    write_siglip("siglip")
    write_deep_siglip("deep")
    write_language_model("gpt2")
    for name in names:
        fit(Config(**RUNS[name], out=name))
    Path("pipeline.toml").write_text(PIPELINE)
    main(["run", "pipeline.toml"])
    shutil.rmtree("runs/reports")
    rated = [name for name in names if "task" not in RUNS[name]][:2]
    study = make_study(Path("ratings.sqlite"), list(map(Path, rated)), size=2)
    question = study.protocol.questions[0].key
    study.record([Answer("simulated", min(study.trials), False, question, 3)])
    expected = {
        "settings": {name: RUNS[name] for name in names},
        "answers": {name: answers_of(name) for name in (*names, "export") if Path(name).exists()},
        "rated": rated,
        "ratings": study.answers(),
    }
    Path("expected.json").write_text(json.dumps(expected))


if __name__ == "__main__":
    target = Path(sys.argv[1]).absolute()
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        write_all(sys.argv[2:] or list(RUNS))
        with zipfile.ZipFile(target, "x", zipfile.ZIP_LZMA) as archive:
            for path in sorted(Path().rglob("*")):
                if path.is_file() and "tensorboard" not in path.parts:
                    archive.writestr(str(path), without_folder(path, folder))
