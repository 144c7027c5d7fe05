"""Reads the systems to be compared, and makes sure that they took the same test."""

import dataclasses
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from lyn_tf.core.errors import LynError
from lyn_tf.data import SPLITS, Example
from lyn_tf.data.reading import Reading
from lyn_tf.data.tasks import RECALLS
from lyn_tf.evaluation.metrics import LIST_LENGTH
from lyn_tf.evaluation.metrics.matching import match_results
from lyn_tf.evaluation.metrics.results import read_results
from lyn_tf.evaluation.metrics.submission import read_submission
from lyn_tf.evaluation.reports.outputs import Output, Texts, is_evaluated, read_run
from lyn_tf.evaluation.reports.systems import System, group_by_system
from lyn_tf.runs import Run
from lyn_tf.runs.choice import what_auto_picked

# Only the model can give these, so they stay as they are when references are held out.
OF_THE_MODEL = ("nll", "tokens", *RECALLS)

_DEFAULTS = Reading()


@dataclass(frozen=True)
class Lineup:
    """Systems on one test set. `remarks` say what a reader of their scores should know."""

    systems: list[System]
    references: Texts
    split: str | None
    remarks: list[str]

    @property
    def outputs(self) -> list[Output]:
        return [output for system in self.systems for output in system.outputs]

    @property
    def gives_tags(self) -> bool:
        return self.outputs[0].gives_tags


def read_lineup(
    paths: Sequence[Path],
    split: str | None = None,
    references: str | None = None,
    reading: Reading = _DEFAULTS,
    names: Mapping[Path, str] | None = None,
) -> Lineup:
    """`paths` are runs and results files. Without `references`, files take those of the runs."""
    paths = list({path.resolve(): path for path in paths}.values())
    if not paths:
        raise LynError("there is nothing to compare: name some runs or results files")
    for path in paths:
        if not path.exists():
            raise LynError(f"{path}: no such run or results file; check the path")
    remarks: list[str] = []
    runs = [Run(path) for path in paths if path.is_dir()]
    read: dict[Path, Output] = {}
    if runs:
        split = split or _usual_split(runs, remarks)
        read = {run.path: read_run(run, split) for run in runs}
    example = min(read.values(), key=lambda output: output.held_out, default=None)
    for path in paths:
        if path not in read:
            read[path] = _read_file(path, example, split, references, reading, remarks)
    outputs = [read[path] for path in paths]

    whole = [output for output in outputs if not output.held_out]
    for output in whole[1:]:
        _check_same_test(whole[0], output)
    with_pictures = [output for output in whole if output.pictures]
    for output in with_pictures[1:]:
        if output.pictures != with_pictures[0].pictures:
            raise _different_tests(
                with_pictures[0], output, "their names are alike, but not the pictures"
            )
    if human := next((output for output in outputs if output.held_out), None):
        outputs = _against_held_out(human, outputs, remarks)
    shared = dict(sorted((human or outputs[0]).references.items()))
    if len(shared) < 2:
        raise LynError(f"{paths[0]} has only one image, which can show nothing: score more images")
    systems = group_by_system(outputs, names or {})
    for system in systems:
        if (run := system.outputs[0].run) and (picked := what_auto_picked(run.description.config)):
            remarks.append(f"For {system.name}, {picked}")
    return Lineup(systems, shared, split, remarks)


def _usual_split(runs: Sequence[Run], remarks: list[str]) -> str:
    lacking = [run for run in runs if not is_evaluated(run, "test")]
    if not lacking or not all(is_evaluated(run, "val") for run in runs):
        return "test"
    remarks.append(
        "These are the validation images, which chose each run's best epoch and settings, so "
        f"scores lean high. For the test images, first run `lyn evaluate` on {lacking[0].name}"
        + (" and the others." if lacking[1:] else ".")
    )
    return "val"


def _read_file(
    path: Path,
    example: Output | None,
    split: str | None,
    source: str | None,
    reading: Reading,
    remarks: list[str],
) -> Output:
    if source is not None:
        if split not in (None, *SPLITS):
            raise LynError(f"{source} has no split {split!r}: choose from {', '.join(SPLITS)}")
        submission = read_submission(str(path), source, reading, split)
        remarks += [f"{path.name}: {note}" for note in submission.notes]
        return Output(
            path, _truncate_lists(submission.lists), submission.references, submission.task
        )
    if example is None:
        raise LynError(f"{path} is a results file, which has no references: give --references")
    examples = [
        Example(name, "", (), aliases=(example.ids.get(name, name),)) for name in example.lists
    ]
    results = read_results(path, reading.encoding, example.task)
    matched, unknown = match_results(results, examples)
    if unknown:
        others = len({result.image for result in unknown})
        remarks.append(f"{path.name}: images left out, as the runs lack them: {others:,}.")
    known = {name: example.references[name] for name in matched}
    return Output(path, _truncate_lists(matched), known, example.task)


def _truncate_lists(lists: Texts) -> Texts:
    return {name: texts[:LIST_LENGTH] for name, texts in lists.items()}


def _check_same_test(one: Output, other: Output) -> None:
    if one.gives_tags != other.gives_tags:
        raise _different_tests(one, other, "one gives tags and the other captions")
    if odd := one.references.keys() ^ other.references.keys():
        name = min(odd)
        raise _different_tests(
            one,
            other,
            f"they have {len(one.references):,} and {len(other.references):,} images, "
            f"and only the {'first' if name in one.references else 'second'} has {name!r}",
        )
    for name, texts in one.references.items():
        if sorted(texts) != sorted(other.references[name]):
            raise _different_tests(one, other, f"they have other references for {name!r}")


def _against_held_out(human: Output, outputs: Sequence[Output], remarks: list[str]) -> list[Output]:
    """Sets every output against the references that `human` left, and drops its stale scores."""
    kept = []
    for output in outputs:
        if output.held_out:
            if (output.lists, output.references) == (human.lists, human.references):
                kept.append(output)
            else:
                remarks.append(f"{output.path.name} is left out: it holds out other references.")
            continue
        for name, texts in human.references.items():
            if output.gives_tags != human.gives_tags or Counter(texts) - Counter(
                output.references.get(name)
            ):
                raise _different_tests(human, output, f"they have other references for {name!r}")
        per_image = {
            name: {key: scores[key] for key in OF_THE_MODEL if key in scores}
            for name, scores in output.per_image.items()
        }
        lists = {name: output.lists[name] for name in human.references}
        kept.append(
            dataclasses.replace(
                output, lists=lists, references=human.references, scores={}, per_image=per_image
            )
        )
    if others := [output for output in outputs if not output.held_out]:
        dropped = len(others[0].lists) - len(human.lists)
        remarks.append(
            "The human caption is one of an image's references, so every system is scored here "
            "against the other references only, and its scores differ from those of its own run."
            + (f" Images left out, having no other reference: {dropped:,}." if dropped else "")
        )
    return kept


def _different_tests(one: Output, other: Output, why: str) -> LynError:
    return LynError(
        f"{one.path} and {other.path} were scored on different test sets ({why}): "
        "evaluate both on the same data, or leave one out"
    )
