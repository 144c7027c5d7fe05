"""Finds image files, and matches the names in annotations to them. Names are never patterns."""

import os
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from functools import cached_property, lru_cache
from itertools import takewhile
from pathlib import Path
from urllib.parse import unquote

from lyn_tf.data.clutter import clutter_among, is_clutter
from lyn_tf.data.listing import Entry, is_absolute, split_in

_USUAL = ".jpg .jpeg .jfif .png .webp .gif .bmp .tif .tiff .jpe .heic .heif .hif .avif"
_RAW = ".3fr .arw .cr2 .cr3 .crw .dcr .dng .erf .iiq .kdc .mef .mos .mrw .nef .nrw .orf .pef .raf"
_RAW += " .raw .rw2 .rwl .sr2 .srf .srw .x3f"
RAW_SUFFIXES = tuple(_RAW.split())
IMAGE_SUFFIXES = (*_USUAL.split(), *RAW_SUFFIXES)
# Pictures that are not read, and so are reported.
_OTHERS = ".apng .dcm .dds .dicom .eps .exr .fits .hdr .ico .j2k .jp2 .jpf .jpx .jxl .jxr .kra .mpo"
_OTHERS += " .pbm .pcx .pgm .pnm .ppm .psb .psd .qoi .svg .svs .tga .xcf"
UNREAD_SUFFIXES = tuple(_OTHERS.split())

_IMAGE_FOLDER = re.compile(
    r"(.*[-_ ])?(images?|imgs?|photos?|pictures|pics)|jpegimages|flicke?r8k_dataset"
    r"|(train|val|test)\d+",
    re.IGNORECASE,
)
_TEXT_FOLDER = re.compile(
    r"(.*[-_ ])?(annotations?|captions?|texts?|labels|tags|jsons?|xmls?)", re.IGNORECASE
)
_UPLOADED = re.compile(r"^[0-9a-f]{8}-")  # Label Studio puts this before a file's name


def is_image_folder(name: str) -> bool:
    return _IMAGE_FOLDER.fullmatch(name) is not None


def is_text_folder(name: str) -> bool:
    return _TEXT_FOLDER.fullmatch(name) is not None


def is_visible(folder: str) -> bool:
    return folder[0] != "." and not is_clutter(folder)


def has_image_suffix(name: str) -> bool:
    return name.lower().endswith(IMAGE_SUFFIXES)


def names_a_picture(text: str) -> bool:
    """Whether a cell is the name or the address of a picture, in a format that is read or not."""
    name = re.split("[?#]", text)[0] if "://" in text else text
    return name.strip().lower().endswith(IMAGE_SUFFIXES + UNREAD_SUFFIXES)


def stem_of(name: str) -> str:
    """A name without its image suffix, if it has one."""
    return name.rpartition(".")[0] if has_image_suffix(name) else name


def is_raw_name(name: str) -> bool:
    return name.lower().endswith(RAW_SUFFIXES)


def slashed(path: str | os.PathLike[str]) -> str:
    """A path with `/` between its parts, as all paths and names are here, on every system."""
    return os.fspath(path).replace(os.sep, "/")


def find_images(folder: str | os.PathLike[str]) -> list[Path]:
    """Every picture below a folder, sorted, without hidden files."""
    return [Path(path) for path in sorted(pictures_below(folder))]


def pictures_below(folder: str | os.PathLike[str], depth: int | None = None) -> list[str]:
    """One file of each picture."""
    paths = list(walk(folder, IMAGE_SUFFIXES, depth))
    twins = raw_twins(paths)
    return [path for path in paths if path not in twins]


def raw_twins(paths: Collection[str]) -> dict[str, str]:
    """Each raw file that has the name of another picture, with the file that stands for both."""
    raws = set(filter(is_raw_name, paths))
    ranked = sorted(paths if raws else (), key=lambda path: (path in raws, _is_no_jpeg(path), path))
    first = {stem_of(path): path for path in reversed(ranked)}
    return {raw: twin for raw in sorted(raws) if (twin := first[stem_of(raw)]) != raw}


def _is_no_jpeg(path: str) -> bool:
    return not path.lower().endswith((".jpg", ".jpeg"))


