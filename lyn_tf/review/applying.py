"""Joins a run to `lyn apply`: its pictures, their answers and, if asked for, its suggestions."""

from collections.abc import Callable, Sequence
from itertools import chain
from pathlib import Path

import numpy as np

from lyn_tf.collection.collection import Collection
from lyn_tf.collection.offering import Offering
from lyn_tf.collection.writing import embedding, writer
from lyn_tf.collection.writing.journal import TABLE, Journal, Undone
from lyn_tf.collection.writing.planning import Plan, Planner
from lyn_tf.collection.writing.table import check_table, plan_table
from lyn_tf.collection.writing.targets import EMBEDDED, TEXT_FILES, Targets
from lyn_tf.collection.writing.wishes import Label, Suggestions
from lyn_tf.core.console import progress
from lyn_tf.core.errors import LynError
from lyn_tf.core.runtime import import_tensorflow
from lyn_tf.data import Example
from lyn_tf.runs import Run
from lyn_tf.runs.collecting import database_of, note_collection, open_collection
from lyn_tf.runs.deleted import deleted_labels

TABLE_NAME = "labels.csv"
_WRITTEN_AT_ONCE = 16


def plan(
    run: Run,
    kind: str,
    out: Path | None,
    min_confidence: float | None,
    tell: Callable[[str], None],
    *,
    restores: bool = False,
) -> tuple[Collection, Plan]:
    """Gives the run's collection, and what writing would change.

    Args:
        run: whose pictures get labels.
        kind: "xmp", "embedded", "txt" or "csv".
        out: the table, or a folder for the sidecars. They are otherwise by their pictures.
        min_confidence: adds the unreviewed suggestions that reach it.
        tell: gets the sentences that the user should read first.
        restores: writes the labels that are held, too.
    """
    _check(run, kind, out, min_confidence)
    targets = None if kind == TABLE else Targets(kind, run.config.task, out)

    def survey(collection: Collection) -> None:
        more = targets.finder_of_existing(collection.as_read) if targets else None
        collection.survey(more, describes=kind not in (TABLE, TEXT_FILES))

    collection = open_collection(run, is_its_own=True, surveys=survey, tell=tell)
    suggestions = Suggestions()
    if min_confidence is not None:
        suggestions = _suggestions(run, collection, min_confidence, tell)
        collection.look_again(targets.existing if targets else None)  # Hours may have passed.
        for note in collection.take_notes():
            tell(note)
    if not targets:
        return collection, plan_table(collection, out or run.path / TABLE_NAME, suggestions)
    return collection, Planner(collection, targets, suggestions, restores=restores).plan()


def write(run: Run, collection: Collection, planned: Plan, kind: str) -> list[str]:
    """Carries out a plan, and moves what fails to its `skipped`. Gives sentences for the user."""
    notes = writer.write(collection, planned, kind)
    note_collection(run, collection)
    return notes


def undo(run: Run, kind: str | None, tell: Callable[[str], None]) -> Undone:
    """Takes back the last writing of the run's task, whichever run made it."""
    try:
        collection = open_collection(run, is_its_own=True, tell=tell)
    except LynError as error:  # The writing itself may be why.
        if not (database := database_of(run)):
            raise LynError(f"nothing was undone, and the record is kept: {error}") from None
        with database.locked():
            return Journal(database).undo(run.config.task, kind, None)
    return writer.undo(collection, kind)


def _check(run: Run, kind: str, out: Path | None, min_confidence: float | None) -> None:
    """Refuses a mistake before any slow work."""
    if min_confidence is not None and not 0 <= min_confidence <= 1:
        raise LynError(f"--min-confidence is {min_confidence:g}: give a number from 0 to 1, as 0.8")
    if min_confidence and not (run.task.is_tagging or run.config.gives_confidences):
        raise LynError(
            f"{run.path} gives its {run.task.kind} no confidence: give --min-confidence 0 "
            "to write the best one for each picture that has none"
        )
    if kind == TABLE:
        check_table(out or run.path / TABLE_NAME, run.config.task)
    elif kind == EMBEDDED and out:
        raise LynError("--to embedded writes inside the pictures: leave out --out")
    elif kind == EMBEDDED:
        embedding.exiftool()
    elif out and out.exists() and not out.is_dir():
        raise LynError(f"--out {out} is a file, and sidecars need a folder: name one")


def _suggestions(
    run: Run, collection: Collection, least: float, tell: Callable[[str], None]
) -> Suggestions:
    run.require_model()
    import_tensorflow(run.config.onednn)
    deleted = deleted_labels(run, collection.examples)
    if not run.task.is_tagging:
        offering = Offering(collection.decisions)
        wanted = [e for e in collection.examples if offering.is_open(e) and e.name not in deleted]
        captions = _captions(run, collection, wanted, offering, least)
        if least and (doubted := sum(not own for own in captions.values())):
            tell(f"Pictures whose best caption is less sure than {least:g}, and left: {doubted:,}.")
        return Suggestions(captions)

    from lyn_tf.tags.suggesting import TagSuggester

    suggester, found = TagSuggester(run, collection), {}
    is_offered = np.array([tag not in suggester.aside for tag in suggester.tags])
    rows = chain.from_iterable(suggester.all_confidences())
    for example, row in zip(suggester.examples, rows, strict=True):
        chosen = sorted(np.flatnonzero(is_offered & (row >= least)), key=lambda at: -row[at])
        found[example.picture] = [Label(suggester.tags[at], True, float(row[at])) for at in chosen]
    tell(suggester.scale)
    return Suggestions(found, suggester.tags, deleted)


def _captions(
    run: Run, collection: Collection, wanted: Sequence[Example], offering: Offering, least: float
) -> dict[bytes, list[Label]]:
    """Only a picture's best caption counts: a surer one further down would mostly say less."""
    from lyn_tf.review.caption_writer import CaptionWriter

    model, pictures, found = CaptionWriter(run, collection), {e.picture: e for e in wanted}, {}
    firsts = {e.picture: place for place, e in enumerate(model.examples) if e.picture in pictures}
    places = list(firsts.values())
    with progress(f"Writing {run.task.kind}", len(places)) as advance:
        for start in range(0, len(places), _WRITTEN_AT_ONCE):
            part = places[start : start + _WRITTEN_AT_ONCE]
            for place, written in zip(part, model.write(part), strict=True):
                allows = offering.allows(example := pictures[model.examples[place].picture])
                offered = [
                    Label(text, True, sure)
                    for text, sure in written.with_confidences()
                    if text and allows(text) and not offering.is_unwanted(text)
                ]
                found[example.picture] = [x for x in offered[:1] if (x.confidence or 0) >= least]
            advance(len(part))
    return found
