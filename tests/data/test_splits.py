from collections import Counter

import pytest

from lyn_tf.core.errors import LynError
from lyn_tf.data import Dataset, Example
from lyn_tf.data.reading import Reading
from lyn_tf.data.selection import select
from lyn_tf.data.sources import read

NAMES = [f"{number}.jpg" for number in range(1000)]


def splits(dataset):
    return {example.name: example.split for example in dataset.examples}


@pytest.fixture
def listed(write):
    def listed(names, **columns):
        records = [
            {"image": name, "text": "x"} | {key: value(name) for key, value in columns.items()}
            for name in names
        ]
        return write("t.json", records)

    return listed


def test_adding_images_moves_none(listed):
    few = splits(read(listed(NAMES[:200]), need_images=False))
    many = splits(read(listed(NAMES[::-1]), need_images=False))
    assert few.items() <= many.items()
    assert Counter(many.values()) == pytest.approx({"train": 800, "val": 100, "test": 100}, abs=30)


@pytest.mark.parametrize("count", [1, 2, 3])
def test_a_tiny_set_can_be_trained_on(listed, count):
    for start in range(30):
        dataset = read(listed(NAMES[start : start + count]), need_images=False)
        assert dataset.split("train")
        assert bool(dataset.split("val")) == (count > 1)


def test_val_is_carved_from_train_alone(listed):
    source = listed(NAMES, split=lambda name: "test" if name[0] == "1" else "train")
    dataset = read(source, need_images=False)
    assert {e.name for e in dataset.split("test")} == {name for name in NAMES if name[0] == "1"}
    assert 60 < len(dataset.split("val")) < 120
    assert "No val split" in dataset.notes[0]


def test_a_group_stays_together(listed):
    source = listed(NAMES, patient=lambda name: name[:2])
    found = splits(read(source, Reading(group_column="patient"), need_images=False))
    assert len({(name[:2], split) for name, split in found.items()}) == len({n[:2] for n in NAMES})
    assert len(set(found.values())) == 3


def test_copies_share_a_split_and_nothing_else_moves(listed, pictures, write):
    source = listed(NAMES[:60])
    pictures(*NAMES[:60])
    before = splits(read(source))
    first, *_, copy = [n for n in sorted(before) if n == "0.jpg" or before[n] != before["0.jpg"]]
    write(copy, first)
    assert splits(read(source)) == before | {copy: before[first]}


def test_copies_across_given_splits_are_announced(listed, write):
    source = listed(["train.jpg", "val.jpg"], split=lambda name: name[:-4])
    write("train.jpg", b"a" + bytes(5000))
    write("val.jpg", b"b" + bytes(5000))
    assert read(source).notes == ()
    write("val.jpg", b"a" + bytes(5000))
    assert "train.jpg (train) and val.jpg (val)" in read(source).notes[0]


def made(texts=tuple("abcdefghij")):
    examples = [Example(n, "val" if i % 5 == 0 else "train", texts) for i, n in enumerate(NAMES)]
    return Dataset("made", "made", tuple(examples))


def test_a_smaller_cap_is_part_of_a_larger():
    small, large, other = (
        splits(select(made(), max_images=cap, annotations_per_image=None, seed=seed))
        for cap, seed in ((10, 0), (300, 0), (10, 1))
    )
    assert small.items() < large.items()
    assert Counter(large.values()) == {"train": 300, "val": 200}
    assert small != other


@pytest.mark.parametrize(("wanted", "count"), [("1", 1), ("20%", 2), ("1%", 1), ("99", 10)])
def test_only_training_images_lose_annotations(wanted, count):
    dataset = select(made(), max_images=None, annotations_per_image=wanted, seed=0)
    assert {(e.split, len(e.annotations)) for e in dataset.examples} == {
        ("train", count),
        ("val", 10),
    }


def test_annotations_are_drawn_evenly_whatever_their_order():
    def drawn(texts, seed):
        dataset = select(made(tuple(texts)), max_images=None, annotations_per_image="1", seed=seed)
        return [example.annotations[0] for example in dataset.split("train")]

    assert drawn("abcd", 0) == drawn("dcba", 0) != drawn("abcd", 1)
    assert Counter(drawn("abcd", 0)) == pytest.approx(dict.fromkeys("abcd", 200), abs=40)


@pytest.mark.parametrize("wanted", ["0", "0%", "120%", "1.5", "all", "-1"])
def test_a_bad_count_is_refused(wanted):
    with pytest.raises(LynError, match="--annotations-per-image"):
        select(made(), max_images=None, annotations_per_image=wanted, seed=0)
