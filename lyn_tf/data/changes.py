"""Says how the data that is read now differs from what a run was trained on."""

from collections.abc import Collection, Sequence

from lyn_tf.data.records import Dataset, Example

_SHOWN = 4


def what_changed(trained: Sequence[Example], now: Dataset, unreadable: Collection[str] = ()) -> str:
    """Compares a run's training examples with the train split of `now`, in part of a sentence.

    `unreadable` names the images that training skipped.
    """
    before = {example.name: example.annotations for example in trained}
    current = {example.name: example for example in now.examples}
    train = {name: e.annotations for name, e in current.items() if e.split == "train"}
    relabelled = [
        f"{name} had {_listed(before[name])} and now has {_listed(texts)}"
        for name, texts in train.items()
        if before.get(name, texts) != texts
    ]
    left = [name for name in before if name not in train]
    changes = {
        "with other annotations": relabelled,
        "now held out": [f"{n} is in {current[n].split}" for n in left if n in current],
        "now gone or unlabelled": [name for name in left if name not in current],
        "that are new": [name for name in train if name not in before and name not in unreadable],
    }
    told = [
        f"training images {kind}: {len(found):,} (for one, {found[0]})"
        for kind, found in changes.items()
        if found
    ]
    return "; ".join(told) or "the change is in the val split, or in the pictures' own bytes"


def _listed(texts: Sequence[str]) -> str:
    return ", ".join(repr(text[:60]) for text in texts[:_SHOWN]) + " and more" * (
        len(texts) > _SHOWN
    )
