"""The report's plots, as SVG."""

import io
import textwrap
import warnings
from collections.abc import Callable
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from lyn_tf.evaluation.reports.comparison import Comparison
from lyn_tf.evaluation.reports.tables import Row, Table

COLORS = ("#1f6fb5", "#d9631e", "#14875f", "#b8489b", "#7a5cc7", "#96730a", "#1596a8", "#6b7280")
_MARKERS = "osD^v"
_STYLE: dict[Any, Any] = {
    "text.parse_math": False,  # a name with $ in it is text
    "text.usetex": False,
    "svg.fonttype": "none",  # the browser has fonts for any script
    "svg.hashsalt": "lyn",
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#9ca3af",
    "axes.axisbelow": True,
    "grid.color": "#e5e7eb",
}


def plots(comparison: Comparison) -> dict[str, bytes]:
    """Each plot under the words that describe it."""
    metric = comparison.metric
    places = {system.name: at for at, system in enumerate(comparison.lineup.systems)}
    tables = {table.key: table for table in comparison.tables}

    def look(row: Row) -> dict[str, Any]:
        at = places[row.labels[0]]
        return {"color": COLORS[at % len(COLORS)], "marker": _MARKERS[at % len(_MARKERS)]}

    def intervals(axes: Axes, table: Table) -> None:
        rows = [row for row in table.rows if metric in row.cells]
        for at, row in enumerate(rows):
            cell = row.cells[metric]
            axes.hlines(at, cell.low or 0, cell.high or 0, color=look(row)["color"], linewidth=2)
            axes.plot(cell.value, at, **look(row))
        axes.set_yticks(range(len(rows)), [textwrap.fill(row.labels[0], 26) for row in rows])
        axes.set(ylim=(len(rows) - 0.5, -0.5), xlabel=metric)
        axes.grid(axis="x")

    def lines(axes: Axes, table: Table) -> None:
        for row in table.rows:
            bins = [at for at, key in enumerate(table.columns) if key in row.cells]
            axes.plot(bins, [cell.value for cell in row.cells.values()], **look(row))
        axes.set_xticks(range(len(table.columns)), table.columns)
        axes.set(xlabel="images, from the least like the training set to the most", ylabel=metric)
        axes.grid(axis="y")

    height = max(2.6, 0.6 + 0.28 * len(places))
    drawn = {f"{metric}, with 95% intervals": _svg(intervals, tables["scores"], height)}
    if "overlap" in tables:
        title = f"{metric} by visual overlap, in the same colors"
        drawn[title] = _svg(lines, tables["overlap"], height)
    return drawn


def _svg(draw: Callable[[Axes, Table], None], table: Table, height: float) -> bytes:
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = Figure((5.4, height), layout="constrained")
        draw(figure.subplots(), table)
        buffer = io.BytesIO()
        figure.savefig(buffer, format="svg", metadata={"Date": None})
    return buffer.getvalue()
