import html
import re

import numpy as np
import pytest
from evaluation.reports.made_runs import guesses, scene_references, write_human, write_run

from lyn_tf.core.files import write_json
from lyn_tf.evaluation.metrics import score_captions
from lyn_tf.evaluation.reports.comparison import compare
from lyn_tf.evaluation.reports.lineup import read_lineup
from lyn_tf.evaluation.reports.meanings import MEANINGS
from lyn_tf.evaluation.reports.page import as_html
from lyn_tf.evaluation.reports.scoring import _OF_CAPTIONS, _OF_TAGS
from lyn_tf.evaluation.reports.summary import summarize


def summary(runs, by=None):
    return summarize(compare(read_lineup(runs), [by or "cider"]))


def test_a_gap_is_told_in_points_and_in_images(tmp_path):
    lists = {"lyn": guesses(1), "mle": guesses(0.5)}
    found = summary([write_run(tmp_path / m, each, method=m) for m, each in lists.items()])
    scores = (score_captions(each, scene_references(), ["cider"]) for each in lists.values())
    ours, theirs = (np.array([x["cider"] for x in each.per_image.values()]) for each in scores)
    (gap,) = found.gaps
    assert found.headline == "lyn does better than mle, by a large margin."
    assert gap.relative == pytest.approx(ours.mean() / theirs.mean() - 1)
    assert (gap.wins, gap.losses) == (np.mean(ours > theirs + 1e-9), np.mean(ours < theirs - 1e-9))


@pytest.mark.parametrize(("loss", "size"), [(1.92, "small"), (1.8, "moderate"), (1.6, "large")])
def test_a_lower_loss_leads_and_the_nearest_rival_sets_the_margin(tmp_path, loss, size):
    runs = [
        write_run(tmp_path / m, guesses(1, count=4), method=m, losses=[(each, 10)] * 4)
        for m, each in (("gru", 9.0), ("mle", 2.0), ("lyn", loss))
    ]
    found = summary(runs, "nll")
    assert found.headline == f"lyn does best, by a {size} margin."
    assert [(gap.ahead, gap.wins) for gap in found.gaps] == [(True, 1), (True, 1)]


def test_no_winner_is_named_without_a_test_that_shows_one(tmp_path):
    def run(method, **more):
        lists = guesses(0.5, count=6)
        return write_run(tmp_path / method, lists, method=method, losses=[(2, 9)] * 6, **more)

    runs = [run("lyn"), run("mle", words="other words")]
    assert summary(runs).headline == "No clear winner: lyn and mle are too close to call."
    assert summary(runs, "nll").headline == "No clear winner: lyn cannot be tested against mle."
    beside = summary([runs[0], write_human(tmp_path / "human", count=6)])
    assert beside.headline == "There is no other program to rank lyn against."
    assert [(gap.rival, gap.ahead) for gap in beside.gaps] == [("human", False)]


def test_a_large_gap_on_few_images_is_not_called_close(tmp_path):
    losses = {"lyn": [1, 1, 1, 30], "mle": [20, 20, 20, 1]}
    runs = [
        write_run(tmp_path / m, guesses(1, count=4), method=m, losses=[(x, 10) for x in each])
        for m, each in losses.items()
    ]
    headline = summary(runs, "nll").headline
    assert headline == "No clear winner: 4 images are too few to tell lyn and mle apart."


def test_every_column_is_explained_under_its_table(tmp_path):
    truths = {name: texts[0].split()[1:3] for name, texts in scene_references(6).items()}
    tagger = write_run(tmp_path / "tagger", truths, truths, task="tags")
    write_json(tagger / "eval/test/metrics.json", {"map": 0.625, "tag_f1": 1})
    for run in (write_run(tmp_path / "run", guesses(1, count=6)), tagger):
        comparison = compare(read_lineup([run]))
        page = html.unescape(as_html(comparison, {}, 0))
        columns = [column for table in comparison.tables for column in table.columns]
        assert sorted(re.findall("<dt>(.+?)</dt>", page)) == sorted(columns)
    assert "0.625" in page and "Mean average precision" in page
    assert MEANINGS.keys() >= {*_OF_CAPTIONS, *_OF_TAGS}
