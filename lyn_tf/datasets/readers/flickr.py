"""Flickr8k's and Flickr30k's token files, and the form of the latter with bars that Kaggle has."""

import re
from pathlib import Path

from lyn_tf.datasets.images import has_image_suffix
from lyn_tf.datasets.listing import Listing
from lyn_tf.errors import LynError

FORMAT = "Flickr token file"

_TOKEN = re.compile(r"([^\t]+?)#\d+ *(?:\t(.*))?")
_SPACED_TOKEN = re.compile(r"([^\t,;]+?)#\d+\s(.*)")  # an editor has made spaces of the tab
_BARS_HEADER = re.compile(r"image_name\| comment_number\| comment,*\s*")
_BARS = re.compile(r"([^|]+)\| *\d+\|?(.*?),*")  # one line of the original lacks the second bar
_TITLE_LINES = 10


def read(lines: list[str], path: Path) -> Listing | None:
    rows = [(number, line) for number, line in enumerate(lines, 1) if line.strip()]
    if rows and _BARS_HEADER.fullmatch(rows[0][1]):
        listing, rows, patterns = Listing("Flickr30k table"), rows[1:], [_BARS]
    else:
        listing, patterns = Listing(FORMAT), [_TOKEN, _SPACED_TOKEN]
        starts = [_begins(line) for _, line in rows[:_TITLE_LINES]]
        if 2 * sum(starts) < len(starts) or not starts:
            return None
        if first := starts.index(True):
            listing.notes.append(f"{path.name}: the lines above line {rows[first][0]} are ignored.")
        rows = rows[first:]

    for number, line in rows:
        match = patterns[0].fullmatch(line) or patterns[-1].fullmatch(line)
        if match is None:
            raise LynError(
                f"{path}, line {number}: expected an image's name, a number and a caption, "
                f"as on the other lines, not {line[:60]!r}; mend or remove the line"
            )
        listing.add(match[1], [match[2] or ""], f"{path}, line {number}")
    return listing


def _begins(line: str) -> bool:
    if _TOKEN.fullmatch(line):
        return "\t" in line
    match = _SPACED_TOKEN.fullmatch(line)
    return match is not None and has_image_suffix(match[1])
