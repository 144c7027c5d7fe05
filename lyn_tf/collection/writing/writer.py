"""Carries out a plan on a collection, and undoes it."""

from lyn_tf.collection.collection import Collection
from lyn_tf.collection.decisions import BY_EDIT, Entry
from lyn_tf.collection.places import XMP
from lyn_tf.collection.writing import embedding
from lyn_tf.collection.writing.journal import TABLE, Undone, in_batches
from lyn_tf.collection.writing.planning import Plan
from lyn_tf.collection.writing.targets import EMBEDDED, TEXT_FILES
from lyn_tf.core.errors import LynError
from lyn_tf.data.keywords import DARKTABLE

# The kinds of labels that the reader would pass over for new files of each format.
_OUTRANKED = {
    XMP: ("folders",),
    EMBEDDED: ("folders",),
    TEXT_FILES: ("tables", "annotations", "xmp", "folders"),
    TABLE: ("text", "annotations", "xmp", "folders"),
}


def write(collection: Collection, plan: Plan, kind: str, occasion: str | None = None) -> list[str]:
    """Moves what fails to the plan's `skipped`. Gives sentences on what the user should do next."""
    if not plan.changes:
        return []
    database, task = collection.database, collection.reading.task
    collection.keep()
    with database.locked():
        known = {number for (number,) in database.rows("SELECT id FROM files")}
        if collection.decisions.refresh() or any(
            c.file and c.file not in known for c in plan.changes
        ):
            raise LynError(f"{database.folder} has just got new answers: run the command again")
        pictures = {file.id: file.picture for file in collection.files if file}
        written = {pictures[change.file] for change in plan.changes if change.file}
        collection.remember(e for e in collection.examples if e.picture in written)
        is_inside = any(c.path.resolve().is_relative_to(database.root) for c in plan.changes[:1])
        if is_inside and (labels_from := collection.as_read.labels_from) in _OUTRANKED[kind]:
            with database.transaction(writes=True) as connection:
                connection.execute("REPLACE INTO sources VALUES (?, ?)", (task, labels_from))
        is_embedded = kind == EMBEDDED
        batches = (
            embedding.prepared(plan.changes, collection.reading)
            if is_embedded
            else in_batches(plan.changes)
        )
        failed = collection.journal.write(batches, len(plan.changes), task, kind, occasion)
        missed = {each.place for each in failed}
        plan.skipped += failed
        plan.changes = [change for change in plan.changes if str(change.path) not in missed]
        _end_holds(collection, plan, pictures)
    return _advice(collection, plan, kind)


def undo(collection: Collection, kind: str | None) -> Undone:
    """A picture that has moved since is restored where it is now."""
    places = {file.id: file.places for file in collection.files if file}
    with collection.database.locked():
        return collection.journal.undo(
            collection.reading.task, kind, lambda file, role: places.get(file, {}).get(role)
        )


def _end_holds(collection: Collection, plan: Plan, pictures: dict[int, bytes]) -> None:
    decisions = collection.decisions
    ended = [
        Entry("held", pictures[change.file], "", label.text, None, BY_EDIT)
        for change in plan.changes
        for label in change.outcome.added
        if change.file and decisions.key(label.text) in decisions.of(pictures[change.file]).held
    ]
    if ended:
        decisions.record(ended)


def _advice(collection: Collection, plan: Plan, kind: str) -> list[str]:
    """Photo managers do not read changed files unless they are told to."""
    if kind == EMBEDDED:
        changed = {change.file for change in plan.changes}
        files = (file for file in collection.files if file and file.id in changed)
        covered = sum(
            any(path.lower().endswith(".xmp") for path in f.places.values()) for f in files
        )
        advice = [
            f"Pictures with a sidecar, which hides their labels from most programs: {covered:,}. "
            "If you have not, write --to xmp too."
        ]
        return [
            "In Lightroom, choose Metadata > Read Metadata from Files.",
            *advice[: bool(covered)],
        ]
    if kind != XMP or not plan.changes:
        return []
    if any(DARKTABLE in change.seen_after.fields for change in plan.changes if change.seen_after):
        return [
            'In darktable, turn on "look for updated XMP files on startup" and let it load the '
            "changed files, or it will save over them."
        ]
    return ['In digiKam, turn on "Read from sidecar files" in the settings of metadata.']
