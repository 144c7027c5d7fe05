"""Lives a library's life at random, beside a simple model of what its owner wants.

The owner answers, edits any field with ExifTool, renames, copies and deletes. `lyn` runs as its
commands do, and is killed at times. The model knows nothing of how `lyn` works: it reads the files
with ExifTool before and after each command.

From `tests/`, `python -m collection.life FIRST_SEED LIVES STEPS` lives many.
"""

import contextlib
import csv
import hashlib
import io
import json
import os
import random
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from collection.albums import picture
from PIL import Image

from lyn_tf.app.cli import main
from lyn_tf.runs import Run

TAGS = ["kite", "boat", "sky", "Möwe", "a b", "Places|Rome"]
CAPTIONS = [f"A {thing} by the sea." for thing in ("kite", "boat", "gull", "pier", "café")]
SUBJECT, LIGHTROOM, DIGIKAM = "XMP-dc:Subject", "XMP-lr:HierarchicalSubject", "XMP-digiKam:TagsList"
DESCRIPTION, TEXT = "XMP-dc:Description", "text"
BESIDE = [SUBJECT, LIGHTROOM, DIGIKAM]
DESCRIBED = [DESCRIPTION, "XMP-tiff:ImageDescription"]
KEYWORDS = [*BESIDE, "IPTC:Keywords", "IFD0:XPKeywords"]
DESCRIPTIONS = [*DESCRIBED, "IPTC:Caption-Abstract", "IFD0:ImageDescription"]
# Written beside the labels: our marks, and what a program records of its own saving.
BOOKKEEPING = ("XMP-lyn:", "XMP-x:", "SourceFile", "IPTC:Application", "IPTC:Envelope")
PLACES = ("", ".xmp", ".txt")  # after the picture's name
SETTINGS = "--data photos --labels-from xmp --encoder builtin --no-export --no-xla"
METHODS = {"tags": "--task tags --no-tune", "caption": "--method nearest"}

# Runs a command, and kills it at the Nth thing that it does to a file once it has begun to write.
KILLED = """
import os, sys
left, drafts = int(sys.argv[1]), []
def count(event, arguments):
    global left
    if event in ("open", "os.rename", "os.remove", "os.chmod"):
        drafts.extend(each for each in arguments if ".lyn-draft-" in str(each))
        if drafts and (left := left - 1) < 0:
            os.kill(os.getpid(), 9)
sys.addaudithook(count)
from lyn_tf.app.cli import main
main(sys.argv[2:])
"""


def task_of(label):
    return "caption" if label in CAPTIONS else "tags"


def spelled(label, name):
    if name == DIGIKAM:
        return label.replace("|", "/")
    return label.rpartition("|")[2] if name in KEYWORDS and name != LIGHTROOM else label


class ExifTool:
    def __init__(self):
        command = ["exiftool", "-stay_open", "True", "-@", "-"]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        self.process = subprocess.Popen(command, encoding="utf-8", **pipes)

    def __call__(self, *words):
        print(*words, "-execute", sep="\n", file=self.process.stdin, flush=True)
        return "".join(iter(self.process.stdout.readline, "{ready}\n"))

    def close(self):
        self.process.communicate("-stay_open\nFalse\n")


@dataclass
class File:
    """`theirs` has each (place, field, label) that the owner put there."""

    picture: int
    theirs: set = field(default_factory=set)
    is_our_sidecar: bool = False
    lone: set = field(default_factory=set)  # to type it in again is to bring its sidecar back


