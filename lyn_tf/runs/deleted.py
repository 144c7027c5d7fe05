"""Notices labels that have left the data, by what a run was trained on."""

from collections import defaultdict
from collections.abc import Sequence

from lyn_tf.data import Example
from lyn_tf.data.meaning import folded
from lyn_tf.runs import Run


def deleted_labels(run: Run, examples: Sequence[Example]) -> dict[str, set[str]]:
    """What a person deleted before there was a collection to notice it, or from a table."""
    if not run.exists():
        return {}
    now, found = {e.name: set(map(folded, e.annotations)) for e in examples}, defaultdict(set)
    for update in (Run(run.path, update=number) for number in range(run.newest_update() + 1)):
        model = final if (final := Run(update.final)).has_training_set() else update
        for example in model.training_examples if model.has_training_set() else ():
            for label in example.annotations if example.name in now else ():
                if folded(label) not in now[example.name]:
                    found[example.name].add(label)
    return found
