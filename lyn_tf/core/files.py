"""Writing files so that a crash leaves the old one or the new one, never a part."""

import csv
import io
import json
import os
import platform
import shutil
import time
import uuid
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import platformdirs

from lyn_tf.core.errors import LynError

_DRAFT = f".draft-{zlib.crc32(os.fsencode(platform.node())):08x}-"


def cache_folder(given: str | None) -> Path:
    return Path(given or os.environ.get("LYN_CACHE_DIR") or platformdirs.user_cache_path("lyn_tf"))


def state_of(path: str | bytes) -> str:
    """Changes whenever the file does, without its being read.

    It is empty for a file so new that it could change again within one tick of its system's clock.
    """
    status = os.stat(path)  # noqa: PTH116 (a Path takes longer to make than this call)
    tick = 0.05 if status.st_ctime_ns % 10**9 else 3
    if abs(time.time() - status.st_ctime) < tick:
        return ""
    return f"{status.st_size} {status.st_ino} {status.st_mtime_ns} {status.st_ctime_ns}"


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Gives a hidden path at which to make a file or a folder, then renames it to `path`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f"{_DRAFT}{os.getpid()}-{uuid.uuid4().hex}")
    try:
        yield draft
        for file in draft.rglob("*") if draft.is_dir() else [draft]:
            if file.is_file():
                with file.open("rb+") as handle:
                    os.fsync(handle.fileno())
        draft.replace(path)
    except OSError as error:
        raise cannot_write(path, error.strerror or error) from error
    finally:
        _remove(draft)


def cannot_write(path: Path, cause: object) -> LynError:
    return LynError(
        f"cannot write {path}: {cause}; "
        "free some space or choose another folder, then run the command again"
    )


def sweep(folder: Path) -> None:
    """Removes from `folder` the drafts of this machine's processes that have died."""
    for draft in folder.glob(f"{_DRAFT}*") if os.name == "posix" else ():
        with suppress(PermissionError, ValueError):
            try:
                os.kill(int(draft.name.split("-")[2]), 0)
            except ProcessLookupError:
                _remove(draft)


def _remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path, ignore_errors=True)
    elif path.exists():
        path.unlink(missing_ok=True)


def check_replaceable(path: Path, openings: Iterable[str], kind: str) -> None:
    """A slip of the hand must not replace someone's annotations, or their paper."""
    if path.is_dir():
        raise LynError(f"{path} is a folder: name a file in it")
    if path.is_file() and path.stat().st_size:
        with path.open("rb") as file:
            if not file.read(4096).startswith(tuple(map(str.encode, openings))):
                raise LynError(f"{path} exists and is not an earlier {kind}: give a new name")


def write_text(path: Path, text: str) -> None:
    with atomic(path) as draft:
        # A file name that is not UTF-8 becomes an escape, which JSON reads back as it was.
        draft.write_bytes(text.encode("utf-8", errors="backslashreplace"))


def write_json(path: Path, value: Any) -> None:
    write_text(path, json.dumps(value, ensure_ascii=False, indent=1, allow_nan=False) + "\n")


def write_json_lines(path: Path, values: Iterable[Any]) -> None:
    write_text(path, "".join(json.dumps(value, ensure_ascii=False) + "\n" for value in values))


def csv_text(rows: Iterable[Iterable[Any]]) -> str:
    """A spreadsheet would run text that begins like a formula, so that gets a `'` before it."""

    def safe(cell: Any) -> Any:
        runs = isinstance(cell, str) and cell.lstrip().startswith(tuple("=+-@"))
        return f"'{cell}" if runs else cell

    table = io.StringIO()
    csv.writer(table).writerows(map(safe, row) for row in rows)
    return table.getvalue()


def check_version(found: Any, supported: int, place: Path) -> None:
    if not isinstance(found, int) or found > supported:
        raise LynError(
            f"{place} has format version {found}, and this lyn_tf reads up to {supported}: "
            "upgrade lyn_tf"
        )
