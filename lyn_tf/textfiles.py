"""Reads text and JSON however people saved them, and never by the machine's locale."""

import codecs
import json
import os
import re
import unicodedata
from pathlib import Path
from typing import Any

import numpy as np

from lyn_tf.errors import LynError

MAX_JSON_NESTING = 100

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),  # before UTF-16's, which it begins with
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF8, "utf-8"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
# The letters beyond ASCII of each language that a Latin code page serves.
_WESTERN = ("àâæçéèêëîïôœùûüÿ", "äöüßé", "áéíñóúü", "áàâãçéêíóôõú", "àèéìíòóùúçïü", "åäöæøé")
_ALPHABETS = {
    "cp1250": ("ąćęłńóśźż", "áäčďéěíĺľňóôŕřšťúůýž", "áéíóöőúüű", "čćđšž", "ăâîşţ"),
    "cp1254": ("âçğıîöşûü",),
    "cp1257": ("ąčęėįšųūž", "āčēģīķļņšūž", "äõöüšž"),
    "mac_roman": _WESTERN,  # Excel's CSV on a Mac
}
_OTHER_SCRIPTS = [
    "cp1251",
    "koi8_r",
    "cp1253",
    "cp1255",
    "cp1256",
    "cp874",
    "cp932",
    "gbk",
    "cp949",
    "cp950",
]
_SAMPLE_BYTES = 100_000


def read_text(path: str | os.PathLike[str], encoding: str | None = None) -> str:
    """A file's text, with every line ending as `\\n`.

    `encoding` is for a file that has no byte-order mark and is not UTF-8. Without it the code page
    is worked out, and a file that leaves it in doubt is refused.
    """
    try:
        data = Path(path).read_bytes()
    except OSError as error:
        raise LynError(f"{path}: {error.strerror or error}; check the path") from None
    text = _decode(data, os.fspath(path), encoding).lstrip("\ufeff").rstrip("\x1a")
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise LynError(
            f"{path}, line {line}: a zero byte, which text does not have; "
            "remove it, or name the file's encoding with --encoding"
        )
    return re.sub(r"\r\r\n|\r\n?", "\n", text) if "\r" in text else text


def parse_json(text: str, place: str) -> Any:
    """Parses JSON. `place` names the text in an error: a file, or `FILE, line N`."""
    if text.count("[") + text.count("{") > MAX_JSON_NESTING and _nesting(text) > MAX_JSON_NESTING:
        raise LynError(
            f"{place}: JSON is nested more than {MAX_JSON_NESTING} levels deep; flatten it"
        )
    try:
        return json.loads(text, strict=False)
    except json.JSONDecodeError as error:
        where = "" if re.search(r", line \d+$", place) else f"line {error.lineno}, "
        raise LynError(
            f"{place}, {where}column {error.colno}: not valid JSON "
            f"({error.msg.removesuffix(' at')}); mend it there"
        ) from None
    except ValueError:
        raise LynError(f"{place}: a number has thousands of digits; put it in quotes") from None


def _nesting(text: str) -> int:
    """How deep the brackets outside strings go."""
    data = text.encode("utf-8", "surrogatepass").replace(b"\\\\", b"").replace(b'\\"', b"")
    others = bytes(set(range(256)) - set(b'[]{}"'))
    signs = np.frombuffer(data.translate(bytes.maketrans(b"{}", b"[]"), others), np.uint8)
    quotes = signs == ord('"')
    brackets = signs[~(quotes | np.logical_xor.accumulate(quotes))]
    steps = np.where(brackets == ord("["), np.int8(1), np.int8(-1))
    return int(np.cumsum(steps, dtype=np.int32).max(initial=0))


def _decode(data: bytes, place: str, given: str | None) -> str:
    if given is not None:
        try:
            "a".encode(given)
        except (LookupError, ValueError):
            raise LynError(
                f"unknown --encoding {given!r}: give a name such as cp1252, cp1251 or shift_jis"
            ) from None
    encoding = next((name for mark, name in _MARKS if data.startswith(mark)), None)
    if encoding is None and b"\0" in data:
        encoding = given or _wide_encoding(data)
    if encoding is None:
        try:
            return data.decode("utf-8")
        except UnicodeDecodeError:
            encoding = given or _code_page(data, place)
    try:
        return data.decode(encoding)
    except UnicodeDecodeError as error:
        line = data[: error.start].decode(encoding, "replace").count("\n") + 1
        raise LynError(
            f"{place}, line {line}: not valid {encoding} text; "
            "save the file as UTF-8, or name its encoding with --encoding"
        ) from None


