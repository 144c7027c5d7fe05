"""YOLO's label files, whose lines are a class's number and a box or an outline."""

import re
from pathlib import Path

from lyn_tf.core.errors import LynError
from lyn_tf.core.textfiles import read_text
from lyn_tf.data.images import is_image_folder, is_text_folder, subfolders, walk
from lyn_tf.data.listing import Listing, lines_of, split_in
from lyn_tf.data.pairing import Pairs
from lyn_tf.data.readers.sidecars import Texts
from lyn_tf.data.reading import Reading
from lyn_tf.data.verdicts import SCORE, judged, verdict_of

CLASS_FILES = re.compile(r"(classes|labels|names|obj)\.txt|.*\.(names|labels|ya?ml)", re.IGNORECASE)
_LINE = re.compile(r"\s*(\d{1,9})(?:\.0+)?((?:\s++[-+]?[\d.,]++(?:[eE][-+]?\d++)?){4,}+)\s*")
_BOX_AND_CONFIDENCE = 5


def read(files: tuple[Pairs, Texts], folder: Path, reading: Reading) -> Listing | None:
    """An empty file is a picture with nothing in it."""
    pairs, texts = files
    firsts = [lines[0] for lines in texts.values() if lines]
    if 2 * sum(bool(_LINE.fullmatch(line)) for line in firsts) <= len(firsts):
        return None
    source, names = _class_names(folder, reading)
    if not names and not reading.any_labels:
        raise LynError(
            f"{folder}: its text files hold YOLO's boxes, as numbers; put classes.txt or data.yaml "
            "with the classes' names there, or take the numbers as tags with --any-labels"
        )
    listing = pairs.listing("YOLO labels")
    for entry in listing.entries:
        for file in pairs.files.get(entry.name, ()):
            for line in texts[file]:
                if not (match := _LINE.fullmatch(line)):
                    raise LynError(
                        f"{file}: {line[:60]!r} is not a class's number and a box; mend the line"
                    )
                number, box = str(int(match[1])), match[2].split()
                if names and not names.get(number):
                    raise LynError(f"{file}: {source} names no class {number}; add it there")
                verdict = verdict_of({SCORE: box[-1]}) if len(box) == _BOX_AND_CONFIDENCE else None
                labels = judged([names.get(number, number)], verdict)
                listing.add(entry.name, labels, file, image=entry.image)
    listing.skipped += pairs.orphans()
    if names:
        listing.notes.append(f"Each box gives the tag of its class, as {source} names them.")
    return listing


def _class_names(folder: Path, reading: Reading) -> tuple[Path | None, dict[str, str]]:
    """From the nearest file that lists them: in the folder, below it, or above a split's folder."""
    subs = subfolders(folder)
    homes = [folder, *subs, *(deep for sub in subs for deep in subfolders(sub))]
    inner = folder.resolve()
    while split_in(inner.name) or is_image_folder(inner.name) or is_text_folder(inner.name):
        homes.append(inner := inner.parent)
    for home in homes:
        files = map(Path, walk(home, (".txt", ".names", ".labels", ".yaml", ".yml"), 0))
        for file in (file for file in files if CLASS_FILES.fullmatch(file.name)):
            text = read_text(file, reading.encoding)
            is_yaml = file.suffix.lower() in (".yaml", ".yml")
            if names := _in_yaml(text, file) if is_yaml else _in_lines(text, file):
                return file, names
    return None, {}


def _in_lines(text: str, path: Path) -> dict[str, str]:
    lines = [line.strip() for line in lines_of(text, path) if line.strip()]
    numbered = [re.fullmatch(rf"{n}[\s:,]+(.+)", line) for n, line in enumerate(lines)]
    names = [match[1] for match in numbered if match] if all(numbered) else lines
    return {str(number): name for number, name in enumerate(names)}


def _in_yaml(text: str, path: Path) -> dict[str, str]:
    import yaml

    if not re.search(r"""(?m)^\W*names["']?\s*:""", text):
        return {}
    try:
        document = yaml.load(text, yaml.BaseLoader)  # all is text, so that `no` stays a name
    except (yaml.YAMLError, RecursionError) as error:
        raise LynError(f"{path}: not valid YAML ({error}); mend it") from None
    names = document.get("names") if isinstance(document, dict) else None
    if isinstance(names, list):
        names = {str(number): name for number, name in enumerate(names)}
    if not isinstance(names, dict) or not all(isinstance(name, str) for name in names.values()):
        return {}
    return names
