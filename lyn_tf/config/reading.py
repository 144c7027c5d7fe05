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
    task: Literal["caption", "question"] = setting(
        "caption", "What the annotations are.", group=DATA
    )
    allow_missing: bool = setting(
        False, "Go on although many listed images are missing.", group=DATA, identity=False
    )
