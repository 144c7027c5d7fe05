import csv
import json
import statistics
from pathlib import Path

import pytest
from formats import WRITERS
from helpers import TINY, flags, write_scenes

from lyn_tf.app.cli import main
from lyn_tf.app.pipelines.pipeline import read_pipeline
from lyn_tf.runs import Run

PIPELINES = Path(__file__).parents[2] / "pipelines"
GRID = """
task = "tags"
max_images = 40
annotations_per_image = 1
max_train_images = [10, 40]
seed = [0, 1]
data_seed = "seed"

[[variant]]
name = "=$a_b$|"
method = ["frequency", "vote"]

[[evaluation]]
metrics = ["precision_at_1", "precision_at_5"]

[[plot]]
x = "max_train_images"
y = "precision_at_5"
"""


@pytest.mark.slow
@pytest.mark.ci
def test_a_grid_gives_its_table_and_plots_and_skips_what_is_finished(capsys):
    Path("grid.toml").write_text(GRID)
    assert main(["run", "grid.toml", "--method", "frequency"]) == 0
    before = {path: path.stat().st_mtime_ns for path in Path("runs").glob("builtin-*/**/*")}
    assert "±" in capsys.readouterr().out
    assert main(["run", "grid.toml", "--json"]) == 0
    out, err = capsys.readouterr()
    assert err.count("is finished") == 4 and len(list(Path("runs").glob("builtin-*"))) == 8
    assert before == {path: path.stat().st_mtime_ns for path in before}

    folder = Path("runs/reports/grid/test")
    with (folder / "table.csv").open() as file:
        cells = list(csv.DictReader(file))
    for row, written in zip(json.loads(out)["test"], cells, strict=True):
        runs = [Run(path) for path in row["runs"]]
        found = [json.loads((run.evaluation("test") / "metrics.json").read_bytes()) for run in runs]
        values = [metrics["precision_at_5"] for metrics in found]
        assert [run.description.config.data_seed for run in runs] == [0, 1]
        assert len(runs[0].training_examples) == int(written["max_train_images"])
        assert float(written["precision_at_5"]) == statistics.fmean(values)
        assert float(written["precision_at_5_spread"]) == statistics.stdev(values)
        assert written["variant"] == "'=$a_b$|" and found[0]["images"] == 40
    assert r"\|" in (folder / "table.md").read_text()
    assert {"scores.png", "precision_at_5-by-max_train_images.png", "comparison.html"} <= {
        path.name for path in folder.rglob("*")
    }


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("method = ['mle', 'lny']", "did you mean lyn?"),
        ("seeds = [0, 1]", "did you mean seed?"),
        ("# nothing", "no settings"),
        ("seed = []", "empty list"),
        ("seed = [[0]]", "whole number"),
        ("out = 'here'", "lyn run --out"),
        ("variant = 3", "[[variant]]"),
        ("[[evaluation]]\nmetrics = ['precision_at_1']", "unknown metric"),
        ("[[evaluation]]\nsplit = 'dev'", "unknown split"),
        ("[[evaluation]]\ndata = 'other'", "needs a name"),
        ("[[evaluation]]\nname = 'x'\nunits = 3", "--units cannot be set"),
        ("[[evaluation]]\nname = '../x'", "no name for a folder"),
        ("[[plot]]\nx = 'seed'\ny = 'cider'", "a setting of this file"),
        ("data = ['a/set', 'b/set']", "have one name"),
        ("data = ['builtin', 'absent']", "absent"),
    ],
)
def test_a_mistake_is_told_before_anything_runs(text, cause, capsys):
    Path("bad.toml").write_text(text)
    assert main(["run", "bad.toml"]) == 2
    err = capsys.readouterr().err
    assert err.count("\n") == 1 and "bad.toml" in err and cause in err and not Path("runs").exists()


@pytest.mark.parametrize(
    ("data", "typed", "expected"),
    [
        ("[['one', 'two'], 'one']", [], [{"data": "one + two"}, {"data": "one"}]),
        ("'one'", ["--data", "one", "--data", "two"], [{"method": "frequency"}]),
    ],
)
def test_several_sources_that_are_read_as_one_set_are_one_row(data, typed, expected, capsys):
    for name in write_scenes(Path("all"), 40):
        Path(folder := "one" if name < "scene020" else "two").mkdir(exist_ok=True)
        Path("all", name).rename(Path(folder, name))
        Path(folder, name).with_suffix(".txt").write_text("red, round")
    settings = "task = 'tags'\nmethod = 'frequency'\nencoder = 'builtin'"
    Path("grid.toml").write_text(f"data = {data}\n{settings}\n[[evaluation]]\nsplit = 'val'")
    assert main(["run", "grid.toml", "--json", *typed]) == 0
    assert [row["settings"] for row in json.loads(capsys.readouterr().out)["val"]] == expected


def test_the_projects_pipelines_read_and_share_their_runs():
    def planned(path):
        return read_pipeline(path, Path("runs"), Path("data"), {}).runs

    runs = {
        path.relative_to(PIPELINES).as_posix(): planned(path) for path in PIPELINES.rglob("*.toml")
    }
    table = {
        (run.config.method, run.config.seed): run.config for run in runs["flickr8k.toml"][::-1]
    }
    assert table["scst", 0].init_from == table["mle", 0].out
    assert runs["questions.toml"][-1].config.init_from == table["lyn", 0].out
    small = runs["sample-efficiency.toml"][4].config  # lyn, on 1,000 images
    assert sum(run.config.out == small.out for run in runs["sweep.toml"]) == 3


@pytest.mark.slow
@pytest.mark.parametrize("path", sorted(PIPELINES.glob("paper/*.toml")), ids=lambda p: p.stem)
def test_a_full_size_pipeline_runs_on_a_tiny_set_in_its_format(path, capsys):
    """Only Flickr30k's trains every method. The others differ from it in their data alone."""
    for name in {path.stem, "coco"} if path.stem == "pascal50s" else {path.stem}:
        WRITERS[name](Path("data", name))
    small = TINY | {"epochs": 1, "encoder": "builtin", "data_root": "data", "tune": False}
    text = path.read_text("utf-8")
    if path.stem != "flickr30k":
        text = text.split("[[variant]]")[0].replace('method = ["mle", "lyn"]', "")
    if "[[evaluation]]" not in text:
        text += "\n[[evaluation]]"
    scores = '["precision_at_5", "nll"]' if '"tags"' in text else '["oracle_cider", "nll"]'
    Path(path.name).write_text(f"{text}\nmetrics = {scores}\n", "utf-8")
    assert main(["run", path.name, *flags(small), "--json"]) == 0
    ((name, rows),) = json.loads(capsys.readouterr().out).items()
    assert name == ("pascal50s" if path.stem == "pascal50s" else "test")
    assert all(row["nll"]["mean"] > 0 for row in rows)
    assert all(Run(row["runs"][0]).description.config.attention == "additive" for row in rows)
