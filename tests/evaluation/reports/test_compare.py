import json
import os
import subprocess
import sys

import numpy as np
import pytest
from evaluation.reports.made_runs import TRAIN, guesses, scene_references, write_human, write_run
from scipy import stats

from lyn_tf.app.cli import main
from lyn_tf.core.files import write_json, write_json_lines
from lyn_tf.evaluation.metrics import score_captions


@pytest.fixture
def compare(capsys, tmp_path, monkeypatch):
    """Gives the JSON, with each table's rows under their labels."""
    monkeypatch.chdir(tmp_path)

    def run(*words):
        assert main(["compare", *map(str, words), "--json"]) == 0
        found = json.loads(capsys.readouterr().out)
        for key in found.keys() & {"scores", "language", "diversity", "overlap", "by_tag"}:
            found[key] = {row["system"]: row for row in found[key]}
        found["differences"] = {
            (r["system"], r["against"]): r for r in found.get("differences", ())
        }
        return found | {"remarks": " ".join(found["remarks"])}

    return run


@pytest.fixture
def refusal(capsys):
    def run(*words):
        assert main(["compare", *map(str, words)]) == 2
        out, err = capsys.readouterr()
        assert out == "" and err.count("\n") == 1
        return err

    return run


def ciders(lists, references=None):
    scores = score_captions(lists, references or scene_references(), ["cider"])
    return np.array([each["cider"] for each in scores.per_image.values()])


def test_scores_are_those_of_lyn_score_and_tests_are_scipys_after_holm(compare, tmp_path):
    lists = {"mle": guesses(0.5), "lyn": guesses(1), "shuffled": guesses(0)}
    found = compare(*(write_run(tmp_path / m, each, method=m) for m, each in lists.items()))
    assert list(found["scores"]) == ["lyn", "mle", "shuffled"]
    expected = score_captions(lists["mle"], scene_references(), ["bleu_4", "rouge_l", "cider"])
    for key, value in expected.values.items():
        cell = found["scores"]["mle"][key]
        assert cell["low"] < cell["value"] == pytest.approx(value) and value < cell["high"]
    raw = stats.ttest_rel(ciders(lists["lyn"]), ciders(lists["shuffled"])).pvalue
    assert found["differences"]["lyn", "shuffled"]["cider"]["p"] / raw == pytest.approx(3)
    assert found["conclusion"] == "On cider, lyn is better than mle and shuffled (p < 0.001)."
    assert "not the noise of training" in found["remarks"]


def test_a_lucky_seed_wins_alone_but_not_in_its_group(compare, tmp_path):
    ours = [
        write_run(tmp_path / f"lyn{seed}", guesses(skill), seed=seed)
        for seed, skill in enumerate((1, 0.3, 0.6))
    ]
    theirs = [
        write_run(tmp_path / f"mle{s}", guesses(0.5, s), method="mle", seed=s) for s in (0, 1, 2)
    ]
    assert "lyn is better than mle" in compare(ours[0], theirs[0])["conclusion"]
    found = compare(*ours, *theirs, ours[0])
    assert found["scores"]["lyn"]["seeds"] == {"value": 3}
    assert found["conclusion"] == "On cider, the data cannot tell lyn from mle."
    assert "noise of training" not in found["remarks"]


def test_a_small_gain_in_every_seed_shows_only_where_the_seeds_are_the_same(compare, tmp_path):
    def runs(method, gain, seeds):
        losses = ([(level - gain, 10)] * len(scene_references()) for level in (2.0, 3.0, 4.0))
        return [
            write_run(tmp_path / f"{method}{seed}", guesses(1), method=method, seed=seed, losses=x)
            for seed, x in zip(seeds, losses, strict=True)
        ]

    ours = runs("lyn", 0.05, (0, 1, 2))
    for seeds, shows in [((0, 1, 2), True), ((3, 4, 5), False)]:
        found = compare(*ours, *runs("mle", 0, seeds)[::-1], "--by", "nll")
        assert (found["differences"]["lyn", "mle"]["nll"]["p"] < 0.05) == shows