def _wide_encoding(data: bytes) -> str:
    """UTF-16 or UTF-32 without a mark, known by where its zero bytes stand."""
    sample = data[:_SAMPLE_BYTES]
    zeros = [sample[start::4].count(0) for start in range(4)]
    if len(data) % 4 == 0 and len(sample) // 4 in (zeros[0], zeros[3]):
        name = "utf-32-le" if zeros[3] > zeros[0] else "utf-32-be"
        if "\ufffd" not in sample.decode(name, "replace"):
            return name
    even, odd = zeros[0] + zeros[2], zeros[1] + zeros[3]
    stray = sum(map(sample.count, range(9))) * 10 < len(sample) and _is_utf8(data)
    if len(data) % 2 == 0 and max(even, odd) > 2 * min(even, odd) and not stray:
        return "utf-16-le" if odd > even else "utf-16-be"
    return "latin-1"  # keeps the zeros, for which the file is refused


def _is_utf8(data: bytes) -> bool:
    return "\ufffd" not in data.decode("utf-8", "replace")


def _code_page(data: bytes, place: str) -> str:
    """The one code page in which the words beyond ASCII make sense."""
    lines = [line for line in data.splitlines() if not line.isascii()]
    words = re.findall(rb"[@-~\x80-\xff]+", b"\n".join(lines)[: 10 * _SAMPLE_BYTES])
    sample = b" ".join([word for word in words if not word.isascii()][: _SAMPLE_BYTES // 10])
    as_utf8 = sample.decode("utf-8", "replace")
    if 2 * as_utf8.count("\ufffd") <= len(re.findall(r"[^\x00-\x7f]", as_utf8)):
        return "utf-8"  # with damage, which decoding will locate

    if len(re.findall(rb"[\x80-\xff]{3}", sample)) * 20 > len(sample):
        found = _other_scripts(sample)
    elif _fits(sample, "cp1252", _WESTERN):
        found = ["cp1252"]
    else:
        found = [page for page, letters in _ALPHABETS.items() if _fits(sample, page, letters)]
        if _fits(sample, "cp1252", ("".join(_WESTERN),)):  # words borrowed from several languages
            found.append("cp1252")
    if len({data.decode(page, "replace") for page in found}) == 1:
        return found[0]
    line = data.splitlines().index(lines[0]) + 1
    raise LynError(
        f"{place}, line {line}: the text is not UTF-8 and its encoding is in doubt; save the file "
        f"as UTF-8, or give --encoding (such as {' or '.join(found[:3] or ['cp1252', 'cp1251'])})"
    )


def _fits(sample: bytes, page: str, alphabets: tuple[str, ...]) -> bool:
    """Whether the letters are all of one alphabet, and no symbol or capital is inside a word."""
    text = sample.decode(page, "replace").replace("İ", "I")
    if any(letter.isupper() for letter in re.findall(r"(?<=[a-z]{2})[^\x00-\x7f]", text)):
        return False
    text = text.lower()
    if page == "cp1252" and re.search("õ[^e]", text):  # Hungarian's ő
        return False
    if "\ufffd" in text or re.search(r"[a-z](?![’‘´–—…·“”\xa0\xad×°])[^\w -~][a-z]", text):
        return False
    if re.search(r"[a-z]{2}[¹³¼½¾]|[¹³¼½¾][a-z]{2}", text):
        return False
    letters = {c for c in set(text) if c > "\x7f" and unicodedata.category(c) in ("Ll", "Lm")}
    return any(letters - {"µ"} <= set(alphabet) for alphabet in alphabets)


def _other_scripts(sample: bytes) -> list[str]:
    from charset_normalizer import from_bytes

    matches = list(from_bytes(sample, cp_isolation=_OTHER_SCRIPTS))
    if not matches or len(sample) < 40:
        return []
    best = matches[0]
    return [
        match.encoding
        for match in matches
        if match.chaos < best.chaos + 0.02 and match.coherence > best.coherence - 0.1
    ]
