"""The table of formats. Of the readers of one form of input, the first to give a `Listing` wins.

A reader is `read(content, path, reading) -> Listing | None`, where None passes the input on.
To add a format, write one in a module of this package, and give it a row in `READERS`,
above any reader that takes all of its form: `delimited.read` and `json_table.read` do.
"""

from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any, Literal, NamedTuple

from lyn_tf.data.listing import Listing
from lyn_tf.data.reading import Reading
from lyn_tf.data.tasks import TAGS

Form = Literal[
    "set", "folder", "text files", "bytes", "XML", "lines", "JSON", "table", "flat table"
]


class Reader(NamedTuple):
    form: Form
    function: str  # in this package, and imported when it is first tried
    task: str | None = None  # if the format holds the labels of only one
    labels_from: str | None = None  # the value of --labels-from that puts it first
    only_if_asked: bool = False

    @property
    def module(self) -> ModuleType:
        return import_module(f"{__name__}.{self.function.partition('.')[0]}")

    def read(self, content: Any, path: Path, reading: Reading) -> Listing | None:
        read = getattr(self.module, self.function.partition(".")[2])
        if listing := read(content, path, reading):
            listing.task = self.task or listing.task
            listing.labels_from = self.labels_from or listing.labels_from
        return listing


READERS = (
    # A `Folder` that the module's `matches` accepts, found from itself or from one of its `FILES`.
    Reader("set", "awa.read", TAGS.name),
    Reader("set", "corel.read", TAGS.name),
    Reader("set", "cub.read", TAGS.name),
    # Any other `Folder`.
    Reader("folder", "annotation_files.read_metadata", labels_from="tables"),
    Reader("folder", "sidecars.read_if_most_have_one", labels_from="text"),
    Reader("folder", "annotation_files.read_tables", labels_from="tables"),
    Reader("folder", "sidecars.read", labels_from="text"),
    Reader("folder", "annotation_files.read_one_a_picture", labels_from="annotations"),
    Reader("folder", "photo_library.read", labels_from="xmp", only_if_asked=True),
    Reader("folder", "tag_folders.read", labels_from="folders", only_if_asked=True),
    Reader("folder", "tag_folders.read_keywords_or_folders"),
    # The `Pairs` of pictures and text files, with each file's lines.
    Reader("text files", "yolo.read", TAGS.name),
    Reader("text files", "sidecars.read_texts"),
    # A file's first 16 bytes. If all pass, it is parsed as one of the next three forms.
    Reader("bytes", "pascal.read"),
    Reader("bytes", "workbook.read"),
    Reader("bytes", "parquet.read"),
    Reader("XML", "cvat.read"),
    Reader("XML", "picture_files.read_voc", TAGS.name),
    Reader("lines", "flickr.read"),
    Reader("lines", "delimited.read"),
    Reader("JSON", "karpathy.read"),
    Reader("JSON", "coco.read"),
    Reader("JSON", "label_studio.read_json"),
    Reader("JSON", "picture_files.read_labelme"),
    Reader("JSON", "fiftyone.read", TAGS.name),
    Reader("JSON", "json_table.read"),
    # A `Table` from any kind of file: as it is, and then with its chats and objects as columns.
    Reader("table", "vqg.read"),
    Reader("table", "label_studio.read"),
    Reader("flat table", "exiftool.read"),
)


def read_as(form: Form, content: Any, path: Path, reading: Reading) -> Listing | None:
    """What the first reader of this form makes of the content, or None if all pass."""
    asked = reading.labels_from or ""
    readers = [r for r in READERS if r.form == form]
    readers = [r for r in readers if r.labels_from == asked or not r.only_if_asked]
    readers.sort(key=lambda reader: reader.labels_from != asked)
    return next(filter(None, (reader.read(content, path, reading) for reader in readers)), None)
