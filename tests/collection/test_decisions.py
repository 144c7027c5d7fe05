"""The log of answers."""

import random
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from lyn_tf.collection.database import Database
from lyn_tf.collection.decisions import Decisions, Entry
from lyn_tf.core.errors import LynError

CAT, DOG = Entry("answer", b"1", "a.jpg", "cat"), Entry("answer", b"2", "b.jpg", "dog", False)


def opened(folder, task="tags", **options):
    return Decisions(Database(folder / ".lyn", folder), task, **options)


def test_reading_makes_no_file(tmp_path):
    assert opened(tmp_path).in_force() == [] and list(tmp_path.iterdir()) == []


def test_a_later_answer_replaces_one_on_the_same_picture_in_any_letter_case(tmp_path):
    moved = Entry("answer", b"1", "moved.jpg", "CAT", False)
    opened(tmp_path).record([CAT, DOG])
    opened(tmp_path).record([moved])
    assert opened(tmp_path).in_force() == [DOG, moved]
    assert opened(tmp_path, keep_case=True).in_force() == [CAT, DOG, moved]
    assert opened(tmp_path, until=1).in_force() == [CAT, DOG]


def test_a_later_answer_wins_though_the_clock_is_behind(tmp_path, monkeypatch):
    opened(tmp_path).record([CAT])
    monkeypatch.setattr(time, "time", lambda: 1000.0)
    opened(tmp_path).record([CAT._replace(value=False)])
    assert opened(tmp_path).answer(b"1", "cat") is False


def test_kinds_and_tasks_stay_apart(tmp_path):
    opened(tmp_path).record([CAT, Entry("never", label="cat"), Entry("complete", b"1", "a.jpg")])
    tags = opened(tmp_path)
    assert tags.answer(b"1", "cat") and tags.never == ["cat"] and tags.of(b"1").complete
    assert opened(tmp_path, "caption").in_force() == []


def test_any_history_equals_a_replay_of_the_actions_not_undone(tmp_path):
    draw, writing, following, actions = random.Random(0), opened(tmp_path), opened(tmp_path), {}
    for step in range(60):
        if actions and draw.random() < 0.35:
            key = draw.choice(list(actions))
            writing.undo(key)
            writing.undo(key)
            del actions[key]
        else:
            actions[str(step)] = [
                Entry("answer", bytes([draw.randrange(3)]), "a", tag, draw.choice([1, 0, None]))
                for tag in draw.sample("xyz", 2)
            ]
            writing.record(actions[str(step)], str(step))
        replayed = {(e.picture, e.label): e.value for action in actions.values() for e in action}
        expected = {subject: value for subject, value in replayed.items() if value is not None}
        following.refresh()
        for decisions in (following, opened(tmp_path)):
            assert {(e.picture, e.label): e.value for e in decisions.in_force()} == expected


def test_an_action_sent_again_does_not_replace_a_later_one(tmp_path):
    for key, value in [("first", True), ("second", False), ("first", True)]:
        opened(tmp_path).record([DOG._replace(value=value)], key)
    assert opened(tmp_path).in_force() == [DOG]


def test_writers_that_start_together_lose_nothing(tmp_path):
    entries = [CAT._replace(picture=bytes([n])) for n in range(8)]
    writers = [opened(tmp_path) for _ in entries]
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda decisions, entry: decisions.record([entry]), writers, entries))
    assert set(opened(tmp_path).in_force()) == set(entries)


@pytest.mark.parametrize(
    ("change", "message"),
    [("user_version = 2", "format version 2"), ("application_id = 7", "not a collection")],
)
def test_a_newer_or_foreign_file_is_refused_and_left_alone(tmp_path, change, message):
    opened(tmp_path).record([CAT])
    path = tmp_path / ".lyn" / "collection.sqlite"
    with closing(sqlite3.connect(path)) as database:
        database.execute(f"PRAGMA {change}")
    before = path.read_bytes()
    with pytest.raises(LynError, match=message):
        opened(tmp_path)
    assert path.read_bytes() == before


def test_a_damaged_file_is_named(tmp_path):
    (tmp_path / ".lyn").mkdir()
    (tmp_path / ".lyn" / "collection.sqlite").write_text("not a database, " * 20)
    with pytest.raises(LynError, match=r"collection\.sqlite.*restore it"):
        opened(tmp_path)
