"""Compares the systems of a lineup."""

import dataclasses
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from lyn_tf.evaluation.metrics.significance import interval, paired_test
from lyn_tf.evaluation.reports.analysis import (
    diversity_table,
    language_table,
    overlap_table,
    tag_table,
)
from lyn_tf.evaluation.reports.lineup import Lineup
from lyn_tf.evaluation.reports.pairs import pair_rows, verdict
from lyn_tf.evaluation.reports.scoring import LOWER_IS_BETTER, Scored, score_lineup
from lyn_tf.evaluation.reports.systems import storable_line
from lyn_tf.evaluation.reports.tables import Cell, Row, Table

_SPLIT_WORDS = {"train": "training ", "val": "validation ", "test": "test "}


@dataclass(frozen=True)
class Comparison:
    """The lineup's systems stand in the order of `metric`, the best first."""

    lineup: Lineup
    metric: str
    leader: str  # the best system that is not a person
    scores: Mapping[str, Mapping[str, Scored]]  # by metric, then system
    tables: Sequence[Table]
    remarks: Sequence[str]
    conclusion: str

    @property
    def title(self) -> str:
        systems, images = len(self.lineup.systems), len(self.lineup.references)
        split = _SPLIT_WORDS.get(self.lineup.split or "", "")
        return f"{systems} system{'s' * (systems > 1)} on {images:,} {split}images"


def compare(
    lineup: Lineup, metrics: Collection[str] | None = None, by: str | None = None
) -> Comparison:
    """`by` is the metric that decides: else the usual one, or the first of `metrics` without it."""
    usual = _usual_metric(lineup)
    metric = by or (usual if not metrics or usual in metrics else next(iter(metrics)))
    scores, remarks = score_lineup(lineup, metrics, metric)
    sign = 1 if metric in LOWER_IS_BETTER else -1
    places = {name: sign * scored.sample.value for name, scored in scores[metric].items()}
    first_named = lineup.systems[0].name
    systems = sorted(lineup.systems, key=lambda system: places.get(system.name, float("inf")))
    lineup = dataclasses.replace(lineup, systems=systems)
    ranking = [system.name for system in systems]
    scores = {key: {n: of[n] for n in ranking if n in of} for key, of in scores.items()}

    leader = min(systems, key=lambda system: system.is_human).name  # people are the yardstick
    differences = _differences(ranking, scores, {leader, first_named})
    tables = [
        dataclasses.replace(t, deciding=metric) for t in (_scores(lineup, scores), differences)
    ]
    tables += (
        [tag_table(lineup)]
        if lineup.gives_tags
        else [language_table(lineup), diversity_table(lineup)]
    )
    if overlap := overlap_table(lineup, metric, scores[metric]):
        tables.append(overlap)
    else:
        remarks.append(
            "There are no bins of visual overlap, which need 20 images and a run that saved it."
        )
    return Comparison(
        lineup,
        metric,
        leader,
        scores,
        [table for table in tables if table.columns],
        [storable_line(remark) for remark in (*lineup.remarks, *remarks)],
        verdict(f"On {metric}", metric, leader, differences.rows),
    )


def _usual_metric(lineup: Lineup) -> str:
    if not lineup.gives_tags:
        return "cider"
    longest = max(len(tags) for output in lineup.outputs for tags in output.lists.values())
    return "precision_at_5" if longest > 5 else "precision_at_1"  # or order would not count


def _scores(lineup: Lineup, scores: Mapping[str, Mapping[str, Scored]]) -> Table:
    rows = []
    for system in lineup.systems:
        cells = {"seeds": Cell(len(system.outputs), style="count")}
        for key, scored in scores.items():
            if system.name in scored:
                cells[key] = Cell(*interval(scored[system.name].sample))
        rows.append(Row([system.name], cells))
    about = "The mean over seeds, with its 95% bootstrap interval. Higher is better"
    lower = " and ".join(key for key in LOWER_IS_BETTER if key in scores)
    about += f", but lower for {lower}." if lower else "."
    return Table("scores", "Scores", about, ["system"], ["seeds", *scores], rows)


def _differences(
    ranking: Sequence[str], scores: Mapping[str, Mapping[str, Scored]], featured: Collection[str]
) -> Table:
    def test(key: str, first: str, second: str) -> Cell | None:
        one, other = scores[key].get(first), scores[key].get(second)
        if one is None or other is None or one.basis != other.basis:
            return None
        return Cell(*paired_test(one.sample, other.sample), style="difference")

    about = (
        "The first system less the second, by paired t tests over images and seeds. "
        "Each p has Holm's correction for all the pairs of its metric."
    )
    rows = pair_rows(ranking, list(scores), test, featured)
    return Table("differences", "Differences", about, ["system", "against"], list(scores), rows)
