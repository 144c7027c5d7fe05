"""Scores a system on a split, and writes the predictions beside their scores."""

import dataclasses
import shutil
from collections.abc import Collection, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
from scipy import special

from lyn_tf.config.config import Config
from lyn_tf.datasets import Example, toy
from lyn_tf.errors import LynError
from lyn_tf.evaluation import metrics_of
from lyn_tf.evaluation.neighbors import describe_neighbors
from lyn_tf.files import write_json, write_json_lines
from lyn_tf.metrics import (
    CAPTION_METRICS,
    LIST_LENGTH,
    RECALLS,
    TAG_METRICS,
    Scores,
    score_captions,
    score_tags,
)
from lyn_tf.runs import EVALUATION_VERSION, Run
from lyn_tf.systems.protocol import (
    DetectsWords,
    HoldsOut,
    Prediction,
    RanksPools,
    ScoresLabels,
    System,
)
from lyn_tf.vision.extraction import Encoded

POOL_IMAGES = 1000
POOL_TOP = 100


def evaluate_system(
    system: System,
    data: Encoded,
    run: Run,
    config: Config,
    folder: Path,
    *,
    metrics: Collection[str],
    left_out: dict[str, str],
    about: dict[str, Any],
    known: Collection[str],
) -> dict[str, Any]:
    """Computes `metrics`; `left_out` has the reason for each other one. Gives `metrics.json`.

    `known` are the tags of the training split, whether or not training saw them.
    """
    predictions = [found.first(LIST_LENGTH) for found in system.predict(data.features)]
    if isinstance(system, HoldsOut):
        data, predictions = _held_out(system, data, predictions)
        about = about | {"held_out": True}
    references = {example.name: example.annotations for example in data.examples}
    lists = {name: found.labels for name, found in zip(references, predictions, strict=True)}

    # Predictions are saved before they are scored, and never beside the scores of other ones.
    shutil.rmtree(folder, ignore_errors=True)
    _write_predictions(folder, data.examples, predictions)
    write_json_lines(folder / "neighbors.jsonl", describe_neighbors(run, system, data))
    if isinstance(system, DetectsWords):
        found = zip(references, system.detections(data.features), strict=True)
        lines = ({"image": name} | words.to_json() for name, words in found)
        write_json_lines(folder / "detections.jsonl", lines)

    def score_lists() -> Scores:
        if config.task == "tags":
            return score_tags(lists, references, [k for k in TAG_METRICS if k in metrics], known)
        return score_captions(lists, references, [k for k in CAPTION_METRICS if k in metrics])

    with ThreadPoolExecutor(1) as beside:  # METEOR keeps only one core busy
        listed = beside.submit(score_lists)
        scores = Scores({}, {name: {} for name in references})
        if "nll" in metrics and isinstance(system, ScoresLabels):
            _add_nll(scores, system, data)
        for key in RECALLS:
            if key in metrics and isinstance(system, RanksPools):
                _add_recall(scores, key, system, data, config.data_seed)
        if "kl" in metrics:
            _add_kl(scores, dict(zip(references, predictions, strict=True)))
    of_lists = listed.result()

    values, keys = scores.values | of_lists.values, metrics_of(config)
    result: dict[str, Any] = {key: values.get(key) for key in keys}
    lacking = (
        "it ranks no pools" if isinstance(system, ScoresLabels) else "it gives no probabilities"
    )
    reasons = dict.fromkeys(keys, lacking) | left_out | of_lists.unavailable
    unavailable = {key: reasons[key] for key in keys if result[key] is None}
    result |= {"images": len(data.examples), "unavailable": unavailable}
    write_json_lines(
        folder / "per_image.jsonl",
        ({"image": name} | of_lists.per_image[name] | scores.per_image[name] for name in lists),
    )
    write_json(folder / "metrics.json", result)
    write_json(folder / "about.json", {"version": EVALUATION_VERSION} | about)
    return result


def _held_out(
    system: HoldsOut, data: Encoded, predictions: list[Prediction]
) -> tuple[Encoded, list[Prediction]]:
    """The images that have references besides their prediction, with only those."""
    others = list(map(system.references, data.examples, predictions))
    kept = [place for place, found in enumerate(predictions) if found.labels and others[place]]
    if not kept:
        raise LynError(
            "--method human needs images of its own data that have two annotations or more: "
            "choose another split"
        )
    examples = [dataclasses.replace(data.examples[at], annotations=others[at]) for at in kept]
    return Encoded(examples, data.features.take(kept), []), [predictions[at] for at in kept]


def _write_predictions(
    folder: Path, examples: Sequence[Example], predictions: Sequence[Prediction]
) -> None:
    pairs, kind = list(zip(examples, predictions, strict=True)), predictions[0].kind
    write_json_lines(folder / "lists.jsonl", ({"image": e.name} | p.to_json() for e, p in pairs))
    best = [{"image_id": _id(e), kind[:-1]: (*p.labels, "")[0]} for e, p in pairs]
    write_json(folder / "results.json", best)
    references = ({"image": example.name, kind: example.annotations} for example in examples)
    write_json_lines(folder / "references.jsonl", references)


def _add_nll(scores: Scores, system: ScoresLabels, data: Encoded) -> None:
    losses, tokens = system.losses(data.features, [e.annotations for e in data.examples])
    scores.values["nll"] = float(losses.sum() / tokens.sum()) if tokens.any() else None
    for example, loss, count in zip(data.examples, losses.tolist(), tokens.tolist(), strict=True):
        scores.per_image[example.name] |= {"nll": loss / max(count, 1), "tokens": count}


def _add_kl(scores: Scores, predictions: Mapping[str, Prediction]) -> None:
    for name, found in predictions.items():
        predicted = dict(zip(found.labels, found.scores, strict=True))
        scores.per_image[name]["kl"] = toy.kl(name, predicted)
    scores.values["kl"] = float(np.mean([each["kl"] for each in scores.per_image.values()]))


def _add_recall(scores: Scores, key: str, system: RanksPools, data: Encoded, seed: int) -> None:
    """The mean number of an image's own references among the best of a pool."""
    drawn = np.random.default_rng(seed).permutation(len(data.examples))[:POOL_IMAGES]
    data = data.take(sorted(drawn))
    pool = [text for example in data.examples for text in example.annotations]
    owners = np.repeat(range(len(drawn)), [len(example.annotations) for example in data.examples])
    if key == "recall_at_100":
        ranked = system.rank(data.features, pool, POOL_TOP)
    else:  # by log p(y|x) − log p(y), where p(y) is the mean of p(y|x) over the pool's images
        table = system.score_pool(data.features, pool)
        pmi = table - special.logsumexp(table, axis=0)
        ranked = np.argsort(-pmi, axis=1, kind="stable")[:, :POOL_TOP].tolist()
    found = [int((owners[places] == image).sum()) for image, places in enumerate(ranked)]
    scores.values[key] = float(np.mean(found))
    for example, count in zip(data.examples, found, strict=True):
        scores.per_image[example.name][key] = count


def _id(example: Example) -> str | int:
    """COCO's tools want its numbers."""
    numbers = (int(alias) for alias in example.aliases if alias.isascii() and alias.isdigit())
    return next(numbers, example.name)
