"""Trains a run again on what its data and its answers now say.

Each update is a whole run of its own, in `RUN/updates/N`. It is trained, compared and exported, and
only then put in use, by one atomic write. Every step finds its own result when it is repeated, so
the same command goes on after a crash.
"""

import copy
import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from lyn_tf.app.api import quick_metrics, train_and_validate
from lyn_tf.app.exporting import export_if_asked
from lyn_tf.core.cluster import join, place_in_cluster
from lyn_tf.core.console import say
from lyn_tf.core.errors import LynError
from lyn_tf.core.runtime import import_tensorflow
from lyn_tf.data import Dataset
from lyn_tf.data.tasks import TAGS
from lyn_tf.evaluation.metrics.significance import Sample, paired_test
from lyn_tf.evaluation.metrics.tags import average_precision
from lyn_tf.methods import method_module
from lyn_tf.runs import Run, holding_out
from lyn_tf.runs.collecting import open_collection
from lyn_tf.runs.config import HARDWARE, names_in
from lyn_tf.runs.inputs import (
    FEWEST_LEARNED,
    is_too_few,
    learnable,
    require_training_data,
    validating,
)
from lyn_tf.runs.material import Material
from lyn_tf.runs.overrides import READING, with_kind_forgotten
from lyn_tf.runs.references import scored_against
from lyn_tf.runs.registry import OF_THE_LINEAR_TAGGER
from lyn_tf.runs.request import absolute_paths

if TYPE_CHECKING:
    from lyn_tf.pretrained.extraction import Encoded
    from lyn_tf.pretrained.source import EncoderSource

_WHICH_DATA = (
    "data",
    *READING,
    "max_images",
    "max_train_images",
    "labelled_images",
    *OF_THE_LINEAR_TAGGER,
)
SETTINGS = (
    *_WHICH_DATA,
    "collection",
    "export",
    "export_to",
    "with_examples",
    "cache_dir",
    *names_in(HARDWARE),
)
DECIDING = ("cider", "map", "precision_at_5")  # the first of these that the method gives


@dataclass(frozen=True)
class Comparison:
    """Two models' scores on the same held-out pictures, and the `metric` that decides.

    `is_worse` only if it is lower, and a paired test over the pictures rules out chance.
    """

    metric: str
    before: dict[str, Any]
    after: dict[str, Any]
    is_worse: bool


@dataclass(frozen=True)
class Updated:
    """Models are named by their numbers. That of `lyn train` is 0."""

    earlier: int  # was in use
    in_use: int
    trained: int | None = None  # None if nothing was new
    comparison: Comparison | None = None
    export: Path | None = None


def update(path: str | os.PathLike[str], *, allow_worse: bool = False, **settings: Any) -> Updated:
    """Trains a run's next model, and puts it in use unless it is clearly worse.

    Args:
        path: the run folder.
        allow_worse: export the new model and put it in use, whatever it scores.
        settings: any of `SETTINGS`. The new model keeps them.
    """
    if place_in_cluster()[1] > 1:
        raise LynError("`lyn update` runs on one machine: unset TF_CONFIG")
    Run(path).require_finished()
    with Run(path).claim():
        run = _with_settings(Run(path), settings)
        if run.description.objective:
            raise LynError(
                f"{run.path} was trained with an objective of your own: call `fit` with a new `out`"
            )
        collection = open_collection(run, is_its_own=True)
        material = Material.as_it_is_now(run, collection, collection.decisions)
        seen = material.seen
        if _was_given(run, run, seen):
            return Updated(run.update, run.update)
        if not is_too_few(seen, run.config):
            require_training_data(seen, run.config)
        elif not (run.training_examples or run.task.is_tagging):
            say(f"Pictures with captions: {learnable(seen)}. Learning takes {FEWEST_LEARNED}.")
            return Updated(run.update, run.update)
        _tell_what_changed(run, seen)

        import_tensorflow(run.config.onednn)
        from lyn_tf.pretrained import encoding

        cluster, source, number = join(), encoding.source_of(run), _next_number(run, seen)
        new = Run(path, update=number)
        config = new.config if new.exists() else run.config
        kept = {name: getattr(run.config, name) for name in SETTINGS}
        if not (new.exists() or run.training_examples or "final_fit" in config.given):
            kept["final_fit"] = None  # a model that learned nothing had none to make
        new.config = config.with_derived(**kept, answers=True)
        scores = train_and_validate(new, source, material, cluster)
        metric = next((key for key in DECIDING if scores.get(key) is not None), None)
        comparison = _compare(run, new, metric, source, material) if metric else None
        if comparison and comparison.is_worse and not allow_worse:
            return Updated(run.update, run.update, number, comparison)
        return Updated(run.update, number, number, comparison, _put_in_use(new, source))


