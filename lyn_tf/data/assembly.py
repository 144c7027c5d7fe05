"""Turns any reader's listing into a data set: finds images, skips what is unusable, splits."""

import unicodedata
from collections import Counter, defaultdict
from pathlib import Path

from lyn_tf.core.errors import LynError
from lyn_tf.data.features import match_features
from lyn_tf.data.images import UNREAD_SUFFIXES, ImageFinder, slashed, unread_note
from lyn_tf.data.listing import Entry, Listing, NoLabels
from lyn_tf.data.meaning import check_meaning, merge_spellings
from lyn_tf.data.pairing import unite_raw_twins
from lyn_tf.data.reading import Reading
from lyn_tf.data.records import Dataset, Example, Skipped
from lyn_tf.data.split_names import split_by_folders
from lyn_tf.data.splitting import hashed_splits, settle_splits
from lyn_tf.data.tasks import TASKS
from lyn_tf.data.verdicts import Verdict

# More missing images than both of these is a wrong folder rather than a few lost files.
FEW_MISSING = 3
FEW_MISSING_SHARE = 0.05

_UNREAD = "a picture in a format that is not read"


class NoImages(LynError):
    """The annotations were read, but not one of their images is there."""


def located(listing: Listing, source: str, reading: Reading, *, need_images: bool) -> Listing:
    """Checks one source's listing, and keeps the entries that have an image or features."""
    are_tags = TASKS[listing.task or reading.task].is_tagging
    is_catalogued = source.startswith("tfds:")
    may_have_none = listing.labels_from == "xmp" and not reading.needs_labels
    if not (may_have_none or any(entry.texts for entry in listing.entries)):
        raise _no_annotations(listing, source)
    if reading.group_column and all(entry.group is None for entry in listing.entries):
        raise LynError(f"{source} gives no values for --group-column; leave the flag out")
    if not (reading.any_labels or listing.task or is_catalogued):
        check_meaning(listing.entries, source, are_tags=are_tags)
    if not (reading.group_column or is_catalogued):
        split_by_folders(listing)

    _tell_apart(listing.entries)
    _unite_unicode_forms(listing, source, reading)
    unread: list[str] = []
    if need_images and reading.features is not None:
        features = match_features(listing, Path(reading.features), reading.encoding)
        lost = [(entry, "no features") for entry in listing.entries if entry.name not in features]
        fix = f"in {reading.features}; name the vectors as the annotations name the images"
        _skip(lost, listing, source, reading, fix)
        for entry in listing.entries:
            entry.image, entry.features = None, features[entry.name]
    elif not need_images:
        for entry in listing.entries:
            entry.image = None
    elif not is_catalogued:
        unread = _find_images(listing, source, reading)

    if reading.strict and (skipped := listing.skipped):
        raise LynError(
            f"{skipped[0].place}: {skipped[0].reason} "
            f"({len(skipped):,} to skip in all); mend the data, or leave out --strict"
        )
    listing.skipped += [Skipped(path, _UNREAD) for path in unread]
    if any(entry.split for entry in listing.entries if entry.texts):
        outside = [entry for entry in listing.entries if entry.texts and not entry.split]
        listing.skipped += [Skipped(entry.name, "in no split") for entry in outside]
        listing.entries = [entry for entry in listing.entries if entry.split or not entry.texts]
    return listing


def assemble(listing: Listing, source: str, reading: Reading) -> Dataset:
    """Settles the spelling of tags and the splits of a `located` listing."""
    are_tags = TASKS[listing.task or reading.task].is_tagging
    notes = listing.notes + _verdict_notes(listing, are_tags)
    if are_tags and not reading.keep_case:
        notes += merge_spellings(listing.entries)
    entries = sorted(listing.entries, key=lambda entry: entry.name)
    labelled = [entry for entry in listing.entries if entry.texts]
    hashed, has_splits = hashed_splits(labelled), any(entry.split for entry in labelled)
    notes += settle_splits(labelled)

    def example(entry: Entry) -> Example:
        texts = tuple(dict.fromkeys(entry.texts) if are_tags else entry.texts)
        true = set(texts) if entry.absent else ()
        absent = tuple(tag for tag in dict.fromkeys(entry.absent) if are_tags and tag not in true)
        found = entry.image, entry.features, entry.aliases
        return Example(
            entry.name, entry.split or "", texts, *found, absent=absent, sidecars=entry.sidecars
        )

    return Dataset(
        source,
        listing.format,
        tuple(example(entry) for entry in entries if entry.texts),
        tuple(example(entry) for entry in entries if not entry.texts),
        tuple(listing.skipped),
        tuple(notes),
        listing.task,
        hashed,
        listing.labels_from,
        has_splits,
        tuple(sorted(listing.people)),
        canned=tuple(sorted(listing.canned)),
    )


def _no_annotations(listing: Listing, source: str) -> LynError:
    if listing.left_out:
        causes = " or ".join(verdict.value for verdict in listing.left_out)
        return NoLabels(f"{source}: every label is left out as {causes}; add some that count")
    cause = "".join(f" ({item.place}: {item.reason})" for item in listing.skipped[:1])
    flag = ", or name the column with --text-column" if listing.format.endswith("table") else ""
    return NoLabels(
        f"{source}: read as {listing.format}, but it has no annotations{cause}; "
        f"check the path and --task{flag}"
    )


