"""The user's own vectors in place of images. Only names and shapes are read in advance."""

import base64
import math
import os
import struct
import zipfile
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from lyn_tf.core.errors import LynError
from lyn_tf.core.textfiles import read_text
from lyn_tf.data.images import stem_of
from lyn_tf.data.listing import Listing, lines_of

MAX_TSV_LINE_BYTES = 100_000_000

Loader = Callable[[], np.ndarray]


class _Vectors(NamedTuple):
    """One image's features. They have no name in a file that has only rows."""

    name: str | None
    shape: tuple[int, ...]
    dtype: np.dtype
    load: Loader


def read_features(path: str | os.PathLike[str]) -> dict[str, Loader]:
    """Name to a loader of float32 [width] or [regions, width]. Unnamed rows go by number."""
    return _read(Path(path), None)[0]


def match_features(listing: Listing, path: Path, encoding: str | None) -> dict[str, Loader]:
    """Each listed image's loader: by name, by id, or by the file name without its suffix."""
    loaders, named = _read(path, encoding)
    entries = listing.entries
    if not named:
        _check_order(listing, path, list(loaders))
        listing.notes.append(
            f"{path.name} has no names: its rows are the images in the order they are first listed."
        )
        return {entry.name: load for entry, load in zip(entries, loaders.values(), strict=True)}

    short = {_short(name): name for name in loaders}
    theirs = Counter(map(_short, loaders))
    ours = Counter(_short(entry.name) for entry in entries)
    matched = {}
    for entry in entries:
        keys = [entry.name, stem_of(entry.name), *entry.aliases]
        if theirs[key := _short(entry.name)] == 1 == ours[key]:
            longer, shorter = sorted((stem_of(entry.name), stem_of(short[key])), key=len)[::-1]
            if f"/{longer}".endswith(f"/{shorter}"):
                keys.append(short[key])
        if found := next((key for key in keys if key in loaders), None):
            matched[entry.name] = loaders[found]
    return matched


def _short(name: str) -> str:
    return stem_of(name.rpartition("/")[2])


def _check_order(listing: Listing, path: Path, rows: list[str]) -> None:
    names = [entry.name for entry in listing.entries]
    if len(rows) != len(names):
        doubt = f"it has {len(rows):,} rows for {len(names):,} images"
    elif not listing.ordered:
        doubt = "the annotations are in several files, which have no one order"
    elif names != rows and set(names) == set(rows):
        doubt = "the images' names could be row numbers, but are in another order"
    else:
        return
    raise LynError(
        f"{path}: cannot tell which row is which image, as {doubt}; "
        f"list the rows' names, one a line, in {_names_file(path).name}"
    )


def _names_file(path: Path) -> Path:
    return path.with_suffix(".names.txt")


def _read(path: Path, encoding: str | None) -> tuple[dict[str, Loader], bool]:
    """The loaders, and whether they have names of their own."""
    if not path.is_file():
        raise LynError(f"{path}: no such file of features; give a .npy, .npz or .tsv file")
    with _reading(path):
        with path.open("rb") as file:
            start = file.read(6)
        if start == np.lib.format.MAGIC_PREFIX:
            array = np.load(path, mmap_mode="r", allow_pickle=False)
            items = _rows(path, array.shape, array.dtype, lambda: array, None, encoding)
        else:
            items = _npz(path, encoding) if start.startswith(b"PK") else list(_bottom_up(path))
    if not items:
        raise LynError(f"{path} holds no features; check the path")

    loaders: dict[str, Loader] = {}
    first = items[0].shape
    for row, item in enumerate(items):
        name = str(row) if item.name is None else item.name.replace("\\", "/").removeprefix("./")
        place = f"{path}, {name!r}"
        if name in loaders:
            raise LynError(f"{place}: this name comes twice; keep one")
        if item.dtype.kind not in "fiu" or len(item.shape) not in (1, 2) or 0 in item.shape:
            raise LynError(
                f"{place}: the features are {item.dtype} {list(item.shape)}; "
                "give each image numbers of shape [width] or [regions, width]"
            )
        if (len(item.shape), item.shape[-1]) != (len(first), first[-1]):
            raise LynError(
                f"{place}: the shape is {list(item.shape)}, but the first image's is "
                f"{list(first)}; only the number of regions may vary"
            )
        loaders[name] = partial(_checked, item.load, place)
    return loaders, items[0].name is not None


@contextmanager
def _reading(place: object) -> Iterator[None]:
    try:
        yield
    except LynError:
        raise
    except Exception as error:  # NumPy and zipfile raise many kinds for a damaged file
        raise LynError(
            f"{place}: cannot read the features ({str(error)[:200]}); "
            "save plain arrays of numbers with numpy.save or numpy.savez"
        ) from None


def _checked(load: Loader, place: str) -> np.ndarray:
    with _reading(place), np.errstate(over="ignore"):
        array = np.array(load(), dtype=np.float32)
    if not np.isfinite(array).all():
        raise LynError(f"{place}: the features hold NaN or infinity; compute them again")
    return array


