"""Joins a run to the collection of its pictures."""

import os
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from lyn_tf.collection import joining, location, migration
from lyn_tf.collection.collection import Collection
from lyn_tf.collection.database import Database
from lyn_tf.collection.decisions import Decisions
from lyn_tf.collection.fingerprints import identified
from lyn_tf.collection.location import Location, Whereabouts
from lyn_tf.core.console import say
from lyn_tf.core.errors import LynError
from lyn_tf.core.files import cache_folder
from lyn_tf.core.settings_files import is_named_set, paths_in
from lyn_tf.runs import KnownCollection, Run
from lyn_tf.runs.config import Config
from lyn_tf.runs.inputs import of_the_task
from lyn_tf.runs.of_folder import FolderRun


def open_collection(
    run: Run,
    *,
    is_its_own: bool = False,
    surveys: bool | Callable[[Collection], None] = False,
    tell: Callable[[str], None] = say,
) -> Collection:
    """Reads a run's data, and surveys it if it has a collection.

    Args:
        run: with the settings that say where the data is.
        is_its_own: whether the data is the run's even if it lies elsewhere and has changed.
        surveys: surveys it in any case, as one must to answer or to write. A function does that.
        tell: gets each sentence for the user.
    """
    config, known = run.config, run.known_collection()
    is_as_stored = run.exists() and config.data == run.description.config.data
    for path in paths_in(config.data) if is_as_stored else ():
        if not (is_named_set(path) or Path(path).exists()):
            raise LynError(
                f"{path}, the data of {run.path}, is not there: mount it, or say where it is now "
                "with --data"
            )
    asked, cache = _whereabouts(run), cache_folder(config.cache_dir)
    needs_pictures = bool(surveys or is_its_own or (known and known.existed))
    read = partial(Collection.read, asked, cache=cache, needs_pictures=needs_pictures)
    collection = run.read_with(read) if isinstance(run, FolderRun) else read(config)
    of_the_task(collection.as_read, config)
    if known and known.is_chosen and collection.location.folder == Path(known.folder):
        _require(run, known)
    collection.join_others(keeps=True)
    is_its_own = is_its_own or _shares_pictures(run, run, collection)
    for earlier in (each for each in _lineage(run) if _has_decisions(each, collection.location)):
        if is_its_own if earlier is run else _shares_pictures(earlier, run, collection):
            _take_in(earlier, run, collection)
    if is_lost := is_its_own and _is_lost(known, collection.location):
        tell(
            f"Warning: the collection that {run.path} used is gone. If it has moved, put it with "
            "the pictures, or say where it is with --collection."
        )
    if callable(surveys):
        surveys(collection)
    elif surveys or collection.location.exists():
        collection.survey()
    for note in collection.take_notes():
        tell(note)
    for line in collection.summary() if collection.location.exists() else ():
        tell(line)
    if is_its_own and not is_lost:
        note_collection(run, collection)
    return collection


def read_collection(run: Run, tell: Callable[[str], None] = say) -> Collection:
    """As `open_collection` does for the run's own data, but no picture is identified yet."""
    return open_collection(run, is_its_own=True, surveys=lambda collection: None, tell=tell)


def note_collection(run: Run, collection: Collection) -> None:
    """Has the run remember its collection, for the commands that do not read its data."""
    place, is_chosen = collection.location, collection.location.is_chosen
    run.note_collection(
        KnownCollection(str(place.folder), str(place.root), is_chosen, place.exists())
    )


def database_of(run: Run, picture: Path | None = None) -> Database | None:
    """The collection of a run, or of a `picture`, if it is found without reading the data."""
    known, asked = run.known_collection(), _whereabouts(run)
    beside = location.nearest(picture.absolute().parent) if picture and not asked.chosen else None
    remembered = _place_of(known) if known else None
    places = filter(None, [beside, location.locate(asked), remembered])
    return next((Database(each.folder, each.root) for each in places if each.exists()), None)


def decisions_of(run: Run, picture: Path | None = None) -> Decisions | None:
    """As `database_of`, and with any answers that the run itself still holds. Nothing is stored."""
    database, known = database_of(run, picture), run.known_collection()
    if migration.has_decisions(run.path) and not (database and known and known.existed):
        with tempfile.TemporaryDirectory() as nowhere:
            database, stored = Database(Path(nowhere), Path(nowhere)), database
        migration.migrate(run.path, run.config.task, database, [])
        if stored:
            joining.copy_decisions(stored, database)
    config = run.config
    return Decisions(database, config.task, keep_case=config.keep_case) if database else None


