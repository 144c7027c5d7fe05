"""Flickr8k's and Flickr30k's token files: `name.jpg#0`, a tab and a caption on each line."""

import re
from pathlib import Path

from lyn_tf.core.errors import LynError
from lyn_tf.data.images import has_image_suffix
from lyn_tf.data.listing import Listing
from lyn_tf.data.readers.cells import rows_of
from lyn_tf.data.reading import Reading

FORMAT = "Flickr token file"

_MARK = r"#[a-z]{2,3}(?:[-_][A-Za-z]{2,4})?"  # of a language, in translations: `name.jpg#zhm#0`
_START = re.compile(r'("?)([^\t,;"]+?)#\d+\1(?: *([\t,;])|\s)')
_NAME = re.compile(rf"(.+?)(?:{_MARK})?#\d+\s*")
_TOKEN = re.compile(r"([^\t]+?#\d+)(?:\s(.*))?")
_QUOTED = re.compile(r'"(?:[^"]++|"")*+"\s*')
_TITLE_LINES = 10


def read(lines: list[str], path: Path, reading: Reading) -> Listing | None:
    rows = [(number, line) for number, line in enumerate(lines, 1) if line.strip()]
    starts = [_start(line) for _, line in rows[:_TITLE_LINES]]
    found = [start for start in starts if start]
    if 2 * len(found) < len(starts) or (found[0][3] != "\t" and not starts[0]):
        return None

    listing = Listing(FORMAT)
    if title := starts.index(found[0]):
        listing.notes.append(f"{path.name}: the lines above line {rows[title][0]} are ignored.")
        rows = rows[title:]
    delimiter = found[0][3] or "\t"
    if found[0][1] or delimiter != "\t" or _saved_by_spreadsheet([line for _, line in rows]):
        above = rows[0][0] - 1
        cut = list(rows_of("\n" * above + "\n".join(lines[above:]), delimiter, path))
    else:
        cut = [(number, _cells(line)) for number, line in rows]
    if delimiter == "\t" and len(cut) > 1 and all("".join(cells[2:]).strip() for _, cells in cut):
        raise LynError(f"{path}: a token file has two columns; remove the others")
    for number, (key, *text) in cut:
        name = _NAME.fullmatch(key)
        if name is None:
            raise LynError(
                f"{path}, line {number}: expected an image's name, a number and a caption, "
                f"as on the other lines, not {key[:60]!r}; mend or remove the line"
            )
        while len(text) > 1 and not text[-1]:
            text.pop()
        listing.add(name[1], [delimiter.join(text)], f"{path}, line {number}")
    return listing


def _start(line: str) -> re.Match[str] | None:
    match = _START.match(line)
    is_named = match and (has_image_suffix(match[2]) or re.search(rf"\S{_MARK}$", match[2]))
    return match if match and (match[3] == "\t" or is_named) else None


def _cells(line: str) -> list[str]:
    if "\t" in line:
        return line.split("\t")
    match = _TOKEN.fullmatch(line)  # an editor has made spaces of the tab
    return [match[1], match[2] or ""] if match else [line]


def _saved_by_spreadsheet(lines: list[str]) -> bool:
    """In the original, quotes are text. A spreadsheet wraps each cell that has one, or a comma."""
    quoted = [line.partition("\t")[2] for line in lines if '"' in line]
    return all(map(_QUOTED.fullmatch, quoted)) and any('""' in t or "," in t for t in quoted)


def mend_kaggle_table(lines: list[str]) -> list[str]:
    """Kaggle's Flickr30k table lacks a bar on one line, and some copies pad lines with commas."""
    if not re.fullmatch(r"image_name\| comment_number\| comment,*\s*", lines[0]):
        return lines
    if lines[0].endswith(","):
        lines = [line.rstrip(",") for line in lines]
    return [re.sub(r"^([^|]+\| \d+) {3}(?=[^|]+$)", r"\1|", line) for line in lines]
