"""Chooses the files that get a picture's labels. A new one is named as its folder's others are."""

from collections import Counter
from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path, PurePosixPath

from lyn_tf.collection.collection import MorePlaces, folders_of
from lyn_tf.collection.last_seen import LastSeen
from lyn_tf.collection.picture_file import PictureFile
from lyn_tf.collection.places import INSIDE, XMP, Finder, Unusable, content_of, form_of
from lyn_tf.data import Dataset
from lyn_tf.data.tasks import TASKS

EMBEDDED, TEXT_FILES = "embedded", "txt"


class Targets:
    """For the `kind` XMP, EMBEDDED or TEXT_FILES, beside the pictures or in the folder `out`."""

    def __init__(self, kind: str, task: str, out: Path | None) -> None:
        self.kind, self.out, self.form = kind, out, task if kind == TEXT_FILES else XMP
        self._task, self._folders = TASKS[task], set[str]()
        self._finder: Finder
        self._style = cache(self._style_of)
        self.follows_darktable = cache(self._follows_darktable)

    def finder_of_existing(self, dataset: Dataset) -> MorePlaces:
        """Takes note of the data's folders, whose files set the style, and gives `existing`."""
        self._folders = folders_of(dataset)
        return self.existing

    def existing(self, file: PictureFile, finder: Finder) -> dict[str, str]:
        """The places that must be watched for this writing, beyond a picture's XMP."""
        self._finder, found = finder, {}
        if self.kind == TEXT_FILES and file.location:
            roles = [f"{self.form} {base}{self._suffix}" for base in ("name", "stem")]
            found = finder.resolve(roles, file.location)
        if self.out and (path := self._under_out(file, found)[1]).exists():
            found[finder.role_elsewhere(self.form, "out", path)] = str(path)
        return found

    def of(self, file: PictureFile) -> dict[str, Path]:
        """By their roles, the main one first. It may be new."""
        if self.kind == EMBEDDED:
            return {INSIDE: Path(file.location)}
        if self.out:
            return dict([self._under_out(file, file.places)])
        return self.beside(file, file.places)

    def beside(self, file: PictureFile, places: dict[str, str]) -> dict[str, Path]:
        """A sidecar that two pictures share is never written. A raw file's is, with its twin's."""
        if not file.location:
            return {}
        finder, suffix = self._finder, self._suffix
        places = finder.of_xmp(file.location) if self.form == XMP else places
        found = {
            role: Path(path)
            for role, path in places.items()
            if form_of(role) == self.form and role.split()[1] not in ("inside", "out")
            if not finder.is_shared(role, file.location)
        }
        own = [f"{self.form} {base}{suffix}" for base in ("name", "stem")]
        own += [role for role in found if role.split()[1] == "at"]
        if main := next((role for role in own if role in found), None):
            return {main: found[main]} | found
        folder, name, stem = finder.beside(file.location)
        is_alone = len(folder.pictures.get(stem.lower(), ())) < 2
        is_alone &= self.form != XMP or stem not in folder.raw_files
        variant = self._style(folder.path) if is_alone else "name"
        path = Path(folder.path, (name if variant == "name" else stem) + suffix)
        return {f"{self.form} {variant}{suffix}": path} | found

    def shared(self, file: PictureFile) -> list[str]:
        """The roles of the picture's sidecars that are another picture's too."""
        roles = (role for role in file.places if form_of(role) == XMP)
        return [role for role in roles if self._finder.is_shared(role, file.location)]

    def read_only(self, file: PictureFile, role: str) -> list[LastSeen]:
        return self._finder.read_only(file.location, role)

    def twins(self, file: PictureFile) -> tuple[str, ...]:
        if not file.location or self.kind != XMP or self.out:
            return ()
        folder, name, stem = self._finder.beside(file.location)
        return (name, *raws) if (raws := folder.raw_files.get(stem)) else ()

    def _under_out(self, file: PictureFile, places: dict[str, str]) -> tuple[str, Path]:
        """Where the sidecar would lie if `out` were the collection. No name leads out of it."""
        assert self.out
        *folders, name = PurePosixPath(f"/{file.name}".replace("\\", "/")).parts
        inside = [part for part in folders if part.strip("/.") and not part.endswith(":")]
        if beside := self.beside(file, places):
            name = next(iter(beside.values())).name
        else:
            name = name.strip("/.") or "_"
            name = (name if self.form == XMP else name.rpartition(".")[0] or name) + self._suffix
        path = self.out.joinpath(*inside, name)
        return self._finder.role_elsewhere(self.form, "out", path), path

    @cached_property
    def _suffix(self) -> str:
        """Some collections keep their tags in `.tags` files, or their captions in `.caption`."""
        if self.form == XMP:
            return ".xmp"
        own = f".{self._task.kind if self._task.is_tagging else self._task.label}"
        is_used = any(self._finder.folder(each).styles(own).total() for each in self._folders)
        return own if is_used else ".txt"

    @cached_property
    def _usual_styles(self) -> Counter[str]:
        folders = map(self._finder.folder, self._folders)
        return sum((folder.styles(self._suffix) for folder in folders), Counter())

    def _style_of(self, folder: str) -> str:
        counts = +self._finder.folder(folder).styles(self._suffix) or self._usual_styles
        return max(
            ("name", "stem") if self.form == XMP else ("stem", "name"), key=counts.__getitem__
        )

    def _follows_darktable(self, folder: str) -> bool:
        """Whether most of a few of the folder's sidecars are darktable's."""
        listed, votes = self._finder.folder(folder), []
        for name in list(listed.sidecars[".xmp"].values())[:9]:
            with suppress(Unusable):
                votes.append(b"darktable:xmp_version" in (content_of(f"{folder}/{name}") or b""))
        return 2 * sum(votes) > len(votes)
