"""Train, evaluate, export and load."""

import os
from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from lyn_tf.app.exporting import (
    OWN_SCORES,
    export_folder,
    export_if_asked,
    lacks_own_scores,
    why_no_export,
)
from lyn_tf.app.model import Model
from lyn_tf.core.cluster import Cluster, join, place_in_cluster
from lyn_tf.core.console import say
from lyn_tf.core.errors import LynError
from lyn_tf.core.runtime import import_tensorflow
from lyn_tf.data.meaning import respelled
from lyn_tf.data.records import check_split
from lyn_tf.evaluation import METRICS, metrics_of, usual_metrics
from lyn_tf.evaluation.metrics.captions import checked_metrics
from lyn_tf.methods import method_module
from lyn_tf.runs import Run
from lyn_tf.runs.collecting import decisions_of, note_collection, open_collection
from lyn_tf.runs.config import Config
from lyn_tf.runs.inputs import (
    capped,
    check_name,
    is_too_few,
    read_whole,
    require_split,
    require_training_data,
)
from lyn_tf.runs.material import Material
from lyn_tf.runs.references import as_when_trained, scored_against
from lyn_tf.runs.resolver import run_to_train

if TYPE_CHECKING:
    from lyn_tf.methods.job import Job
    from lyn_tf.pretrained.source import EncoderSource
    from lyn_tf.transfer.objective import Objective

PathLike = str | os.PathLike[str]
SLOW_METRICS = ("meteor", "oracle_meteor", "recall_at_100")  # `fit` leaves them to `evaluate`


@dataclass(frozen=True)
class Fitted:
    """What `fit` made. It stands for its run folder wherever a path is taken.

    Args:
        run: the run folder.
        metrics: the scores on the validation split.
        export: the version of the export that holds this model, if there is one.

    Example:
        >>> os.fspath(Fitted(Path("scenes"), {}, None))
        'scenes'
    """

    run: Path
    metrics: dict[str, Any]
    export: Path | None

    def __fspath__(self) -> str:
        return str(self.run)


def fit(config: Config, *, objective: "Objective | None" = None) -> Fitted:
    """Reads the data, encodes it, trains, evaluates and exports. Called again, it resumes.

    Args:
        config: the settings.
        objective: your own, in place of the method's. To resume, give an equal one.

    Returns:
        The run, its scores and its export. Of several workers, only the chief gets the last two.

    Example:
        >>> fit(Config(method="nearest", max_images=20, out="scenes", export=False)).run.name
        'scenes'
    """
    run = run_to_train(config, objective, writes=place_in_cluster()[0] == 0)
    config, collection = run.config, open_collection(run) if run.config.answers else None
    if collection and run.exists():
        collection.rewind(run.description.revision)
    dataset = capped(collection.dataset if collection else read_whole(config), config)
    if dataset.examples and not (run.exists() or config.labels_from):
        # Otherwise sidecars that are added later would be read instead.
        run.config = config = config.with_derived(labels_from=dataset.labels_from)
    material = Material(run, dataset, collection.decisions if collection else None)
    for note in dataset.notes:
        say(note)
    if not is_too_few(material.seen, config):
        require_training_data(material.seen, config)
    with run.claim():
        import_tensorflow(config.onednn)
        from lyn_tf.pretrained import encoding

        cluster, exported = join(), None
        with cluster.watched():
            source = encoding.source_of(run)
            metrics = train_and_validate(run, source, material, cluster, objective)
            if collection:
                note_collection(run, collection)
            if run.writes:
                exported = export_if_asked(run, source)
            cluster.wait()  # a worker that left early would look like one that crashed
    return Fitted(run.path, metrics, exported)