def use(path: str | os.PathLike[str], number: int, **settings: Any) -> Updated:
    """Exports one of a run's models as the next version, and puts it in use."""
    (first := Run(path, update=0)).require_finished()
    with first.claim():
        models = [Run(path, update=n) for n in range(first.newest_update() + 1)]
        finished = [model.update for model in models if model.is_finished()]
        if number not in finished:
            raise LynError(
                f"{path} has no model {number}: give --use one of {', '.join(map(str, finished))}"
            )
        earlier, run = Run(path).update, _with_settings(models[number], settings)
        import_tensorflow(run.config.onednn)
        from lyn_tf.pretrained import encoding

        return Updated(earlier, number, export=_put_in_use(run, encoding.source_of(run)))


def _with_settings(run: Run, settings: dict[str, Any]) -> Run:
    for name in settings.keys() - SETTINGS:
        raise LynError(f"an update cannot set {name}: choose from {', '.join(SETTINGS)}")
    settings = ({"export": True} if "export_to" in settings else {}) | settings
    config = run.config.with_derived(**with_kind_forgotten(run.config, settings))
    config = config.with_derived(**absolute_paths(config))
    run.config = config.with_given(config.given | settings.keys())
    return run


def _was_given(model: Run, run: Run, inputs: Dataset) -> bool:
    """Whether `model` was trained on `inputs`, which it read where and as `run` now reads them."""
    if not (model.exists() and holding_out.was_given(model, inputs, run)):
        return False
    return all(getattr(model.description.config, k) == getattr(run.config, k) for k in _WHICH_DATA)


def _next_number(run: Run, inputs: Dataset) -> int:
    """That of an update that was begun on these inputs, or else a free one."""
    newest = Run(run.path, update=run.newest_update())
    if newest.update == run.update:
        return newest.update + 1
    if _was_given(newest, run, inputs):
        return newest.update
    if newest.is_finished():
        return newest.update + 1
    newest.discard()
    return newest.update


def _tell_what_changed(run: Run, seen: Dataset) -> None:
    if not run.splits:
        return
    before = {content for split in run.splits.contents.values() for content in split}
    known = (e.hashes for e in seen.examples if e.content)
    now = {next((each for each in hashes if each in before), hashes[0]) for hashes in known}
    say(
        f"Of {len(now):,} labelled pictures, {len(now - before):,} are new since model "
        f"{run.update}, and {len(before - now):,} of its own are gone or have no label now."
    )


def _compare(
    old: Run,
    new: Run,
    metric: str,
    source: "EncoderSource | None",
    material: Material,
) -> Comparison:
    """Scores both models on the validation pictures that neither has trained on."""
    from lyn_tf.pretrained import encoding

    val = [e for e in material.seen.examples if new.splits and new.splits.split_of(e) == "val"]
    val = validating(val, new.config)
    examples = [x for e in val if (x := scored_against(e, material.references)).annotations]
    data = encoding.encode(new, source, examples)
    held_out = holding_out.unseen(new, holding_out.unseen(old, data, "val"), "val").examples
    folders = (  # each may have fine-tuned the encoder in its own way
        _evaluation(
            run,
            encoding.encode(run, source, held_out),
            metric,
            new.folder / "comparison" / name,
            material.in_files,
        )
        for name, run in (("before", old), ("after", new))
    )
    (before, old_sample), (after, new_sample) = (_scores(each, metric) for each in folders)
    is_lower = after[metric] < before[metric] and len(held_out) > 1
    is_worse = is_lower and paired_test(new_sample, old_sample).high < 0
    return Comparison(metric, before, after, bool(is_worse))


def _scores(folder: Path, metric: str) -> tuple[dict[str, Any], Sample]:
    """An evaluation's scores, and each picture's own. For tags that is its average precision."""

    def column(name: str, key: str) -> list[Any]:
        return [json.loads(x)[key] for x in (folder / f"{name}.jsonl").read_bytes().splitlines()]

    if metric in TAGS.metrics:
        pairs = zip(column("lists", TAGS.kind), column("references", TAGS.kind), strict=True)
        values = [average_precision([tags], [true]) for tags, true in pairs]
    else:
        values = column("per_image", metric)
    return json.loads((folder / "metrics.json").read_bytes()), Sample.of_means(np.array([values]))


def _evaluation(run: Run, data: "Encoded", metric: str, folder: Path, whole: Dataset) -> Path:
    """That of the model on this very data, made in `folder` if there is none."""
    from lyn_tf.evaluation.evaluate import evaluate_predictor

    aside = copy.copy(run)
    aside.evaluations = folder
    for each in (run, aside):
        for name, scores in each.scores_of(run.model_digest(), data.digest()).items():
            if scores.get(metric) is not None:
                return each.evaluation(name)
    predictor = method_module(run.config).load(run)
    evaluate_predictor(predictor, data, aside, "val", quick_metrics(run.config), whole)
    return aside.evaluation("val")


def _put_in_use(run: Run, source: "EncoderSource | None") -> Path | None:
    run.shipped()  # refuses one whose final fit was cut short
    exported = export_if_asked(run, source)
    run.put_in_use()
    return exported