def _rows(
    path: Path,
    shape: tuple[int, ...],
    dtype: np.dtype,
    whole: Loader,
    names: Sequence[str] | None,
    encoding: str | None,
) -> list[_Vectors]:
    """One array with a row for each image."""
    if len(shape) < 2 or 0 in shape:
        raise LynError(
            f"{path}: the shape is {list(shape)}; give [images, width] or [images, regions, width]"
        )
    if names is None and (beside := _names_file(path)).is_file():
        names = list(filter(None, map(str.strip, lines_of(read_text(beside, encoding), beside))))
    if names is not None and len(names) != shape[0]:
        raise LynError(f"{path}: {shape[0]:,} rows have {len(names):,} names; give each row one")

    def load(row: int) -> np.ndarray:
        return whole()[row]

    return [
        _Vectors(names[row] if names else None, shape[1:], dtype, partial(load, row))
        for row in range(shape[0])
    ]


def _npz(path: Path, encoding: str | None) -> list[_Vectors]:
    """An array for each image, or one array of rows with or without an array of their names."""
    archive = zipfile.ZipFile(path)  # stays open for the loaders

    def load(member: zipfile.ZipInfo) -> np.ndarray:
        with archive.open(member) as file:
            return np.lib.format.read_array(file, allow_pickle=False)

    arrays = []
    for member in archive.infolist():
        with archive.open(member) as file:
            if np.lib.format.read_magic(file) == (1, 0):
                shape, fortran, dtype = np.lib.format.read_array_header_1_0(file)
            else:
                shape, fortran, dtype = np.lib.format.read_array_header_2_0(file)
            start = file.tell()
        if dtype.hasobject:
            raise ValueError(f"{member.filename!r} holds Python objects, which are unsafe to load")
        if start + math.prod(shape) * dtype.itemsize > member.file_size:
            raise ValueError(f"{member.filename!r} is cut short")
        loader: Loader = partial(load, member)
        if len(archive.filelist) <= 2 and member.compress_type == zipfile.ZIP_STORED and shape:
            offset = _data_offset(path, member) + start
            loader = partial(np.memmap, path, dtype, "r", offset, shape, "F" if fortran else "C")
        arrays.append(_Vectors(member.filename.removesuffix(".npy"), shape, dtype, loader))

    labels = [a for a in arrays if len(a.shape) == 1 and _holds_names(a)]
    tables = [a for a in arrays if len(a.shape) > 1 and _short(a.name or "") == a.name]
    if len(tables) == 1 and len(labels) <= 1 and len(arrays) == 1 + len(labels):
        names = None
        if labels:
            names = [n.decode() if isinstance(n, bytes) else str(n) for n in labels[0].load()]
        return _rows(path, tables[0].shape, tables[0].dtype, cache(tables[0].load), names, encoding)
    return arrays


def _holds_names(array: _Vectors) -> bool:
    return array.dtype.kind in "US" or array.name in ("names", "ids", "image_ids")


def _data_offset(path: Path, member: zipfile.ZipInfo) -> int:
    """Where a member's bytes begin: after 30 of header, its name and its extra field."""
    with path.open("rb") as file:
        file.seek(member.header_offset + 26)
        return member.header_offset + 30 + sum(struct.unpack("<HH", file.read(4)))


def _bottom_up(path: Path) -> Iterator[_Vectors]:
    """Anderson et al.'s lines: image_id, image_w, image_h, num_boxes, boxes, base64 features."""

    def load(offset: int, size: int, regions: int) -> np.ndarray:
        with path.open("rb") as file:
            file.seek(offset)
            data = base64.b64decode(file.read(size), validate=True)
        return np.frombuffer(data, "<f4").reshape(regions, -1)

    with path.open("rb") as file:
        lines = iter(partial(file.readline, MAX_TSV_LINE_BYTES + 1), b"")
        for number, line in enumerate(lines, 1):
            if len(line) > MAX_TSV_LINE_BYTES:
                raise LynError(
                    f"{path}, line {number}: longer than the limit of {MAX_TSV_LINE_BYTES:,} "
                    "bytes; put one image on each line"
                )
            cells = line.rstrip().split(b"\t")
            if cells == [b""] or cells[-1] == b"features":
                continue
            text = cells[-1]
            if text.startswith(b"b'"):  # as Python 3 prints bytes
                text = text[2:-1]
            size = len(text) * 3 // 4 - text[-2:].count(b"=")
            regions = int(cells[-3]) if len(cells) >= 6 and cells[-3][:9].isdigit() else 0
            if not regions or len(text) % 4 or size % (4 * regions):
                raise LynError(
                    f"{path}, line {number}: not .npy, .npz or bottom-up TSV; give each line "
                    "image_id, image_w, image_h, num_boxes, boxes and base64 float32 features"
                )
            offset = file.tell() - len(line) + line.rindex(text)
            shape = (regions, size // (4 * regions))
            loader = partial(load, offset, len(text), regions)
            yield _Vectors(cells[0].decode("utf-8-sig").strip(), shape, np.dtype("f4"), loader)


def with_whole(array: np.ndarray) -> np.ndarray:
    """A user's [width] or [regions, width] as rows: the mean of the regions, then the regions."""
    regions = np.atleast_2d(np.asarray(array, np.float32))
    return np.concatenate([regions.mean(axis=0, keepdims=True), regions])
