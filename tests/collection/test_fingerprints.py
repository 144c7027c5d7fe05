"""A picture is its pixels."""

import hashlib
import io
import os
import random
import shutil
import time
from pathlib import Path

import pytest
from collection.albums import Album, edit, picture
from PIL import Image, ImageEnhance

from lyn_tf.collection.fingerprints import FILE, fingerprints_of, same_renderings
from lyn_tf.collection.image_data import image_hashes
from lyn_tf.data import Example

CACHE, PICTURE = Path("cache"), Path(os.fsdecode(b"caf\xe9.jpg"))
FIRST, SECOND = (hashlib.sha256(data).digest() for data in (b"first", b"other"))
SUFFIXES = ["jpg", "png", "webp", "tif", "gif", "heic", "avif"]


def found(path=PICTURE):
    return fingerprints_of([Example("a", "", (), path)], CACHE)[0]


@pytest.fixture
def reads(monkeypatch):
    counted, read = [], Path.read_bytes
    monkeypatch.setattr(Path, "read_bytes", lambda path: counted.append(1) or read(path))
    PICTURE.write_bytes(b"first")
    return counted


def test_a_file_is_read_again_only_if_it_has_changed(reads):
    time.sleep(0.1)
    assert [found().content, found().content, len(reads)] == [FIRST, FIRST, 1]
    before = PICTURE.stat()
    PICTURE.write_bytes(b"other")  # of the same size, and with its old date, as `cp -p` leaves it
    os.utime(PICTURE, ns=(before.st_atime_ns, before.st_mtime_ns))
    time.sleep(0.1)
    assert [found().content, found().content, len(reads)] == [SECOND, SECOND, 2]
    PICTURE.unlink()
    assert isinstance(found(), FileNotFoundError)


def test_a_file_that_was_just_written_is_not_trusted_to_stay(reads, monkeypatch):
    written = PICTURE.stat().st_ctime
    monkeypatch.setattr(time, "time", lambda: written)
    assert [found().content, found().content, len(reads)] == [FIRST, FIRST, 2]


@pytest.mark.parametrize("blocked", [CACHE, CACHE / FILE])
def test_a_cache_that_cannot_be_used_changes_no_result(reads, blocked):
    blocked.parent.mkdir(exist_ok=True)
    blocked.write_text("no database" * 100)
    assert found().content == found().content == FIRST


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_metadata_changes_neither_the_picture_nor_what_the_encoder_sees(suffix):
    path, other = Path(f"a.{suffix}"), Path(f"b.{suffix}")
    picture(1).save(path), picture(2).save(other)
    before = found(path)
    edit(path, "-XMP:Rating=4", "-XMP:Subject=gull", *["-EXIF:Artist=Someone"] * (suffix != "gif"))
    after = found(path)
    assert after.content != before.content and after[1:] == before[1:]
    assert same_renderings([after.content], CACHE) == [(after.content, before.content)]
    assert found(other).picture != after.picture


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp", "tif"])
def test_a_turn_keeps_the_picture_and_changes_what_the_encoder_sees(suffix):
    picture(1).save(path := Path(f"a.{suffix}"))
    before = found(path)
    edit(path, "-IFD0:Orientation#=6")
    assert found(path).picture == before.picture and found(path).rendering != before.rendering


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_damaged_file_gets_hashes_too(suffix):
    picture(1).save(buffer := io.BytesIO(), Image.registered_extensions()[f".{suffix}"])
    draw, whole = random.Random(0), buffer.getvalue()
    for _ in range(150):
        data = bytearray(whole[: draw.choice([len(whole), draw.randrange(1, len(whole))])])
        for _ in range(3):
            data[draw.randrange(min(len(data), 400))] = draw.choice([0, 255, draw.randrange(256)])
        assert list(map(len, image_hashes(bytes(data)))) == [32, 32]


SAVES = {
    "again": lambda image: image,
    "turned": lambda image: image.rotate(90, expand=True),
    "larger": lambda image: image.resize((200, 130)),
    "cropped": lambda image: image.crop((6, 2, 46, 30)),
    "brighter": lambda image: ImageEnhance.Brightness(image).enhance(1.2),
    "grey": lambda image: image.convert("L"),
}


@pytest.mark.parametrize("save", SAVES)
def test_answers_outlast_a_new_save_and_then_a_move(tmp_path, save):
    album = Album(tmp_path)
    album.say("a.jpg", "boat", yes=False)
    SAVES[save](Image.open(album / "a.jpg")).save(album / "a.jpg", quality=60)
    assert album.answers("a.jpg") == {"boat": False}
    shutil.move(album / "a.jpg", album / "moved.jpg")
    assert album.answers("moved.jpg") == {"boat": False} and "cannot be found" not in album.notes


def test_another_picture_at_the_same_path_takes_no_answer_and_none_is_dropped(tmp_path):
    album = Album(tmp_path)
    album.say("a.jpg", "boat", yes=False)
    album.say("a.jpg", "gull")
    shutil.move(album / "a.jpg", tmp_path / "away.jpg")
    album.add("a.jpg")
    assert album.answers("a.jpg") == {}
    assert "cannot be found: 2." in album.notes and "(a.jpg)" in album.notes
    shutil.move(tmp_path / "away.jpg", album / "back.jpg")
    assert album.answers("back.jpg") == {"boat": False, "gull": True}
