"""COCO's files: a list of images, and a list of captions or objects that name them by id."""

import re
from collections import defaultdict
from itertools import chain
from pathlib import Path
from typing import Any

from lyn_tf.core.errors import LynError
from lyn_tf.data.listing import Listing, Unrecognised
from lyn_tf.data.readers.columns import listed, text_columns
from lyn_tf.data.readers.values import labels_of, objects_of, text_of
from lyn_tf.data.reading import Reading
from lyn_tf.data.records import Skipped
from lyn_tf.data.tasks import TAGS
from lyn_tf.data.verdicts import Label, is_verdict_key, judged, verdict_of


def read(document: Any, path: Path, reading: Reading) -> Listing | None:
    if not isinstance(document, dict) or not {"images", "annotations"} <= document.keys():
        return None
    annotations = objects_of(document["annotations"], f"{path}, annotations")
    keys = list(dict.fromkeys(chain.from_iterable(annotations)))
    classes = _classes(document, path) if "category_id" in keys else {}
    firsts = {key: next(a[key] for a in annotations if key in a) for key in keys}
    offered = [key for key in keys if key != "image_id" and not isinstance(firsts[key], dict)]
    offered = [key for key in offered if key not in ("id", "bbox", "segmentation", "keypoints")]
    columns = text_columns(offered, reading, str(path))
    if classes and reading.task_entry.is_tagging and not reading.text_column:
        columns = [offered.index("category_id")]
    if "image_id" not in keys or not (columns or classes):
        texts_in = [key for key in offered if isinstance(firsts[key], str) and "image_id" in keys]
        raise Unrecognised(
            f"{path}: no annotation has an image_id and a caption; give COCO's captions_*.json"
            + (f", or --text-column with one of {listed(texts_in)}" if texts_in else "")
        )
    key = offered[columns[0]] if columns else "category_id"
    classes = classes if key == "category_id" else {}
    judging = list(filter(is_verdict_key, keys))
    texts: dict[str, list[Label]] = defaultdict(list)
    for index, annotation in enumerate(annotations):
        owner, text = annotation.get("image_id"), annotation.get(key)
        if classes:
            text = classes.get(str(text), text)
        if type(owner) is int and type(text) is str and not judging:  # usual, and much quicker
            texts[str(owner)].append(text)
        else:
            place = f"{path}, annotations[{index}]"
            verdict = verdict_of({name: annotation.get(name) for name in judging})
            texts[text_of(owner, place)] += judged(labels_of(text, place), verdict)

    listing = Listing("COCO JSON", task=TAGS.name) if classes else Listing("COCO caption JSON")
    folder = re.search(r"(train|val|test)\d{4}", path.stem)
    names: dict[str, str] = {}
    for index, image in enumerate(objects_of(document["images"], f"{path}, images")):
        place = f"{path}, images[{index}]"
        number = text_of(image.get("id"), place)
        name = text_of(image.get("file_name") or image.get("filename") or number, place)
        if names.setdefault(number, name) != name:
            raise LynError(
                f"{place}: {names[number]!r} and {name!r} both have the id {number!r}; "
                "give each image its own"
            )
        listing.add(
            name,
            texts.pop(number, ()),
            place,
            folder=folder[0] if folder else "",
            split=text_of(image.get(reading.split_column or "split"), place),
            group=text_of(image.get(reading.group_column or ""), place),
            alias=number,
        )
    listing.skipped += [
        Skipped(f"{path}, image_id {number}", "no image has this id") for number in texts
    ]
    return listing


def _classes(document: dict[str, Any], path: Path) -> dict[str, str]:
    place = f"{path}, categories"
    categories = objects_of(document.get("categories") or [], place)
    return {text_of(c.get("id"), place): text_of(c.get("name"), place) for c in categories}
