"""The places in which a picture's labels may lie: inside it, in XMP sidecars and in text files.

A place has a *role*, which stays the same when the picture is moved or renamed with its files:

    xmp inside        the picture's own XMP, IPTC and EXIF
    xmp name.xmp      a.jpg.xmp
    xmp stem.xmp      a.xmp
    xmp raw.cr2       a.cr2.xmp, the sidecar of the picture's raw file
    tags name.txt     a.jpg.txt; a text file's role begins with its task
    tags at PATH      a file in another folder, from which the data was read
    tags out PATH     a file that was written to an --out folder
    gone:ROLE         what such a file said before it vanished, in case it comes back
    kin:ROLE          what it said for the picture's original, until a copy's is first read
"""

import hashlib
import io
import os
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import cache, cached_property, lru_cache
from pathlib import Path

from PIL.ExifTags import Base

from lyn_tf.collection.database import Database
from lyn_tf.collection.last_seen import LastSeen
from lyn_tf.collection.syntax import TEXT
from lyn_tf.core.errors import LynError
from lyn_tf.core.files import state_of
from lyn_tf.core.textfiles import UNICODE, detect
from lyn_tf.data import keywords, xmp
from lyn_tf.data.embedded import metadata_inside
from lyn_tf.data.exports import exports_among
from lyn_tf.data.images import has_image_suffix, raw_twins, slashed, stem_of
from lyn_tf.data.listing import Unrecognised
from lyn_tf.data.readers import sidecars
from lyn_tf.data.reading import Reading

XMP, INSIDE, GONE, KIN = "xmp", "xmp inside", "gone:", "kin:"
LARGEST_SIDECAR = 2**24  # bytes
FIELDS = (*keywords.TAG_FIELDS, *keywords.DESCRIPTION_FIELDS, keywords.DARKTABLE, xmp.TOOLKIT)
_READING_VERSION = 2
_SUFFIXES = (".xmp", *sidecars.SUFFIXES)


class Unusable(Exception):
    """A file must stay as it is. The message says why, and what the user can do."""


class Folder:
    """The names in one folder. A sidecar's suffix may be in any letter case."""

    def __init__(self, path: str) -> None:
        self.path, self.real = path, slashed(os.path.realpath(path))
        self.sidecars: dict[str, dict[str, str]] = defaultdict(dict)  # by suffix, then by base
        self.raw_files: dict[str, list[str]] = defaultdict(list)  # by stem, beside a picture
        self.pictures: dict[str, list[str]] = defaultdict(list)  # by stem, in lower case
        self._json, names = list[str](), []
        with suppress(OSError):
            for name in sorted(os.listdir(path)):  # noqa: PTH208
                base, dot, suffix = name.rpartition(".")
                if (suffix := dot + suffix.lower()) in _SUFFIXES:
                    self.sidecars[suffix][_plain(base)] = name
                elif suffix == ".json":
                    self._json.append(f"{path}/{name}")
                elif has_image_suffix(name):
                    names.append(name)
        twins = raw_twins(names)
        for name in names:
            if name in twins:
                self.raw_files[stem_of(name)].append(name)
            else:
                self.pictures[stem_of(name).lower()].append(name)

    @cached_property
    def exported(self) -> Mapping[str, keywords.Fields]:
        """What the JSON beside its pictures says, by their paths."""
        return exports_among(self._json).fields

    def find(self, base: str, suffix: str) -> str | None:
        name = self.sidecars[suffix].get(_plain(base))
        return name and f"{self.path}/{name}"

    def styles(self, suffix: str) -> Counter[str]:
        """How many of the sidecars are named after a picture's whole `name`, or its `stem`."""
        stems = self.pictures.keys()
        bases = [base.lower() for base in self.sidecars[suffix]]
        whole = [base for base in bases if base not in stems and base.rpartition(".")[0] in stems]
        return Counter(name=len(whole), stem=sum(base in stems for base in bases))


