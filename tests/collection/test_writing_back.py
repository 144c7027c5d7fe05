import csv
import dataclasses
import os
import shutil
from contextlib import nullcontext

import pytest
from collection.albums import AWKWARD, Album, snapshot
from review.reviews import collection_in

from lyn_tf.collection.decisions import Entry
from lyn_tf.collection.writing.planning import Planner
from lyn_tf.collection.writing.targets import Targets
from lyn_tf.collection.writing.wishes import Suggestions
from lyn_tf.core.errors import LynError
from lyn_tf.data import Example, sources


@pytest.fixture
def album(tmp_path):
    album = Album(tmp_path)
    album.say("a.jpg", "sky")
    album.say("b.jpg", "sea")
    return album


@pytest.mark.parametrize(
    ("before", "tag", "after"),
    [
        (b"", "sky", b"sky\n"),
        (b"dog", "sky", b"dog, sky"),
        (b"dog, cat,\r\n", "sky", b"dog, cat, sky\r\n"),
        (b"dog;cat\n", "a, b", b"dog;cat;a, b\n"),
        (b"dog\r\ncat", "sky", b"dog\r\ncat\r\nsky\r\n"),
        (b"dog, SKY\n", "sky", b"dog, SKY\n"),
        (b"dog, cat\n", "Rome, Italy", b'["dog", "cat", "Rome, Italy"]\n'),
        (b"dog", "a;b", b'["dog", "a;b"]\n'),
        (b"", "Rome, Italy", b'["Rome, Italy"]\n'),
        (b'["dog"]', "sky", b'["dog", "sky"]\n'),
        (b"caf\xe9, cr\xe8me\n", "sky", b"caf\xe9, cr\xe8me, sky\n"),
        ("dog\n".encode("utf-16"), "犬", "dog, 犬\n".encode("utf-16")),
        ("dog\n".encode("utf-8-sig"), "犬", "dog, 犬\n".encode("utf-8-sig")),
    ],
)
def test_a_tag_joins_a_text_file_in_its_own_style_and_is_read_back(tmp_path, before, tag, after):
    album = Album(tmp_path, names=["a.jpg"])
    (album / "a.txt").write_bytes(before)
    album.say("a.jpg", tag)
    album.apply("txt")
    assert (album / "a.txt").read_bytes() == after
    (example,) = sources.read(album.folder, album.reading).examples
    assert example.annotations[-1].lower() == tag.lower()


@pytest.mark.parametrize("task", ["tags", "caption"])
def test_awkward_labels_come_back_from_text_files_as_they_were(tmp_path, task):
    album = Album(tmp_path, task, ["a.jpg"])
    album.say("a.jpg", *AWKWARD)
    album.apply("txt")
    assert list(sources.read(album.folder, album.reading).examples[0].annotations) == AWKWARD


def test_a_code_page_is_used_only_if_it_is_named(album):
    (album / "a.txt").write_bytes(b"caf\xe9")
    album.say("a.jpg", "thé")
    assert "save it as UTF-8" in album.apply("txt")
    album.reading = dataclasses.replace(album.reading, encoding="cp1252")
    album.apply("txt")
    assert (album / "a.txt").read_text("cp1252") == "café, sky, thé"


def test_the_table_has_only_what_may_be_written_and_no_formula(album, tmp_path):
    album.add("c.jpg")
    album.known["a.jpg"] = ("Own",)
    album.say("a.jpg", "=1+1", "barred")
    album.say("a.jpg", "wrong", yes=False)
    album.state("never", "", "barred")
    album.state("complete", "b.jpg")
    shutil.move(album / "b.jpg", album / "moved.jpg")
    shutil.copy(album / "moved.jpg", album / "copy.jpg")
    machine = {"a.jpg": ["own", "wrong", "sky", "new"], "moved.jpg": ["new"]}
    machine["c.jpg"] = ["barred"]
    album.apply("csv", out=tmp_path / "t.csv", machine=machine)
    assert list(csv.reader((tmp_path / "t.csv").read_text("utf-8-sig").splitlines())) == [
        ["image", "tag", "source", "confidence"],
        ["a.jpg", "sky", "person", ""],
        ["a.jpg", "'=1+1", "person", ""],
        ["a.jpg", "barred", "person", ""],
        ["a.jpg", "new", "machine", "0.75"],
        ["copy.jpg", "sea", "person", ""],
        ["moved.jpg", "sea", "person", ""],
    ]
    with pytest.raises(LynError, match="is not an earlier table"):
        album.plan("csv", out=album / "a.jpg")
    with (tmp_path / "t.csv").open("a") as file:
        file.write("c.jpg,typed,person,\r\n")
    with pytest.raises(LynError, match="has been edited since"):
        album.plan("csv", out=tmp_path / "t.csv")


