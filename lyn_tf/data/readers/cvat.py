"""CVAT's XML for images. Its tags and shapes give tags, and its text attributes captions."""

from pathlib import Path
from typing import Any

from lyn_tf.data.listing import Listing, Unrecognised, split_in
from lyn_tf.data.readers.columns import listed, named_column, text_columns
from lyn_tf.data.reading import Reading
from lyn_tf.data.tasks import TAGS
from lyn_tf.data.verdicts import Label, Verdict, judged, verdict_of


def read(root: Any, path: Path, reading: Reading) -> Listing | None:
    if root.tag != "annotations":
        return None
    if root.find("track") is not None:
        raise Unrecognised(f"{path} holds a film's tracks; export it as 'CVAT for images'")
    names = list(dict.fromkeys(root.xpath("image/*/attribute/@name")))
    columns = named_column(names, reading, "text_column", str(path))
    listing = Listing("CVAT XML")
    if columns is None and not reading.task_entry.is_tagging:
        columns = text_columns(names, reading, str(path))
        if names and not columns:
            raise Unrecognised(
                f"{path}: no attribute is named like a caption; give --task tags, or "
                f"--text-column with one of {listed(names)}"
            )
        listing.task = None if columns else TAGS.name
    wanted = [names[at] for at in columns or ()]

    for image in root.iterfind("image"):
        labels: list[Label] = []
        for mark in image.iterfind("*[@label]"):
            values = {item.get("name", ""): item.text or "" for item in mark.iterfind("attribute")}
            is_auto = mark.get("source") == "auto" and not reading.keep_auto
            verdict = Verdict.AUTO if is_auto else verdict_of(values)
            texts = [values[name] for name in wanted if values.get(name)]
            labels += judged(texts if wanted else [mark.get("label")], verdict)
        subset, place = image.get("subset", ""), f"{path}, line {image.sourceline}"
        split = split_in(subset) or ""
        listing.add(image.get("name", ""), labels, place, folder=subset, split=split)
    return listing
