import hashlib
import os
import time
from pathlib import Path

import pytest

from lyn_tf.datasets import Example
from lyn_tf.vision import contents
from lyn_tf.vision.contents import FILE, contents_of

CACHE, PICTURE = Path("cache"), Path(os.fsdecode(b"caf\xe9.jpg"))
FIRST, SECOND = (hashlib.sha256(data).digest() for data in (b"first", b"other"))


@pytest.fixture
def reads(monkeypatch):
    found, read = [], Example.read
    monkeypatch.setattr(Example, "read", lambda example: found.append(1) or read(example))
    PICTURE.write_bytes(b"first")
    return found


def content():
    return contents_of([Example("a", "", (), PICTURE)], CACHE)[0]


def test_a_file_is_read_again_only_if_it_has_changed(reads, monkeypatch):
    monkeypatch.setattr(contents, "SETTLED_SECONDS", -1)
    assert [content(), content(), len(reads)] == [FIRST, FIRST, 1]
    before = PICTURE.stat()
    time.sleep(0.03)
    PICTURE.write_bytes(b"other")  # of the same size, and with its old date, as `cp -p` leaves it
    os.utime(PICTURE, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert [content(), content(), len(reads)] == [SECOND, SECOND, 2]
    PICTURE.unlink()
    assert isinstance(content(), FileNotFoundError)


def test_a_file_that_was_just_written_is_not_trusted_to_stay(reads):
    assert [content(), content(), len(reads)] == [FIRST, FIRST, 2]


@pytest.mark.parametrize("blocked", [CACHE, CACHE / FILE])
def test_a_cache_that_cannot_be_used_changes_no_result(reads, monkeypatch, blocked):
    monkeypatch.setattr(contents, "SETTLED_SECONDS", -1)
    blocked.parent.mkdir(exist_ok=True)
    blocked.write_text("no database" * 100)
    assert content() == content() == FIRST
