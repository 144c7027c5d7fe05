"""A photo library: keywords and descriptions in XMP sidecars, or else inside the pictures."""

from collections import Counter
from collections.abc import Collection
from pathlib import Path

from lyn_tf.core.errors import LynError
from lyn_tf.data import keywords, xmp
from lyn_tf.data.keywords import DARKTABLE, DIGIKAM, LIGHTROOM, SUBJECT, Fields
from lyn_tf.data.listing import Listing, Unrecognised
from lyn_tf.data.meaning import folded
from lyn_tf.data.pairing import Folder, Pairs
from lyn_tf.data.reading import Reading
from lyn_tf.data.records import Skipped
from lyn_tf.data.verdicts import Label

SUFFIXES = (".xmp",)
WITH_SIDECARS, INSIDE = "photo library with XMP sidecars", "pictures with labels inside"


def pairs_in(folder: Folder) -> Pairs:
    return folder.pairs(SUFFIXES)


def read(folder: Folder, path: Path, reading: Reading) -> Listing | None:
    listing = read_pairs(pairs_in(folder), reading)
    return listing if listing.count_labelled() else None


def read_pairs(pairs: Pairs, reading: Reading) -> Listing:
    """A sidecar's labels replace the picture's own, as in photo managers, even if it was emptied.

    A raw file and the picture of its name are one, with the labels of both.
    """
    from lyn_tf.data.embedded import fields_inside

    are_tags = reading.task_entry.is_tagging
    names = keywords.TAG_FIELDS if are_tags else keywords.DESCRIPTION_FIELDS
    faces = (xmp.PEOPLE,) * are_tags
    labels_in = keywords.tags_in if are_tags else keywords.descriptions_in
    listing, counts, disagreeing = pairs.listing(INSIDE), Counter[str](), []
    for entry in listing.entries:
        fields: dict[str, list[str]] = {}
        own, hides = pairs.files.get(entry.name, []), False
        twins = pairs.raw_twins.get(entry.name)
        for file in (files := own + (twins or [])):
            try:
                found = xmp.fields_of_sidecar(file, (*names, *faces, DARKTABLE, xmp.TOOLKIT))
            except Unrecognised as error:
                listing.skipped.append(Skipped(f"{file} ({error})", "not valid XMP"))
                continue
            if tag := _disputed(found):
                disagreeing.append(f"{tag[:60]!r} in {file}")
            is_the_raw_files = twins is not None and not file.startswith(entry.place)
            hides |= not (is_the_raw_files or _is_a_copy(found))
            for name, texts in keywords.kept_up(found).items():
                fields.setdefault(name, []).extend(texts)
        labels, path = labels_in(fields), entry.place
        if in_sidecar := _any_counts(labels):
            entry.place = files[0]
            counts["in sidecars"] += 1
        if not (hides and (in_sidecar or keywords.is_emptied(fields, names[:-1]))):
            try:
                inside = fields_inside(path, (*names, *faces), reading.encoding)
            except LynError:
                listing.skipped.append(Skipped(path, "the XMP inside is not valid"))
                inside = {}
            listing.people.update(inside.get(xmp.PEOPLE, ()))
            both = {name: fields.get(name, []) + inside.get(name, []) for name in names}
            labels = labels_in(both)
            counts["inside"] += not in_sidecar and _any_counts(labels)
        listing.people.update(fields.get(xmp.PEOPLE, ()))
        listing.add(entry.name, labels, entry.place, image=entry.image)

    listing.skipped += pairs.orphans()
    if counts["in sidecars"]:
        listing.format = WITH_SIDECARS
    if counts["in sidecars"] and counts["inside"]:
        listing.notes.append(
            f"Pictures with labels in sidecars: {counts['in sidecars']:,}. "
            f"With labels inside them alone: {counts['inside']:,}."
        )
    if disagreeing:
        listing.notes.append(
            f"Sidecars whose fields of keywords disagree: {len(disagreeing):,}, such as on "
            f"{disagreeing[0]}. A keyword in any field is read, unless darktable left it stale or "
            "the collection saw it removed."
        )
    return listing


def _any_counts(labels: Collection[Label]) -> bool:
    return any(isinstance(label, str) for label in labels)


def _is_a_copy(fields: Fields) -> bool:
    """Whether a sidecar was made by `lyn apply` before there were collections, and by it alone.

    It began with all the picture's keywords, so any others inside are newer, and are not hidden.
    """
    return xmp.TOOLKIT not in fields and all(map(fields.get, (SUBJECT, LIGHTROOM, DIGIKAM)))


def _disputed(fields: Fields) -> str | None:
    """A keyword that digiKam's field has and the plain one lacks, or the other way round."""
    if not (fields.get(DIGIKAM) and SUBJECT in fields):
        return None
    paths = [path for path in fields[DIGIKAM] if not path.startswith("_Digikam")]
    levels = {folded(level) for path in paths for level in (path, *path.split("/"))}
    flat = {folded(part) for tag in fields[SUBJECT] for part in (tag, *tag.split("/"))}
    lacking = [tag for tag in fields[SUBJECT] if folded(tag.rpartition("/")[2]) not in levels]
    lacking += [path for path in paths if folded(path.rpartition("/")[2]) not in flat]
    return next(iter(lacking), None)
