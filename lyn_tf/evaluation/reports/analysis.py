"""Tables that say how systems differ: in their language, and on familiar and novel images."""

from collections.abc import Callable, Mapping

import numpy as np

from lyn_tf.data.text import tokenize
from lyn_tf.evaluation.metrics.cider import Cider
from lyn_tf.evaluation.metrics.diversity import COMPARED, language, list_diversity
from lyn_tf.evaluation.metrics.significance import interval
from lyn_tf.evaluation.reports.lineup import Lineup
from lyn_tf.evaluation.reports.outputs import Output
from lyn_tf.evaluation.reports.scoring import Scored
from lyn_tf.evaluation.reports.systems import storable_line
from lyn_tf.evaluation.reports.tables import Cell, Row, Style, Table

BINS = 5
LEAST_IN_A_BIN = 10

_LANGUAGE: dict[str, Style] = {
    "unique": "share",
    "seen_in_training": "share",
    "repeats_a_phrase": "share",
    "length": "mean",
    "vocabulary": "count",
}
_DIVERSITY: dict[str, Style] = {
    "list_length": "mean",
    "distinct_4grams": "count",
    "distinct_1": "score",
    "distinct_2": "score",
    "mbleu_4": "score",
    "self_cider": "score",
}
_TAG_WORDS: dict[str, Style] = {
    "map": "score",
    "tag_precision": "score",
    "tag_recall": "score",
    "tag_f1": "score",
    "tags_recalled": "count",
}


def tag_table(lineup: Lineup) -> Table:
    about = "Means over tags, not over images, as each run saved them. They are not tested."
    rows = _mean_rows(lineup, lambda output: output.scores, _TAG_WORDS)
    return Table("by_tag", "By tag", about, ["system"], list(_TAG_WORDS), rows)


def language_table(lineup: Lineup) -> Table:
    def measure(output: Output) -> Mapping[str, float | None]:
        return language([tokenize(output.best(name)) for name in output.lists], output.training())

    about = (
        "Of each image's best caption: different captions as a share of all, the share found "
        "word for word in the system's training set (where that is known), the share in which two "
        "words in a row come twice, the mean length in words, and the number of words used."
    )
    rows = _mean_rows(lineup, measure, _LANGUAGE)
    return Table("language", "Language", about, ["system"], list(_LANGUAGE), rows)


def diversity_table(lineup: Lineup) -> Table:
    cider = Cider([list(map(tokenize, texts)) for texts in lineup.references.values()])

    def measure(output: Output) -> Mapping[str, float | None]:
        return list_diversity([list(map(tokenize, each)) for each in output.lists.values()], cider)

    about = (
        f"distinct_4grams counts over all lists. The columns after it are of a list's {COMPARED} "
        "best captions: a more varied list has a lower mbleu_4, and is higher on the others."
    )
    rows = _mean_rows(lineup, measure, _DIVERSITY)
    return Table("diversity", "Diversity within a list", about, ["system"], list(_DIVERSITY), rows)


def overlap_table(lineup: Lineup, metric: str, scores: Mapping[str, Scored]) -> Table | None:
    """None if no run knows the overlap, or there are too few images for two bins."""
    source = next((o for o in lineup.outputs if o.neighbors.keys() >= o.lists.keys()), None)
    count = min(BINS, len(lineup.references) // LEAST_IN_A_BIN)
    if source is None or count < 2:
        return None
    overlap = np.array([source.neighbors[name]["overlap"] for name in lineup.references])
    parts = np.array_split(np.argsort(overlap, kind="stable"), count)
    bins = {f"{100 * n // count}–{100 * (n + 1) // count}%": part for n, part in enumerate(parts)}
    rows = []
    for name, scored in scores.items():
        samples = {label: scored.sample.take(part) for label, part in bins.items()}
        cells = {k: Cell(*interval(s)) for k, s in samples.items() if np.isfinite(s.value)}
        rows.append(Row([name], cells))
    about = (
        f"{metric} in equal bins of images, from the least like the training set to the most. "
        f"Overlap is an image's mean cosine with its nearest training images in the features of "
        f"{storable_line(source.path.resolve().name)}, "
        f"here from {overlap.min():.2f} to {overlap.max():.2f}."
    )
    return Table("overlap", "By visual overlap", about, ["system"], list(bins), rows)


def _mean_rows(
    lineup: Lineup,
    measure: Callable[[Output], Mapping[str, float | None]],
    styles: Mapping[str, Style],
) -> list[Row]:
    """Each system's measures, averaged over its seeds."""
    rows = []
    for system in lineup.systems:
        seeds = list(map(measure, system.outputs))
        means = {key: np.array([seed.get(key) for seed in seeds], float).mean() for key in styles}
        cells = {k: Cell(float(v), style=styles[k]) for k, v in means.items() if not np.isnan(v)}
        rows.append(Row([system.name], cells))
    return rows
