"""Every rating here is simulated."""

import json

import numpy as np
import pytest
from evaluation.rating.studies import make_study, rate_all, two_runs
from evaluation.reports.made_runs import guesses, scene_references, write_run
from scipy import stats

from lyn_tf.app.cli import main
from lyn_tf.core.web import Access
from lyn_tf.evaluation.metrics import score_captions
from lyn_tf.evaluation.metrics.significance import ordinal_alpha
from lyn_tf.evaluation.rating.pages import application
from lyn_tf.evaluation.rating.study import Answer


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    return two_runs(tmp_path_factory.mktemp("runs"))


@pytest.fixture
def compare(capsys):
    def run(runs, study):
        assert main(["compare", *map(str, runs), "--ratings", str(study.path), "--json"]) == 0
        return json.loads(capsys.readouterr().out)

    return run


def values(row):
    return {key: cell["value"] for key, cell in row.items() if isinstance(cell, dict)}


@pytest.mark.parametrize(
    ("protocol", "good", "bad"),
    [
        ("likert", {"correctness": 5, "overall": 4.4}, {"correctness": 1, "order": 3}),
        ("preference", {"equal": 1, "better": 0}, {"better_or_equal": 0}),
        ("m1-m5", {"M1": 1, "M2": 1, "M3": 5, "M4": 3, "M5": 1}, {"M1": 0, "M2": 0, "M3": 1}),
    ],
)
def test_answers_reach_the_system_that_wrote_the_caption(
    compare, tmp_path, runs, protocol, good, bad
):
    study = make_study(tmp_path / "study", runs, protocol, size=8)
    for rater in ("ann", "bo"):
        rate_all(application(study, Access("lyn rate")).test_client(), study, rater)
    found = compare(runs, study)
    rows = {row["system"]: values(row) for row in found[protocol]}
    assert {key: rows["lyn"][key] for key in good} == pytest.approx(good)
    assert {key: rows["shuffled"][key] for key in bad} == pytest.approx(bad)
    assert ("a human reference" in rows) == (protocol != "preference")
    assert "lyn is better than shuffled" in found["conclusion"].partition("By human ratings")[2]
    assert {row["alpha"]["value"] for row in found[f"{protocol}_agreement"] if "alpha" in row} == {
        1
    }


def test_the_tests_and_correlations_are_scipys_on_each_images_mean(compare, tmp_path, runs):
    study = make_study(tmp_path / "study", runs, "m1-m5", size=20)
    drawn = np.random.default_rng(0).integers(1, 6, (len(study.trials), 2))
    study.record(
        Answer(rater, trial, False, question, int(value))
        for trial in study.trials
        for rater, detail in zip("ab", drawn[trial], strict=True)
        for question, value in (("detail", detail), ("preference", 0))
    )
    means, ciders = [], []
    for name, skill in (("lyn", 1), ("shuffled", 0)):
        scores = score_captions(guesses(skill), scene_references(), ["cider"]).per_image
        means.append([drawn[trial.id].mean() for trial in study.authors[name]])
        ciders += [scores[study.images[trial.image]]["cider"] for trial in study.authors[name]]
    found = compare(runs, study)
    assert found["m1-m5_differences"][0]["M4"]["p"] == pytest.approx(stats.wilcoxon(*means).pvalue)
    cider = next(row for row in found["m1-m5_correlation"] if row["metric"] == "cider")
    assert cider["M4"]["value"] == pytest.approx(
        stats.kendalltau(ciders, np.ravel(means)).statistic
    )
    always = found["m1-m5"][0]["M1"]
    assert always["low"] == pytest.approx(stats.binomtest(20, 20).proportion_ci().low)
    assert found["conclusion"].endswith("the data cannot tell lyn from shuffled.")


def test_a_difference_is_that_of_the_means_however_unevenly_images_were_rated(
    compare, tmp_path, runs
):
    study = make_study(tmp_path / "study", runs, size=4)
    by_image = {"lyn": [[5, 5, 4], [1], [2], [5]], "shuffled": [[1, 1, 1], [3], [4], []]}
    study.record(
        Answer(str(rater), trial.id, False, question.key, value)
        for name, images in by_image.items()
        for trial, given in zip(study.authors[name], images, strict=True)
        for rater, value in enumerate(given)
        for question in study.protocol.questions
    )
    found = compare(runs, study)
    rows = {row["system"]: row for row in found["likert"]}
    (gap,) = found["likert_differences"]
    # The last image lacks one system. Of the others, each weighs a third.
    assert (gap["system"], gap["order"]["value"]) == ("shuffled", pytest.approx(1 / 9))
    for name, mean, median in (("lyn", 23 / 9, 2), ("shuffled", 24 / 9, 3)):
        assert rows[name]["order"]["mean"] == pytest.approx(mean) == rows[name]["overall"]["value"]
        assert (rows[name]["order"]["value"], rows[name]["images"]["value"]) == (median, 3)
    assert "every system's page is rated: 1." in " ".join(found["remarks"])


def test_evenly_rated_images_have_the_usual_median_and_deviation(compare, tmp_path, runs):
    study, given = make_study(tmp_path / "study", runs[:1], size=6), [1, 2, 2, 3, 5, 5]
    study.record(
        Answer("ann", trial.id, False, question.key, given[trial.image])
        for trial in study.trials.values()
        for question in study.protocol.questions
    )
    expected = {"value": np.median(given), "mean": np.mean(given), "sd": np.std(given, ddof=1)}
    assert compare(runs[:1], study)["likert"][0]["order"] == pytest.approx(expected)


def test_a_study_counts_only_for_the_captions_that_it_showed(compare, tmp_path, runs, capsys):
    study = make_study(tmp_path / "study", runs)
    found = compare(runs[:1], study)
    assert "likert" not in found and "human" not in found["conclusion"]
    assert "also rates shuffled" in found["remarks"][-2] and "too few" in found["remarks"][-1]
    retrained = write_run(tmp_path / "lyn", guesses(1, seed=5))
    assert main(["compare", str(retrained), "--ratings", str(study.path)]) == 2
    assert "captions of none of these systems" in capsys.readouterr().err


def test_alpha_equals_its_definition_by_coincidences():
    rng = np.random.default_rng(0)
    units = [(rng.integers(4) + rng.integers(2, size=rng.integers(1, 5))) for _ in range(30)]
    together = np.zeros((5, 5))
    for unit in units:
        counts = np.bincount(unit, minlength=5)
        together += (np.outer(counts, counts) - np.diag(counts)) / max(len(unit) - 1, 1)
    totals = together.sum(axis=0)
    distance = np.zeros((5, 5))
    for c, k in zip(*np.triu_indices(5, 1), strict=True):
        distance[c, k] = (totals[c : k + 1].sum() - (totals[c] + totals[k]) / 2) ** 2
    expected = (np.outer(totals, totals) * distance).sum() / (totals.sum() - 1)
    assert ordinal_alpha(units) == pytest.approx(1 - (together * distance).sum() / expected)
    assert ordinal_alpha([[1], [2]]) is None and ordinal_alpha([[3, 3]]) is None
