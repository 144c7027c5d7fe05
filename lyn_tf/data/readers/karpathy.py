"""The split files of Karpathy and Fei-Fei: `dataset_coco.json` and its like."""

from pathlib import Path
from typing import Any

from lyn_tf.data.listing import Listing
from lyn_tf.data.readers.values import objects_of, text_of, texts_of
from lyn_tf.data.reading import Reading


def read(document: Any, path: Path, reading: Reading) -> Listing | None:
    images = document.get("images") if isinstance(document, dict) else None
    if not isinstance(images, list) or not any(
        isinstance(image, dict) and "sentences" in image and "filename" in image for image in images
    ):
        return None
    listing = Listing("Karpathy split JSON")
    for index, image in enumerate(objects_of(images, f"{path}, images")):
        place = f"{path}, images[{index}]"
        listing.add(
            text_of(image.get("filename"), place),
            texts_of(image.get("sentences", []), place),
            place,
            folder=text_of(image.get("filepath"), place),
            split=text_of(image.get("split"), place),
            alias=text_of(image.get("cocoid", image.get("imgid")), place),
        )
    return listing
