"""A comparison's outcome in plain words: who leads, by how much, and whether that is luck."""

from dataclasses import dataclass

import numpy as np

from lyn_tf.evaluation.reports.comparison import Comparison
from lyn_tf.evaluation.reports.pairs import join_names
from lyn_tf.evaluation.reports.scoring import LOWER_IS_BETTER
from lyn_tf.evaluation.reports.tables import Cell

MODERATE, LARGE = 0.05, 0.15  # where these gaps begin, as shares of the rival's score


@dataclass(frozen=True)
class Gap:
    """The leading system against another. It is `ahead` unless the other is a person."""

    rival: str
    ahead: bool
    is_clear: bool  # whether the test rules out chance
    points: float  # without a sign
    relative: float | None  # `points` as a share of the rival's score, unless that is 0
    wins: float  # the share of images on which the leader scores better
    losses: float

    @property
    def size(self) -> str:
        if self.relative is None or self.relative >= LARGE:
            return "large"
        return "moderate" if self.relative >= MODERATE else "small"


@dataclass(frozen=True)
class Summary:
    """`gaps` has one entry for each system that the leader was tested against."""

    headline: str
    gaps: list[Gap]


def summarize(comparison: Comparison) -> Summary:
    leader = comparison.leader
    rows = (row for table in comparison.tables if table.key == "differences" for row in table.rows)
    gaps = [
        _gap(comparison, row.labels[row.labels[0] == leader], row.cells[comparison.metric])
        for row in rows
        if leader in row.labels and comparison.metric in row.cells
    ]
    return Summary(_headline(comparison, gaps), gaps)


def _gap(comparison: Comparison, rival: str, tested: Cell) -> Gap:
    scores = comparison.scores[comparison.metric]
    ours, theirs = scores[comparison.leader].sample, scores[rival].sample
    sign = -1 if comparison.metric in LOWER_IS_BETTER else 1
    lead = sign * (ours.by_image.mean(axis=0) - theirs.by_image.mean(axis=0))
    lead = lead[np.isfinite(lead)].round(9)
    return Gap(
        rival,
        ahead=sign * (ours.value - theirs.value) >= 0,
        is_clear=tested.significant,
        points=abs(tested.value),
        relative=abs(tested.value / theirs.value) if theirs.value else None,
        wins=float(np.mean(lead > 0)),
        losses=float(np.mean(lead < 0)),
    )


def _headline(comparison: Comparison, gaps: list[Gap]) -> str:
    leader = comparison.leader
    rivals = {s.name for s in comparison.lineup.systems if not s.is_human} - {leader}
    tested = [gap for gap in gaps if gap.rival in rivals]
    if not rivals:
        return f"There is no other program to rank {leader} against."
    if level := [gap for gap in tested if not gap.is_clear]:
        names = join_names([leader, *(gap.rival for gap in level)], "and")
        if all(gap.size == "small" or not gap.points for gap in level):
            return f"No clear winner: {names} are too close to call."
        count = len(comparison.lineup.references)
        return f"No clear winner: {count:,} images are too few to tell {names} apart."
    if untested := sorted(rivals - {gap.rival for gap in tested}):
        return f"No clear winner: {leader} cannot be tested against {join_names(untested, 'or')}."
    best = "does better than " + tested[0].rival if len(tested) == 1 else "does best"
    return f"{leader} {best}, by a {tested[0].size} margin."
