"""Joins the answers of `lyn review` to a run's data."""

import dataclasses
from collections import defaultdict
from pathlib import Path

from lyn_tf.datasets import SPLITS, Dataset, Example
from lyn_tf.datasets.meaning import speller
from lyn_tf.review.answers import complete_pictures, read_answers
from lyn_tf.runs import Run
from lyn_tf.runtime import import_tensorflow


def with_answers(dataset: Dataset, run_path: Path) -> Dataset:
    """The data as the answers correct it. An answer follows its picture by content.

    Accepted labels join the annotations. Rejected ones leave them, and a rejected tag is `absent`.
    A picture that gets its first label trains, unless the data or the run holds it, or a copy of
    it, out. One that loses its last label is unlabelled, and its `split` stays.

    Call it after `for_training`, which would otherwise thin the accepted labels too.
    """
    answers, complete = read_answers(run_path), complete_pictures(run_path)
    if not answers and not complete:
        return dataset

    run, said = Run(run_path), defaultdict[bytes, dict[str, bool]](dict)
    ignores_case = run.task.is_tagging and not run.config.keep_case
    spell = speller(tag for e in dataset.examples if ignores_case for tag in e.annotations)
    for answer in answers:
        said[answer.content][spell(answer.label)] = answer.accepted

    import_tensorflow(run.config.onednn)
    from lyn_tf.workflow.holding_out import identified

    pool = identified([*dataset.examples, *dataset.unlabelled], run)
    remembered = run.splits.contents if run.splits else {}
    splits = {bytes.fromhex(c): s for s in reversed(SPLITS) for c in remembered.get(s, ())}
    splits |= {example.content: example.split for example in pool if example.annotations}

    def answered(example: Example) -> Example:
        if example.content not in said and example.content not in complete:
            return example
        verdicts = said[example.content]
        labels = [label for label in example.annotations if verdicts.get(label, True)]
        labels += [label for label, yes in verdicts.items() if yes and label not in labels]
        split = example.split or splits.get(example.content, "train" if labels else "")
        example = dataclasses.replace(example, annotations=tuple(labels), split=split)
        if not run.task.is_tagging:
            return example
        verdicts = dict.fromkeys(example.absent, False) | verdicts
        return dataclasses.replace(
            example,
            absent=tuple(label for label, yes in verdicts.items() if not yes),
            complete=example.complete or example.content in complete,
            reviewed=tuple(said[example.content]),
        )

    pool = sorted(map(answered, pool), key=lambda example: example.name)
    return dataclasses.replace(
        dataset,
        examples=tuple(example for example in pool if example.annotations),
        unlabelled=tuple(example for example in pool if not example.annotations),
    )