def test_groups_are_named_by_what_tells_them_apart(compare, tmp_path):
    settings = {
        "a": {"neighbors": 2},
        "b": {"neighbors": 8},
        "short": {"method": "mle"},
        "long": {"method": "mle", "epochs": 99},
    }
    found = compare(*(write_run(tmp_path / n, guesses(1), **each) for n, each in settings.items()))
    assert set(found["systems"]) == {"lyn neighbors=2", "lyn neighbors=8", "short", "long"}


def test_seeds_may_also_draw_the_training_data(compare, tmp_path):
    runs = [
        write_run(tmp_path / f"{seed}{drawn}", guesses(0.5, seed), seed=seed, data_seed=drawn)
        for seed, drawn in [(0, 0), (1, 1), (2, 2), (3, 7)]
    ]
    assert sorted(row["seeds"]["value"] for row in compare(*runs)["scores"].values()) == [1, 3]


def test_seeds_that_were_decoded_differently_are_not_one_system(compare, tmp_path):
    runs = [
        write_run(
            tmp_path / how, guesses(0.5, seed), seed=seed, about={"decoding": {"decoding": how}}
        )
        for seed, how in enumerate(("beam", "sample"))
    ]
    assert compare(*runs)["scores"].keys() == {"lyn decoding=beam", "lyn decoding=sample"}


def test_beside_a_human_all_are_scored_against_the_other_references(compare, tmp_path):
    runs = [write_run(tmp_path / m, guesses(s), method=m) for m, s in (("lyn", 0.6), ("mle", 0))]
    found = compare(*runs, write_human(tmp_path / "h0"), write_human(tmp_path / "h1", seed=1))
    others = {name: texts[1:] for name, texts in scene_references().items()}
    assert found["scores"]["lyn"]["cider"]["value"] == pytest.approx(
        ciders(guesses(0.6), others).mean()
    )
    assert "against the other references only" in found["remarks"]
    assert "h1 is left out" in found["remarks"]
    assert found["conclusion"].startswith("On cider, lyn is better than mle (p < 0.001); human is")


def test_nll_weighs_tokens_and_is_tested_only_within_a_vocabulary(compare, tmp_path):
    def run(method, words, more):
        losses = [(1.0 + more, 30), (3.0 + 2 * more, 10)] * 20
        return write_run(tmp_path / method, guesses(1), method=method, words=words, losses=losses)

    found = compare(run("mle", "a b", 1), run("lyn", "b a", 0), run("gru", "c", 2), "--by", "nll")
    assert found["scores"]["lyn"]["nll"]["value"] == pytest.approx(1.5)
    assert found["conclusion"] == (
        "On nll, lyn is better than mle (p < 0.001); lyn has no test against gru."
    )


