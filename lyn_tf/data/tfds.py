"""`tfds:NAME`: any set in TensorFlow Datasets that has an image and text."""

import contextlib
import hashlib
import re
import struct
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import tensorflow_datasets as tfds

from lyn_tf.core.console import say
from lyn_tf.core.errors import LynError
from lyn_tf.core.runtime import import_tensorflow
from lyn_tf.core.settings import suggestion
from lyn_tf.data.listing import Listing, split_in
from lyn_tf.data.readers.columns import named_column, plain, text_columns
from lyn_tf.data.reading import Reading


@dataclass(frozen=True, slots=True)
class StoredImage:
    """Loads an encoded image from where it lies in a TFRecord file."""

    path: Path
    offset: int
    size: int

    def __call__(self) -> bytes:
        with self.path.open("rb") as file:
            file.seek(self.offset)
            return file.read(self.size)


def read(name: str, reading: Reading) -> Listing:
    tf = import_tensorflow()
    source = f"tfds:{name}"
    with _explained(source):
        builder = _builder(name)
    keys = _choose_features(builder, reading, source)  # before any download
    with _explained(source):
        _prepare(builder)
    if builder.info.file_format is not None and builder.info.file_format.value != "tfrecord":
        raise LynError(f"{source} is stored as {builder.info.file_format.value}; use tfrecord")

    classes = getattr(dict(_leaves(builder.info.features, ""))[str(keys["text"])], "names", None)
    listing = Listing("TensorFlow Datasets", ordered=False)
    for part, info in builder.info.splits.items():
        split = split_in(part) if len(builder.info.splits) > 1 else ""
        if split is None:
            listing.notes.append(f"The split {part!r} is not train, val or test, and is not read.")
            continue
        for path in (Path(builder.data_dir, file) for file in info.filenames):
            for number, (offset, data) in enumerate(_records(path), 1):
                place = f"{path}, record {number}"
                with _explained(place):
                    features = tf.train.Example.FromString(data).features.feature
                values = {role: _values(features, key) for role, key in keys.items()}
                image = b"".join(values.pop("image")[:1])
                text = {r: [v.decode("utf-8", "replace") for v in vs] for r, vs in values.items()}
                if classes:  # -1 stands for no class
                    text["text"] = [classes[int(n)] for n in text["text"] if int(n) >= 0]
                listing.add(
                    "".join(text["name"]) or hashlib.sha256(image).hexdigest()[:24],
                    text["text"],
                    place,
                    folder=split,
                    split=split,
                    group="".join(text["group"]),
                    alias="".join(text["alias"]),
                    image=StoredImage(path, offset + data.find(image), len(image)),
                )
    return listing


@contextlib.contextmanager
def _explained(place: str) -> Iterator[None]:
    """Builders are other people's code: they raise anything, and print on standard output."""
    try:
        with contextlib.redirect_stdout(sys.stderr):
            yield
    except LynError:
        raise
    except Exception as error:
        cause = " ".join(str(error).split())[:300] or type(error).__name__
        raise LynError(
            f"{place}: TensorFlow Datasets failed ({cause}); check the network and the folder "
            "TFDS_DATA_DIR, or download the files yourself and give their path"
        ) from None


def _builder(name: str) -> Any:
    """A known builder, or a prepared folder. An unknown name would be looked up on the network."""
    from lyn_tf.data.tfds_flickr8k import Flickr8k

    if name == "flickr8k":
        return Flickr8k()
    if Path(name, "dataset_info.json").is_file():
        return tfds.builder_from_directory(name)
    known = tfds.list_builders(with_community_datasets=False)
    base = name.partition("/")[0]
    if re.sub(r":[\d*.]+$", "", base) not in known:
        raise LynError(
            f"tfds:{name}: no such data set{suggestion(base, known)}; "
            "give a name from the catalog, or the folder that holds a dataset_info.json"
        )
    return tfds.builder(name, try_gcs=False)


def _prepare(builder: Any) -> None:
    if not Path(builder.data_dir, "dataset_info.json").is_file():
        size = sum(each.size for each in (builder.url_infos or {}).values()) / 2**30
        amount = f", which may take up to {size:,.1f} GiB" if size else ""
        say(f"Downloading {builder.name} once{amount}, and preparing it in {builder.data_dir}.")
        if not sys.stderr.isatty():
            tfds.disable_progress_bar()
        config = tfds.download.DownloadConfig(try_download_gcs=False)
        builder.download_and_prepare(download_config=config)


def _choose_features(builder: Any, reading: Reading, source: str) -> dict[str, str | None]:
    """The key in a stored record of the image, the text, and what else there is of use."""
    leaves = dict(_leaves(builder.info.features, ""))
    images = [key for key, leaf in leaves.items() if isinstance(leaf, tfds.features.Image)]
    strings = [key for key in leaves if key not in images and _is_text(leaves[key])]
    names = [key for key in strings if plain(key).endswith(("filename", "imagepath", "imageid"))]
    texts = [key for key in strings if key not in names]
    if not texts or reading.text_column:
        texts += [key for key in leaves if isinstance(leaves[key], tfds.features.ClassLabel)]
    if not images or not texts:
        raise LynError(f"{source} does not have both an image and text; choose another data set")
    found = text_columns(texts, reading, source)
    if not found and len(texts) > 1:
        raise LynError(f"{source}: choose among {', '.join(texts)} with --text-column")
    group = named_column(list(leaves), reading, "group_column", source)
    return {
        "image": images[(named_column(images, reading, "image_column", source) or [0])[0]],
        "text": texts[found[0] if found else 0],
        "name": next(iter(names), None),
        "alias": next((key for key in leaves if plain(key) == "imageid"), None),
        "group": list(leaves)[group[0]] if group else None,
    }


def _leaves(feature: Any, key: str) -> Iterator[tuple[str, Any]]:
    if isinstance(feature, tfds.features.FeaturesDict):
        for name, inner in feature.items():
            yield from _leaves(inner, f"{key}/{name}" if key else name)
    elif type(feature) is tfds.features.Sequence:
        yield from _leaves(feature.feature, key)
    else:
        yield key, feature


def _is_text(leaf: Any) -> bool:
    plain_kinds = (tfds.features.Text, tfds.features.Tensor, tfds.features.Scalar)
    return type(leaf) in plain_kinds and leaf.tf_dtype.name == "string"


def _values(features: Any, key: str | None) -> list[bytes]:
    if key is None:
        return []
    feature = features[key if key in features else f"{key}/ragged_flat_values"]
    return [*feature.bytes_list.value, *(b"%d" % number for number in feature.int64_list.value)]


def _records(path: Path) -> Iterator[tuple[int, bytes]]:
    """Each record with its offset. A record is its length, a checksum, the data, a checksum."""
    end = path.stat().st_size
    with path.open("rb") as file:
        while header := file.read(12):
            size = struct.unpack("<Q4x", header)[0] if len(header) == 12 else end
            if file.tell() + size + 4 > end:
                raise LynError(f"{path} is cut short; delete its folder and prepare the set again")
            yield file.tell(), file.read(size)
            file.read(4)