@pytest.mark.parametrize(
    ("kind", "existing", "expected"),
    [
        ("xmp", [], "a.jpg.xmp"),
        ("xmp", ["a.XMP"], "a.XMP"),
        ("xmp", ["a.xmp", "a.jpg.xmp"], "a.jpg.xmp"),
        ("xmp", ["a.xmp", "a.png"], "a.jpg.xmp"),
        ("xmp", ["b.xmp"], "a.xmp"),
        ("xmp", ["b.xmp", "a.cr2"], "a.jpg.xmp"),
        ("xmp", ["a.xmp", "a.cr2"], "a.xmp"),
        ("txt", [], "a.txt"),
        ("txt", ["b.jpg.txt"], "a.jpg.txt"),
        ("txt", ["a.jpg.txt"], "a.jpg.txt"),
        ("txt", ["a.png"], "a.jpg.txt"),
        ("txt", ["a.txt", "b.tags"], "a.tags"),
    ],
)
def test_a_sidecar_is_the_one_that_exists_unshared_or_is_named_like_the_others(
    album, kind, existing, expected
):
    for name in existing:
        (album / name).touch()
    assert album.plan(kind).changes[0].path == album / expected


def test_out_gets_copies_with_the_new_labels_and_no_name_leads_out_of_it(album, tmp_path):
    album.add("deep/c.jpg")
    album.say("deep/c.jpg", "sun")
    (album / "a.txt").write_text("dog\n")
    (album / "b.txt").write_text("sea\n")
    before, out = snapshot(album.folder), tmp_path / "new" / "out"
    album.apply("txt", out=out)
    written = {path.as_posix(): content for path, content in snapshot(out).items() if content}
    assert written == {"a.txt": b"dog, sky\n", "b.txt": b"sea\n", "deep/c.txt": b"sun\n"}
    album.undo()
    assert snapshot(album.folder) == before and not (tmp_path / "new").exists()

    names = ["../../x.jpg", "/etc/y.jpg", "C:\\z.jpg", ".."]
    packed = [Example(name, "", (), name.encode) for name in names]
    for folder in (out, None):
        collection, targets = collection_in(tmp_path, packed), Targets("txt", "tags", folder)
        collection.record([Entry("answer", e.picture, "", "sky") for e in collection.examples])
        collection.survey(targets.finder_of_existing(collection.dataset))
        with nullcontext() if folder else pytest.raises(LynError, match="give --out"):
            paths = {c.path for c in Planner(collection, targets, Suggestions()).plan().changes}
    assert paths == {out / name for name in ("x.txt", "etc/y.txt", "z.txt", "_.txt")}


def test_links_and_permissions_stay_and_no_picture_is_written_through_a_link(album, tmp_path):
    for name in "cd":
        album.add(f"{name}.jpg")
        album.say(f"{name}.jpg", "sun")
    for path, mode in ((tmp_path / "elsewhere", 0o640), (album / "c.txt", 0o444)):
        path.write_text("dog")
        path.chmod(mode)
    (album / "a.txt").symlink_to(tmp_path / "elsewhere")
    (album / "b.txt").symlink_to(album / "b.jpg")
    (album / "d.txt").symlink_to(album / "absent.jpg")
    before = snapshot(album.folder)
    left = album.apply("txt")
    assert all(why in left for why in ("not a text file", "read-only", "a link to a picture"))
    assert {p.name for p, now in snapshot(album.folder).items() if now != before[p]} == {"a.txt"}
    assert (album / "a.txt").is_symlink() and (album / "a.txt").stat().st_mode & 0o777 == 0o640


def test_writings_are_undone_newest_first_and_a_later_edit_is_never_lost(album):
    album.apply("txt")
    first = snapshot(album.folder)
    album.say("a.jpg", "sun")
    album.apply("txt")
    album.apply("xmp")
    album.undo("txt")
    assert (album / "a.txt").read_text() == "sky\n" and (album / "a.jpg.xmp").exists()
    album.undo()
    assert snapshot(album.folder) == first

    (album / "a.txt").write_text("edited since")
    undone = album.undo()
    assert [each.place for each in undone.skipped] == [str(album / "a.txt")]
    assert undone.removed == [album / "b.txt"] and (album / "a.txt").read_text() == "edited since"
    with pytest.raises(LynError, match=r"no writing to undo.*a\.txt \(it has changed"):
        album.undo()
    (album / "a.txt").write_text("sky\n")
    assert album.undo().removed == [album / "a.txt"]


