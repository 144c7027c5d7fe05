"""FiftyOne's `labels.json`, of classifications or detections, beside its folder `data`."""

from pathlib import Path
from typing import Any

from lyn_tf.core.errors import LynError
from lyn_tf.data.images import pictures_below, slashed, stem_of
from lyn_tf.data.listing import Listing
from lyn_tf.data.readers.values import text_of
from lyn_tf.data.reading import Reading
from lyn_tf.data.verdicts import Label, judged, number_in, verdict_of


def read(document: Any, path: Path, reading: Reading) -> Listing | None:
    if not isinstance(document, dict) or not isinstance(document.get("labels"), dict):
        return None
    classes = document.get("classes")
    if document.keys() - {"classes", "labels", "info"} or not isinstance(classes, list | None):
        return None

    def labels_of(target: Any, place: str) -> list[Label]:
        """A target is a class's name or number, an object with one, or a list of those."""
        if isinstance(target, list):
            return [label for each in target for label in labels_of(each, place)]
        if isinstance(target, dict):
            verdict = verdict_of({"confidence": target.get("confidence")})
            return judged(labels_of(target.get("label"), place), verdict)
        is_a_name = isinstance(target, str) and target in (classes or ())
        if classes and not is_a_name and (number := number_in(str(target) or "-")) is not None:
            if not (number.is_integer() and 0 <= number < len(classes)):
                raise LynError(
                    f'{place}: the class {target} is not among the {len(classes):,} of "classes"; '
                    "export the set again"
                )
            target = classes[int(number)]
        return [] if target is None else [text_of(target, place)]

    home = slashed(Path(reading.images or path.parent / "data"))
    files = {file[len(home) + 1 :]: Path(file) for file in pictures_below(home)}
    names = {stem_of(name): name for name in files}  # Its keys lack the suffix.
    listing = Listing("FiftyOne labels")
    for key, target in document["labels"].items():
        name, place = names.get(key.replace("\\", "/"), key), f"{path}, {key!r}"
        listing.add(name, labels_of(target, place), place, image=files.get(name))
    return listing
