"""Train, evaluate, export and load."""

import os
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from lyn_tf.cluster import Cluster, join, place_in_cluster
from lyn_tf.config.config import Config
from lyn_tf.console import say
from lyn_tf.datasets import Dataset
from lyn_tf.datasets.records import check_split
from lyn_tf.errors import LynError
from lyn_tf.evaluation import METRICS, ON_REQUEST, metrics_of
from lyn_tf.metrics.captions import checked_metrics
from lyn_tf.runs import Run
from lyn_tf.runtime import import_tensorflow
from lyn_tf.workflow.inputs import (
    check_name,
    completed,
    for_training,
    overridden,
    read_data,
    require_split,
)
from lyn_tf.workflow.model import Model

if TYPE_CHECKING:
    from lyn_tf.vision.extraction import Encoded
    from lyn_tf.workflow.open_run import OpenRun

PathLike = str | os.PathLike[str]
SLOW_METRICS = ("meteor", "oracle_meteor", "recall_at_100")  # `fit` leaves them to `evaluate`


@dataclass(frozen=True)
class Fitted:
    """What `fit` made. It stands for its run folder wherever a path is taken."""

    run: Path
    metrics: dict[str, Any]  # on the validation split
    export: Path | None

    def __fspath__(self) -> str:
        return str(self.run)


def fit(config: Config) -> Fitted:
    """Encodes, trains, evaluates on validation data and exports. Called again, it resumes.

    Of several workers, only the chief gets the metrics and the export.
    """
    config = completed(config)
    run = Run(str(config.out), writes=place_in_cluster()[0] == 0)
    if run.exists() and (changes := config.differences(run.description.config)):
        raise LynError(
            f"{run.path} was started with {'; '.join(changes)}: "
            "use those settings to resume it, or give a new --out"
        )
    dataset = read_data(config)
    seen = for_training(dataset, config)
    for note in dataset.notes:
        say(note)
    for split in ("train", "val"):
        require_split(len(dataset.split(split)), split, dataset.source)
    with run.claim():
        import_tensorflow(config.onednn)
        cluster = join()
        with cluster.watched():
            opened = _open(run, config, cluster)
            job = opened.prepare(seen)
            devices = cluster.strategy.num_replicas_in_sync
            say(f"Computing on {f'{devices} × ' * (devices > 1)}{opened.compute}.")
            opened.train(job)
            fitted = _finish(opened, job.val, dataset) if run.writes else Fitted(run.path, {}, None)
            cluster.wait()  # a worker that left early would look like one that crashed
            return fitted


def _finish(opened: "OpenRun", val: "Encoded", dataset: Dataset) -> Fitted:
    run, config = opened.run, opened.config
    quick = [key for key in _usual_metrics(config) if key not in SLOW_METRICS]
    metrics = run.scores_of(opened.digest).get("val") or opened.evaluate(val, "val", quick, dataset)
    run.mark_finished()
    exported = opened.export(_export_folder(run, config.export_to)) if config.export else None
    return Fitted(run.path, metrics, exported)


def evaluate(
    run: PathLike,
    split: str = "test",
    *,
    metrics: Collection[str] | None = None,
    name: str | None = None,
    **overrides: Any,
) -> dict[str, Any]:
    """Scores a run's best epoch, writes `RUN/eval/SPLIT/` and gives its `metrics.json`.

    `metrics` is by default all but SPICE and `pmi_recall_at_100`. `overrides` are settings that
    say which data to read and how, how to decode, or what to compute with. `name` takes the place
    of SPLIT in the folder's.
    """
    check_split(split)
    check_name(name or split)
    if metrics is not None:
        checked_metrics(metrics, METRICS)
    folder = Run(run)
    config = overridden(folder, overrides)
    wanted = checked_metrics(metrics or _usual_metrics(config), metrics_of(config))
    folder.require_model()
    dataset = read_data(config)
    require_split(len(dataset.split(split)), split, dataset.source)
    opened = _open(folder, config)
    data = opened.encode(dataset.split(split))
    require_split(len(data.examples), split, dataset.source)
    return opened.evaluate(data, name or split, wanted, dataset)


def export(run: PathLike, to: PathLike | None = None, **overrides: Any) -> Path:
    """Writes `to/VERSION/` and gives its path. The newest version is kept if it is this model."""
    folder = Run(run)
    config = overridden(folder, overrides)
    if exported := _open(folder, config).export(_export_folder(folder, to)):
        return exported
    raise LynError(f"{run}: --method {config.method} has no model to serve; export another run")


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


def _usual_metrics(config: Config) -> list[str]:
    return [key for key in metrics_of(config) if key not in ON_REQUEST]


def _open(run: Run, config: Config, cluster: Cluster | None = None) -> "OpenRun":
    import_tensorflow(config.onednn)
    from lyn_tf.workflow.open_run import OpenRun

    return OpenRun(run, config, cluster)


def _export_folder(run: Run, given: PathLike | None) -> Path:
    return Path("saved_models", run.name) if given is None else Path(given)
