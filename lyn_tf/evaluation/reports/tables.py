"""The tables of a comparison, which every format writes in its own way."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from lyn_tf.evaluation.metrics.significance import LEVEL

Style = Literal["score", "difference", "share", "mean", "count"]

_PATTERNS = {
    "score": "{:.3f}",
    "difference": "{:+.3f}",
    "share": "{:.1%}",
    "mean": "{:.1f}",
    "count": "{:,.0f}",
}


@dataclass(frozen=True)
class Cell:
    """`low` and `high` bound a 95% interval. `p` is adjusted. A median has `mean` and `sd`."""

    value: float
    low: float | None = None
    high: float | None = None
    p: float | None = None
    mean: float | None = None
    sd: float | None = None
    style: Style = "score"

    @property
    def significant(self) -> bool:
        return self.p is not None and self.p < LEVEL

    @property
    def text(self) -> str:
        return _PATTERNS[self.style].format(self.value)

    @property
    def detail(self) -> str:
        """What stands after the value."""
        if self.p is not None:
            return f"({p_text(self.p)})"
        if self.mean is not None:
            return f"({self.mean:.2f}, {self.sd:.2f})"
        return self.interval

    @property
    def interval(self) -> str:
        if self.low is None:
            return ""
        return f"[{', '.join(map(_PATTERNS[self.style].format, (self.low, self.high)))}]"


@dataclass(frozen=True)
class Row:
    """A `minor` row is left out where space is short."""

    labels: Sequence[str]
    cells: Mapping[str, Cell]
    minor: bool = False


@dataclass(frozen=True)
class Table:
    """`headings` name the rows' labels. `about` says how to read the cells.

    `meanings` explain columns that `meanings.py` lacks, and `deciding` is the one that ranks.
    """

    key: str
    title: str
    about: str
    headings: Sequence[str]
    columns: Sequence[str]
    rows: Sequence[Row]
    meanings: Mapping[str, str] = field(default_factory=dict)
    deciding: str | None = None

    def __post_init__(self) -> None:
        with_cells = [key for key in self.columns if any(key in row.cells for row in self.rows)]
        object.__setattr__(self, "columns", with_cells)


def p_text(p: float) -> str:
    if p < 0.001:
        return "p < 0.001"
    # Rounding must not carry a value across the level.
    return f"p = {min(p, LEVEL - 0.001):.3f}" if p < LEVEL else f"p = {p:.2f}"