def walk(
    folder: str | os.PathLike[str],
    suffixes: tuple[str, ...],
    depth: int | None = None,
    clutter: list[str] | None = None,
) -> Iterator[str]:
    """The visible files with these suffixes, at most `depth` folders down. Follows links once.

    The folders that are left out as no part of the library are added to `clutter`.
    """
    top = slashed(folder)
    seen: set[str] = set()
    for place, folders, files in os.walk(top, followlinks=True):
        parent, real = slashed(place), os.path.realpath(place)
        if real in seen:
            folders.clear()
            continue
        seen.add(real)
        if depth is not None and len(Path(parent).relative_to(top).parts) >= depth:
            folders.clear()
        left_out = clutter_among(Path(real).name, folders, files) if folders else []
        folders[:] = sorted(name for name in folders if name[0] != "." and name not in left_out)
        if clutter is not None:
            clutter += (f"{parent}/{name}" for name in sorted(left_out))
        for name in sorted(files):
            if name[0] != "." and name.lower().endswith(suffixes):
                yield f"{parent}/{name}"


def subfolders(folder: Path) -> list[Path]:
    with os.scandir(folder) as items:
        return sorted(Path(item.path) for item in items if is_visible(item.name) and item.is_dir())


def is_near(name: str, table: Path, given: str | None) -> bool:
    """Whether a picture near a table has this name, with or without its suffix."""
    home = table if table.is_dir() else table.parent
    return "".join(_parts(name.strip())[-1:]) in names_near(home, given)


@lru_cache(maxsize=8)
def names_near(folder: Path, given: str | None) -> frozenset[str]:
    """`read` empties this cache when it is done."""
    home = folder / ".." if is_text_folder(folder.resolve().name) else folder
    paths = walk(given, IMAGE_SUFFIXES) if given else walk(home, IMAGE_SUFFIXES, 2)
    names = [_parts(path.rpartition("/")[2])[-1] for path in paths]
    return frozenset((*names, *map(stem_of, names)))


def unread_note(paths: Sequence[str]) -> str:
    kinds = Counter(path.rpartition(".")[2].lower() for path in paths).most_common()
    return (
        f"Pictures in formats that are not read: {', '.join(f'{n:,} .{k}' for k, n in kinds)}, "
        f"such as {paths[0]}. To use them, save them as JPEG, PNG or TIFF."
    )


