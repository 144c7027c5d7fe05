"""A reviewer's answers join the data by the pictures' content."""

import hashlib
from pathlib import Path

from review.reviews import collection_in

from lyn_tf import Config
from lyn_tf.collection.decisions import Entry
from lyn_tf.data import SPLITS, Dataset, Example
from lyn_tf.data.text import Tags
from lyn_tf.runs import Description, Run, Splits
from lyn_tf.runs.answered import with_answers

RUN = Path("run")


def content(picture):
    return hashlib.sha256(picture.encode()).digest()


def example(name, split="", *labels, picture=None, **more):
    return Example(name, split, labels, lambda: (picture or name).encode(), **more)


def answered(examples, answers, task="tags", held_out=(), complete=()):
    """Each example by its name, and the names of those without a label."""
    run = Run(RUN)
    run.describe(Description(Config(task=task), None, 1, ""), Tags([]))
    contents = {"train": [], "val": [], "test": [content(name).hex() for name in held_out]}
    run.remember(Splits(contents, dict.fromkeys(SPLITS, ""), []))
    entries = [Entry("answer", content(p), "an old name", *said) for p, *said in answers]
    collection = collection_in(RUN, examples, task)
    collection.record([*entries, *(Entry("complete", content(picture)) for picture in complete)])
    data = with_answers(collection.dataset, collection.decisions, run)
    return {e.name: e for e in data.examples + data.unlabelled}, [e.name for e in data.unlabelled]


def test_without_answers_the_data_is_as_it_was():
    dataset = Dataset("set", "made", (example("a", "train", "sky"),))
    assert with_answers(dataset, collection_in(RUN).decisions, Run(RUN)) is dataset
    assert not RUN.exists()


def test_accepted_tags_are_added_and_rejected_ones_are_absent():
    found, unlabelled = answered(
        [
            example("a", "train", "sky", "cat", absent=("sea", "dog")),
            example("b", "val", "sky"),
            example("c"),
            example("d", "train", "sun"),
        ],
        [("a", "Cat", False), ("a", "sea", True), ("a", "SKY", True), ("b", "sky", False)],
        complete=["a", "c"],
    )
    assert found["a"].annotations == ("sky", "sea") and found["a"].absent == ("dog", "cat")
    assert [name for name in "abcd" if found[name].complete] == ["a", "c"]
    assert unlabelled == ["b", "c"] and (found["b"].split, found["b"].absent) == ("val", ("sky",))
    assert (found["d"].annotations, found["d"].absent) == (("sun",), ())


def test_a_first_label_trains_unless_the_picture_is_held_out():
    found, unlabelled = answered(
        [example("a", "val", "sky"), example("copy", picture="a"), example("new"), example("old")],
        [(picture, "sea", True) for picture in ("a", "new", "old", "gone")],
        held_out=["old"],
    )
    splits = {name: each.split for name, each in found.items()}
    assert splits == {"a": "val", "copy": "val", "new": "train", "old": "test"} and not unlabelled


def test_a_rejected_caption_is_only_left_out():
    found, _ = answered(
        [example("a", "train", "A cat.", "A pet.")],
        [("a", "A cat.", False), ("a", "A dog.", True)],
        task="caption",
    )
    assert (found["a"].annotations, found["a"].absent) == (("A pet.", "A dog."), ())
