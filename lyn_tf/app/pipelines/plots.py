"""An experiment's plots. Bars show the spread over seeds."""

import math
from collections.abc import Sequence
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

from lyn_tf.app.pipelines.pipeline import Plot
from lyn_tf.app.pipelines.table import Row, Table
from lyn_tf.core.files import atomic


def write_plots(table: Table, plots: Sequence[Plot], folder: Path) -> None:
    """`scores.png` has every row and metric, and `Y-by-X.png` the curves of each plot."""
    with matplotlib.rc_context({"text.parse_math": False, "font.size": 9}):
        figures = {"scores": _scores(table)}
        for plot in plots:
            rows = [row for row in table.rows if row.variant in (plot.variants or [row.variant])]
            rows = [row for row in rows if row.settings.get(plot.x) is not None]
            if rows := [row for row in rows if row.scores.get(plot.y)]:
                figures[f"{plot.y}-by-{plot.x}"] = _curves(rows, plot)
        for name, figure in figures.items():
            with atomic(folder / f"{name}.png") as draft:
                figure.savefig(draft, format="png", dpi=130)


def _scores(table: Table) -> Figure:
    columns, rows = min(4, len(table.metrics)), table.rows
    lines = math.ceil(len(table.metrics) / columns)
    size = (3 + 2.4 * columns, min(200, lines * (1 + 0.25 * len(rows))))
    figure = Figure(size, layout="constrained")
    grid = figure.subplots(lines, columns, sharey=True, squeeze=False)
    for axes, key in zip(grid.flat, table.metrics, strict=False):
        places = [place for place, row in enumerate(rows) if row.scores[key]]
        means = [rows[place].mean(key) for place in places]
        deviations = [rows[place].deviation_over_seeds(key) or 0 for place in places]
        axes.errorbar(means, places, xerr=deviations, fmt="o", capsize=3)
        axes.set_yticks(range(len(rows)), [row.label(among=rows)[:70] for row in rows])
        axes.set(title=key, ylim=(len(rows) - 0.5, -0.5))
        axes.grid(alpha=0.3)
    for axes in grid.flat[len(table.metrics) :]:
        axes.remove()
    return figure


def _curves(rows: list[Row], plot: Plot) -> Figure:
    curves: dict[str, list[Row]] = {}
    for row in rows:
        curves.setdefault(row.label(plot.x, rows), []).append(row)
    values = [row.settings[plot.x] for row in rows]
    numbers = all(isinstance(value, int | float) for value in values)
    figure = Figure((6.5, 3.6 + 0.1 * min(len(curves), 100)), layout="constrained")
    axes = figure.subplots()
    for label, points in curves.items():
        points = sorted(points, key=lambda row: row.settings[plot.x]) if numbers else points
        axes.errorbar(
            [row.settings[plot.x] if numbers else str(row.settings[plot.x]) for row in points],
            [row.mean(plot.y) or 0 for row in points],
            [row.deviation_over_seeds(plot.y) or 0 for row in points],
            marker="o",
            capsize=3,
            label=label or plot.y,
        )
    if numbers:
        least = min((value for value in values if value > 0), default=math.inf)
        if 10 * least <= max(values):
            axes.set_xscale("symlog", linthresh=least, linscale=0.5)
        axes.set_xticks(sorted(set(values)), [f"{value:g}" for value in sorted(set(values))])
        axes.minorticks_off()
    axes.set(xlabel=plot.x, ylabel=plot.y)
    axes.grid(alpha=0.3)
    figure.legend(loc="outside lower center", ncols=2, frameon=False, fontsize="small")
    return figure
