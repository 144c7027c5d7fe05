"""One JSON or XML file a picture: labelme's, PASCAL VOC's, or a record of any other program's."""

from pathlib import Path
from typing import Any

from lyn_tf.core.textfiles import parse_json, read_text
from lyn_tf.data.listing import Listing
from lyn_tf.data.markup import read_xml
from lyn_tf.data.packed import Spool
from lyn_tf.data.pairing import Pairs
from lyn_tf.data.readers import json_table
from lyn_tf.data.readers.values import objects_of, text_of
from lyn_tf.data.reading import Reading
from lyn_tf.data.tasks import TAGS
from lyn_tf.data.verdicts import SCORE, Judged, Label, Verdict, judged, verdict_of

SUFFIXES = (".json", ".xml")
LABELME, VOC = "labelme files", "PASCAL VOC files"

_IGNORED, _BACKGROUND = "__ignore__", "_background_"


def read_pairs(pairs: Pairs, reading: Reading) -> Listing | None:
    if not pairs.files:
        return None
    listing, records, formats = pairs.listing(""), [], set()
    for entry in listing.entries:
        for file in pairs.files.get(entry.name, ()):
            if file.lower().endswith(".xml"):
                format, labels = VOC, _voc_labels(read_xml(Path(file)))
            else:
                document = parse_json(read_text(file, reading.encoding), file)
                format, labels = LABELME, _labelme_labels(document, file, reading)
                if labels is None:
                    record = document if isinstance(document, dict) else {"text": document}
                    records.append((file, record | {"file_name": entry.name}))
            if labels is not None:
                formats.add(format)
                listing.add(entry.name, labels, file, image=entry.image)
    if formats:
        listing.format = " and ".join(sorted(formats))
        listing.task = TAGS.name if VOC in formats else None
        return listing
    if not records:
        return None
    listing = json_table.read_records("a JSON file for each image", records, pairs.home, reading)
    listing.ordered = False
    return listing


def read_labelme(document: Any, path: Path, reading: Reading) -> Listing | None:
    """A file whose picture is not beside it, and may be inside it."""
    if (labels := _labelme_labels(document, str(path), reading)) is None:
        return None
    name = text_of(document.get("imagePath"), str(path)).replace("\\", "/").rpartition("/")[2]
    listing, name, data = Listing(LABELME), name or path.stem, document.get("imageData")
    is_inside = isinstance(data, str) and data and not (path.parent / name).is_file()
    image = Spool.shared().add_base64(data, name, str(path)) if is_inside else None
    listing.add(name, labels, str(path), image=image)
    return listing


def read_voc(root: Any, path: Path, reading: Reading) -> Listing | None:
    if (labels := _voc_labels(root)) is None:
        return None
    listing = Listing(VOC)
    listing.add(root.findtext("filename") or path.stem, labels, str(path))
    return listing


def _labelme_labels(document: Any, place: str, reading: Reading) -> list[Label] | None:
    if not isinstance(document, dict) or "imagePath" not in document:
        return None
    if document.keys().isdisjoint(("shapes", "flags")):
        return None
    (flags,) = objects_of([document.get("flags") or {}], f"{place}, flags")
    labels: list[Label] = []
    if not reading.task_entry.is_tagging:
        text = text_of(document.get(reading.text_column or "description"), place)
        labels += [text] if text.strip() else []
    else:
        if any(flags.values()):  # else nobody has looked at them
            labels += [
                tag if on else Judged(tag, Verdict.ABSENT) for tag, on in sorted(flags.items())
            ]
        for shape in objects_of(document.get("shapes") or [], f"{place}, shapes"):
            labels += judged(
                [text_of(shape.get("label"), place)], verdict_of({SCORE: shape.get(SCORE)})
            )
        labels = [
            x
            for x in labels
            if (x if isinstance(x, str) else x.text) not in (_IGNORED, _BACKGROUND)
        ]
    if flags.get(_IGNORED):
        return judged([label for label in labels if isinstance(label, str)], Verdict.REJECTED)
    return labels


def _voc_labels(root: Any) -> list[Label] | None:
    if root.tag != "annotation":
        return None
    return [name.text or "" for name in root.iterfind("object/name")]
