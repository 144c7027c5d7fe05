"""The answers as a CSV table, with the columns `image`, `label` and `decision`."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from itertools import product
from pathlib import Path
from typing import NamedTuple

from lyn_tf.collection.collection import Collection
from lyn_tf.collection.decisions import BY_EDIT, IMPORTED, Decisions, Entry, check_label
from lyn_tf.core.errors import LynError
from lyn_tf.core.files import check_replaceable, csv_text, write_text
from lyn_tf.core.textfiles import read_text
from lyn_tf.data import Example
from lyn_tf.data.meaning import folded, spaced
from lyn_tf.data.readers.cells import rows_of
from lyn_tf.data.tasks import TASKS

COLUMNS = ("image", "label", "decision")
# These stand for the never-suggest list, for a picture whose tags are complete, and for a merge.
ANY_PICTURE, OTHER_TAGS, SAME_AS = "(any picture)", "(any other tag)", "(same as {})"
LIKELY_PICTURES = "(the likely pictures)"  # for a tag whose rest is taken
_SAME_AS = re.compile(r"\(\s*same\s+as\s+(.+?)\s*\)", re.IGNORECASE | re.DOTALL)

_HEADER = f"\ufeff{','.join(COLUMNS)}\r\n"  # The mark tells Excel that the file is UTF-8.
_HEADINGS = {column: column for column in COLUMNS} | {t.label: "label" for t in TASKS.values()}
_HEADER_WITHIN_LINES = 30
_DECISIONS = dict.fromkeys(("accept", "accepted", "yes", "y", "true", "1"), True)
_DECISIONS |= dict.fromkeys(("reject", "rejected", "no", "n", "false", "0"), False)
_GUARDED = re.compile(r"'+\s*[=+\-@]")  # how `csv_text` keeps a spreadsheet from running text


class Row(NamedTuple):
    """`accepted` is None where the decision was left empty."""

    line: int
    image: str
    label: str
    accepted: bool | None
    how: str = IMPORTED


def check_export(path: Path) -> None:
    check_replaceable(path, [_HEADER], "table of answers")


def export_answers(decisions: Decisions, path: Path, examples: Iterable[Example]) -> int:
    """Writes all that is in force, and counts the rows.

    A picture among `examples` gets the name that it has now, and any other its name when answered.
    """
    check_export(path)
    names = defaultdict(list)
    for example in examples:
        names[example.picture].append(example.name)
    rows = []
    for kind, picture, image, label, value, _ in decisions.in_force():
        if picture in names and image not in names[picture]:
            image = names[picture][0]
        cells = (
            {"never": ANY_PICTURE, "same": SAME_AS.format(image), "rest": LIKELY_PICTURES}.get(
                kind, image
            ),
            OTHER_TAGS if kind == "complete" else label,
        )
        decision = "accept" if value == (kind in ("answer", "same", "rest")) else "reject"
        rows.append([*(f"'{cell}" if _GUARDED.match(cell) else cell for cell in cells), decision])
    write_text(path, _HEADER + csv_text(rows))
    return len(rows)


def read_table(path: Path, encoding: str | None = None) -> list[Row]:
    """Reads a table as it was exported, typed, or saved by a spreadsheet."""
    lines = read_text(path, encoding).split("\n")
    header_line, delimiter, header = _find_header(lines, path)
    places = [header.index(column) for column in COLUMNS]
    body, rows = "\n" * header_line + "\n".join(lines[header_line:]), []
    for line, cells in rows_of(body, delimiter, path):
        if _headings(cells)[: len(header)] == header:
            continue  # files that were joined end to end
        if "".join(cells[len(header) :]).strip():
            raise LynError(
                f"{path}, line {line}: {len(cells)} cells under {len(header)} headings; "
                f"put quotes around text that holds {delimiter!r}"
            )
        image, label, decision = (cells[at].strip() if at < len(cells) else "" for at in places)
        if decision and decision.casefold() not in _DECISIONS:
            raise LynError(
                f"{path}, line {line}: the decision is {decision[:60]!r}; write accept or reject"
            )
        if decision:
            check_label(label, f"{path}, line {line}: the label")
        if decision and not image:
            raise LynError(f"{path}, line {line}: the image is empty; write its name")
        image, label = (cell[1:] if _GUARDED.match(cell) else cell for cell in (image, label))
        rows.append(Row(line, image, label, _DECISIONS.get(decision.casefold())))
    return rows


def import_answers(
    collection: Collection, path: Path | None, rows: Iterable[Row], *, allow_missing: bool = False
) -> Counter[str]:
    """Stores all of the `rows` in a surveyed collection, or none. `path` is their table, if any.

    Returns:
        How many rows were `new`, `changed` an answer, were `unchanged`, were `undecided`, or
        named a `missing` picture.
    """
    decisions, examples, counts = collection.decisions, collection.examples, Counter[str]()
    earlier, is_tagging = decisions.in_force(), TASKS[decisions.task].is_tagging
    pictures = _Names({e.image: e.picture for e in earlier} | {e.name: e.picture for e in examples})
    known = [(e.picture, label) for e in examples for label in (*e.annotations, *e.absent)]
    spellings = _Spellings([*known, *((e.picture, e.label) for e in earlier)], is_tagging)

    def subject(entry: Entry) -> tuple[str, bytes, str]:
        return entry.kind, entry.picture, decisions.key(entry.label)

    entries: dict[tuple[str, bytes, str], tuple[Entry, int]] = {}
    for row in rows:
        place = f"{path}, line {row.line}" if path else f"answer {row.line}"
        if row.accepted is None:
            counts["undecided"] += 1
        elif entry := _entry(row, place, pictures, spellings):
            first, line = entries.setdefault(subject(entry), (entry, row.line))
            if first.value != entry.value:
                raise LynError(
                    f"{place}: line {line} decides the opposite about {row.label[:60]!r} for the "
                    "same picture; remove one of the two"
                )
        elif allow_missing:
            counts["missing"] += 1
        else:
            raise LynError(
                f"{place}: the data has no picture {row.image[:200]!r}; mend the name"
                + ", or leave such rows out with --allow-missing" * bool(path)
            )
    accepted = ((key, e) for key, (e, _) in entries.items() if e.kind == "answer" and e.value)
    last_accepted = {entry.picture: key for key, entry in accepted}
    before = {subject(entry): entry for entry in earlier}

    def is_in_force(key: tuple[str, bytes, str], entry: Entry) -> bool:
        """To accept a label again is to have it written, if it is held, came by an edit, or is a
        caption that a later one has displaced."""
        answers = decisions.of(entry.picture).answers.items()
        newest = [label for label, each in answers if each.value][-1:]
        if not is_tagging and last_accepted.get(entry.picture) == key and newest != [key[2]]:
            return False
        old, is_held = before.get(key), key[2] in decisions.of(entry.picture).held
        if old and entry.kind == "same" and decisions.key(old.image) != decisions.key(entry.image):
            return False
        is_asked_for = old and not (entry.value and (is_held or old.how == BY_EDIT))
        return bool(old and is_asked_for and old.value == entry.value)

    differing = [entry for key, (entry, _) in entries.items() if not is_in_force(key, entry)]
    if differing:
        collection.record(differing)
        answered = {entry.picture for entry in differing}
        collection.remember(example for example in examples if example.picture in answered)
    counts.update("changed" if subject(entry) in before else "new" for entry in differing)
    counts["unchanged"] = len(entries) - len(differing)
    return counts


class _Names:
    """Finds a picture by its name, or by a path of which the one is the end of the other."""

    def __init__(self, contents: Mapping[str, bytes]) -> None:
        self._contents = {name: content for name, content in contents.items() if content}
        self._by_file = defaultdict(list)
        for name in self._contents:
            self._by_file[_parts(name)[-1]].append(name)

    def find(self, image: str, place: str) -> tuple[bytes, str] | None:
        if image in self._contents:
            return self._contents[image], image
        parts = _parts(image)
        fitting = [
            name
            for name in self._by_file[parts[-1]]
            if all(map(str.__eq__, reversed(parts), reversed(_parts(name))))
        ]
        fitting = [name for name in fitting if _parts(name) == parts] or fitting
        if len({self._contents[name] for name in fitting}) > 1:
            raise LynError(
                f"{place}: {image!r} may be {fitting[0]!r} or {fitting[1]!r}; write the whole name"
            )
        return (self._contents[fitting[0]], fitting[0]) if fitting else None


class _Spellings:
    """Gives a label the spelling that it already has. Letter case counts only in a sentence."""

    def __init__(self, known: Iterable[tuple[bytes, str]], is_tagging: bool) -> None:
        self.is_tagging = is_tagging
        self._known: dict[object, list[str]] = defaultdict(list)
        for content, label in known:
            self._add(content, label)

    def of(self, content: bytes, label: str) -> str:
        own, anywhere = (self._known[self._key(each, label)] for each in (content, b""))
        if not (choices := own or anywhere):
            self._add(content, label)
        return label if label in choices or not choices else choices[0]

    def _add(self, content: bytes, label: str) -> None:
        for each in {content, b""} if self.is_tagging else {content}:
            if label not in (spellings := self._known[self._key(each, label)]):
                spellings.append(label)

    def _key(self, content: bytes, label: str) -> object:
        return content, folded(label) if self.is_tagging else spaced(label)


def _entry(row: Row, place: str, pictures: _Names, spellings: _Spellings) -> Entry | None:
    """None if there is no such picture."""
    if folded(row.image) == ANY_PICTURE:
        return Entry("never", label=spellings.of(b"", row.label), value=not row.accepted)
    if spellings.is_tagging and folded(row.image) == LIKELY_PICTURES:
        return Entry("rest", label=spellings.of(b"", row.label), value=row.accepted)
    if spellings.is_tagging and (same := _SAME_AS.fullmatch(row.image)):
        usual, label = (spellings.of(b"", tag) for tag in (same[1], row.label))
        return Entry("same", b"", usual, label, row.accepted)
    is_complete = spellings.is_tagging and folded(row.label) == OTHER_TAGS
    if row.accepted and is_complete:
        raise LynError(
            f"{place}: {OTHER_TAGS} can only be rejected; write reject, or remove the row"
        )
    if not (found := pictures.find(row.image, place)):
        return None
    if is_complete:
        return Entry("complete", *found)
    return Entry("answer", *found, spellings.of(found[0], row.label), row.accepted, row.how)


def _parts(name: str) -> list[str]:
    return re.split(r"[/\\]+", folded(name).removeprefix("./").removeprefix(".\\"))


def _headings(cells: Iterable[str]) -> list[str]:
    names = (folded(cell.strip("\ufeff\"' ")) for cell in cells)
    return [_HEADINGS.get(name, name) for name in names]


def _find_header(lines: list[str], path: Path) -> tuple[int, str, list[str]]:
    """The header's line, the delimiter and the headings. A title may stand above them."""
    for (number, line), delimiter in product(enumerate(lines[:_HEADER_WITHIN_LINES], 1), ",;\t|"):
        header = _headings(line.split(delimiter))
        if set(COLUMNS) <= set(header):
            if twice := [column for column in COLUMNS if header.count(column) > 1]:
                raise LynError(f"{path}, line {number}: two columns give the {twice[0]}; keep one")
            return number, delimiter, header
    raise LynError(f"{path} has no line of headings with {', '.join(COLUMNS)}: add it at the top")
