"""The whole loop on a folder or a run, from Python."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from lyn_tf.app.results import Result, Results, result_of
from lyn_tf.app.searching import TOP, Searching
from lyn_tf.collection import collection
from lyn_tf.collection.decisions import IMPORTED, IN_A_GRID, check_label
from lyn_tf.collection.writing.planning import Plan
from lyn_tf.collection.writing.table import provenance
from lyn_tf.core.console import say
from lyn_tf.core.errors import LynError
from lyn_tf.data import Skipped
from lyn_tf.data.meaning import spaced
from lyn_tf.review import applying, auditing, table, writing_back
from lyn_tf.review.state import LIKELY
from lyn_tf.runs.collecting import note_collection, open_collection
from lyn_tf.runs.of_folder import runs_at

PathLike = str | os.PathLike[str]
Pictures = PathLike | Result | Iterable[PathLike | Result]


class Collection:
    """A folder of pictures, or a run with its pictures. It does what the commands do.

    Each call reads the files and the answers as they are then, so the review page may be open too.

    Args:
        path: the folder or the run.
        settings: the flags of `lyn review`, as keywords. On a folder, answers and suggestions are
            about tags, unless `task` is `caption`.

    Example:
        >>> Path("photos").mkdir()
        >>> for color in ("red", "green", "blue"):
        ...     Image.new("RGB", (64, 64), color).save(f"photos/{color}.png")
        >>> photos = Collection("photos", encoder="builtin")
        >>> photos.answer(photos.search(like="photos/red.png", top=1), "warm")
        >>> [(row.image, row.label) for row in photos.write()]
        [('red.png.xmp', 'warm')]
    """

    def __init__(self, path: PathLike, **settings: Any) -> None:
        self._path, self._settings = path, settings
        self._runs = runs_at(path, **settings)
        self._searching = Searching(self._runs[0])

    def search(self, text: str = "", *, like: PathLike | None = None, top: int = TOP) -> Results:
        """Finds the `top` pictures that fit some words, or are `like` a picture's file, or both."""
        if top < 1:
            raise LynError(f"top must be at least 1, not {top}")
        found = self._searching.find(text, Path(like) if like else None, top)
        return Results(result_of(example, None, score) for example, score in found)

    def add_tags(self, *names: str) -> None:
        """Has these tags suggested by their names, although no picture has them."""
        self._accept_for(table.ANY_PICTURE, names)

    def suggest(self, label: str | None = None, *, min_confidence: float = LIKELY) -> Results:
        """Gives the open suggestions of at least this confidence, the surest first.

        They are those that `write` would add with `min_confidence`, or those of one tag.
        """
        run, pictures = self._runs[0], self._opened()
        applying.check_confidence(run, min_confidence)
        key, rows = pictures.decisions.key, []
        for example, each in applying.offered(run, pictures, min_confidence, say):
            if label is None or key(label) == key(each.text):
                rows.append(result_of(example, each.text, each.confidence))
        return Results(sorted(rows, key=lambda row: -(row.score or 0)))

    def answer(self, pictures: Pictures, label: str | None = None, is_true: bool = True) -> None:
        """Says whether a label is true of some pictures. All the answers are stored, or none.

        A picture is its name, its file or a `Result`, whose own label counts if none is given.
        Answers on results teach as those in the page's grids do.
        """
        given = [pictures] if isinstance(pictures, str | os.PathLike | Result) else list(pictures)
        rows = []
        for number, each in enumerate(given, 1):
            is_found = isinstance(each, Result)
            name, own = (each.image, each.label) if isinstance(each, Result) else (each, None)
            text = self._tidy(label or own or "", f"the label of {os.fspath(name)}")
            how = IN_A_GRID if is_found else IMPORTED
            rows.append(table.Row(number, os.fspath(name), text, bool(is_true), how))
        self._store(rows)

    def take_rest(self, *tags: str) -> None:
        """Has these tags written to their likely pictures too, as the machine's."""
        self._accept_for(table.LIKELY_PICTURES, tags)

    def update(self, *, allow_worse: bool = False) -> int:
        """Trains a run again, as `lyn update` does, and gives the number of the model in use.

        A folder has no model to update: its suggestions always know all the answers.
        """
        from lyn_tf.app import updating

        if not self._runs[0].exists():
            raise LynError(f"{self._path} is no run, and learns by itself: to get one, call `fit`")
        settings = {k: v for k, v in self._settings.items() if k in updating.SETTINGS}
        in_use = updating.update(self._path, allow_worse=allow_worse, **settings).in_use
        self._runs = runs_at(self._path, **self._settings)
        self._searching = Searching(self._runs[0])
        return in_use

    def audit(self) -> Results:
        """Lists what is probably wrong in the labels, the worst first."""
        examples = {example.name: example for example in self._opened().examples}
        return Results(
            result_of(examples[x.image], x.label or None, x.score, f"{x.kind}: {x.reason}")
            for x in auditing.audit(self._runs[0])
        )

    def plan(self, to: str | None = None, **options: Any) -> Results:
        """Gives a row for each label that `write` would add, remove or leave. Nothing changes."""
        return self._rows(self._writing(to, **options).plan())

    def write(self, to: str | None = None, **options: Any) -> Results:
        """Writes labels back, and gives the rows of what it did.

        `to` is `xmp`, `embedded`, `txt` or `csv`, and by default the format that is in use. The
        `options` are `out`, `min_confidence` and `restore`, as in `lyn apply`.
        """
        return self._rows(self._writing(to, **options).plan(writes=True))

    def undo(self) -> Results:
        """Restores the files of the last write, and gives a row for each."""
        undone, top = writing_back.undo(self._runs, None), self._top()
        rows = [Result(_named(path, top), note="restored") for path in undone.restored]
        rows += [Result(_named(path, top), note="removed") for path in undone.removed]
        return Results(rows + [_left(x, top) for x in undone.skipped])

    def _opened(self) -> collection.Collection:
        return open_collection(self._runs[0], is_its_own=True, surveys=True, tell=_tell_news)

    def _accept_for(self, pictures: str, tags: Iterable[str]) -> None:
        """`pictures` is one of the words that stand for many in a table of answers."""
        if not self._runs[0].task.is_tagging:
            raise LynError(f"{self._path} is opened for {self._runs[0].task.kind}, and has no tags")
        tidy = (self._tidy(tag, "a tag") for tag in tags)
        self._store([table.Row(n, pictures, tag, True) for n, tag in enumerate(tidy, 1)])

    def _tidy(self, label: str, place: str) -> str:
        return check_label(spaced(label) if self._runs[0].task.is_tagging else label, place)

    def _store(self, rows: Iterable[table.Row]) -> None:
        table.import_answers(opened := self._opened(), None, rows)
        note_collection(self._runs[0], opened)

    def _writing(
        self,
        to: str | None,
        out: PathLike | None = None,
        min_confidence: float | None = None,
        restore: bool = False,
    ) -> writing_back.Writing:
        runs = writing_back.taking_part(self._runs, suggests=min_confidence is not None)
        kinds = {run: to or writing_back.usual_kind(run) for run in runs}
        return writing_back.Writing(kinds, Path(out) if out else None, min_confidence, restore)

    def _rows(self, plan: Plan) -> Results:
        rows, top = [], self._top()
        for change in plan.changes:
            name, outcome = _named(change.path, top), change.outcome
            said = [
                (x.text, x.confidence, f"added by the {provenance(x)[0]}") for x in outcome.added
            ]
            said += [(text, None, "confirmed") for text in outcome.confirmed]
            said += [(text, None, "removed") for text in outcome.removed]
            picture = Path(change.picture) if change.picture else None
            rows += [Result(name, *each, picture) for each in said]
        rows += [Result(name, label, note="held") for name, label in plan.held]
        return Results(rows + [_left(x, top) for x in plan.skipped])

    def _top(self) -> Path:
        """The folder from which files are named."""
        known = self._runs[0].known_collection()
        return Path(known.root if known else self._path).resolve()


def _left(skipped: Skipped, top: Path) -> Result:
    return Result(_named(Path(skipped.place), top), note=f"left: {skipped.reason}")


def _named(path: Path, top: Path) -> str:
    return str(real.relative_to(top) if (real := path.resolve()).is_relative_to(top) else path)


def _tell_news(note: str) -> None:
    if not isinstance(note, collection.Tally):
        say(note)