class ImageFinder:
    """Looks for images in the given folder, or else in the usual places near the annotations."""

    def __init__(self, source: Path, given: str | None) -> None:
        self.home = Path(given) if given else source if source.is_dir() else source.parent
        homes = [self.home]
        if not given and is_text_folder(self.home.resolve().name):
            homes.append(Path(os.path.normpath(self.home / "..")))
        subs = [sub for home in homes for sub in subfolders(home)]
        near = [sub for sub in subs if is_image_folder(sub.name)]
        split = split_in(source.stem) if source.is_file() else None
        own = [sub for sub in subs if split and split_in(sub.name) == split]
        usual = [sub for sub in near if sub.name.lower() == "images"]
        near = sorted({*near, *own})
        tiers = (homes[:1], own, usual, [sub for sub in near if sub not in own + usual], homes[1:])
        self._tiers = [list(map(slashed, tier)) for tier in tiers if tier]
        self._whole = [self.home] if given else near  # folders that are all pictures
        self._depth: int | None = None if given or source.is_dir() else 1
        self.clutter = list[str]()  # the folders that `unread` has passed over

    def find(self, entries: Sequence[Entry]) -> list[str | None]:
        """Each entry's file. A file is never given to a second name on a mere likeness."""
        exact = [self.exactly(entry) for entry in entries]
        if None not in exact:
            return exact
        if self._depth is not None:  # as far down as the names themselves go
            depths = (entry.name.count("/") for entry in entries if not is_absolute(entry.name))
            self._depth = max([self._depth, *depths])
        found = [path or self._loosely(entry) for path, entry in zip(exact, entries, strict=True)]
        claims = Counter(os.path.normpath(path) for path in found if path)
        return [
            path if path and (sure or claims[os.path.normpath(path)] == 1) else None
            for path, sure in zip(found, exact, strict=True)
        ]

    def is_ambiguous(self, entry: Entry) -> bool:
        return len(self._candidates(entry)) > 1

    def others(self, named: Collection[tuple[str, str]]) -> dict[str, str]:
        """Name to file, for the other images in the folders of the `named` (name, file)."""
        bases: dict[str, str] = {}  # for each folder in use, what its images' names start from
        for name, path in named:
            folder = path.rpartition("/")[0]
            if folder not in bases:
                bases[folder] = path[: -len(name) - 1] if path.endswith("/" + name) else folder
        bases = {_normal(folder): base for folder, base in bases.items()}
        places: list[tuple[str, str, int | None]] = [(*pair, 0) for pair in bases.items()]
        for whole in self._whole:
            inside = [base for folder, base in bases.items() if Path(folder).is_relative_to(whole)]
            if inside:
                places.append((slashed(whole), min([*inside, slashed(whole)], key=len), None))

        names = {name for name, _ in named}
        seen = {_normal(path) for _, path in named}
        found: dict[str, str] = {}
        for folder, base, depth in places:
            for path in map(_normal, pictures_below(folder, depth)):
                if path not in seen:
                    seen.add(path)
                    name = Path(os.path.relpath(path, base or "/")).as_posix()
                    found[path if name in names or name in found else name] = path
        return found

    def unread(self, found: Collection[str]) -> list[str]:
        """The pictures in formats that are not read, in the folders where the `found` ones lie."""
        places: list[tuple[str | Path, int | None]] = [(self.home, None)]
        if self._depth is not None:
            folders = {path.rpartition("/")[0] or "." for path in found}
            places = [*((whole, None) for whole in self._whole), *((f, 0) for f in folders)]
        walks = (walk(place, UNREAD_SUFFIXES, depth, self.clutter) for place, depth in places)
        return sorted({_normal(path) for paths in walks for path in paths})

    def exactly(self, entry: Entry) -> str | None:
        """The file of just this name in the likeliest place, unless two places are as likely."""
        if entry.name.startswith("/"):
            return next(filter(os.path.isfile, [entry.name]), None)
        for tail in (f"{entry.folder}/{entry.name}", entry.name) if entry.folder else (entry.name,):
            for roots in self._tiers:
                if hits := list(filter(os.path.isfile, (f"{root}/{tail}" for root in roots))):
                    return hits[0] if len(hits) == 1 else None
        return None

    def _loosely(self, entry: Entry) -> str | None:
        candidates = self._candidates(entry)
        return candidates[0] if len(candidates) == 1 else None

    def _candidates(self, entry: Entry) -> list[str]:
        """Files whose path ends as the name does, in any letter case or with a suffix added."""
        name = entry.name
        if "://" in name:
            name = unquote(re.split("[?#]", name)[0])
        parts = _parts(name)
        file = parts[-1] if parts else ""
        scored = []
        for path, own in self._index.get(file) or self._index.get(_UPLOADED.sub("", file), []):
            same = map(str.__eq__, parts[-2::-1], own[-2::-1])
            shared = 1 + sum(takewhile(bool, same))
            if shared == min(len(parts), len(own)) or is_absolute(name):
                scored.append((shared, path))
        best = max(scored, default=(0, ""))[0]
        return [path for shared, path in scored if shared == best]

    @cached_property
    def _index(self) -> dict[str, list[tuple[str, list[str]]]]:
        index = defaultdict(list)
        seen = set()
        for folder, depth in (*((whole, None) for whole in self._whole), (self.home, self._depth)):
            twins = raw_twins(paths := list(walk(folder, IMAGE_SUFFIXES, depth)))
            for path in paths:
                if (key := os.path.normpath(path)) not in seen:
                    seen.add(key)
                    parts = _parts(path[len(str(folder)) :])
                    index[parts[-1]].append((path, parts))
                    if path not in twins:
                        index[stem_of(parts[-1])].append((path, parts))
        return index


def _normal(path: str) -> str:
    return slashed(os.path.normpath(path))


def _parts(name: str) -> list[str]:
    plain = unicodedata.normalize("NFC", name).casefold().replace("\\", "/")
    return [part for part in plain.split("/") if part not in ("", ".")]
