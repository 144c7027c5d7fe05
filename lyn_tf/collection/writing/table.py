"""Plans one CSV file with a row for each label."""

from pathlib import Path

from lyn_tf.collection.collection import Collection
from lyn_tf.collection.places import digest_of
from lyn_tf.collection.writing.changes import Change, Outcome
from lyn_tf.collection.writing.planning import Plan, in_the_data
from lyn_tf.collection.writing.wishes import Label, Suggestions, Wisher
from lyn_tf.core.errors import LynError
from lyn_tf.core.files import check_replaceable, csv_text
from lyn_tf.data.tasks import TASKS


def check_table(path: Path, task: str) -> None:
    check_replaceable(path, [_header(task)], "table of `lyn apply`")


def plan_table(collection: Collection, path: Path, suggestions: Suggestions) -> Plan:
    """It replaces only an earlier table of its kind that nobody has edited."""
    check_table(path, task := collection.reading.task)
    before = path.read_bytes() if path.exists() else None
    if before and collection.journal.last_digest(path) not in (None, digest_of(before)):
        raise LynError(
            f"{path} has been edited since it was written: give another --out, or move it"
        )
    wisher, plan, rows = Wisher(collection.decisions, suggestions, restores=True), Plan(), []
    for example in sorted(filter(wisher.has_any, collection.examples), key=lambda e: e.name):
        wishes = wisher.of(example)
        rows += [(example.name, label) for label in wishes.labels]
        plan.skipped += in_the_data(collection, example, wishes.rejected)
    text = _header(task) + csv_text((name, x.text, *provenance(x)) for name, x in rows)
    if (after := text.encode(errors="backslashreplace")) != before and (rows or before):
        outcome = Outcome([label for _, label in rows])
        plan.changes.append(Change(path, outcome, before, after, is_new=before is None))
    return plan


def provenance(label: Label) -> tuple[str, float | None]:
    """A label's `source` and `confidence`, as the table and the JSON give them."""
    confidence = None if label.confidence is None else round(label.confidence, 4)
    return "machine" if label.by_machine else "person", confidence


def _header(task: str) -> str:
    """The mark tells Excel that the file is UTF-8."""
    return f"\ufeffimage,{TASKS[task].label},source,confidence\r\n"
