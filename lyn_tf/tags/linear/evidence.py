"""What is known about some pictures' tags. A tag is present, absent or unknown."""

from collections.abc import Collection, Sequence
from dataclasses import astuple, dataclass
from typing import Self

import numpy as np

from lyn_tf.data import Example
from lyn_tf.data.text import Tags


@dataclass(frozen=True)
class Evidence:
    """All but `vectors` are boolean, [pictures, tags].

    `asked` marks the pairs that someone judged and could have answered either way, unlike a tag
    that someone thought of. Those of them that were not in a grid are `skippable`.
    """

    vectors: np.ndarray  # [pictures, width]
    present: np.ndarray
    absent: np.ndarray
    asked: np.ndarray
    skippable: np.ndarray

    @classmethod
    def of(cls, examples: Sequence[Example], vectors: np.ndarray, tags: Tags) -> Self:
        present, absent, asked, skippable = np.zeros((4, len(examples), len(tags)), bool)

        def ids(names: Collection[str]) -> list[int]:
            return [tags.ids[name] for name in names if name in tags.ids]

        for place, example in enumerate(examples):
            present[place, ids(example.annotations)] = True
            absent[place, slice(None) if example.complete else ids(example.absent)] = True
            if example.reviewed and not example.complete:
                asked[place, ids(example.reviewed)] = True
                skippable[place, ids({*example.reviewed} - {*example.in_a_grid})] = True
            elif example.complete or example.absent:
                asked[place] = present[place] | absent[place]
        return cls(np.asarray(vectors, np.float32), present, absent & ~present, asked, skippable)

    def __len__(self) -> int:
        return len(self.vectors)

    def __getitem__(self, pictures: np.ndarray | slice) -> "Evidence":
        return Evidence(*(part[pictures] for part in vars(self).values()))

    def __add__(self, other: "Evidence") -> "Evidence":
        return Evidence(*map(np.concatenate, zip(astuple(self), astuple(other), strict=True)))

    @property
    def is_tagged(self) -> np.ndarray:
        return self.present.sum(1) > 0

    def probabilities(self, confidences: np.ndarray) -> np.ndarray:
        """Of each tag being true, given a tagger's `confidences` and what is known here.

        That a tag was left out counts against it, the more so the fewer true tags are left out
        (Elkan and Noto 2008).
        """
        given = min(self.present.sum() / max(float(confidences.sum()), 1e-9), 1 - 1e-6)
        left_out = confidences * (1 - given) / (1 - confidences * given)
        return np.where(self.present | self.absent, self.present, left_out)
