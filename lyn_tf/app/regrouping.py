"""Keeps the frames of a burst, and the copies of a picture, in one split."""

from collections import defaultdict

from lyn_tf.core.console import say
from lyn_tf.data import SPLITS, Example
from lyn_tf.methods.bursts import burst_groups
from lyn_tf.pretrained.extraction import Encoded
from lyn_tf.runs import Splits


def burst_splits(data: Encoded, index: str, earlier: Splits | None) -> dict[str, str]:
    """A split for each picture of `data`, by its name.

    A group follows a member that the `earlier` model knew, and else its first by name.
    """
    vectors, groups = data.features.vectors(range(len(data.examples))), defaultdict(list)
    for example, group in zip(
        data.examples, burst_groups(data.examples, vectors, index), strict=True
    ):
        groups[group].append(example)
    if len(groups) < 2:
        return {}

    def rank(example: Example) -> tuple[int, str]:
        known = earlier.split_of(example) if earlier else None
        return SPLITS.index(known) if known else len(SPLITS), example.name

    ordered = sorted((sorted(g, key=rank) for g in groups.values()), key=lambda g: rank(g[0]))
    splits = [group[0].split for group in ordered]
    for needed in ("train", "val"):
        if needed not in splits:
            spare = (at for at, s in enumerate(splits) if s == "test" or splits.count(s) > 1)
            splits[max(spare)] = needed
    found = {e.name: split for group, split in zip(ordered, splits, strict=True) for e in group}
    if moved := sum(found[example.name] != example.split for example in data.examples):
        say(f"Bursts and copies stay in one split, which moves {moved:,} pictures.")
    return found
