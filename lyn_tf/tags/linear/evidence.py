"""What is known about some pictures' tags. A tag is present, absent or unknown."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from lyn_tf.data import Example
from lyn_tf.data.text import Tags

# The bits of a mark. A pair is `ASKED` if someone judged it and could have answered either way,
# unlike a tag that someone thought of. An answer on the page is also `IN_A_GRID` or `SKIPPABLE`.
PRESENT, ABSENT, ASKED, SKIPPABLE, IN_A_GRID = 1, 2, 4, 8, 16


@dataclass(frozen=True)
class Evidence:
    """Its properties are full tables of [pictures, tags], so take a block of pictures first."""

    vectors: np.ndarray  # [pictures, width]
    marks: sparse.csr_array  # [pictures, tags]
    is_complete: np.ndarray  # [pictures]; of such a picture, every tag that it lacks is absent

    @classmethod
    def of(cls, examples: Sequence[Example], vectors: np.ndarray, tags: Tags) -> Self:
        columns, values, starts = list[int](), list[int](), [0]
        for example in examples:
            marks = dict.fromkeys(example.absent, ABSENT)
            marks |= dict.fromkeys(example.annotations, PRESENT)
            for tag in example.reviewed or (list(marks) if example.absent else ()):
                how = IN_A_GRID if tag in example.in_a_grid else SKIPPABLE * bool(example.reviewed)
                marks[tag] = marks.get(tag, 0) | ASKED | how
            columns += (tags.ids[tag] for tag in marks if tag in tags.ids)
            values += (mark for tag, mark in marks.items() if tag in tags.ids)
            starts.append(len(columns))
        table = sparse.csr_array((values, columns, starts), (len(examples), len(tags)), np.uint8)
        return cls(vectors, table, np.array([example.complete for example in examples], bool))

    def __len__(self) -> int:
        return len(self.vectors)

    def __getitem__(self, pictures: np.ndarray | slice) -> "Evidence":
        if isinstance(pictures, np.ndarray) and pictures.dtype == bool and pictures.all():
            return self
        return Evidence(*(part[pictures] for part in vars(self).values()))

    def __add__(self, other: "Evidence") -> "Evidence":
        if not len(other):
            return self
        return Evidence(
            np.concatenate([self.vectors, other.vectors]),
            sparse.vstack([self.marks, other.marks], format="csr"),
            np.concatenate([self.is_complete, other.is_complete]),
        )

    def of_tags(self, tags: np.ndarray) -> "Evidence":
        return Evidence(self.vectors, self.marks[:, tags], self.is_complete)

    def without(self, bits: int) -> "Evidence":
        """Without the marks that have any of these bits. A complete picture needs them all."""
        marks = self.marks.copy()
        is_needed = np.repeat(self.is_complete, np.diff(marks.indptr))
        marks.data *= (marks.data & bits == 0) | is_needed
        marks.eliminate_zeros()
        return Evidence(self.vectors, marks, self.is_complete)

    def without_tags(self, is_gone: np.ndarray) -> "Evidence":
        """With the same columns, but nothing known of these."""
        marks = self.marks.copy()
        marks.data *= ~is_gone[marks.indices]
        marks.eliminate_zeros()
        return Evidence(self.vectors, marks, self.is_complete)

    def pairs(self, bits: int) -> sparse.csr_array:
        """True where a mark has any of these bits, [pictures, tags]."""
        found = self.marks.copy()
        found.data &= bits
        found.eliminate_zeros()
        return found.astype(bool)

    def has_any(self, bits: int) -> np.ndarray:
        return np.diff(self.pairs(bits).indptr) > 0

    @property
    def is_tagged(self) -> np.ndarray:
        return self.has_any(PRESENT)

    @property
    def present(self) -> np.ndarray:
        return self.pairs(PRESENT).toarray()

    @property
    def absent(self) -> np.ndarray:
        return self.pairs(ABSENT).toarray() | (self.is_complete[:, None] & ~self.present)

    @property
    def asked(self) -> np.ndarray:
        return self.pairs(ASKED).toarray() | self.is_complete[:, None]

    @property
    def skippable(self) -> np.ndarray:
        return self.pairs(SKIPPABLE).toarray()

    def probabilities(self, confidences: np.ndarray) -> np.ndarray:
        """Of each tag being true, given a tagger's `confidences` and what is known here.

        That a tag was left out counts against it, the more so the fewer true tags are left out
        (Elkan and Noto 2008).
        """
        present = self.present
        given = min(present.sum() / max(float(confidences.sum()), 1e-9), 1 - 1e-6)
        left_out = confidences * (1 - given) / (1 - confidences * given)
        return np.where(present | self.absent, present, left_out)
