"""What every check of the audit gives."""

from dataclasses import dataclass
from typing import Literal

Kind = Literal["mismatch", "spelling", "fused", "duplicate"]


@dataclass(frozen=True, slots=True)
class Finding:
    """Something that is probably wrong in the data.

    Args:
        kind: the check that found it.
        image: the picture's name. Where a tag is wrong in itself, the first picture that has it.
        label: the tag or caption, or "" for a duplicate.
        score: from 0 to 1. A higher one is more surely a fault, or a graver one.
        reason: a sentence for people.
        other: the more usual spelling, or the name of the picture that this one repeats.
    """

    kind: Kind
    image: str
    label: str
    score: float
    reason: str
    other: str = ""
