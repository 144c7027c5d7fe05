"""Tests of every pair of systems, and the sentence that they add up to."""

import dataclasses
import itertools
from collections.abc import Callable, Collection, Sequence

from lyn_tf.evaluation.metrics.significance import holm
from lyn_tf.evaluation.reports.tables import Cell, Row, p_text

MOST_SHOWN_WHOLE = 4  # systems, beyond which most pairs are minor rows


def pair_rows(
    ranking: Sequence[str],
    measures: Sequence[str],
    test: Callable[[str, str, str], Cell | None],
    featured: Collection[str],
) -> list[Row]:
    """`test(measure, first, second)` for each pair, with Holm's correction within each measure.

    `ranking` has the best system first. Pairs with a `featured` one are never minor.
    """
    pairs = list(itertools.combinations(ranking, 2))
    cells: dict[tuple[str, str], dict[str, Cell]] = {pair: {} for pair in pairs}
    for measure in measures:
        tested = {pair: cell for pair in pairs if (cell := test(measure, *pair))}
        adjusted = holm([cell.p or 0.0 for cell in tested.values()])
        for (pair, cell), p in zip(tested.items(), adjusted, strict=True):
            cells[pair][measure] = dataclasses.replace(cell, p=p)
    many = len(ranking) > MOST_SHOWN_WHOLE
    return [Row(pair, cells[pair], many and {*pair}.isdisjoint(featured)) for pair in pairs]


def verdict(opening: str, measure: str, leader: str, rows: Sequence[Row]) -> str:
    """Says whom `leader` beats on `measure`, who beats it, and where the data cannot tell."""
    beaten, ahead = {}, {}
    level, untested = [], []
    for row in rows:
        if leader in row.labels:
            other, cell = row.labels[row.labels[0] == leader], row.cells.get(measure)
            if cell is None or cell.p is None:
                untested.append(other)
            elif not cell.significant:
                level.append(other)
            elif row.labels[0] == leader:
                beaten[other] = cell.p
            else:
                ahead[other] = cell.p
    parts = []
    if beaten:
        worst = p_text(max(beaten.values()))
        worst = worst.replace("p =", "largest p =") if len(beaten) > 1 else worst
        parts.append(f"{leader} is better than {join_names(list(beaten), 'and')} ({worst})")
    if level:
        parts.append(f"the data cannot tell {leader} from {join_names(level, 'or')}")
    parts += [f"{other} is better than {leader} ({p_text(p)})" for other, p in ahead.items()]
    if untested or not parts:
        parts.append(
            f"{leader} has no test against {join_names(untested, 'or') or 'another system'}"
        )
    return f"{opening}, {'; '.join(parts)}."


def join_names(names: Sequence[str], joint: str) -> str:
    return f" {joint} ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))
