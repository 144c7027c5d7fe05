"""Reads a pipeline: a file of settings in which a list stands for one run with each value."""

import dataclasses
import hashlib
import itertools
import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from lyn_tf.core.errors import LynError
from lyn_tf.core.settings import suggestion
from lyn_tf.core.settings_files import anchored, paths_in, read_settings
from lyn_tf.data.records import check_split
from lyn_tf.evaluation import ON_REQUEST, metrics_of
from lyn_tf.evaluation.metrics.captions import checked_metrics
from lyn_tf.runs import Run
from lyn_tf.runs.config import Config
from lyn_tf.runs.inputs import check_name
from lyn_tf.runs.migrations import earlier_folder, naming_settings
from lyn_tf.runs.overrides import overridden
from lyn_tf.runs.request import full_request
from lyn_tf.runs.resolver import resolve

SEEDS = ("seed", "data_seed")
MOST_RUNS = 10_000


@dataclass(frozen=True)
class Planned:
    """One run. Those that have one `variant` and equal `settings` but for the seeds are a row."""

    config: Config
    variant: str
    settings: dict[str, Any]  # as the file gave them
    scored: bool = True  # false for a run that is there only for others to start from


@dataclass(frozen=True)
class Evaluation:
    name: str  # of its folder in a run
    split: str
    metrics: tuple[str, ...]
    overrides: dict[str, Any]


@dataclass(frozen=True)
class Plot:
    x: str
    y: str
    variants: tuple[str, ...]  # none means all


@dataclass(frozen=True)
class Pipeline:
    path: Path
    runs: list[Planned]
    evaluations: list[Evaluation]
    plots: list[Plot]


def read_pipeline(path: Path, out: Path, root: Path | None, overrides: dict[str, Any]) -> Pipeline:
    """Runs go into `out`. Paths start from `root`, or the file's folder. `overrides` win."""
    common, root = read_settings(path), root or path.parent
    if not common:
        raise LynError(f"{path} holds no settings: write lines such as seed = [0, 1, 2]")
    # A flag that is given twice names the parts of one value, and spans no grid.
    overrides = {name: tuple(v) if isinstance(v, list) else v for name, v in overrides.items()}
    try:
        variants, evaluations, plots = (_tables(common, key) for key in _TABLES)
        runs: list[Planned] = []
        for variant in variants or [{}]:
            name, scored = str(variant.pop("name", "")), variant.pop("scored", True) is not False
            for settings in _grid(common | variant | overrides):
                planned = _plan_run(name, settings, overrides, runs, root, out)
                runs.append(dataclasses.replace(planned, scored=scored))
        return Pipeline(
            path,
            runs,
            [_evaluation(table, runs, root) for table in evaluations or [{}]],
            [_plot(table, runs) for table in plots],
        )
    except LynError as error:
        raise LynError(f"{path}: {error}") from None


_TABLES = ("variant", "evaluation", "plot")


def _tables(settings: dict[str, Any], key: str) -> list[dict[str, Any]]:
    found = settings.pop(key, [])
    found = [found] if isinstance(found, dict) else found
    if not isinstance(found, list) or not all(isinstance(table, dict) for table in found):
        raise LynError(f"{key} is a table: write [[{key}]] on a line, and its keys below it")
    return [{name.replace("-", "_"): value for name, value in table.items()} for table in found]


def _grid(settings: dict[str, Any]) -> list[dict[str, Any]]:
    """Seeds vary last. `data_seed = "seed"` draws other annotations with each seed."""
    names = sorted(settings, key=lambda name: name in SEEDS)
    choices = [v if isinstance(v := settings[name], list) else [v] for name in names]
    for name in (name for name, values in zip(names, choices, strict=True) if not values):
        raise LynError(f"{name} is an empty list: give it a value")
    points = list(itertools.islice(itertools.product(*choices), MOST_RUNS + 1))
    if len(points) > MOST_RUNS:
        raise LynError(f"its lists span over {MOST_RUNS:,} runs: shorten them")
    grid = [dict(zip(names, point, strict=True)) for point in points]
    for point in grid:
        if point.get("data_seed") == "seed":
            point["data_seed"] = point.get("seed", 0)
    return grid


