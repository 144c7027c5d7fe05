"""A folder of pictures with answers on them, applied without a model."""

import json
import shutil
import subprocess

import numpy as np
import pytest
from PIL import Image

from lyn_tf.collection.collection import Collection
from lyn_tf.collection.decisions import Entry
from lyn_tf.collection.location import Location
from lyn_tf.collection.writing import writer
from lyn_tf.collection.writing.planning import Planner
from lyn_tf.collection.writing.table import plan_table
from lyn_tf.collection.writing.targets import Targets
from lyn_tf.collection.writing.wishes import Label, Suggestions
from lyn_tf.data import Dataset, Example
from lyn_tf.data.images import find_images
from lyn_tf.data.reading import Reading

AWKWARD = ["<b>&amp;</b>]]>", 'say "hi", it\'s', "=1+1", "Ünïcode 犬", "$(x) `y` \\n"]


def picture(seed, size=(48, 32)):
    """Smooth blots of colour, which differ with the seed."""
    blots = np.random.default_rng(seed).integers(0, 256, (4, 6, 3), np.uint8)
    return Image.fromarray(blots).resize(size, Image.Resampling.BICUBIC)


class Album:
    """Each call opens the collection anew, as a command does. `notes` are the last one's."""

    def __init__(self, root, task="tags", names=("a.jpg", "b.jpg")):
        self.folder, self.cache, self.reading = root / "photos", root / "cache", Reading(task=task)
        self.known, self.notes, self._count = {}, "", 0
        self.folder.mkdir(exist_ok=True)
        for name in names:
            self.add(name)

    def __truediv__(self, name):
        return self.folder / name

    def add(self, name, **options):
        (self / name).parent.mkdir(parents=True, exist_ok=True)
        self._count += 1
        picture(self._count).save(self / name, **options)

    def open(self, targets=None):
        names = [path.relative_to(self.folder).as_posix() for path in find_images(self.folder)]
        examples = tuple(Example(n, "", self.known.get(n, ()), self / n) for n in names)
        dataset, place = Dataset("set", "made", examples), Location(self / ".lyn", self.folder)
        collection = Collection(dataset, self.reading, place, self.cache)
        collection.survey(targets and targets.finder_of_existing(dataset))
        self.notes = " ".join(collection.take_notes() + collection.summary())
        return collection

    def state(self, kind, name="", *labels, value=True):
        """Stores one action, and gives its key."""
        collection, key = self.open(), f"{np.random.default_rng().integers(2**62)}"
        own = [example for example in collection.examples if example.name == name]
        hashed = own[0].picture if name else b""
        collection.record([Entry(kind, hashed, name, x, value) for x in labels or [""]], key)
        collection.remember(own)
        return key

    def say(self, name, *labels, yes=True):
        return self.state("answer", name, *labels, value=yes)

    def answers(self, name):
        collection = self.open()
        (example,) = (example for example in collection.examples if example.name == name)
        answers = collection.decisions.of(example.picture).answers
        return {entry.label: entry.value for entry in answers.values()}

    def plan(self, kind, out=None, machine=None, rated=(), restores=False):
        """`machine` gives each picture's name its suggestions."""
        targets = None if kind == "csv" else Targets(kind, self.reading.task, out)
        self.collection = self.open(targets)
        hashes = {example.name: example.picture for example in self.collection.examples}
        suggested = {
            hashes[name]: [Label(text, True, 0.75) for text in texts]
            for name, texts in (machine or {}).items()
        }
        if not targets:
            return plan_table(self.collection, out, Suggestions(suggested, rated))
        suggestions = Suggestions(suggested, rated)
        return Planner(self.collection, targets, suggestions, restores=restores).plan()

    def write(self, plan, kind):
        writer.write(self.collection, plan, kind)
        return plan

    def apply(self, kind, **options):
        """Writes, and checks that the same again would change nothing. Gives what was left."""
        plan = self.plan(kind, **options)
        count, notes = len(plan.changes), self.notes
        assert len(self.write(plan, kind).changes) == count, plan.skipped
        assert self.plan(kind, **options).changes == [] and "counts as" not in self.notes
        self.notes = notes
        return " ".join(each.reason for each in plan.skipped)

    def undo(self, kind=None):
        return writer.undo(self.open(), kind)


def snapshot(folder):
    paths = (path for path in folder.rglob("*") if ".lyn" not in path.parts)
    return {path.relative_to(folder): path.is_file() and path.read_bytes() for path in paths}


def run_exiftool(*words):
    if not shutil.which("exiftool"):
        pytest.skip("no exiftool on the PATH: install it, as with `apt install exiftool`")
    return subprocess.run(["exiftool", *map(str, words)], capture_output=True, check=True).stdout


def edit(path, *assignments):
    """As another program would."""
    run_exiftool("-overwrite_original", *assignments, path)


def exiftool(*paths, tags=("XMP:all",)):
    """Each file's tags as ExifTool reads them, with structures kept whole."""
    options = ["-json", "-G1", "-struct", "-a", *(f"-{tag}" for tag in tags), "-Warning"]
    passed_over = ("SourceFile", "XMP-x:XMPToolkit")
    found = json.loads(run_exiftool(*options, *paths))
    return [{key: x for key, x in each.items() if key not in passed_over} for each in found]