def _verdict_notes(listing: Listing, are_tags: bool) -> list[str]:
    return [
        f"Tags that count as absent, by a confidence of 0, a no or the like: {count:,}."
        if verdict is Verdict.ABSENT and are_tags
        else f"Labels left out as {verdict.value}: {count:,}."
        for verdict, count in listing.left_out.items()
    ]


def _tell_apart(entries: list[Entry]) -> None:
    """Where several folders have an image of one name, the folder becomes part of the name."""
    counts = Counter(entry.name for entry in entries)
    for entry in entries:
        if counts[entry.name] > 1 and entry.folder:
            entry.name, entry.folder = f"{entry.folder}/{entry.name}", ""


def _unite_unicode_forms(listing: Listing, source: str, reading: Reading) -> None:
    """Names such as `é` and `e` with an accent are one picture, unless each has a file."""
    groups = defaultdict(list)
    for entry in listing.entries:
        if entry.image is None and not entry.name.isascii():
            groups[entry.folder, unicodedata.normalize("NFC", entry.name)].append(entry)
    if not (alike := [group for group in groups.values() if len(group) > 1]):
        return
    finder, gone = ImageFinder(listing.home or Path(source), reading.images), set()
    for first, *others in alike:
        paths = [finder.exactly(entry) for entry in (first, *others)]
        if len({Path(path).stat().st_ino for path in paths if path}) <= 1:
            for entry in others:
                first.texts += entry.texts
                first.absent += entry.absent
                first.aliases += (entry.name, *entry.aliases)
                gone.add(id(entry))
                if entry.split:
                    listing.assign(first, entry.split, entry.place)
    listing.entries = [entry for entry in listing.entries if id(entry) not in gone]


def _find_images(listing: Listing, source: str, reading: Reading) -> list[str]:
    """Keeps the entries whose files exist, and adds the files beside those that no entry names.

    Returns the other pictures there, whose formats are not read.
    """
    listed = _skip_unread(listing, source)
    finder = ImageFinder(listing.home or Path(source), reading.images)
    wanted = [entry for entry in listing.entries if entry.image is None]
    lost = []
    for entry, path in zip(wanted, finder.find(wanted), strict=True):
        if path is not None:
            entry.image = Path(path)
        elif finder.is_ambiguous(entry):
            lost.append((entry, "several image files have this name"))
        else:
            lost.append((entry, "image not found"))
    unite_raw_twins(listing, wanted)
    named = [
        (entry.name, slashed(entry.image)) for entry in wanted if isinstance(entry.image, Path)
    ]
    unread = finder.unread([path for _, path in named])
    fix = f"in {finder.home}; give their folder with --images"
    if lost and unread:
        fix = f"{fix}, or save pictures such as {unread[0]} as JPEG"
    _skip(lost, listing, source, reading, fix)
    others = finder.others(named)
    listing.entries += [Entry(name, path, image=Path(path)) for name, path in others.items()]
    if clutter := sorted(set(finder.clutter)):
        listing.notes.append(
            "Folders of thumbnails, previews or deleted files that are left out: "
            f"{len(clutter):,}, such as {clutter[0]}."
        )
    if unread or listed:
        listing.notes.append(unread_note(unread or listed))
    told = {name.rpartition("/")[2] for name in listed}
    return [path for path in unread if path.rpartition("/")[2] not in told]


def _skip_unread(listing: Listing, source: str) -> list[str]:
    """Skips the entries that name a picture in a format that is not read. Returns their names."""
    kept, unread = [], []
    for entry in listing.entries:
        if entry.image is not None or not entry.name.lower().endswith(UNREAD_SUFFIXES):
            kept.append(entry)
        elif entry.texts:
            unread.append(entry.name)
            listing.skipped.append(Skipped(f"{entry.place} ({entry.name})", _UNREAD))
    if unread and not any(entry.texts for entry in kept):
        raise NoImages(f"{source}: {unread_note(unread)[:-1]}, and change the names to match")
    listing.entries = kept
    return unread


def _skip(
    lost: list[tuple[Entry, str]], listing: Listing, source: str, reading: Reading, fix: str
) -> None:
    """Skips the lost entries, or stops if they are many."""
    total = sum(bool(entry.texts) for entry in listing.entries)
    missed = [(entry, reason) for entry, reason in lost if entry.texts]
    many = len(missed) > max(FEW_MISSING, FEW_MISSING_SHARE * total) or 2 * len(missed) > total
    if (missed and len(missed) == total) or (many and not reading.allow_missing):
        entry, reason = missed[0]
        message = (
            f"{source}: {len(missed):,} of {total:,} listed images are missing, such as "
            f"{entry.name[:200]!r} ({reason}), {fix}"
        )
        if len(missed) == total:
            raise NoImages(message)
        raise LynError(f"{message}, or go on without them with --allow-missing")
    listing.skipped += [Skipped(f"{entry.place} ({entry.name})", why) for entry, why in lost]
    gone = {id(entry) for entry, _ in lost}
    listing.entries = [entry for entry in listing.entries if id(entry) not in gone]
