"""A library that an earlier release has reviewed and written to opens whole.

`freeze_library.py` made the archives, and has the answers that they hold.
"""

import csv
import hashlib
import json
import shutil
import sqlite3
import zipfile
from contextlib import closing
from pathlib import Path

import pytest
from collection.albums import edit, exiftool, snapshot
from stored.freeze_library import ANSWERS, METHODS

from lyn_tf.app.cli import main
from lyn_tf.collection import migration
from lyn_tf.collection.database import Database
from lyn_tf.collection.decisions import Decisions
from lyn_tf.runs import Run

HERE = Path(__file__).with_name("libraries")
IN_RUNS, IN_A_COLLECTION = "version-1-in-runs", "version-1-collection"
each_archive = pytest.mark.parametrize("name", [IN_RUNS, IN_A_COLLECTION])


def unpack(name, *, has_moved=False):
    """Gives the flags that say where the library is."""
    with zipfile.ZipFile(HERE / f"{name}.zip") as archive:
        archive.extractall()
    for path in () if has_moved else Path().rglob("*.json"):
        path.write_text(path.read_text("utf-8").replace("/elsewhere", str(Path.cwd())), "utf-8")
    return "--data photos" * has_moved


@pytest.fixture
def lyn(capsys):
    def run(command, status=0):
        capsys.readouterr()
        assert main(command.split()) == status
        return capsys.readouterr()

    return run


def exported(lyn, run, flags=""):
    lyn(f"review {run} --export out.csv {flags}")
    return set(map(",".join, csv.reader(Path("out.csv").read_text("utf-8-sig").splitlines()[1:])))


def given(run):
    return {row for rows in ANSWERS[run] for row in rows}


@each_archive
@pytest.mark.parametrize("has_moved", [False, True])
def test_every_answer_is_there_and_every_writing_can_be_undone(lyn, name, has_moved):
    flags = unpack(name, has_moved=has_moved)
    for run in ANSWERS:
        assert exported(lyn, run, flags) == given(run)
    assert json.loads(lyn(f"apply tags --to xmp --json {flags}").out)["files"] == []
    for run, state in (("captions", 3), ("tags", 1), ("tags", 0)):
        lyn(f"apply {run} --undo {flags}")
        assert snapshot(Path("photos")) == snapshot(Path(f"states/{state}"))
    assert "no writing to undo" in lyn(f"apply tags --undo {flags}", 2).err
    assert all(exported(lyn, run, flags) == given(run) for run in ANSWERS)


@each_archive
def test_what_was_written_can_be_taken_back_and_the_owners_labels_stay(lyn, name):
    unpack(name)
    Path("a.csv").write_text("image,label,decision\n0.jpg,boat,no\n0.jpg,kite,no\n")
    lyn("review tags --import a.csv")
    assert "'kite' was rejected, but stays" in lyn("apply tags --to xmp --write").out
    (tags,) = exiftool("photos/0.jpg.xmp")
    assert tags["XMP-dc:Subject"] == ["kite"] and "boat" not in str(tags)


@each_archive
def test_edits_that_were_made_before_the_upgrade_count(lyn, name):
    unpack(name)
    edit("photos/new/0.jpg", "-Rating=5")
    edit("photos/new/2.jpg.xmp", "-XMP-dc:Subject-=Möwe")
    Path("photos/new/1.jpg").rename("photos/moved.jpg")
    Path("photos/new/1.jpg.xmp").rename("photos/moved.jpg.xmp")
    expected = {
        row.replace("new/1", "moved").replace("Möwe,accept", "Möwe,reject") for row in given("tags")
    }
    assert exported(lyn, "tags") == expected
    lyn("apply tags --to xmp --write")
    assert "Möwe" not in str(exiftool("photos/new/2.jpg.xmp"))


@each_archive
def test_an_update_and_a_new_run_learn_the_answers(lyn, name):
    unpack(name)
    lyn("update tags --allow-worse")
    before, after = ({e.name for e in Run("tags", update=n).training_examples} for n in (0, 1))
    assert after - before == {"new/0.jpg", "new/1.jpg", "new/2.jpg"}
    learned = {e.name: set(e.annotations) for e in Run("tags").training_examples}
    assert learned["new/0.jpg"] == {"kite"} and learned["new/1.jpg"] == {"Places|Rome"}
    shutil.rmtree("tags")
    lyn(f"train --data photos --encoder builtin --no-export --no-xla {METHODS['tags']} --out new")
    assert exported(lyn, "new") == given("tags")


def test_a_run_resumes_without_the_answers_that_came_after_it(lyn):
    unpack(IN_RUNS)
    shutil.rmtree("photos")
    Path("states/0").rename("photos")
    before = Run("tags").training_examples
    lyn(f"train --data photos --encoder builtin --no-export --no-xla {METHODS['tags']} --out tags")
    assert Run("tags").training_examples == before and not Run("tags").config.answers


@pytest.mark.parametrize(
    ("file", "damage", "cause"),
    [
        ("review.sqlite", lambda old: old[:100] + bytes(len(old) - 100), "restore it from a copy"),
        ("applied/000002.xmp.json", lambda old: old[:-20], "is damaged"),
        ("applied/000002.xmp.json", lambda old: old.replace(b'n": 1', b'n": 9'), "upgrade lyn_tf"),
    ],
)
def test_a_file_that_cannot_be_taken_in_is_named_and_nothing_is_lost(lyn, file, damage, cause):
    unpack(IN_RUNS)
    whole, before = (path := Path("tags", file)).read_bytes(), snapshot(Path("photos"))
    path.write_bytes(damage(whole))
    error = lyn("apply tags --to xmp --write", 2).err.splitlines()[-1]
    assert file in error and cause in error and snapshot(Path("photos")) == before
    path.write_bytes(whole)
    assert exported(lyn, "tags") == given("tags")


def test_a_collection_of_a_later_release_is_refused(lyn):
    unpack(IN_A_COLLECTION)
    with closing(sqlite3.connect("photos/.lyn/collection.sqlite")) as database:
        database.execute("PRAGMA user_version = 99")
    assert "version 99" in lyn("apply tags --to xmp", 2).err


def test_a_log_of_answers_keeps_its_order_its_withdrawals_and_its_undoing():
    unpack("answers-version-1")
    database, (a, b) = (
        Database(Path(".lyn"), Path()),
        (hashlib.sha256(x).digest() for x in (b"a", b"b")),
    )
    assert migration.migrate(Path(), "tags", database, [])[0]
    assert migration.migrate(Path(), "tags", database, []) == (0, 0)
    decisions = Decisions(database, "tags")
    assert [(e.picture, e.label, e.value) for e in decisions.in_force() if e.kind == "answer"] == [
        (a, "cat", True),
        (b, "=café", False),
        (a, "dog", False),
    ]
    assert decisions.never == ["blur"] and decisions.of(a).complete and not decisions.of(b).complete
