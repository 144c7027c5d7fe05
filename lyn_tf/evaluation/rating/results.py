"""Adds a study's answers to a comparison."""

import dataclasses
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from statistics import fmean

import numpy as np

from lyn_tf.core.errors import LynError
from lyn_tf.evaluation.metrics.significance import (
    LEVEL,
    Estimate,
    Sample,
    interval,
    ordinal_alpha,
    signed_rank,
)
from lyn_tf.evaluation.rating.planning import missing_systems, trials_of_system
from lyn_tf.evaluation.rating.protocols import OVERALL, Measure
from lyn_tf.evaluation.rating.study import Answer, Study, Trial
from lyn_tf.evaluation.reports.comparison import Comparison
from lyn_tf.evaluation.reports.lineup import OF_THE_MODEL
from lyn_tf.evaluation.reports.pairs import pair_rows, verdict
from lyn_tf.evaluation.reports.systems import storable_line
from lyn_tf.evaluation.reports.tables import Cell, Row, Table

REFERENCE = "a human reference"

_Unit = tuple[int, bool]  # a trial, and whether its reference is meant
_Given = Mapping[str, Mapping[_Unit, Sequence[float]]]  # by question: each rater's answer
_ByImage = Mapping[int, Sequence[float]]
_Values = Mapping[str, Mapping[str, _ByImage]]  # by system, then measure
_Sources = Mapping[str, Mapping[Trial, tuple[int, str]]]  # by system


def with_ratings(comparison: Comparison, study: Study) -> Comparison:
    protocol, key, file = study.protocol, study.protocol_name, storable_line(study.path.name)
    if any(table.key == key for table in comparison.tables):
        raise LynError(f"{study.path} is a second {key} study: give one of each protocol")
    systems = comparison.lineup.systems
    rated = {system.name: found for system in systems if (found := trials_of_system(study, system))}
    if not rated:
        raise LynError(
            f"{study.path} holds the captions of none of these systems: "
            "give the runs (every seed) and the --split that `lyn rate` was given"
        )
    remarks = list(comparison.remarks)
    if others := missing_systems(study, comparison.lineup):
        remarks.append(f"{file} also rates {', '.join(others)}, whose captions are not given here.")
    answers = study.answers()
    given = _by_question(answers)
    units = {name: [(trial.id, False) for trial in trials] for name, trials in rated.items()}
    units[REFERENCE] = [(trial.id, False) for trial in study.authors.get(None, ())]
    units[REFERENCE] += [(trial, True) for trial in study.trials]
    values: _Values = {
        name: {
            m: _by_image(study, given, each, measure) for m, measure in protocol.measures.items()
        }
        for name, each in units.items()
    }
    answered = _images(values)
    values = _on_shared_images(values)
    cells = {
        name: {m: _summary(each[m], protocol.measures[m]) for m in each if len(each[m]) > 1}
        for name, each in values.items()
    }
    places = {n: -cells[n][protocol.deciding].value for n in cells if protocol.deciding in cells[n]}
    if not places.keys() & rated.keys():
        return dataclasses.replace(
            comparison, remarks=[*remarks, f"{file} has too few answers yet."]
        )
    ranking = sorted((name for name in cells if cells[name]), key=lambda n: places.get(n, np.inf))
    humans = [REFERENCE, *(system.name for system in systems if system.is_human)]
    leader = min(places, key=lambda name: (name in humans, places[name]))

    if partial := len(answered - _images(values)):
        remarks.append(f"{file}: images left out until every system's page is rated: {partial:,}.")

    def test(measure: str, first: str, second: str) -> Cell | None:
        one, other = values[first][measure], values[second][measure]
        gaps = np.array([fmean(one[i]) - fmean(other[i]) for i in one if i in other])
        if len(gaps) < 2:
            return None
        return Cell(float(gaps.mean()), p=signed_rank(gaps), style="difference")

    measures = list(protocol.measures)
    meanings = {m: measure.meaning for m, measure in protocol.measures.items()}
    counts = {n: Cell(max(map(len, values[n].values())), style="count") for n in ranking}
    pairs = pair_rows(ranking, measures, test, [leader])
    tables = [
        Table(
            key,
            protocol.title,
            protocol.about,
            ["system"],
            ["images", *measures],
            [Row([name], {"images": counts[name]} | cells[name]) for name in ranking],
            {"images": "The number of images on which every system was rated."} | meanings,
            protocol.deciding,
        ),
        Table(
            f"{key}_differences",
            f"{protocol.title}: differences",
            "The first system's mean less the second's, by Wilcoxon's signed-rank test on each "
            "image's mean answer. Each p has Holm's correction for all the pairs of its column.",
            ["system", "against"],
            measures,
            pairs,
            deciding=protocol.deciding,
        ),
        _agreement_table(study, given),
        _correlation_table(comparison, study, given, rated),
    ]
    raters = len({answer.rater for answer in answers})
    pages = len({answer[:2] for answer in answers})
    remarks.append(
        f"{file}: {pages:,} pages answered by {raters} rater{'s' * (raters > 1)}. Its tests cover "
        "the choice of images, not that of raters or seeds."
    )
    opening = f"By human ratings ({protocol.deciding})"
    return dataclasses.replace(
        comparison,
        tables=[*comparison.tables, *(table for table in tables if table.columns)],
        remarks=remarks,
        conclusion=f"{comparison.conclusion} {verdict(opening, protocol.deciding, leader, pairs)}",
    )