def train_and_validate(
    run: Run,
    source: "EncoderSource | None",
    material: Material,
    cluster: Cluster,
    objective: "Objective | None" = None,
) -> dict[str, Any]:
    """Trains, or resumes, and gives the chief the validation scores."""
    from lyn_tf.app import preparing
    from lyn_tf.app.as_published import leave_as_published
    from lyn_tf.app.by_names import tag_by_names
    from lyn_tf.app.tag_notes import tell_of_tags

    without_training = tag_by_names if run.task.is_tagging else leave_as_published
    if not objective and without_training(run, source, material, cluster):
        return {}
    if not run.exists() and (check := getattr(method_module(run.config), "check", None)):
        check(run.config, material.seen)
    job, material = preparing.prepare(run, source, material, cluster, objective)
    method, metrics = method_module(run.config), dict[str, Any]()  # now that the tagger is chosen
    method.train(job)
    if run.writes:
        metrics = _validate(job, material)
    if run.config.final_fit:
        job = replace(job, train=job.train.take([]))  # which makes room for the features of all
        method.train(job := preparing.final_job(job, source))
        job.run.mark_finished()
    if run.writes:
        tell_of_tags(run, job, material)
    return metrics


def _validate(job: "Job", material: Material) -> dict[str, Any]:
    """Scores the model, and its export's form if that is another, and marks the run finished."""
    from lyn_tf.app.tag_notes import aside_in
    from lyn_tf.baselines.retrieval.yardstick import warn_if_beaten
    from lyn_tf.evaluation.evaluate import evaluate_predictor
    from lyn_tf.runs import holding_out

    run, wanted = job.run, quick_metrics(job.config)
    examples = [scored_against(example, material.references) for example in job.val.examples]
    val = replace(job.val, examples=examples)
    val = val.take(place for place, example in enumerate(examples) if example.annotations)
    if {label for e in val.examples for label in e.annotations} <= aside_in(run).keys():
        why = "is set aside" if val.examples else "was a suggestion"
        say(f"Every label of the validation pictures {why}, so nothing is scored.")
        run.mark_finished()
        return {}
    held_out = cache(lambda: holding_out.unseen(run, val, "val"))

    def scores(model: Run, name: str) -> dict[str, Any]:
        predictor = method_module(run.config).load(model)
        return evaluate_predictor(predictor, held_out(), model, name, wanted, material.in_files)

    metrics = run.scores_of(run.model_digest()).get("val") or scores(run, "val")
    if run.config.export and lacks_own_scores(run):
        scores(run.as_exported(), OWN_SCORES)
    run.mark_finished()
    warn_if_beaten(run, job.train, val, metrics)
    return metrics


def quick_metrics(config: Config) -> list[str]:
    return [key for key in usual_metrics(config) if key not in SLOW_METRICS]


def evaluate(
    run: PathLike,
    split: str = "test",
    *,
    metrics: Collection[str] | None = None,
    name: str | None = None,
    **overrides: Any,
) -> dict[str, Any]:
    """Scores a run's best epoch, and writes its predictions and scores to `RUN/eval/SPLIT/`.

    A picture that the run trained on is never scored as held out, and a label that a model may have
    suggested is no reference.

    Args:
        run: the run folder.
        split: `train`, `val` or `test`.
        metrics: by default all but SPICE and `pmi_recall_at_100`.
        name: takes the place of SPLIT in the folder's name. By default, other images or
            annotations than the run's own go to a folder that is named after their hash.
        overrides: settings that say which data to read, how to decode, or what to compute with.

    Returns:
        What `metrics.json` holds. `unavailable` says why a score is None.

    Example:
        >>> evaluate("scenes", metrics=["cider"])["images"]
        20
    """
    return evaluate_into(run, split, metrics, name, overrides)[0]


