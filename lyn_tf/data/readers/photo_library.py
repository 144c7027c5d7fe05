"""A photo library: keywords and descriptions in sidecars, or else inside the pictures."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path

from lyn_tf.core.errors import LynError
from lyn_tf.data import keywords, xmp
from lyn_tf.data.canned import MAKE, MODEL, CameraTexts
from lyn_tf.data.embedded import fields_inside
from lyn_tf.data.exports import TRASHED
from lyn_tf.data.images import is_raw_name
from lyn_tf.data.keywords import DARKTABLE, DIGIKAM, LIGHTROOM, SUBJECT, Fields
from lyn_tf.data.listing import Entry, Listing, Unrecognised
from lyn_tf.data.meaning import folded
from lyn_tf.data.pairing import Folder, Pairs
from lyn_tf.data.reading import Reading
from lyn_tf.data.records import Skipped
from lyn_tf.data.verdicts import Label

SUFFIXES = (".xmp",)
WITH_SIDECARS, INSIDE = "photo library with XMP sidecars", "pictures with labels inside"
WITH_JSON = "photo library with JSON sidecars"
FORMATS = (WITH_SIDECARS, WITH_JSON, INSIDE)

_OF_TAGS = (*keywords.TAG_FIELDS, xmp.PEOPLE)
_OF_CAPTIONS = (*keywords.DESCRIPTION_FIELDS, MAKE, MODEL)


def pairs_in(folder: Folder) -> Pairs:
    return folder.pairs(SUFFIXES)


def read(folder: Folder, path: Path, reading: Reading) -> Listing | None:
    listing = read_all(folder, reading)
    may_be_bare = listing.entries and not reading.needs_labels
    return listing if may_be_bare or listing.count_labelled() else None


def read_all(folder: Folder, reading: Reading) -> Listing:
    """Every picture, with or without labels."""
    return _Library(folder, reading).read()


class _Library:
    """An XMP sidecar's labels replace its file's own, as in photo managers, even if it was emptied.

    A raw file and the picture of its name are one, with the labels of both. An export's JSON adds
    its keywords, and its description comes before that inside the picture.
    """

    def __init__(self, folder: Folder, reading: Reading) -> None:
        self._pairs, self._exports, self._reading = pairs_in(folder), folder.exports, reading
        self._are_tags = reading.task_entry.is_tagging
        self._listing, self._disagreeing = self._pairs.listing(INSIDE), list[str]()
        self._counts, self._cameras = Counter[str](), CameraTexts()
        self._last: tuple[Fields, bool] = {}, False
        self._names: Sequence[str] = _OF_TAGS
        if not self._are_tags:
            self._names = (*_OF_CAPTIONS, *keywords.TAG_FIELDS)

    def read(self) -> Listing:
        listing, exported = self._listing, self._exports.fields
        trashed = [e.place for e in listing.entries if TRASHED in exported.get(e.place, ())]
        listing.entries = [e for e in listing.entries if TRASHED not in exported.get(e.place, ())]
        found: Iterable[tuple[Entry, list[Fields]]]
        found = ((entry, self._places(entry)) for entry in listing.entries)
        if not self._are_tags:  # Which texts are cameras' shows only in the library as a whole.
            found = list(found)
            listing.canned = self._cameras.texts()
        for entry, places in found:
            listing.add(entry.name, self._labels(places), entry.place, image=entry.image)

        listing.skipped += [*self._pairs.orphans(), *self._exports.skipped]
        counts = self._counts
        listing.format = next((each for each in FORMATS if counts[each]), INSIDE)
        if listing.format != INSIDE and counts[INSIDE]:
            listing.notes.append(
                f"Pictures with labels in sidecars: {counts.total() - counts[INSIDE]:,}. "
                f"With labels inside them alone: {counts[INSIDE]:,}."
            )
        if trashed:
            listing.notes.append(
                f"Pictures that are left out as deleted: {len(trashed):,}, such as {trashed[0]}."
            )
        if disagreeing := self._disagreeing:
            listing.notes.append(
                f"Sidecars whose fields of keywords disagree: {len(disagreeing):,}, such as on "
                f"{disagreeing[0]}. A keyword in any field is read, unless darktable left it stale "
                "or the collection saw it removed."
            )
        return listing

    def _places(self, entry: Entry) -> list[Fields]:
        """What each place that counts says of a picture, the one that counts most first."""
        pairs, name = self._pairs, entry.name
        files = [pairs.path(each) for each in (name, *pairs.raw_files.get(name, ()))]
        sidecars = {path: self._sidecar(path) for path in pairs.files.get(name, ())}
        places: list[Fields] = [*sidecars.values()]
        places += map(self._sidecar, pairs.duplicates.get(name, ()))
        kind = WITH_SIDECARS if any(map(self._has_labels, places)) else ""
        entry.place = next(iter(sidecars), entry.place) if kind else entry.place

        hidden = [file for file in files if self._hides(_own(file, files, sidecars))]
        if self._are_tags or files[0] not in hidden:
            said = self._exports.fields
            exported = [self._look_for_keywords(said[file], file) for file in files if file in said]
            places += exported
            kind = kind or WITH_JSON * any(map(self._has_labels, exported))
        inside = [self._inside(file, is_hidden=file in hidden) for file in files]
        places += inside
        if kind := kind or INSIDE * any(map(self._has_labels, inside)):
            self._counts[kind] += 1
        self._listing.people.update(x for fields in places for x in fields.get(xmp.PEOPLE, ()))
        return [fields for fields in places if fields]

    def _labels(self, places: Sequence[Fields]) -> list[Label]:
        """A mark of the machine's holds for the copies of its label in the other places."""
        if not any(places):
            return []
        if self._are_tags:
            return keywords.tags_in(places[0] if len(places) == 1 else keywords.united(places))
        mark, labels = keywords.MACHINE_DESCRIPTION, list[Label]()
        marks = {mark: [text for fields in places for text in fields.get(mark, ())]}
        for fields in places:
            if not _any_counts(labels):
                labels += keywords.descriptions_in({**fields, **marks}, self._listing.canned)
        return list(dict.fromkeys(labels))

    def _has_labels(self, fields: Fields) -> bool:
        """Whether a place has any of a person's. It is often asked twice in a row."""
        if fields is not self._last[0]:
            self._last = fields, _any_counts(self._labels([fields]))
        return self._last[1]

    def _hides(self, sidecars: Iterable[Fields]) -> bool:
        names = keywords.KEYWORDS if self._are_tags else keywords.DESCRIPTIONS
        return any(
            keywords.is_emptied(fields, names) or self._has_labels(fields)
            for fields in sidecars
            if not _is_a_copy(fields)
        )

    def _look_for_keywords(self, fields: Fields, path: str) -> Fields:
        """Where descriptions are read, tells of the first file with keywords, and drops those."""
        if self._are_tags or self._names is _OF_CAPTIONS:
            return fields
        if tags := [tag for tag in keywords.tags_in(fields) if isinstance(tag, str)]:
            self._names = _OF_CAPTIONS
            self._listing.notes.append(
                f"There are keywords too, such as {tags[0][:60]!r} in {path}; "
                "give --task tags for those."
            )
        return {name: texts for name, texts in fields.items() if name not in keywords.KEYWORDS}

    def _sidecar(self, file: str) -> Fields:
        try:
            found = xmp.fields_of_sidecar(file, (*self._names, DARKTABLE, xmp.TOOLKIT))
        except Unrecognised as error:
            self._listing.skipped.append(Skipped(f"{file} ({error})", "not valid XMP"))
            return {}
        if tag := _disputed(own := self._look_for_keywords(found, file)):
            self._disagreeing.append(f"{tag[:60]!r} in {file}")
        return keywords.kept_up(own)

    def _inside(self, path: str, *, is_hidden: bool) -> Fields:
        """A camera's text counts as seen even where a sidecar has replaced it."""
        if is_hidden and self._are_tags:
            return {}
        try:
            fields: Fields = fields_inside(path, self._names, self._reading.encoding)
        except LynError:
            self._listing.skipped += [Skipped(path, "the XMP inside is not valid")] * (
                not is_hidden
            )
            return {}
        fields = self._look_for_keywords(fields, path)
        for text in fields.get(keywords.EXIF_DESCRIPTION, ()):
            camera = [*fields.get(MAKE, ()), *fields.get(MODEL, ())]
            is_typed = any(map(fields.get, (keywords.DESCRIPTION, keywords.IPTC_CAPTION)))
            self._cameras.see(text, camera, is_typed=is_typed)
        return {} if is_hidden else fields


def _own(file: str, files: Sequence[str], sidecars: dict[str, Fields]) -> list[Fields]:
    """The sidecars of one of a picture's files. Where it has a raw file, `a.xmp` is that one's."""
    if len(files) == 1:
        return [*sidecars.values()]
    bases = (file, file.rpartition(".")[0]) if is_raw_name(file) else (file,)
    return [fields for path, fields in sidecars.items() if path.rpartition(".")[0] in bases]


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
