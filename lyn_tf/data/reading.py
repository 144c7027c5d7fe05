"""The settings that say how to read a data set, shared by every command that reads one."""

from dataclasses import dataclass
from typing import Literal

from lyn_tf.core.settings import Section, Settings
from lyn_tf.data.tasks import CAPTIONS, TASKS, Task

DATA = Section("data")
SOURCE = Section("data", identity=False)


@dataclass(frozen=True, kw_only=True)
class Reading(Settings):
    images: str | None = SOURCE(
        None, "The folder of images, where it is not beside the annotations.", metavar="DIR"
    )
    task: str = DATA(CAPTIONS.name, "What the annotations are.", choices=TASKS)
    allow_missing: bool = SOURCE(False, "Go on although many listed images are missing.")
    strict: bool = SOURCE(
        False, "Stop at an unreadable image or an empty annotation, instead of skipping it."
    )
    features: str | None = SOURCE(
        None, "Your own vectors in place of images: .npy, .npz or bottom-up .tsv.", metavar="FILE"
    )
    encoding: str | None = SOURCE(
        None, "The encoding of text files that are not Unicode, such as cp1252."
    )
    image_column: str | None = DATA(None, "A table's column of image names.")
    text_column: str | None = DATA(None, "A table's column of annotations.")
    split_column: str | None = DATA(None, "A table's column that says train, val or test.")
    group_column: str | None = DATA(None, "A table's column whose equal values stay in one split.")
    list_separator: str | None = DATA(
        None, "What separates several annotations in a cell, or tags on a line.", metavar="TEXT"
    )
    labels_from: Literal["tables", "text", "annotations", "xmp", "folders"] | None = DATA(
        None, "Where a folder's labels are, if it has several kinds.", before=None
    )
    keep_case: bool = DATA(False, "Keep tags apart that differ only in letter case.", before=True)
    any_labels: bool = DATA(
        False, "Take numbers and whole sentences as tags, and lists as captions.", before=True
    )
    keep_auto: bool = DATA(
        False, "Keep the labels that CVAT marks as auto, if people have checked them.", before=False
    )

    @property
    def task_entry(self) -> Task:
        return TASKS[self.task]

    @property
    def needs_labels(self) -> bool:
        """Whether a folder of pictures in which none has a label is refused."""
        return True

    @property
    def ignores_case(self) -> bool:
        """Whether labels that differ only in letter case are one label."""
        return self.task_entry.is_tagging and not self.keep_case