def test_a_saved_meteor_keeps_its_corpus_value_and_starts_no_java(compare, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", "")
    folder = write_run(tmp_path / "run", guesses(1)) / "eval/test"
    each = ({"image": name, "meteor": n / 40} for n, name in enumerate(scene_references()))
    write_json_lines(folder / "per_image.jsonl", each)
    write_json(folder / "metrics.json", {"meteor": 0.3})
    assert compare("run")["scores"]["lyn"]["meteor"]["value"] == pytest.approx(0.3)


def test_results_files_take_the_runs_references_or_those_given(compare, refusal, tmp_path):
    lists = guesses(0.5)
    write_run(tmp_path / "run", lists)
    numbered = [{"image_id": n, "caption": each[0]} for n, each in enumerate(lists.values())]
    write_json(tmp_path / "coco.json", [*numbered, {"image_id": 999, "caption": "x"}])
    found = compare("run", "coco.json")
    assert found["differences"]["lyn", "coco"]["cider"]["p"] == 1
    assert "seen_in_training" not in found["language"]["coco"]
    assert "left out, as the runs lack them: 1" in found["remarks"]

    assert "--references" in refusal("coco.json")
    for name in "ab":
        write_json_lines(
            tmp_path / name / "lists.jsonl", ({"image": n, "captions": t} for n, t in lists.items())
        )
    alone = compare("a/lists.jsonl", "b/lists.jsonl", "--references", "builtin")
    assert alone["scores"]["a/lists.jsonl"]["cider"] == found["scores"]["lyn"]["cider"]


def test_language_and_bins_of_overlap(compare, tmp_path):
    lists = guesses(1)
    for name in list(lists)[:10]:  # those with the most overlap
        lists[name] = [TRAIN[0].annotations[0].upper()]
    found = compare(write_run(tmp_path / "mle", lists, method="mle"))
    assert found["language"]["mle"]["seen_in_training"]["value"] >= 0.25
    assert "overlap" not in found and "no bins of visual overlap" in found["remarks"]
    bins = compare("mle", write_run(tmp_path / "lyn", guesses(1)))["overlap"]["mle"]
    assert bins["75–100%"]["value"] == pytest.approx(ciders(lists)[:10].mean())
    assert bins["0–25%"]["value"] == pytest.approx(ciders(lists)[30:].mean())


def test_taggers(compare, refusal, tmp_path):
    truths = {name: texts[0].split()[1:3] for name, texts in scene_references().items()}
    write_run(tmp_path / "lyn", truths, truths, task="tags")
    write_json_lines(tmp_path / "red.jsonl", ({"image": n, "tags": ["red"]} for n in truths))
    found = compare("lyn", "red.jsonl", "--html", "page.html")
    assert found["scores"]["lyn"]["precision_at_5"]["value"] == pytest.approx(0.4)
    assert found["by_tag"]["lyn"]["tag_f1"]["value"] == 1
    assert found["conclusion"] == "On precision_at_1, lyn is better than red (p < 0.001)."
    write_run(tmp_path / "long", {n: [*"abcd", *t] for n, t in truths.items()}, truths, task="tags")
    assert compare("long")["metric"] == "precision_at_5"
    assert "language" not in found
    assert '<span class="true">red</span>' in (tmp_path / "page.html").read_text("utf-8")
    assert "one gives tags" in refusal("lyn", write_run(tmp_path / "words", guesses(1)))


def test_different_test_sets_are_refused_with_the_reason(refusal, tmp_path):
    run = write_run(tmp_path / "run", guesses(1))
    fewer = write_run(tmp_path / "fewer", guesses(1, count=39))
    assert "40 and 39 images, and only the first has 'test-0039.png'" in refusal(run, fewer)
    edited = scene_references() | {"test-0007.png": ["something else"]}
    edited = write_run(tmp_path / "edited", guesses(1), edited)
    assert "other references for 'test-0007.png'" in refusal(run, edited)
    assert "other references for 'test-0007.png'" in refusal(edited, write_human(tmp_path / "h"))
    redrawn = write_run(tmp_path / "redrawn", guesses(1), about={"data": "others"})
    assert "not the pictures" in refusal(run, redrawn)


def test_without_test_scores_it_takes_validation_and_says_so(compare, refusal, tmp_path):
    run = write_run(tmp_path / "run", guesses(1), split="val")
    assert "lean high" in compare(run)["remarks"]
    assert f"lyn evaluate {run} --split test" in refusal(run, "--split", "test")


def test_mistakes_get_one_line(refusal, tmp_path):
    run = write_run(tmp_path / "run", guesses(1))
    assert "no such run" in refusal(tmp_path / "nothing")
    assert "is not a run" in refusal(tmp_path)
    assert "did you mean cider" in refusal(run, "--by", "cidr")
    assert "no system has nll" in refusal(run, "--metrics", "nll")
    assert "only one image" in refusal(write_run(tmp_path / "one", guesses(1, count=1)))
    (run / "eval/test/lists.jsonl").write_text('{"image": "test-0000.png", "capt')
    assert "is damaged" in refusal(run)
    write_json(run / "eval/test/about.json", {"version": 99})
    assert "format version 99" in refusal(run)


def test_neither_command_needs_tensorflow_nor_java(tmp_path):
    runs = [write_run(tmp_path / m, guesses(s), method=m) for m, s in (("lyn", 1), ("mle", 0))]
    script = "import sys, lyn_tf.app.cli.rate; lyn_tf.app.cli.main()"
    script += "; assert 'tensorflow' not in sys.modules"
    done = subprocess.run(
        [sys.executable, "-c", script, "compare", *runs],
        env=os.environ | {"PATH": "", "JAVA_HOME": "", "COLUMNS": "80"},
        capture_output=True,
        encoding="utf-8",
        check=True,
    )
    lines = done.stdout.splitlines()
    assert lines[-1] == "On cider, lyn is better than mle (p < 0.001)."
    assert max(map(len, lines)) <= 80
