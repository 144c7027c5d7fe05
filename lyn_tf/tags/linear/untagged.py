"""The untagged pictures that serve the linear tagger as neighbors."""

from lyn_tf.data import Dataset, Example
from lyn_tf.data.selection import draw
from lyn_tf.runs.config import Config

MOST_UNTAGGED = 5000


def untagged_sample(dataset: Dataset, config: Config) -> list[Example]:
    """The untagged pictures that join training: all that have answers, and some of the others."""
    usable = [e for e in dataset.unlabelled if e.split in ("", "train") and (e.image or e.features)]
    others = [e for e in usable if not (e.absent or e.complete)]
    others.sort(key=lambda example: draw("untagged", config.data_seed, example.name))
    most = min(MOST_UNTAGGED, config.max_images or MOST_UNTAGGED)
    return [e for e in usable if e.absent or e.complete] + others[:most]
