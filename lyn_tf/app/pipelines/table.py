"""An experiment's scores: one row for each setting, with the mean and the spread over its seeds."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from lyn_tf.app.pipelines.pipeline import SEEDS, Planned
from lyn_tf.core.console import printable
from lyn_tf.evaluation.reports.formats import markdown_text, render


@dataclass(frozen=True)
class Row:
    variant: str
    settings: dict[str, Any]  # those that differ between rows; None where the file gives none
    runs: list[str]
    scores: dict[str, list[float]]  # one for each run, or none

    def mean(self, key: str) -> float | None:
        return statistics.fmean(self.scores[key]) if self.scores[key] else None

    def deviation_over_seeds(self, key: str) -> float | None:
        """The sample standard deviation."""
        return statistics.stdev(self.scores[key]) if len(self.scores[key]) > 1 else None

    def label(self, without: str = "", among: Sequence["Row"] = ()) -> str:
        """By its variant and the settings that tell it from the rows that it stands `among`."""
        peers = [row for row in among if row.variant == self.variant]
        telling = {
            name: value
            for name, value in self.settings.items()
            if name != without
            and value is not None
            and any(row.settings[name] != value for row in (among if name == "method" else peers))
        }
        method = telling.pop("method", "")
        parts = [
            str(value) if name == "data" else f"{name} {value}" for name, value in telling.items()
        ]
        rest = ", ".join(filter(None, [*parts, self.variant * (len(peers) < len(among))]))
        if method and rest:
            return f"{method} ({rest})"
        return method or rest or self.variant or str(self.settings.get("method", ""))


@dataclass(frozen=True)
class Table:
    rows: list[Row]
    metrics: list[str]

    def cells(self) -> list[list[Any]]:
        """For a spreadsheet, with a column for each mean and one for each spread."""
        names = [name for key in self.metrics for name in (key, f"{key}_spread")]
        return [["variant", *self.rows[0].settings, "seeds", *names]] + [
            [row.variant, *row.settings.values(), len(row.runs)]
            + [
                part
                for key in self.metrics
                for part in (row.mean(key), row.deviation_over_seeds(key))
            ]
            for row in self.rows
        ]

    def texts(self) -> list[list[str]]:
        named = any(row.variant for row in self.rows)
        lines = [["variant"] * named + [*self.rows[0].settings, "seeds", *self.metrics]] + [
            [row.variant] * named
            + [*row.settings.values(), len(row.runs), *(_figure(row, key) for key in self.metrics)]
            for row in self.rows
        ]
        return [[printable("" if cell is None else str(cell)) for cell in line] for line in lines]

    def markdown(self) -> str:
        return render([list(map(markdown_text, line)) for line in self.texts()], "pipe") + "\n"

    def plain(self) -> str:
        return render(self.texts(), "plain")

    def to_json(self) -> list[dict[str, Any]]:
        return [
            {"variant": row.variant, "settings": row.settings, "runs": row.runs}
            | {
                key: {
                    "mean": row.mean(key),
                    "spread": row.deviation_over_seeds(key),
                    "values": row.scores[key],
                }
                for key in self.metrics
            }
            for row in self.rows
        ]


def table_of_scores(
    scored: Sequence[tuple[Planned, dict[str, Any]]], metrics: Sequence[str]
) -> Table:
    def value(run: Planned, name: str) -> Any:
        """Several sources that are read as one set share a cell."""
        found = run.config.method if name == "method" else run.settings.get(name)
        return " + ".join(found) if isinstance(found, list | tuple) else found

    given = dict.fromkeys(name for run, _ in scored for name in run.settings if name not in SEEDS)
    varying = [name for name in given if len({value(run, name) for run, _ in scored}) > 1]
    rows: dict[tuple[Any, ...], Row] = {}
    for run, scores in scored:
        settings = {name: value(run, name) for name in varying or ["method"]}
        empty = Row(run.variant, settings, [], {key: [] for key in metrics})
        row = rows.setdefault((run.variant, *settings.values()), empty)
        if run.config.out not in row.runs:
            row.runs.append(str(run.config.out))
            for key in (key for key in metrics if scores.get(key) is not None):
                row.scores[key].append(scores[key])
    return Table(list(rows.values()), list(metrics))


def _figure(row: Row, key: str) -> str:
    mean, deviation = row.mean(key), row.deviation_over_seeds(key)
    if mean is None:
        return "-"
    form = ",.0f" if isinstance(row.scores[key][0], int) else ".4f" if key == "kl" else ".3f"
    return f"{mean:{form}}" + ("" if deviation is None else f" ± {deviation:{form}}")