def test_a_file_that_changes_after_the_plan_is_not_overwritten(album):
    plan = album.plan("txt")
    (album / "a.txt").write_text("just typed")
    assert [s.place for s in album.write(plan, "txt").skipped] == [str(album / "a.txt")]
    assert (album / "a.txt").read_text() == "just typed" and (album / "b.txt").exists()


@pytest.mark.parametrize(
    ("before", "tag", "after"),
    [
        ("dog, cat\r\n", "sky", "dog, cat, sky\r\n"),
        ("dog\ncat\n", "do", "dog\ncat\ndo\n"),
        ("hot dog;cat\n", "dog", "hot dog;cat;dog\n"),
        ('["dog"]\n', "a, b", '["dog", "a, b"]\n'),
        (None, "sky", "sky\n"),
    ],
)
def test_what_we_added_to_a_text_file_leaves_without_a_trace(tmp_path, before, tag, after):
    album = Album(tmp_path, names=["a.jpg"])
    if before:
        (album / "a.txt").write_bytes(before.encode())
    start = snapshot(album.folder)
    album.say("a.jpg", tag)
    album.apply("txt")
    assert (album / "a.txt").read_bytes() == after.encode()
    album.say("a.jpg", tag, "cat", yes=False)
    assert ("'cat' was rejected, but stays" in album.apply("txt")) == ("cat" in after)
    assert snapshot(album.folder) == start
    album.undo()
    assert (album / "a.txt").read_bytes() == after.encode()


def test_a_copy_in_another_folder_is_merged_too(album, tmp_path):
    album.say("a.jpg", "sun")
    album.apply("txt", out=tmp_path / "out")
    (tmp_path / "out" / "a.txt").write_text("sun\n")
    album.apply("txt", out=tmp_path / "out")
    assert (tmp_path / "out" / "a.txt").read_text() == "sun\n"
    assert album.answers("a.jpg") == {"sun": True, "sky": False}


@pytest.mark.skipif(not hasattr(os, "setxattr"), reason="Python has no extended attributes here")
@pytest.mark.parametrize("kind", ["txt", "embedded"])
def test_files_keep_their_owner_mode_attributes_and_hard_links(album, tmp_path, kind):
    def traits(path):
        status = path.stat()
        return status.st_uid, status.st_gid, status.st_mode, os.getxattr(path, "user.colour")

    paths = [album / f"{name}.{'txt' if kind == 'txt' else 'jpg'}" for name in "ab"]
    for path in paths:
        path.touch()
        path.chmod(0o664)
        os.setxattr(path, "user.colour", b"red")
        if os.geteuid() == 0:
            os.chown(path, 1234, 4321)
    os.link(paths[1], tmp_path / "link")
    before, contents = list(map(traits, paths)), snapshot(album.folder)
    album.apply(kind)
    assert list(map(traits, paths)) == before and b"sea" in (tmp_path / "link").read_bytes()
    album.undo()
    assert list(map(traits, paths)) == before and snapshot(album.folder) == contents


def test_nothing_new_is_more_readable_than_the_pictures(tmp_path):
    album = Album(tmp_path)
    (album / "a.jpg").chmod(0o400), (album / "b.jpg").chmod(0o750)
    album.say("a.jpg", "sky"), album.say("b.jpg", "sea")
    album.apply("xmp")
    names = ["a.jpg.xmp", "b.jpg.xmp", ".lyn/collection.sqlite"]
    assert [(album / name).stat().st_mode & 0o777 for name in names] == [0o600, 0o640, 0o600]


def test_a_read_only_folder_does_not_stop_the_others(album):
    album.add("2019/c.jpg")
    album.say("2019/c.jpg", "sun")
    (album / "2019").chmod(0o555)
    assert "its folder is read-only" in album.apply("xmp")
    assert {path.name for path in album.folder.rglob("*.xmp")} == {"a.jpg.xmp", "b.jpg.xmp"}


def test_a_file_that_fails_as_it_is_written_does_not_stop_the_others(album):
    album.add("0/c.jpg")
    album.say("0/c.jpg", "sun")
    plan = album.plan("xmp")
    shutil.move(album / "0", album / "1")
    (album / "0").write_text("no folder")
    assert "cannot be written" in album.write(plan, "xmp").skipped[0].reason
    assert len(album.undo().removed) == 2


def test_undo_follows_a_picture_that_was_renamed_with_its_sidecar(album):
    album.apply("xmp")
    (album / "2020").mkdir()
    for suffix in (".jpg", ".jpg.xmp"):
        (album / f"a{suffix}").rename(album / f"2020/new{suffix}")
    assert len(album.undo().removed) == 2 and not list(album.folder.rglob("*.xmp"))
    assert album.answers("2020/new.jpg") == {"sky": True}