def _by_question(answers: Sequence[Answer]) -> _Given:
    given: dict[str, dict[_Unit, list[float]]] = defaultdict(dict)
    pages: dict[tuple[str, _Unit], list[int]] = defaultdict(list)
    for rater, trial, of_reference, question, value in answers:
        given[question].setdefault((trial, of_reference), []).append(value)
        pages[rater, (trial, of_reference)].append(value)
    for (_, unit), values in pages.items():
        given[OVERALL].setdefault(unit, []).append(fmean(values))
    return given


def _measure_values(given: _Given, unit: _Unit, measure: Measure) -> list[float]:
    answers = given[measure.question].get(unit, ())
    return [float(each in measure.counted if measure.counted else each) for each in answers]


def _by_image(study: Study, given: _Given, units: Iterable[_Unit], measure: Measure) -> _ByImage:
    found: dict[int, list[float]] = {}
    for unit in units:
        if values := _measure_values(given, unit, measure):
            found.setdefault(study.trials[unit[0]].image, []).extend(values)
    return found


def _images(values: _Values) -> set[int]:
    return {image for each in values.values() for by_image in each.values() for image in by_image}


def _on_shared_images(values: _Values) -> _Values:
    """Keeps the images that all have answers on, so that a difference is that of two means."""

    def is_shared(image: int, measure: str) -> bool:
        return all(image in each[measure] for each in values.values() if each[measure])

    return {
        name: {m: {i: of[i] for i in of if is_shared(i, m)} for m, of in each.items()}
        for name, each in values.items()
    }


def _summary(by_image: _ByImage, measure: Measure) -> Cell:
    """Answers about one image are not independent, so images weigh the same and are resampled."""
    if measure.summary == "median":
        every = np.concatenate(list(by_image.values()))
        counts = np.array(list(map(len, by_image.values())))
        weights = np.repeat(np.lcm.reduce(counts) // counts, counts)  # whole, so ties are exact
        low, high = (
            sign * np.quantile(sign * every, 0.5, weights=weights, method="inverted_cdf")
            for sign in (1, -1)
        )
        mean, variance = np.average(every, weights=weights), np.cov(every, aweights=weights)
        return Cell(float(low + high) / 2, mean=float(mean), sd=float(variance**0.5), style="mean")
    means = np.array([[fmean(values) for values in by_image.values()]])
    estimate = interval(Sample.of_means(means))
    if measure.counted and estimate.value in (0, 1):
        # Every resample would agree, so this is the exact binomial interval.
        edge = (LEVEL / 2) ** (1 / means.size)
        estimate = Estimate(1, edge, 1) if estimate.value else Estimate(0, 0, 1 - edge)
    return Cell(*estimate, style="share" if measure.counted else "score")


def _agreement_table(study: Study, given: _Given) -> Table:
    rows = []
    for question in study.protocol.questions:
        shared = [
            values
            for (trial, of_reference), values in given[question.key].items()
            if len(values) > 1
            and not (study.trials[trial].is_tie and (of_reference or question.of_pair))  # not asked
        ]
        cells = {"captions": Cell(len(shared), style="count")}
        if (alpha := ordinal_alpha(shared)) is not None:
            cells["alpha"] = Cell(alpha)
        rows.append(Row([question.key], cells))
    return Table(
        f"{study.protocol_name}_agreement",
        f"{study.protocol.title}: agreement",
        "Krippendorff's ordinal alpha, on the captions that two or more people rated. "
        "1 is full agreement, and 0 is chance.",
        ["question"],
        ["captions", "alpha"],
        rows,
        {
            "captions": "The number of captions that the row rests on.",
            "alpha": "How far raters agree. Below about 0.67, they judge quite differently.",
        },
    )


def _correlation_table(
    comparison: Comparison, study: Study, given: _Given, rated: _Sources
) -> Table:
    from scipy.stats import kendalltau

    places = {name: at for at, name in enumerate(comparison.lineup.references)}
    rows = []
    for metric, systems in comparison.scores.items():
        if metric.startswith("oracle_") or metric in OF_THE_MODEL:
            continue  # not a score of the caption that was rated
        automatic: dict[int, float] = {}
        for name in filter(rated.__contains__, systems):
            scores = systems[name].sample.by_image
            automatic |= {t.id: scores[seed, places[i]] for t, (seed, i) in rated[name].items()}
        cells = {}
        for key, measure in study.protocol.measures.items():
            human = {
                t: each for t in automatic if (each := _measure_values(given, (t, False), measure))
            }
            ours, theirs = [automatic[t] for t in human], list(map(fmean, human.values()))
            cells["captions"] = Cell(len(human), style="count")
            if len(set(ours)) > 1 and len(set(theirs)) > 1:
                cells[key] = Cell(float(kendalltau(ours, theirs).statistic))
        rows.append(Row([metric], cells))
    return Table(
        f"{study.protocol_name}_correlation",
        f"{study.protocol.title}: how scores follow them",
        "Kendall's tau-b between a caption's automatic score and its mean rating. "
        "1 is the same order, and 0 is no relation.",
        ["metric"],
        ["captions", *study.protocol.measures],
        rows,
    )