def evaluate_into(
    run: PathLike | Run,
    split: str,
    metrics: Collection[str] | None,
    name: str | None,
    overrides: dict[str, Any],
) -> tuple[dict[str, Any], Path]:
    """Does the work of `evaluate`, and also gives the folder that it wrote."""
    check_split(split)
    check_name(name or split, split)
    checked_metrics(metrics or (), METRICS)
    opened = (run if isinstance(run, Run) else Run(run)).with_settings(**overrides)
    config = opened.config
    wanted = checked_metrics(metrics or usual_metrics(config), metrics_of(config))
    opened.require_model()
    collection = open_collection(opened) if config.answers else None
    whole = collection.dataset if collection else read_whole(config)
    if config.ignores_case:
        whole = respelled(whole, opened.tags.forms)
    if split not in whole.hashed:
        require_split(len(whole.split(split)), split, whole.source)
    import_tensorflow(config.onednn)
    from lyn_tf.evaluation.evaluate import evaluate_predictor
    from lyn_tf.pretrained import encoding
    from lyn_tf.runs import holding_out

    dataset, examples = holding_out.as_remembered(opened, whole, split)
    if split != "train":
        by_memory = split in whole.hashed and holding_out.reads_its_own_data(opened)
        decisions = collection.decisions if collection else decisions_of(opened)
        examples = as_when_trained(opened, examples, decisions, by_memory=by_memory)
    data = encoding.encode(opened, encoding.source_of(opened), examples)
    require_split(len(data.examples), split, dataset.source)
    data = holding_out.unseen(opened, data, split)
    place = name or holding_out.evaluation_name(opened, examples, split)
    if place not in (name, split):
        say(f"This may not be the run's own {split} split, so it is kept apart, as --name {place}.")
    predictor = method_module(config).load(opened)
    scores = evaluate_predictor(predictor, data, opened, place, wanted, dataset)
    return scores, opened.evaluation(place)


def export(
    run: PathLike,
    to: PathLike | None = None,
    *,
    with_examples: bool | None = None,
    **overrides: Any,
) -> Path:
    """Writes a run as a SavedModel, unless the newest version is already this model.

    Args:
        run: the run folder.
        to: the folder of versions, by default `saved_models/RUN_NAME`.
        with_examples: whether it holds the training images' vectors and captions, and so answers
            just as the run does. By default it does so only if the run was trained with that.
        overrides: settings of decoding.

    Returns:
        The version's folder.

    Example:
        >>> export("scenes", "served", with_examples=True).as_posix()
        'served/1'
    """
    opened = Run(run).with_settings(**overrides)
    if with_examples is not None:
        opened.config = opened.config.with_derived(with_examples=with_examples)
    if reason := why_no_export(opened):
        raise LynError(f"{opened.path}: {reason}")
    if lacks_own_scores(opened):
        try:
            evaluate_into(opened.as_exported(), "val", quick_metrics(opened.config), OWN_SCORES, {})
        except LynError as error:
            say(f"The export is not scored, since {error}.")
    import_tensorflow(opened.config.onednn)
    from lyn_tf.pretrained import encoding
    from lyn_tf.serving.publishing import publish

    return publish(opened, encoding.source_of(opened), export_folder(opened, to))


def load(path: PathLike, **overrides: Any) -> Model:
    """Opens a run or an export for prediction.

    Args:
        path: a run folder, an export's folder of versions, or one version.
        overrides: for a run, as in `evaluate`. It computes in float32 unless they say otherwise,
            as its export does.

    Returns:
        The model.

    Example:
        >>> model = load("scenes", beam_size=3)
    """
    run = Run(path)
    if run.exists():
        run = run.with_settings(**{"precision": "float32"} | overrides)
        import_tensorflow(run.config.onednn)
        from lyn_tf.app.run_backend import RunBackend

        return Model(RunBackend(run))
    if run.path.is_dir():
        import_tensorflow()
        from lyn_tf.serving.exported import ExportedModel, find_export

        if export := find_export(run.path):
            if overrides:
                raise LynError(f"{path} is an export, whose settings are fixed: give its run")
            return Model(ExportedModel(export))
    raise LynError(f"{path} is neither a run nor an export: give a folder that `lyn train` wrote")
