"""The labels that a model may fairly be scored against, which are none that a model suggested."""

import dataclasses
from collections.abc import Mapping, Sequence

from lyn_tf.collection.decisions import Decisions
from lyn_tf.core.console import say
from lyn_tf.core.errors import LynError
from lyn_tf.data import Example
from lyn_tf.data.meaning import folded
from lyn_tf.runs import Run
from lyn_tf.runs.answered import renamed

References = Mapping[str, tuple[str, ...]]  # by the pictures' names


def references_of(examples: Sequence[Example], decisions: Decisions | None) -> References:
    """The labels in the files, less the accepted suggestions that have been written there."""
    if not (decisions and decisions.pictures):
        return {example.name: example.annotations for example in examples}
    usual, found = decisions.merger(), {}
    for example in examples:
        suggested = decisions.suggested(example.picture)
        own = (label for label in example.annotations if decisions.key(label) not in suggested)
        found[example.name] = tuple(dict.fromkeys(map(usual, own)))
    return found


def scored_against(example: Example, references: References) -> Example:
    """With only its `references`, unless a reviewer said that it has all its true tags."""
    if example.complete:
        return example
    fair = set(map(folded, references.get(example.name, ())))
    labels = tuple(label for label in example.annotations if folded(label) in fair)
    return dataclasses.replace(example, annotations=labels)


def as_when_trained(
    run: Run, examples: Sequence[Example], decisions: Decisions | None, *, by_memory: bool
) -> list[Example]:
    """The held-out `examples` that can be scored, with only their references.

    `by_memory` also leaves out each label that has come since training. Nothing else tells a
    person's own from one that was copied out of a table of predictions.
    """
    fair = references_of(examples, decisions)
    if decisions and decisions.same:
        usual = decisions.merger()
        examples = [renamed(example, usual) for example in examples]
    if by_memory and run.splits and run.splits.references:
        then = {e.name: set(map(folded, run.splits.references_of(e))) for e in examples}
        fair = {
            name: tuple(x for x in own if folded(x) in then[name]) for name, own in fair.items()
        }
    kept = [scored_against(example, fair) for example in examples]
    left_out = sum(len(e.annotations) for e in examples) - sum(len(e.annotations) for e in kept)
    if left_out and not any(example.annotations for example in kept):
        raise LynError(
            f"every label of this split may be a suggestion of {run.path}: label some pictures "
            "yourself and run `lyn update`, or give other data with --data"
        )
    if left_out:
        say(
            f"Labels that are not scored against: {left_out:,}. They were suggested, or have come "
            "since training and may have been."
        )
    return [example for example in kept if example.annotations]