def _plan_run(
    variant: str,
    settings: dict[str, Any],
    overrides: dict[str, Any],
    earlier: list[Planned],
    root: Path,
    out: Path,
) -> Planned:
    """A run's folder is named after its settings, so that experiments share the runs they can.

    The name does not depend on today's defaults. If one of them has changed, two runs may want the
    same name, and the later one gets a number after it.
    """
    if "out" in settings:
        raise LynError("out is chosen for each run: remove it, and give `lyn run --out DIR`")
    resolved = {"export": False} | anchored(settings, root) | overrides
    sources = [run for run in earlier if run.variant and run.variant == settings.get("init_from")]
    if sources:

        def shared(run: Planned) -> int:
            return sum(settings.get(name) == value for name, value in run.settings.items())

        resolved["init_from"] = max(sources, key=shared).config.out
    as_published = {name: resolved.get(name, False) for name in ("answers", "final_fit")}
    config = Config(**resolved).with_derived(**as_published)
    deciding, epochs = naming_settings(config)
    names = [
        Path(path).name for path in (*paths_in(config.data or "builtin"), config.features or "")
    ]
    text = json.dumps([deciding, names, epochs], sort_keys=True)
    stem = re.sub(r"[^\w\-]", "-", Path(names[0]).stem, flags=re.ASCII)[:40]
    folder = f"{stem}-{config.method}-{hashlib.sha256(text.encode()).hexdigest()[:8]}"
    numbered = (f"{folder}-{number}" if number > 1 else folder for number in itertools.count(1))
    before = [name for name in [earlier_folder(folder)] if Run(out / name).exists()]
    placed = (config.with_derived(out=str(out / n)) for n in itertools.chain(before, numbered))
    return Planned(next(each for each in placed if _is_free(each, earlier)), variant, settings)


def _is_free(config: Config, earlier: list[Planned]) -> bool:
    """Whether its folder is empty, or holds this very run."""
    for other in (run.config for run in earlier if run.config.out == config.out):
        if other.data != config.data:
            raise LynError(f"{other.data} and {config.data} have one name: rename one")
        if other.differences(config) or other.epochs != config.epochs:
            return False
    if not (run := Run(str(config.out))).exists():
        return True
    ours = resolve(full_request(config), run.config)
    return not ours.differences(run.config) and ours.epochs == run.config.epochs


def _evaluation(table: dict[str, Any], runs: list[Planned], root: Path) -> Evaluation:
    split = table.pop("split", "test")
    check_split(split)
    known = _known_metrics(runs)
    metrics = table.pop("metrics", [key for key in known if key not in ON_REQUEST])
    if not isinstance(metrics, list) or not all(isinstance(key, str) for key in metrics):
        raise LynError('metrics is a list: write metrics = ["cider", "nll"]')
    checked_metrics(metrics, known)
    name = str(table.pop("name", split))
    if table and name == split:
        raise LynError("an [[evaluation]] with settings of its own needs a name: give it one")
    overrides = anchored(table, root)
    check_name(name, split)
    overridden(runs[0].config, overrides)
    return Evaluation(name, split, tuple(metrics), overrides)


def _known_metrics(runs: list[Planned]) -> list[str]:
    return list(dict.fromkeys(key for run in runs for key in metrics_of(run.config)))


def _plot(table: dict[str, Any], runs: list[Planned]) -> Plot:
    x, y, variants = str(table.pop("x", "")), str(table.pop("y", "")), table.pop("variants", [])
    settings = {name for run in runs for name in run.settings}
    if table or x not in settings:
        raise LynError(
            f"a [[plot]] takes x, a setting of this file{suggestion(x, settings)}, y, a metric, "
            "and perhaps a list of variants"
        )
    checked_metrics([y], _known_metrics(runs))
    variants = variants if isinstance(variants, list) else [variants]
    for name in (name for name in variants if all(run.variant != name for run in runs)):
        raise LynError(f"a [[plot]] names the variant {name!r}, which is not there: add it")
    return Plot(x, y, tuple(variants))
