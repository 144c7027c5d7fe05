"""The routes by which the page previews a writing, carries it out and undoes it."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from flask import Blueprint, abort, request

from lyn_tf.collection.collection import Tally
from lyn_tf.collection.writing.journal import Journal
from lyn_tf.collection.writing.planning import Plan
from lyn_tf.collection.writing.wishes import Suggestions
from lyn_tf.core.errors import LynError
from lyn_tf.review.desk import Desk, sentence
from lyn_tf.review.state import Json
from lyn_tf.review.tags import TagReview
from lyn_tf.review.writing_back import Writing, counted, described, taking_part, undo, usual_kind
from lyn_tf.runs.collecting import database_of

FILES_SHOWN = 200


def writing_routes(desk: Desk) -> Blueprint:
    routes = Blueprint("writing", __name__, url_prefix="/writing")
    previews: dict[str, tuple[Writing, int]] = {}  # the last one, with the revision that it is of

    @contextmanager
    def explained() -> Iterator[None]:
        try:
            with desk.foreground:
                yield
        except LynError as error:
            abort(409, sentence(error))

    def revision() -> int:
        return database.revision() if (database := database_of(desk.runs[0])) else 0

    def told(plan: Plan, notes: list[str]) -> Json:
        database = database_of(desk.runs[0])
        tasks, root = [run.config.task for run in desk.runs], database.root if database else Path()
        files = [[_below(c.path, root), described(c.outcome)] for c in plan.changes[:FILES_SHOWN]]
        if plan.held:
            notes.append(
                f"Labels that have left the files, perhaps by accident: {len(plan.held):,}. "
                "`lyn apply --restore` writes them again."
            )
        return {
            "count": len(plan.changes),
            "counts": counted(plan.changes),
            "files": files,
            "skipped": [
                [_below(Path(x.place), root), x.reason] for x in plan.skipped[:FILES_SHOWN]
            ],
            "notes": [note for note in notes if not isinstance(note, Tally)],
            "undoable": bool(database and Journal(database).last_occasion(tasks)),
        }

    @routes.post("/preview")
    def preview() -> Json:
        """Takes a key, and the format for each kind of label whose usual one is not wanted."""
        sent, notes = _sent(), list[str]()
        with explained():
            runs = taking_part(desk.runs)
            kinds = {run: str(sent.get(run.task.kind) or usual_kind(run)) for run in runs}
            with desk.lock:
                suggestions = dict[str, Suggestions]()
                for task, review in desk.reviews.items():
                    review.refresh()
                    suggestions |= {task: review.taken()} if isinstance(review, TagReview) else {}
            if desk.work and any(each.rated for each in suggestions.values()):
                suggestions = {task: replace(x, rated=()) for task, x in suggestions.items()}
                notes.append(
                    "Pictures are still being read, so the machine tags only those seen so far, "
                    "and takes none of its tags back. Write again later."
                )
            formats = {"formats": {run.task.kind: kind for run, kind in kinds.items()}}
            previews.clear()
            try:
                writing = Writing(kinds, suggestions=suggestions)
                plan = writing.plan(notes.append)
            except LynError as error:  # Another format may do.
                return told(Plan(), []) | formats | {"problem": sentence(error)}
            previews[str(sent.get("key"))] = writing, revision()
            return told(plan, notes) | formats

    @routes.post("/write")
    def write() -> Json:
        """Writes what the preview of this key showed, and only once."""
        notes = list[str]()
        with explained():
            writing, then = previews.pop(str(_sent().get("key")), (None, 0))
            if not writing or then != revision():
                raise LynError("something has changed since this preview: open it again")
            return told(writing.plan(notes.append, writes=True), notes)

    @routes.post("/undo")
    def take_back() -> Json:
        with explained():
            undone = undo(desk.runs, None, lambda note: None)
            counts = {"restored": len(undone.restored), "removed": len(undone.removed)}
            return told(Plan(skipped=undone.skipped), []) | counts

    return routes


def _sent() -> Json:
    if not isinstance(sent := request.get_json(), dict):
        abort(400, "The request is malformed. Load the page again.")
    return sent


def _below(path: Path, root: Path) -> str:
    return str(path.relative_to(root) if path.is_relative_to(root) else path)