class Life:
    """It lives in the current folder.

    Some histories cannot be told apart by any program that looks only now and then, such as a tag
    that left one field and entered another. So between two looks, the owner edits one label of a
    picture once, and does not both move a file and change what it shows.
    """

    def __init__(self, seed):
        self.draw, self.exiftool, self.history = random.Random(seed), ExifTool(), []
        self.files, self.wants, self.accepted, self.held = {}, {}, {}, set()
        self.runs, self.unseen, self.owners, self.count = {}, set(), {}, 0
        self.typed, self.done = set(), Counter()

    def live(self, steps):
        actions = {
            self.answer: 16,
            self.apply: 16,
            self.edit_a_label: 22,
            self.edit_another_field: 6,
            self.undo: 4,
            self.kill: 4,
            self.rename: 5,
            self.copy: 3,
            self.delete: 2,
            self.delete_a_sidecar: 1,
            self.save_anew: 3,
            self.add_a_picture: 2,
            self.update: 1.5,
            self.new_run: 1,
        }
        try:
            self.begin()
            for _ in range(steps):
                action = self.draw.choices(list(actions), actions.values())[0]
                while action() is False:  # It was not possible just now.
                    action = self.draw.choices(list(actions), actions.values())[0]
                self.done[action.__name__] += 1
            for task in METHODS:
                self.apply(task, "xmp", "--restore")
        except Exception as error:
            error.add_note("\n".join(map(str, self.history[-400:])))
            raise
        finally:
            self.exiftool.close()
        return self.done

    def begin(self):
        """The pictures in `kept` are never touched, so that there is always enough to train on."""
        Path("photos/kept").mkdir(parents=True)
        for number in range(12):
            picture(1000 + number).save(path := f"photos/kept/{number}.jpg")
            tag, caption = TAGS[number % 5], CAPTIONS[number % 5]
            self.exiftool(f"-Subject={tag}", f"-Description={caption}", f"{path}.xmp")
        Path("photos/kept/0.jpg.txt").write_text("kite, boat\n")  # which sets the style
        for _ in range(4):
            self.add_a_picture()
        for task in METHODS:
            self.new_run(task)
        self.answer()

    # What the files say

    def read(self):
        """For each file of the library that exists, its tags as ExifTool gives them."""
        paths = [f"photos/{name}{place}" for name in self.files for place in PLACES]
        paths = list(filter(os.path.exists, paths))
        groups = ["-json", "-G1", "-n", "-a", "-XMP:all", "-IPTC:all", "-EXIF:all"]
        found = json.loads(self.exiftool(*groups, *(p for p in paths if not p.endswith(".txt"))))
        said = {each["SourceFile"]: each for each in found}
        said |= {p: {TEXT: Path(p).read_text("utf-8")} for p in paths if p.endswith(".txt")}
        return {path.removeprefix("photos/"): tags for path, tags in said.items()}

    def labels(self, said, name):
        """Each (place, field, label) of one picture file."""
        found = set()
        for place in PLACES:
            for key, value in said.get(name + place, {}).items():
                items = value if isinstance(value, list) else [value]
                if key == TEXT and value.startswith("["):
                    items = json.loads(value)
                elif key in (TEXT, "IFD0:XPKeywords"):
                    items = [x.strip() for x in value.replace(";", ",").split(",")]
                known = TAGS if key in (*KEYWORDS, TEXT) else CAPTIONS * (key in DESCRIPTIONS)
                found |= {(place, key, x) for x in known if spelled(x, key) in items}
                assert not known or {*items} <= {"", *(spelled(x, key) for x in known)}, value
        return found

    def others(self, tags):
        keys = (key for key in tags if key not in (*KEYWORDS, *DESCRIPTIONS, TEXT))
        return {key: tags[key] for key in keys if not key.startswith(BOOKKEEPING)}

    # What the owner does

    def note(self, *what):
        self.history.append(what)

    def some_file(self, *, seen=False):
        names = [n for n, f in self.files.items() if not (seen and self.is_unseen(f.picture))]
        return self.draw.choice(names) if names else None

    def is_unseen(self, number):
        return any(each[0] == number for each in self.unseen)

    def new_name(self):
        self.count += 1
        Path(f"photos/{self.count % 3}").mkdir(exist_ok=True)
        return f"{self.count % 3}/p{self.count}.jpg"

    def decide(self, number, label, value, *, is_answer):
        """To type in a label that is accepted already does not take the answer back."""
        self.wants.pop((number, label), None)
        self.wants[number, label] = value
        if is_answer or not value or (number, label) in self.held or task_of(label) == "caption":
            self.accepted[number, label] = value and is_answer
        self.held.discard((number, label))

    def add_a_picture(self):
        if len(self.files) > 7:
            return False
        name = self.new_name()
        picture(self.count).save(f"photos/{name}", quality=95)
        self.exiftool("-overwrite_original", "-EXIF:Artist=Maker", "-XMP:Title=T", f"photos/{name}")
        self.files[name] = File(self.count)
        self.unseen.add((self.count, "file"))
        self.note("add", name)

    def answer(self):
        name, label = self.some_file(), self.draw.choice(TAGS + CAPTIONS)
        is_true = self.draw.random() < 0.6
        Path("a.csv").write_text(f"image,label,decision\n{name},{label},{is_true}\n", "utf-8")
        number = self.files[name].picture
        is_new = (
            not (is_true and self.accepted.get((number, label))) or (number, label) in self.held
        )
        self.lyn(
            "review", self.runs[task_of(label)], "--import", "a.csv", note=(name, label, is_true)
        )
        if is_new or task_of(label) == "caption":
            self.decide(number, label, is_true, is_answer=True)
        self.looked(task_of(label))

    def edit_a_label(self):
        name, place = self.some_file(), self.draw.choice(("", ".xmp", ".xmp", ".xmp", ".txt"))
        file, path = self.files[name], f"photos/{name}{place}"
        if {(file.picture, "file"), (file.picture, "text")} & self.unseen:
            return False
        there = self.labels(self.read(), name)
        keys = {"": KEYWORDS + DESCRIPTIONS, ".xmp": BESIDE + DESCRIBED, ".txt": [TEXT]}[place]
        used = sorted({key for p, key, _ in there if p == place})
        key = self.draw.choice(used if used and self.draw.random() < 0.7 else keys)
        old = sorted(label for *where, label in there if where == [place, key])
        gone = [self.draw.choice(old)] if old and self.draw.random() < 0.6 else []
        gone = old if key in DESCRIPTIONS or self.draw.random() < 0.1 else gone
        choices = CAPTIONS[:4] if key in DESCRIPTIONS else TAGS[:5]
        choices = [x for x in choices if x not in {label for *_, label in there} | file.lone]
        is_typed = choices and (not gone or (key in DESCRIPTIONS and self.draw.random() < 0.6))
        new = [self.draw.choice(choices)] if is_typed else []
        touched = CAPTIONS if key in DESCRIPTIONS else gone + new
        is_unwatched = place == ".txt" and not Path(path).exists()
        if is_unwatched or not gone + new or any((file.picture, x) in self.unseen for x in touched):
            return False

        items = [spelled(label, key) for label in (*old, *new) if label not in gone]
        if place == ".txt":
            Path(path).write_text(", ".join(items) + "\n", "utf-8")
            self.unseen.add((file.picture, "text"))
        else:
            items = [";".join(items)] if key == "IFD0:XPKeywords" else items
            # A sidecar that is emptied stays a file, as it does in a photo manager.
            kept = ["-XMP-xmp:Label=Kept"] * (place == ".xmp")
            self.exiftool(
                "-overwrite_original", *kept, *(f"-{key}={x}" for x in items or [""]), path
            )
        if key in DESCRIPTIONS and gone and not new:
            self.held |= {(file.picture, caption) for caption in CAPTIONS}
        for label in (*gone, *new):
            self.decide(file.picture, label, label in new, is_answer=False)
        file.theirs = {x for x in file.theirs if x[:2] != (place, key) or x[2] not in gone}
        file.theirs |= {(place, key, label) for label in new}
        self.typed |= {(file.picture, label) for label in new}
        self.unseen |= {(file.picture, label) for label in touched}
        self.note("edit", name, place, key, "-", gone, "+", new)

    def edit_another_field(self):
        name, place = self.some_file(), self.draw.choice(("", "", ".xmp"))
        if place and (self.files[name].picture, "file") in self.unseen:
            return False
        turn = f"-IFD0:Orientation#={self.draw.choice([1, 3, 6])}"
        change = self.draw.choice(
            [f"-XMP:Rating={self.draw.randrange(1, 6)}"] + [turn] * (not place)
        )
        self.exiftool("-overwrite_original", change, f"photos/{name}{place}")
        self.note("edit", name, place, change)

    def move(self, old, new, how):
        for place in PLACES:
            if Path(f"photos/{old}{place}").exists():
                how(f"photos/{old}{place}", f"photos/{new}{place}")
        self.note(how.__name__, old, new)

    def rename(self):
        old = self.some_file()
        if (self.files[old].picture, "file") in self.unseen:
            return False
        self.move(old, new := self.new_name(), os.rename)
        self.files[new] = self.files.pop(old)
        self.unseen.add((self.files[new].picture, "name"))

    def copy(self):
        if len(self.files) > 8 or not (old := self.some_file(seen=True)):
            return False
        self.move(old, new := self.new_name(), shutil.copy)
        file = self.files[old]
        self.files[new] = File(file.picture, set(file.theirs), file.is_our_sidecar)
        self.unseen.add((file.picture, "file"))

    def delete(self):
        if len(self.files) < 4 or not (name := self.some_file(seen=True)):
            return False
        for place in PLACES:
            Path(f"photos/{name}{place}").unlink(missing_ok=True)
        del self.files[name]
        self.note("delete", name)

    def delete_a_sidecar(self):
        name = self.some_file(seen=True)
        if not (name and Path(f"photos/{name}.xmp").exists()):
            return False
        file = self.files[name]
        there = self.labels(self.read(), name)
        self.held |= {(file.picture, label) for place, _, label in there if place == ".xmp"}
        deleted = {label for place, _, label in there if place == ".xmp"}
        file.lone = deleted if len(deleted) < 4 else set()
        Path(f"photos/{name}.xmp").unlink()
        file.theirs, file.is_our_sidecar = {x for x in file.theirs if x[0] != ".xmp"}, False
        self.unseen.add((file.picture, "file"))
        self.note("delete the sidecar of", name)

    def save_anew(self):
        """Only once something was decided is there anything for a new save to keep."""
        name = self.some_file(seen=True)
        if not name or all(number != self.files[name].picture for number, _ in self.wants):
            return False
        shutil.copy(path := f"photos/{name}", "old.jpg")
        with Image.open("old.jpg") as image:
            image.rotate(self.draw.choice([0, 180])).save(path, quality=self.draw.randrange(85, 95))
        self.exiftool("-overwrite_original", "-tagsfromfile", "old.jpg", "-all:all", path)
        self.unseen.add((self.files[name].picture, "file"))
        self.note("save anew", name)

    # What lyn does

    def lyn(self, *words, note=(), statuses=(0,)):
        with contextlib.redirect_stdout(out := io.StringIO()), contextlib.redirect_stderr(out):
            status = main(list(words))
        told = (line for line in out.getvalue().splitlines() if "photos/" in line)
        self.note(
            "lyn", *words, *note, *(f"\n    {line[line.index('photos/') :]}" for line in told)
        )
        assert status in statuses, out.getvalue()
        return out.getvalue()

    def looked(self, task):
        """Text files are looked at only for their own task."""
        if task == "tags":
            self.unseen.clear()
        else:
            in_text = {number for number, what in self.unseen if what in ("text", "file", "name")}
            self.unseen = {each for each in self.unseen if each[0] in in_text}

    def some_writing(self):
        task = self.draw.choice(["tags", "tags", "caption"])
        return task, self.draw.choice(["xmp", "xmp", "embedded"] + ["txt"] * (task == "tags"))

    def apply(self, task=None, kind=None, flags=""):
        if not task:
            task, kind = self.some_writing()
            flags = self.draw.choice(["--min-confidence 0", "--restore", "", "", "", "", "", ""])
        command = ["apply", self.runs[task], "--to", kind, *flags.split(), "--write"]
        with self.watching():
            self.lyn(*command)
        self.looked(task)
        self.check_what_is_written(task, kind, restores="--restore" in flags)
        self.check_the_answers(task)

    def kill(self):
        task, kind = self.some_writing()
        words = ["--undo"] if (is_undo := self.draw.random() < 0.3) else ["--to", kind, "--write"]
        self.lyn("apply", self.runs[task], "--to", kind)
        self.looked(task)
        with self.watching(is_undo=is_undo):
            command = [sys.executable, "-c", KILLED, str(self.draw.randrange(20))]
            ended = subprocess.run(
                [*command, "apply", self.runs[task], *words], capture_output=True
            )
            self.note("killed" if ended.returncode else "not killed", self.runs[task], *words)
        assert ended.returncode in (0, -9), ended.stderr
        self.done["killed in the act"] += bool(ended.returncode)
        if ended.returncode:  # Hidden drafts would stay behind if the owner copied or moved files.
            self.unseen |= {(file.picture, "name") for file in self.files.values()}

    def undo(self):
        task = self.draw.choice(list(METHODS))
        with self.watching(is_undo=True):
            self.lyn("apply", self.runs[task], "--undo", statuses=(0, 2))
        self.looked(task)
        self.check_the_answers(task)

    def update(self):
        task = self.draw.choice(list(METHODS))
        with self.watching():
            self.lyn("update", self.runs[task], "--allow-worse")
        self.looked(task)
        self.check_what_is_learned(task)

    def new_run(self, task=None):
        task, self.count = task or self.draw.choice(list(METHODS)), self.count + 1
        shutil.rmtree(self.runs.get(task, "none"), ignore_errors=True)
        self.runs[task] = f"{task}-{self.count}"
        with self.watching():
            self.lyn("train", *f"{SETTINGS} {METHODS[task]} --out {self.runs[task]}".split())
        self.check_what_is_learned(task)

    # What must hold

    @contextlib.contextmanager
    def watching(self, *, is_undo=False):
        """No rejected label is written, none of the owner's is taken, and nothing else changes."""
        before, pixels, digests = self.read(), self.pixels(), self.digests()
        for (name, place), digest in digests.items():
            self.owners[self.files[name].picture, place, digest] = {
                each for each in self.files[name].theirs if each[0] == place
            }
        yield
        after = self.read()
        assert self.pixels() == pixels
        for (name, place), digest in self.digests().items() if is_undo else ():
            if digest != digests.get((name, place)):  # It is a file that has been there before.
                self.files[name].theirs |= self.owners[self.files[name].picture, place, digest]
        for name, file in self.files.items():
            old, new = self.labels(before, name), self.labels(after, name)
            for *_, label in () if is_undo else new - old:
                assert self.wants.get((file.picture, label)) is not False, (name, label, "written")
            for place, key, label in file.theirs - new:
                is_replaced = any(each[:2] == (place, key) for each in new) or "IPTC" in key
                is_a_copy = any(
                    each[2] != label for each in old if each[:2] == (place, DESCRIPTION)
                )
                may_go = self.wants.get((file.picture, label)) is False or is_a_copy or not place
                assert key in DESCRIPTIONS and is_replaced and may_go, (name, place, key, label)
            file.theirs &= new
            self.check_the_other_fields(name, before, after, is_undo)

    def check_the_other_fields(self, name, before, after, is_undo):
        file, sidecar = self.files[name], f"{name}.xmp"
        inside = self.others(after[name])
        assert inside == self.others(before[name]), name
        if sidecar not in after:
            assert sidecar not in before or (is_undo and file.is_our_sidecar), name
            return
        old, new = self.others(before.get(sidecar, {})), self.others(after[sidecar])
        if sidecar not in before:
            file.is_our_sidecar = True
            assert new == {k: x for k, x in inside.items() if "XMP" in k} | {
                "XMP-dc:Creator": "Maker"
            }
        elif not is_undo:
            changed = {key for key in old.keys() | new.keys() if old.get(key) != new.get(key)}
            assert all(file.is_our_sidecar and new[key] == inside[key] for key in changed), name

    def check_what_is_written(self, task, kind, *, restores):
        """Each accepted label is in every field, and ours that were rejected are in none."""
        said, target = self.read(), {"xmp": ".xmp", "embedded": "", "txt": ".txt"}[kind]
        for name, file in self.files.items():
            there = self.labels(said, name)
            here = {each for each in there if each[0] == target and task_of(each[2]) == task}
            for each in here - file.theirs:
                assert self.wants.get((file.picture, each[2])) is not False, (name, each, "stays")
            wanted = [x for (n, x), yes in self.wants.items() if n == file.picture and yes]
            wanted = [label for label in wanted if task_of(label) == task]
            for label in wanted if task == "tags" else wanted[-1:]:
                is_held = (file.picture, label) in self.held and not restores
                is_shown = name + target not in said and kind == "xmp"  # with no sidecar over it
                is_shown &= any(each[::2] == ("", label) for each in there)
                if is_held or is_shown or not self.accepted.get((file.picture, label)):
                    continue
                keys = {key for _, key, _ in here if key != "IPTC:Keywords" or label.isascii()}
                is_written = keys and all((target, key, label) in here for key in keys)
                if task == "caption":
                    live = {x for *_, x in there if self.wants.get((file.picture, x)) is not False}
                    theirs = {x for x in live & {*CAPTIONS} if (file.picture, x) in self.typed}
                    is_written = (target, DESCRIPTION, label) in here or theirs - {label}
                assert is_written, (name, label, "is not written", here)

    def check_the_answers(self, task):
        self.lyn("review", self.runs[task], "--export", "out.csv")
        rows = csv.reader(Path("out.csv").read_text("utf-8-sig").splitlines()[1:])
        present = {file.picture for file in self.files.values()}
        found = {(self.files[n].picture, x): y == "accept" for n, x, y in rows if n in self.files}
        wants = {k: x for k, x in self.wants.items() if k[0] in present and task_of(k[1]) == task}
        assert found == wants, set(found.items()) ^ set(wants.items())

    def check_what_is_learned(self, task):
        """All that the owner wants, and nothing that the machine made up."""
        for example in Run(self.runs[task]).training_examples:
            if file := self.files.get(example.name):
                wanted = {x for (n, x), yes in self.wants.items() if n == file.picture and yes}
                assert set(example.annotations) == {x for x in wanted if task_of(x) == task}, (
                    example
                )

    def pixels(self):
        return {name: Image.open(f"photos/{name}").tobytes() for name in self.files}

    def digests(self):
        paths = {(n, place): Path(f"photos/{n}{place}") for n in self.files for place in PLACES}
        return {k: hashlib.sha256(p.read_bytes()).digest() for k, p in paths.items() if p.exists()}


if __name__ == "__main__":
    first, lives, steps = map(int, sys.argv[1:])
    total = Counter()
    for seed in range(first, first + lives):
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            os.environ["LYN_CACHE_DIR"] = f"{folder}/cache"
            total += Life(seed).live(steps)
        print(f"Seed {seed} is lived. So far: {dict(total)}", flush=True)
