"""Trains and evaluates what a pipeline still lacks, then writes its reports."""

import gc
import json
from contextlib import suppress
from pathlib import Path
from typing import Any

from lyn_tf.app.api import evaluate, fit
from lyn_tf.app.pipelines.pipeline import Evaluation, Pipeline, Planned
from lyn_tf.app.pipelines.table import Table, table_of_scores
from lyn_tf.core.console import say
from lyn_tf.core.errors import LynError
from lyn_tf.core.files import csv_text, write_json, write_text
from lyn_tf.core.settings_files import is_named_set, paths_in
from lyn_tf.evaluation import metrics_of
from lyn_tf.evaluation.reports.writing import compare_runs
from lyn_tf.runs import Run


def run_pipeline(pipeline: Pipeline, folder: Path, *, train: bool = True) -> dict[str, Table]:
    """Gives each evaluation's table. Without `train`, they hold only what is already there."""
    if train:
        _check_data(pipeline)
    for number, planned in enumerate(pipeline.runs if train else (), 1):
        run, config = Run(str(planned.config.out)), planned.config
        trained = run.is_finished()
        evaluations = pipeline.evaluations if planned.scored else []
        lacking = [each for each in evaluations if _scores(planned, each) is None]
        state = " is finished." if trained and not lacking else ""
        say(f"Run {number} of {len(pipeline.runs)}: {run.path}{state}")
        if not trained or config.export:
            fit(config)
        for each in (each for each in lacking if _scores(planned, each) is None):
            located = {"data": config.data, "images": config.images, "features": config.features}
            overrides = located | {"cache_dir": config.cache_dir} | each.overrides
            wanted = [key for key in each.metrics if key in metrics_of(config)]
            evaluate(run.path, each.split, metrics=wanted, name=each.name, **overrides)
        gc.collect()  # a finished run's graphs are held by cycles

    tables = {}
    for each in pipeline.evaluations:
        scored = [
            (run, found) for run in pipeline.runs if run.scored and (found := _scores(run, each))
        ]
        if not scored:
            raise LynError(f"no run of {pipeline.path} is finished: leave out --report-only")
        tables[each.name] = table = table_of_scores(scored, each.metrics)
        _report(pipeline, table, [run for run, _ in scored], each.name, folder / each.name)
    return tables


def _check_data(pipeline: Pipeline) -> None:
    """A wrong path is told now, not after hours."""
    for planned in pipeline.runs:
        lacking = [each for each in pipeline.evaluations if _scores(planned, each) is None]
        given = [planned.config.data, *(each.overrides.get("data") for each in lacking)]
        for data in (path for paths in given for path in paths_in(paths)):
            if lacking and data and not is_named_set(data) and not Path(data).exists():
                raise LynError(
                    f"{pipeline.path}: there is no {data}; give the folder that holds it with "
                    "--data-root"
                )


def _scores(planned: Planned, evaluation: Evaluation) -> dict[str, Any] | None:
    """The saved scores, if they are of the finished model and none is lacking."""
    run = Run(str(planned.config.out))
    if not run.is_finished():
        return None
    digest = run.with_settings(**evaluation.overrides).model_digest()
    found = run.scores_of(digest).get(evaluation.name)
    reasons = (found or {}).get("unavailable", {})
    asked = all(not reasons.get(key, "").startswith("not asked") for key in evaluation.metrics)
    return found if asked else None


def _report(pipeline: Pipeline, table: Table, runs: list[Planned], name: str, folder: Path) -> None:
    from lyn_tf.app.pipelines.plots import write_plots

    write_text(folder / "table.md", table.markdown())
    write_text(folder / "table.csv", csv_text(table.cells()))
    write_json(folder / "table.json", table.to_json())
    write_plots(table, pipeline.plots, folder)

    # Only runs that were scored on the same images can be compared.
    alike: dict[str, list[Path]] = {}
    for path in dict.fromkeys(Path(str(run.config.out)) for run in runs):
        with suppress(OSError):
            about = json.loads((Run(path).evaluation(name) / "about.json").read_bytes())
            alike.setdefault(about["data"], []).append(path)
    for number, paths in enumerate(alike.values(), 1):
        if len(paths) > 1:
            place = folder / f"set-{number}" if len(alike) > 1 else folder
            rows = [row for row in table.rows if Path(row.runs[0]) in paths]
            scored = [key for key in table.metrics if any(row.scores[key] for row in rows)]
            names = {Path(run): row.label(among=rows) for row in rows for run in row.runs}
            say(compare_runs(paths, name, place, scored, names))
