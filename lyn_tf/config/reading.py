"""The settings that say how to read a data set, shared by every command that reads one."""

from dataclasses import dataclass
from typing import Literal

from lyn_tf.config.fields import Settings, setting

DATA = "data"


@dataclass(frozen=True, kw_only=True)
class Reading(Settings):
    images: str | None = setting(
        None,
        "The folder of images, where it is not beside the annotations.",
        group=DATA,
        metavar="DIR",
        identity=False,
    )
    task: Literal["caption", "question", "tags"] = setting(
        "caption", "What the annotations are.", group=DATA
    )
    allow_missing: bool = setting(
        False, "Go on although many listed images are missing.", group=DATA, identity=False
    )
    strict: bool = setting(
        False,
        "Stop at an unreadable image or an empty annotation, instead of skipping it.",
        group=DATA,
        identity=False,
    )
    features: str | None = setting(
        None,
        "Your own vectors in place of images: .npy, .npz or bottom-up .tsv.",
        group=DATA,
        metavar="FILE",
        identity=False,
    )
    encoding: str | None = setting(
        None,
        "The encoding of text files that are not Unicode, such as cp1252.",
        group=DATA,
        identity=False,
    )
    image_column: str | None = setting(None, "A table's column of image names.", group=DATA)
    text_column: str | None = setting(None, "A table's column of annotations.", group=DATA)
    split_column: str | None = setting(
        None, "A table's column that says train, val or test.", group=DATA
    )
    group_column: str | None = setting(
        None, "A table's column whose equal values stay in one split.", group=DATA
    )
    list_separator: str | None = setting(
        None,
        "What stands between several annotations in one cell, or tags on one line.",
        group=DATA,
        metavar="TEXT",
    )