class Finder:
    """Finds pictures' places, and lists each folder once."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self.folder = cache(lambda path: _listed(path, state(path) or object()))

    def beside(self, picture: str) -> tuple[Folder, str, str]:
        """A picture's folder, name and stem."""
        folder, _, name = picture.rpartition("/")
        return self.folder(folder or "/"), name, name.rpartition(".")[0] or name

    def of_xmp(self, picture: str) -> dict[str, str]:
        """The paths by their roles, the one that counts most last."""
        if not picture:
            return {}
        folder, name, stem = self.beside(picture)
        bases = {f"raw{raw[len(stem) :].lower()}": raw for raw in folder.raw_files.get(stem, ())}
        found = {INSIDE: picture}
        for variant, base in (bases | {"stem.xmp": stem, "name.xmp": name}).items():
            if path := folder.find(base, ".xmp"):
                found[f"{XMP} {variant}"] = path
        return found

    def read_only(self, picture: str, role: str) -> list[LastSeen]:
        """What a sidecar would hide of the places that are never written, and so are not watched.

        Those are the description in an export's JSON, and the inside of the sidecar's raw file.
        """
        if not picture or role == INSIDE:
            return []
        folder, _, stem = self.beside(picture)
        exported = folder.exported.get(picture, {})
        found = [LastSeen({n: [*exported[n]] for n in keywords.DESCRIPTIONS if n in exported})]
        for raw in folder.raw_files.get(stem, ()):
            if role in (f"{XMP} stem.xmp", f"{XMP} raw{raw[len(stem) :].lower()}"):
                found.append(glance(INSIDE, f"{folder.path}/{raw}") or LastSeen())
        return [seen for seen in found if seen.fields]

    def role_of(self, form: str, picture: str, file: str) -> str:
        """That of a picture's file in the `form` XMP, or of a task's text."""
        folder, name, stem = self.beside(picture)
        suffix = f".{file.rpartition('.')[2].lower()}"
        for variant, base in (("name", name), ("stem", stem)):
            if folder.find(base, suffix) == file:
                return f"{form} {variant}{suffix}"
        return self.role_elsewhere(form, "at", file)

    def role_elsewhere(self, form: str, variant: str, file: str | Path) -> str:
        return f"{form} {variant} {os.fsdecode(self._database.stored_path(os.path.realpath(file)))}"

    def resolve(self, roles: Iterable[str], picture: str) -> dict[str, str]:
        """The paths of those roles whose files are there."""
        found = {}
        for role in roles:
            _, variant, *elsewhere = role.split(" ", 2)
            base, dot, suffix = variant.partition(".")
            if elsewhere and (path := self._database.real_path(elsewhere[0])).exists():
                found[role] = str(path)
            elif base in ("name", "stem"):
                folder, name, stem = self.beside(picture)
                found[role] = folder.find(name if base == "name" else stem, dot + suffix) or ""
        return {role: path for role, path in found.items() if path}

    def is_shared(self, role: str, picture: str) -> bool:
        """Whether it is `a.xmp`, and so belongs to `a.png` as much as to `a.jpg`."""
        if not role.split()[1].startswith("stem."):
            return False
        folder, _, stem = self.beside(picture)
        return len(folder.pictures.get(stem.lower(), ())) > 1


@lru_cache(maxsize=256)
def _listed(path: str, state: object) -> Folder:
    return Folder(path)


def state(path: str) -> str:
    """Empty if the file must be read to know whether it has changed."""
    try:
        return state_of(path)
    except OSError:
        return ""


def state_as_read(path: str) -> str:
    """That of a place, which also changes when we come to read more of such a file."""
    return (found := state(path)) and f"{found} {_READING_VERSION}"


def form_of(role: str) -> str:
    """XMP, or the task of a text file."""
    return role.partition(" ")[0]


def is_a_copy_elsewhere(role: str) -> bool:
    return role.split(" ", 2)[1] == "out"


def content_of(path: str | Path) -> bytes | None:
    """A sidecar's bytes, or None if there is no such file."""
    try:
        if not (path := Path(path)).exists():
            return None
        if not path.is_file() or path.stat().st_size > LARGEST_SIDECAR:
            raise Unusable(f"it is not a file of up to {LARGEST_SIDECAR >> 20} MB: move it away")
        return path.read_bytes()
    except OSError as error:
        raise Unusable(f"it cannot be read ({error.strerror}): check its permissions") from None


def read(role: str, source: str | bytes, reading: Reading) -> LastSeen | None:
    """What a place says, given its path or its content. None if it is no more than a name."""
    if role == INSIDE:
        return _read_inside(source, reading)
    content = content_of(source) if isinstance(source, str) else source
    if content is None or (form_of(role) == XMP and not content.strip()):
        return None
    if form_of(role) != XMP:
        return LastSeen({TEXT: [decoded(content, reading)[0]]}, digest_of(content))
    try:
        return LastSeen(xmp.fields_in(content, FIELDS, "it"), digest_of(content))
    except Unrecognised as error:
        raise Unusable(f"it is not valid XMP ({error}): mend or remove it") from None
    except LynError as error:
        raise Unusable(str(error)) from None


def glance(role: str, path: str) -> LastSeen | None:
    """As `read`, to compare places. None if it cannot be read."""
    with suppress(Unusable):
        return read(role, path, Reading())
    return None


def decoded(content: bytes, reading: Reading) -> tuple[str, str]:
    """A text and its encoding. No code page is guessed: bytes beyond ASCII are carried along."""
    found = "utf-8" if content.isascii() and b"\0" not in content else detect(content)
    encoding = found if found and found in UNICODE else reading.encoding or "ascii"
    with suppress(UnicodeDecodeError):
        if "\0" not in (text := content.decode(encoding, "surrogateescape")):
            return text, encoding
    raise Unusable("it is not a text file: move it away")


def digest_of(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


# Metadata that a program which only edits labels neither adds nor removes.
_OTHER_EXIF = {
    Base.Make,
    Base.Model,
    Base.DateTimeOriginal,
    Base.Artist,
    Base.Copyright,
    Base.GPSInfo,
}
_OTHER_XMP = re.compile(
    rb":(Rating|title|creator|rights|CreateDate|DateTimeOriginal|GPS\w+|City)[=>]"
)


def _read_inside(source: str | bytes, reading: Reading) -> LastSeen:
    file = source if isinstance(source, str) else io.BytesIO(source)
    if (metadata := metadata_inside(file, reading.encoding)) is None:
        raise Unusable("it is not a picture that can be read: mend or remove it")
    has_more = bool(metadata.exif.keys() & _OTHER_EXIF or _OTHER_XMP.search(metadata.packet))
    try:
        return LastSeen(
            metadata.fields(FIELDS, "it"), digest_of(ascii(metadata).encode()), has_more
        )
    except LynError:
        raise Unusable("the XMP inside it is not valid: mend it") from None


def _plain(name: str) -> str:
    return name if name.isascii() else unicodedata.normalize("NFC", name)
