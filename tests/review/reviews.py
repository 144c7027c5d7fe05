"""Small collections whose suggestions are known beforehand, and a server for them.

From `tests/`, `python -m review.reviews tags|captions FOLDER PORT` serves one.
"""

import hashlib
import os
import subprocess
import sys
import threading
import time
import uuid
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from xml.etree import ElementTree

import numpy as np
from photographs import SPACES

from lyn_tf.collection.collection import Collection
from lyn_tf.collection.location import Location
from lyn_tf.core.web import Access, serve
from lyn_tf.data import Dataset, Example
from lyn_tf.data.reading import Reading
from lyn_tf.data.scenes import COLORS, SHAPES, scene
from lyn_tf.data.tasks import CAPTIONS, TAGS
from lyn_tf.methods.prediction import Prediction
from lyn_tf.review.captions import CaptionReview
from lyn_tf.review.desk import Desk
from lyn_tf.review.pages import application
from lyn_tf.review.session import Session
from lyn_tf.review.tags import TagReview
from lyn_tf.runs.of_folder import runs_at
from lyn_tf.tags.ratings import Ranking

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
    """Is right but for every seventh pair, and learns nothing."""

    scale, answered_only = "The scale is made up.", frozenset()

    def __init__(self, run_path, examples=None, seed=0):
        self.examples = examples or scenes(lambda drawn: drawn.tags())
        self.tags = [*COLORS, *SHAPES, HOSTILE]
        self.aside, self.alike = {}, []
        if (run_path / "with offers").exists():
            self.aside, self.alike = {"red": "as a person's name"}, [(HOSTILE, "blue")]
        names = [Path(example.name).name for example in self.examples]
        is_true = np.array([[tag in truth(name) for tag in self.tags] for name in names])
        is_wrong = np.arange(is_true.size).reshape(is_true.shape) % 7 == 0
        noise = np.random.default_rng(seed).uniform(0, 0.5, is_true.shape)
        self.table = 0.5 * (is_true | is_wrong) + noise

    def same_tags(self):
        return self.alike

    def confidences_of(self, picture):
        return self.table[picture]

    def ranking(self, label):
        column = self.table[:, self.tags.index(label) if label in self.tags else 0]
        return Ranking.of(np.arange(len(column)), column)

    def correct(self, label, said):
        pass

    def most_doubtful(self, among, answered, count):
        return np.argsort(np.abs(among.confidences - 0.6))[:count].tolist()

    def worth_asking(self, count):
        order = np.argsort(np.abs(self.table - 0.5), axis=None)[:count]
        return [divmod(int(place), len(self.tags)) for place in order]

    def neighbors(self, picture, label, count):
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


def made_desk(kind, run_path, examples=None):
    if kind == "tags":
        task, model = TAGS, Tagger(run_path, examples)
        review = TagReview(collection_in(run_path, model.examples), model, {})
    else:
        task, model = CAPTIONS, Writer()
        review = CaptionReview(collection_in(run_path, model.examples, task.name), model)
    desk = Desk(HOSTILE, [task], lambda task: findings(review.examples))
    desk.put(task, review)
    return desk


def made_application(kind, run_path, access=None, examples=None):
    return application(made_desk(kind, run_path, examples), access or Access("lyn review"))


class Client:
    def __init__(self, app, prefix=""):
        self.http, self.prefix = app.test_client(), prefix

    def get(self, path, **query):
        response = self.http.get(self.prefix + path, query_string=query)
        assert response.status_code == 200, response.text
        return response.json

    def post(self, path, **sent):
        response = self.http.post(self.prefix + path, json=sent)
        assert response.status_code == 200, response.text
        return response.json

    def record(self, *entries, rest=()):
        key = uuid.uuid4().hex
        return self.post("/record", key=key, entries=entries, rest=rest) | {"key": key}

    def cards(self, label, which="best", count=999):
        return self.get("/by-tag", label=label, count=count, which=which)["cards"]

    def grid(self, label, which="best"):
        return [card["image"] for card in self.cards(label, which)]


def eventually(condition, seconds=240):
    for _ in range(20 * seconds):
        if found := condition():
            return found
        time.sleep(0.05)
    raise TimeoutError


@contextmanager
def in_session(path, **settings):
    """Gives a client of the real page, once all the pictures are ready."""
    failed = threading.Event()
    with closing(Session(runs_at(path, **settings))) as session:
        session.start(failed.set)
        client = Client(application(session.desk, Access("lyn review")))

        def is_ready():
            status = client.get("/status")
            return failed.is_set() or (status["ready"] and not status["work"])

        eventually(is_ready)
        if not failed.is_set():
            yield client


def sidecars(folder, field="dc:subject"):
    trees = {path.stem: ElementTree.parse(path) for path in folder.glob("*.xmp")}
    found = {
        x: {li.text for li in t.findall(f".//{field}//rdf:li", SPACES)} for x, t in trees.items()
    }
    return {name: labels for name, labels in found.items() if labels}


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