def _whereabouts(run: Run) -> Whereabouts:
    config, known = run.config, run.known_collection()
    if not run.exists() and config.init_from and (start := Run(config.init_from)).exists():
        is_alike = (start.config.data, start.config.images) == (config.data, config.images)
        known = start.known_collection() if is_alike and not config.collection else None
    is_asked_anew = run.exists() and config.collection != run.description.config.collection
    remembered = known.folder if known and known.is_chosen else None
    chosen = (config.collection if is_asked_anew else None) or remembered or config.collection
    return Whereabouts(paths_in(config.data), config.images, chosen, run.path)


def _is_lost(known: KnownCollection | None, place: Location) -> bool:
    """Whether the run had a collection, and that is neither where it was nor with the pictures."""
    return bool(known and known.existed and not (place.exists() or _place_of(known).exists()))


def _require(run: Run, known: KnownCollection) -> None:
    """To go on without the answers could write what was rejected."""
    if known.existed and not _place_of(known).exists():
        raise LynError(
            f"{run.path} keeps its answers in {known.folder}, which is not there: put it back, or "
            "say where it is with --collection"
        )


def _place_of(known: KnownCollection) -> Location:
    return Location(Path(known.folder), Path(known.root))


def _lineage(run: Run) -> Iterator[Run]:
    """The run, and those of the same task that it started from."""
    asked, each = set[Path](), run
    while each.path.resolve() not in asked and each.config.task == run.config.task:
        asked.add(each.path.resolve())
        yield each
        if not (each.config.init_from and (each := Run(each.config.init_from)).exists()):
            return


def _has_decisions(run: Run, place: Location) -> bool:
    return migration.has_decisions(run.path) or bool(_elsewhere(run, place))


def _elsewhere(run: Run, place: Location) -> Location | None:
    """The collection that the run used last, if that is another one."""
    known = run.known_collection()
    other = _place_of(known) if known else None
    return other if other and other.folder != place.folder and other.exists() else None


def _shares_pictures(earlier: Run, run: Run, collection: Collection) -> bool:
    """Whether the data that is read for `run` is, at least in part, that of `earlier`."""
    theirs = earlier.description.config if earlier.exists() else earlier.config
    if (theirs.data, theirs.images) == (run.config.data, run.config.images):
        return True
    if not (earlier.splits and _has_decisions(earlier, collection.location)):
        return False
    known = {each for part in earlier.splits.contents.values() for each in part}
    examples = identified(collection.as_read.examples, cache_folder(run.config.cache_dir))
    return any(not known.isdisjoint(example.hashes) for example in examples)


def _take_in(earlier: Run, run: Run, collection: Collection) -> None:
    """A run's own files of answers and undo records, and a collection that it has left behind."""
    place, notes = collection.location, collection.notes
    other = _elsewhere(earlier, place)
    if other and not _shares_pictures(earlier, run, collection):
        other = None
    if not (other or migration.has_decisions(earlier.path)):
        return
    if not place.exists():
        collection.keep()
    if other and joining.succeed(Database(other.folder, other.root), collection.database):
        notes.append(f"The answers in {other.folder} are now in {place.folder} too.")
    models = (Run(earlier.path, update=n) for n in range(earlier.newest_update() + 1))
    roots = [_earlier_root(m.config, run.config, place.root) for m in models if m.exists()]
    homes = [place.root, *filter(None, roots)]
    counts = migration.migrate(earlier.path, run.config.task, collection.database, homes)
    if any(counts):
        notes.append(
            f"{earlier.path} kept its own answers ({counts[0]:,}) and records for undoing "
            f"({counts[1]:,}). They are now in {place.folder}, with the pictures."
        )


def _earlier_root(then: Config, now: Config, root: Path) -> Path | None:
    """Where the collection's root lay when the data was where `then` has it."""
    for old, new in ((then.images, now.images), (then.data, now.data)):
        if old and new:
            way = os.path.relpath(root, Path(paths_in(new)[0]).resolve())
            return Path(os.path.normpath(Path(paths_in(old)[0]).resolve() / way))
    return None
