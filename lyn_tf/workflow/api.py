"""Train, evaluate, export and load."""

import os
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from lyn_tf.config.config import Config
from lyn_tf.console import say
from lyn_tf.datasets import SPLITS
from lyn_tf.errors import LynError
from lyn_tf.evaluation import METRICS
from lyn_tf.metrics.captions import checked_metrics
from lyn_tf.runs import Run
from lyn_tf.runtime import import_tensorflow
from lyn_tf.workflow.inputs import completed, overridden, read_data, require_split
from lyn_tf.workflow.model import Model

if TYPE_CHECKING:
    from lyn_tf.workflow.open_run import OpenRun

PathLike = str | os.PathLike[str]
USUAL_METRICS = tuple(key for key in METRICS if "spice" not in key)
QUICK_METRICS = tuple(key for key in USUAL_METRICS if "meteor" not in key and "recall" not in key)


@dataclass(frozen=True)
class Fitted:
    """What `fit` made. It stands for its run folder wherever a path is taken."""

    run: Path
    metrics: dict[str, Any]  # on the validation split
    export: Path | None

    def __fspath__(self) -> str:
        return str(self.run)


def fit(config: Config) -> Fitted:
    """Encodes, trains, evaluates on validation data and exports. Called again, it resumes."""
    config = completed(config)
    run = Run(str(config.out))
    if run.exists() and (changes := config.differences(run.description.config)):
        raise LynError(
            f"{run.path} was started with {'; '.join(changes)}: "
            "use those settings to resume it, or give a new --out"
        )
    dataset = read_data(config, for_training=True)
    for split in ("train", "val"):
        require_split(len(dataset.split(split)), split, dataset.source)
    with run.claim():
        opened = _open(run, config)
        loop, val = opened.prepare(dataset)
        say(f"Computing on {opened.compute}.")
        loop.fit()
        metrics = opened.evaluation("val") or opened.evaluate(val, "val", QUICK_METRICS)
        return Fitted(run.path, metrics, opened.export(_export_folder(run, config.export_to)))


def evaluate(
    run: PathLike, split: str = "test", *, metrics: Collection[str] | None = None, **overrides: Any
) -> dict[str, Any]:
    """Scores a run's best epoch, writes `RUN/eval/SPLIT/` and gives its `metrics.json`.

    `metrics` is by default all but SPICE. `overrides` are settings that say where the data now
    lies, how to decode, or what to compute with.
    """
    if split not in SPLITS:
        raise LynError(f"unknown split {split!r}: choose from {', '.join(SPLITS)}")
    wanted = USUAL_METRICS if metrics is None else checked_metrics(metrics, METRICS)
    folder = Run(run)
    config = overridden(folder, overrides)
    folder.best()
    dataset = read_data(config, for_training=False)
    require_split(len(dataset.split(split)), split, dataset.source)
    opened = _open(folder, config)
    data = opened.encode(dataset.split(split))
    require_split(len(data.examples), split, dataset.source)
    return opened.evaluate(data, split, wanted)


def export(run: PathLike, to: PathLike | None = None, **overrides: Any) -> Path:
    """Writes `to/VERSION/` and gives its path. The newest version is kept if it is this model."""
    folder = Run(run)
    return _open(folder, overridden(folder, overrides)).export(_export_folder(folder, to))


def load(path: PathLike, **overrides: Any) -> Model:
    """Opens a run or an export for prediction. A run takes `overrides` as in `evaluate`.

    Unless told otherwise, a run computes in float32 here, so that it answers as its export does.
    """
    run = Run(path)
    if run.exists():
        return Model(_open(run, overridden(run, {"precision": "float32"} | overrides)))
    if run.path.is_dir():
        import_tensorflow()
        from lyn_tf.serving.exported import ExportedModel, find_export

        if export := find_export(run.path):
            if overrides:
                raise LynError(f"{path} is an export, whose settings are fixed: give its run")
            return Model(ExportedModel(export))
    raise LynError(f"{path} is neither a run nor an export: give a folder that `lyn train` wrote")


def _open(run: Run, config: Config) -> "OpenRun":
    import_tensorflow(config.onednn)
    from lyn_tf.workflow.open_run import OpenRun

    return OpenRun(run, config)


def _export_folder(run: Run, given: PathLike | None) -> Path:
    return Path("saved_models", run.name) if given is None else Path(given)
