"""Finds the folder of a collection, as git finds `.git`: at the pictures, or above them."""

import hashlib
import os
import stat
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from pathlib import Path

import platformdirs

from lyn_tf.collection.database import FILE_NAME
from lyn_tf.core.errors import LynError
from lyn_tf.core.settings_files import is_named_set

FOLDER = ".lyn"


@dataclass(frozen=True)
class Location:
    """The collection in `folder` describes the pictures below `root`. It need not exist yet."""

    folder: Path
    root: Path
    is_chosen: bool = field(default=False, compare=False)

    def exists(self) -> bool:
        return (self.folder / FILE_NAME).is_file()


@dataclass(frozen=True)
class Whereabouts:
    """What the user has said of where things are.

    Attributes:
        sources: what `--data` names.
        images: the pictures' folder.
        chosen: the collection's folder.
        spare: holds the collection of data that lies in no folder, such as the built-in set.
    """

    sources: tuple[str, ...]
    images: str | None = None
    chosen: str | None = None
    spare: Path = Path()


def locate(asked: Whereabouts, folders: Collection[str] = ()) -> Location:
    """Where the decisions belong. `folders` are the pictures', once the data has been read."""
    home, spare = _home(asked, folders), asked.spare
    if asked.chosen:
        given = Path(asked.chosen).expanduser().resolve()
        if given.is_file():
            raise LynError(f"--collection {asked.chosen} is a file: name a folder")
        inner = Location(given / FOLDER, given, True)
        is_a_library = inner.exists() or given == home
        if given.name == FOLDER and home and home.is_relative_to(given.parent):
            return Location(given, given.parent, True)
        return inner if is_a_library else Location(given, home or given, True)
    if home is None:
        return Location(spare.resolve() / FOLDER, spare.resolve())
    if found := nearest(home):
        return found
    is_read_only = home.is_dir() and not os.access(home, os.W_OK)
    return _apart(home) if is_read_only else Location(home / FOLDER, home)


def nearest(folder: Path) -> Location | None:
    """The first collection from `folder` upwards. One in a place such as /tmp may be anyone's."""
    for root in (folder, *folder.parents):
        for each in (Location(root / FOLDER, root), _apart(root)):
            if os.path.isfile(each.folder / FILE_NAME) and (root == folder or not _is_public(root)):  # noqa: PTH113
                return each
    return None


def others(own: Location, folders: Iterable[str]) -> list[Location]:
    """The other collections that hold pictures of these folders: below `own`, or elsewhere."""
    real = {Path(folder).resolve() for folder in folders}
    inside = {f for f in real if f.is_relative_to(own.root)}
    below = {up for f in inside for up in (f, *f.parents) if up.is_relative_to(own.root)}
    found = [Location(root / FOLDER, root) for root in sorted(below)]
    found += filter(None, map(nearest, [own.root, *sorted(real - inside)]))
    return [each for each in dict.fromkeys(found) if each.folder != own.folder and each.exists()]


def _home(asked: Whereabouts, folders: Collection[str]) -> Path | None:
    """The folder that was named, if it has the pictures, or else the one that has them all."""
    paths = [Path(os.path.abspath(s)) for s in asked.sources if not is_named_set(s)]  # noqa: PTH100
    if asked.images and paths:
        return Path(asked.images).resolve()
    if not paths:
        return None
    named = paths[0].parent if paths[0].is_file() else paths[0]
    within = [folder for folder in folders if Path(folder).is_relative_to(named)]
    if not folders or (within and named == paths[0]):
        return named.resolve()
    common = Path(os.path.commonpath(within or list(folders)))
    return (named if common in Path.home().parents or _is_public(common) else common).resolve()


def _apart(root: Path) -> Location:
    """For pictures in a folder that cannot be written."""
    name = f"{root.name}-{hashlib.sha256(os.fsencode(root)).hexdigest()[:12]}"
    return Location(platformdirs.user_data_path("lyn_tf") / "collections" / name, root)


def _is_public(folder: Path) -> bool:
    return folder.is_dir() and bool(folder.stat().st_mode & stat.S_ISVTX)
