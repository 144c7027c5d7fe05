"""Reads text and JSON however people saved them, and never by the machine's locale."""

import gzip
import json
import os
import re
import zlib
from pathlib import Path
from typing import Any

import chardet

from lyn_tf.core.console import say
from lyn_tf.core.errors import LynError

UNICODE = ["ascii", "utf-8", "utf-8-sig"]
UNICODE += ["utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be"]
# With rarer code pages among the candidates, chardet misreads more short captions.
_CODE_PAGES = [f"cp{number}" for number in (866, 874, 932, 949, *range(1250, 1258))]
_CODE_PAGES += ["big5", "euc-jp", "gb18030", "koi8-r", "mac-roman"]


def detect(data: bytes) -> str | None:
    options: Any = {"include_encodings": UNICODE + _CODE_PAGES, "compat_names": False}
    return chardet.detect(data, max_bytes=len(data) + 1, **options)["encoding"]


def encoding_of(data: bytes, place: object, given: str | None) -> str:
    """`given` is for text that is not Unicode. A guess may be wrong, so the user is told of it."""
    found = detect(data) or given or "utf-8"
    if found not in UNICODE and not given:
        say(f"{place} is not Unicode, and is read as {found}. If that is wrong, give --encoding.")
    return found if found in UNICODE else given or found


def read_text(path: str | os.PathLike[str], encoding: str | None = None) -> str:
    """Returns a file's text, with every line ending as `\\n`.

    `encoding` names the encoding of a file that is not Unicode. Without it, chardet guesses one.
    """
    try:
        "a".encode(encoding or "utf-8")
    except (LookupError, ValueError):
        raise LynError(
            f"unknown --encoding {encoding!r}: give a name such as cp1252, cp1251 or shift_jis"
        ) from None
    try:
        data = Path(path).read_bytes()
        encoding = encoding_of(data, path, encoding)
        text = data.decode(encoding).lstrip("\ufeff").rstrip("\x1a")
    except OSError as error:
        raise LynError(f"{path}: {error.strerror or error}; check the path") from None
    except UnicodeDecodeError as error:
        line = error.object[: error.start].decode(error.encoding, "replace").count("\n") + 1
        raise LynError(
            f"{path}, line {line}: not valid {encoding} text; "
            "save the file as UTF-8, or name its encoding with --encoding"
        ) from None
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise LynError(
            f"{path}, line {line}: a zero byte, which text does not have; "
            "remove it, or name the file's encoding with --encoding"
        )
    return re.sub(r"\r\r\n|\r\n?", "\n", text) if "\r" in text else text


def parse_json(text: str, place: str) -> Any:
    """Parses JSON. `place` names the text in an error: a file, or `FILE, line N`."""
    try:
        return _loads(text)
    except RecursionError:
        raise LynError(f"{place}: JSON is nested too deeply; flatten it") from None
    except json.JSONDecodeError as error:
        where = "" if re.search(r", line \d+$", place) else f"line {error.lineno}, "
        raise LynError(
            f"{place}, {where}column {error.colno}: not valid JSON "
            f"({error.msg.removesuffix(' at')}); mend it there"
        ) from None
    except ValueError:
        raise LynError(f"{place}: a number has thousands of digits; put it in quotes") from None


def _loads(text: str, spare: int = 30) -> Any:
    """Parses `spare` calls deeper, so that `repr` has stack enough for whatever is parsed."""
    return _loads(text, spare - 1) if spare else json.loads(text, strict=False)


def corpus_text(path: Path, encoding: str | None = None) -> str:
    """A file's text. A `.gz` file holds UTF-8."""
    if path.suffix.lower() != ".gz":
        return read_text(path, encoding)
    try:
        with gzip.open(path, "rt", encoding="utf-8-sig") as file:
            return file.read()
    except (gzip.BadGzipFile, EOFError, zlib.error, UnicodeDecodeError) as error:
        raise LynError(f"{path} is not gzipped UTF-8 text ({error}): unpack it first") from None
