"""Joins a collection's answers to a run's data."""

import dataclasses
from collections.abc import Callable
from typing import Any

from lyn_tf.collection.decisions import BY_PICTURE, IN_A_GRID, Decisions
from lyn_tf.data import Dataset, Example
from lyn_tf.data.meaning import folded, speller
from lyn_tf.runs import Run

# Any other answer counts as a label in the data does, since nobody knows how its pair was chosen.
_ASKED = (IN_A_GRID, BY_PICTURE)


def with_answers(dataset: Dataset, decisions: Decisions, run: Run) -> Dataset:
    """The data of a surveyed collection, as the answers correct it.

    Accepted labels join the annotations. Rejected ones leave them, and a rejected tag is `absent`.
    Tags that were made one go by one name.
    A picture that gets its first label trains, unless the data or the run holds it, or a copy of
    it, out. One that loses its last label is unlabelled, and its `split` stays.

    Call it after `for_training`, which would otherwise thin the accepted labels too.
    """
    if not decisions.pictures:
        return dataset

    key, ignores_case = decisions.key, run.config.ignores_case
    answered = (e.label for d in decisions.pictures.values() for e in d.answers.values())
    spell_new = speller(answered if ignores_case else ())
    spell = speller({tag for e in dataset.examples if ignores_case for tag in e.annotations})
    splits = {example.picture: example.split for example in dataset.examples}

    def corrected(example: Example) -> Example:
        if not (of_picture := decisions.of(example.picture)).said:
            return example
        answers = {k: (spell(spell_new(e.label)), e) for k, e in of_picture.answers.items()}
        labels = [
            x for x in example.annotations if decisions.answer(example.picture, x) is not False
        ]
        given = set(map(key, labels))
        labels += [label for k, (label, e) in answers.items() if e.value and k not in given]
        split = example.split or splits.get(example.picture) or _remembered(run, example)
        split = split or ("train" if labels else "")
        if not run.task.is_tagging:
            return dataclasses.replace(example, annotations=tuple(labels), split=split)
        absent = {
            key(tag): tag for tag in example.absent if not decisions.answer(example.picture, tag)
        }
        absent |= {k: label for k, (label, e) in answers.items() if not e.value}
        return dataclasses.replace(
            example,
            annotations=tuple(labels),
            split=split,
            absent=tuple(absent.values()),
            complete=example.complete or bool(of_picture.complete),
            reviewed=tuple(x for x, e in answers.values() if e.how in _ASKED),
            in_a_grid=tuple(x for x, e in answers.values() if e.how == IN_A_GRID),
        )

    pool = list(map(corrected, (*dataset.examples, *dataset.unlabelled)))
    if not (dataset.has_splits or run.config.needs_labels):
        pool = _with_one_to_validate(pool, set(splits))
    usual = decisions.merger()
    wanted = {spell(spell_new(usual(tag))) for tag in decisions.wanted}
    if decisions.same:
        pool = [renamed(e, lambda tag: spell(spell_new(usual(tag)))) for e in pool]
    return dataclasses.replace(dataset.holding(pool), wanted=tuple(sorted(wanted, key=folded)))


def _with_one_to_validate(pool: list[Example], in_the_data: set[bytes]) -> list[Example]:
    """Where the answers give nearly all the labels, one of their pictures is held out."""
    labelled = {e.picture: e.split for e in pool if e.annotations}
    answered = labelled.keys() - in_the_data
    if "val" in labelled.values() or len(labelled) < 2 or not answered:
        return pool
    chosen = min(answered)
    return [dataclasses.replace(e, split="val") if e.picture == chosen else e for e in pool]


def renamed(example: Example, usual: Callable[[str], str]) -> Example:
    """With each tag under its `usual` name. Of a yes and a no to one tag, the yes holds."""
    fields = ("annotations", "absent", "reviewed", "in_a_grid")
    tags: dict[str, Any] = {
        x: tuple(dict.fromkeys(map(usual, getattr(example, x)))) for x in fields
    }
    tags["absent"] = tuple(tag for tag in tags["absent"] if tag not in tags["annotations"])
    return dataclasses.replace(example, **tags)


def _remembered(run: Run, example: Example) -> str | None:
    return run.splits.split_of(example) if run.splits else None
