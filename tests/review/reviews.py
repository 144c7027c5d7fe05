"""Small collections whose suggestions are known beforehand, and a server for them.

From `tests/`, `python -m review.reviews tags|captions FOLDER PORT` serves one.
"""

import hashlib
import os
import subprocess
import sys
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import numpy as np
from scipy import sparse

from lyn_tf.collection.collection import Collection
from lyn_tf.collection.location import Location
from lyn_tf.core.web import Access, serve
from lyn_tf.data import Dataset, Example
from lyn_tf.data.reading import Reading
from lyn_tf.data.scenes import COLORS, SHAPES, scene
from lyn_tf.methods.prediction import Prediction
from lyn_tf.review.captions import CaptionReview
from lyn_tf.review.pages import application
from lyn_tf.review.tags import TagReview

HOSTILE = "=1+1 <img src=x onerror=\"window.hit=1\">, 'it'"
NAMES = [f"{number:02}.png" for number in range(60)]
LABELLED = NAMES[50:]


def content(name):
    return hashlib.sha256(name.encode()).digest()


def truth(name):
    return set(scene(name).tags())


def collection_in(folder, examples=(), task="tags"):
    dataset, place = Dataset("set", "made", tuple(examples)), Location(folder / ".lyn", folder)
    collection = Collection(dataset, Reading(task=task), place, folder / "cache")
    collection.survey()
    return collection


def in_force(folder, kind):
    """The entries of one kind, for any task."""
    tasks = (collection_in(folder, task=task).decisions for task in ("tags", "caption"))
    return [entry for each in tasks for entry in each.in_force() if entry.kind == kind]


def never_suggested(folder):
    return {entry.label for entry in in_force(folder, "never") if entry.value}


def complete_pictures(folder):
    return {entry.picture for entry in in_force(folder, "complete")}


def scenes(labels, folder=""):
    """The last ten have one label each."""
    return [
        Example(
            folder + name,
            "train" * (name in LABELLED),
            tuple(labels(scene(name))[: name in LABELLED]),
            scene(name).draw,
            content=content(name),
            picture=content(name),
        )
        for name in NAMES
    ]


class Tagger:
    """Is right but for every seventh pair. Retrained, it knows the added tags and turns about."""

    scale = "The scale is made up."

    def __init__(self, run_path, examples=None):
        self.run_path, self.examples = run_path, examples or scenes(lambda drawn: drawn.tags())
        self.tags = [*COLORS, *SHAPES, HOSTILE]
        self.aside, self.alike = {}, []
        if (run_path / "with offers").exists():
            self.aside, self.alike = {"red": "as a person's name"}, [(HOSTILE, "blue")]
        self._rate(seed=0)

    def _rate(self, seed):
        names = [Path(example.name).name for example in self.examples]
        is_true = np.array([[tag in truth(name) for tag in self.tags] for name in names])
        is_wrong = np.arange(is_true.size).reshape(is_true.shape) % 7 == 0
        noise = np.random.default_rng(seed).uniform(0, 0.5, is_true.shape)
        self.table = 0.5 * (is_true | is_wrong) + noise
        self.confidences = sparse.csr_array(self.table)

    def same_tags(self):
        return self.alike

    def retrain(self):
        added = [entry.label for entry in in_force(self.run_path, "answer") if entry.value]
        self.tags = list(dict.fromkeys(self.tags + added))
        self._rate(seed=1)

    def worth_asking(self, count):
        order = np.argsort(np.abs(self.table - 0.5), axis=None)[:count]
        return [divmod(int(place), len(self.tags)) for place in order]

    def neighbors(self, picture, tag, count):
        return [p for p in range(50, 60) if p != picture][:count]


class Writer:
    gives_confidences = False

    def __init__(self):
        self.examples, self.written = scenes(lambda drawn: drawn.captions()), {}

    def write(self, pictures):
        lists = ((*scene(NAMES[picture]).captions()[1:4], HOSTILE) for picture in pictures)
        return [Prediction(texts, (0.0,) * len(texts)) for texts in lists]

    def worth_asking(self, labelled, count):
        return [p for p in reversed(range(len(NAMES))) if p not in labelled][:count]

    def neighbors(self, picture, count):
        return [p for p in range(50, 60) if p != picture][:count]


def findings(examples):
    kinds = {52: "spelling", 50: "mismatch", 51: "mismatch"}
    return [
        SimpleNamespace(
            kind=kind, image=examples[at].name, label=examples[at].annotations[0], reason=HOSTILE
        )
        for at, kind in kinds.items()
    ]


def made_application(kind, run_path, access=None, examples=None):
    if kind == "tags":
        model, noun = Tagger(run_path, examples), "tag"
        review = TagReview(collection_in(run_path, model.examples), model, {})
    else:
        model, noun = Writer(), "caption"
        review = CaptionReview(collection_in(run_path, model.examples, noun), model)
    audit = partial(findings, review.examples)
    return application(
        review, access or Access("lyn review"), title=HOSTILE, noun=noun, audit=audit
    )


def said(run_path):
    return {(entry.image, entry.label): entry.value for entry in in_force(run_path, "answer")}


@contextmanager
def served(module, *words):
    """Gives a server's process and its address, and kills it afterwards."""
    tests = Path(__file__).parents[1]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, [tests, tests.parent]))}
    command = [sys.executable, "-m", module, *map(str, words)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment) as process:
        try:
            yield process, process.stdout.readline().strip()
        finally:
            process.kill()


if __name__ == "__main__":
    build = partial(made_application, sys.argv[1], Path(sys.argv[2]))
    serve(build, "127.0.0.1", int(sys.argv[3]), "lyn review")
