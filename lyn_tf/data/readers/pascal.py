"""PASCAL-50S: a MATLAB array of images with their sentences. It is a test set."""

from pathlib import Path

import numpy as np

from lyn_tf.data.listing import Listing, Unrecognised
from lyn_tf.data.reading import Reading


def read(start: bytes, path: Path, reading: Reading) -> Listing | None:
    if not start.startswith(b"MATLAB "):
        return None
    from scipy.io import loadmat

    try:
        variables = loadmat(path, simplify_cells=True)
    except Exception as error:  # SciPy raises many kinds for a damaged file
        raise Unrecognised(
            f"{path}: cannot read this MATLAB file ({error}); get it again, or save it with -v7"
        ) from None
    listing = Listing("PASCAL-50S")
    for name, value in variables.items():
        for index, item in enumerate(value if isinstance(value, list) else [value], 1):
            if not isinstance(item, dict):
                continue
            image = item.get("image", item.get("impath"))
            sentences = item.get("sent", item.get("sentences"))
            if isinstance(image, str) and sentences is not None:
                texts = [text if isinstance(text, str) else "" for text in np.ravel(sentences)]
                place = f"{path}, {name}({index})"
                listing.add(image.rpartition("/")[2], map(str, texts), place, split="test")
    if not listing.entries:
        raise Unrecognised(f"{path} has no array of `image` and `sent`; give pascal50S.mat")
    return listing
