"""Joins a run to `lyn apply`: its pictures, their answers and, if asked for, its suggestions."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from lyn_tf.collection.collection import Collection
from lyn_tf.collection.decisions import Decisions
from lyn_tf.collection.offering import Offering
from lyn_tf.collection.writing import embedding, writer
from lyn_tf.collection.writing.journal import TABLE, Journal, Undone
from lyn_tf.collection.writing.planning import Plan, Planner
from lyn_tf.collection.writing.table import check_table, plan_table
from lyn_tf.collection.writing.targets import EMBEDDED, TEXT_FILES, Targets
from lyn_tf.collection.writing.wishes import Label, Suggestions, Wisher
from lyn_tf.core.console import progress
from lyn_tf.core.errors import LynError
from lyn_tf.core.runtime import import_tensorflow
from lyn_tf.data import Example
from lyn_tf.review.state import LIKELY
from lyn_tf.runs import Run
from lyn_tf.runs.collecting import database_of, open_collection
from lyn_tf.runs.deleted import deleted_labels

if TYPE_CHECKING:
    from lyn_tf.tags.suggesting import TagSuggester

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
    suggestions: Suggestions | None = None,
) -> tuple[Collection, Plan]:
    """Gives the run's collection, and what writing would change. Call `check` first.

    Args:
        run: whose pictures get labels.
        kind: "xmp", "embedded", "txt" or "csv".
        out: the table, or a folder for the sidecars. They are otherwise by their pictures.
        min_confidence: adds the unreviewed suggestions that reach it.
        tell: gets the sentences that the user should read first.
        restores: writes the labels that are held, too.
        suggestions: the machine's labels, if they are known already.
    """
    targets = None if kind == TABLE else Targets(kind, run.config.task, out)

    def survey(collection: Collection) -> None:
        more = targets.finder_of_existing(collection.as_read) if targets else None
        collection.survey(more, describes=kind not in (TABLE, TEXT_FILES))

    collection = open_collection(run, is_its_own=True, surveys=survey, tell=tell)
    if not suggestions and (min_confidence is not None or collection.decisions.ever_taken):
        suggestions = _suggestions(run, collection, min_confidence, tell)
        collection.look_again(targets.existing if targets else None)  # Hours may have passed.
        for note in collection.take_notes():
            tell(note)
    suggestions = suggestions or Suggestions()
    if not targets:
        return collection, plan_table(collection, out or _table_of(run, collection), suggestions)
    return collection, Planner(collection, targets, suggestions, restores=restores).plan()


def offered(
    run: Run, collection: Collection, least: float, tell: Callable[[str], None]
) -> Iterator[tuple[Example, Label]]:
    """The machine's labels that reach `least`, and that their pictures may be given."""
    wisher = Wisher(collection.decisions, _suggestions(run, collection, least, tell))
    for example in {e.picture: e for e in reversed(collection.examples)}.values():
        labels = wisher.of(example).labels if wisher.has_any(example) else ()
        yield from ((example, x) for x in labels if x.by_machine and (x.confidence or 0) >= least)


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


def tag_suggestions(
    suggester: "TagSuggester",
    decisions: Decisions,
    deleted: Mapping[str, set[str]],
    least: float | None = None,
) -> Suggestions:
    """The tags that reach `least`, and the likely pictures of each tag whose rest is taken."""
    usual, key = decisions.merger(), decisions.key
    spellings = {key(tag): tag for tag in suggester.tags}
    ever, taken = (
        [spellings.get(key(tag), tag) for tag in map(usual, tags)]
        for tags in (decisions.ever_taken, decisions.taken)
    )
    found: list[dict[str, float]] = [{} for _ in suggester.examples]
    for tag, ranking in ((tag, suggester.ranking(tag)) for tag in taken):
        for picture, sure in zip(*(part.tolist() for part in ranking or ()), strict=True):
            found[picture] |= {tag: sure} if sure >= LIKELY else {}
    if least is not None:
        is_offered = np.array([tag not in suggester.aside for tag in suggester.tags], bool)
        for own, row in zip(found, chain.from_iterable(suggester.all_confidences()), strict=False):
            own |= {
                suggester.tags[t]: float(row[t])
                for t in np.flatnonzero(is_offered & (row >= least))
            }
    labels = {
        example.picture: [Label(tag, True, own[tag]) for tag in sorted(own, key=lambda t: -own[t])]
        for example, own in zip(suggester.examples, found, strict=True)
    }
    return Suggestions(labels, ever if least is None else [*ever, *suggester.tags], deleted)


def _table_of(run: Run, collection: Collection) -> Path:
    """One among the pictures would be read as their labels."""
    if run.exists():
        return run.path / TABLE_NAME
    return collection.location.folder / f"{run.task.kind}.csv"


def check_confidence(run: Run, min_confidence: float | None) -> None:
    if min_confidence is not None and not 0 <= min_confidence <= 1:
        raise LynError(f"--min-confidence is {min_confidence:g}: give a number from 0 to 1, as 0.8")
    if min_confidence is not None and not (run.exists() or run.task.is_tagging):
        raise LynError(
            f"the machine's captions are written from a run: `lyn train --data {run.path}`"
        )
    if min_confidence and not (run.task.is_tagging or run.config.gives_confidences):
        raise LynError(
            f"{run.path} gives its {run.task.kind} no confidence: give --min-confidence 0 "
            "to write the best one for each picture that has none"
        )


def check(run: Run, kind: str, out: Path | None, min_confidence: float | None) -> None:
    """Refuses a mistake before any slow work."""
    check_confidence(run, min_confidence)
    if kind == TABLE and (out or run.exists()):
        check_table(out or run.path / TABLE_NAME, run.config.task)
    elif kind == EMBEDDED and out:
        raise LynError("--to embedded writes inside the pictures: leave out --out")
    elif kind == EMBEDDED:
        embedding.exiftool()
    elif out and out.exists() and not out.is_dir():
        raise LynError(f"--out {out} is a file, and sidecars need a folder: name one")


def _suggestions(
    run: Run, collection: Collection, least: float | None, tell: Callable[[str], None]
) -> Suggestions:
    if run.exists():
        run.require_model()
    deleted = deleted_labels(run, collection.examples)
    if not run.task.is_tagging:
        offering = Offering(collection.decisions)
        wanted = [e for e in collection.examples if offering.is_open(e) and e.name not in deleted]
        captions = _captions(run, collection, wanted, offering, least or 0)
        if least and (doubted := sum(not own for own in captions.values())):
            tell(f"Pictures whose best caption is less sure than {least:g}, and left: {doubted:,}.")
        return Suggestions(captions)

    from lyn_tf.tags.suggesting import TagSuggester

    suggester = TagSuggester(run, collection)
    tell(suggester.scale)
    return tag_suggestions(suggester, collection.decisions, deleted, least)


def _captions(
    run: Run, collection: Collection, wanted: Sequence[Example], offering: Offering, least: float
) -> dict[bytes, list[Label]]:
    """Only a picture's best caption counts: a surer one further down would mostly say less."""
    import_tensorflow(run.config.onednn)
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
