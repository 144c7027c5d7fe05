"""Scores a system on a split, and writes the predictions beside their scores."""

import dataclasses
import shutil
from collections.abc import Collection
from pathlib import Path
from typing import Any

import numpy as np

from lyn_tf.datasets import Example
from lyn_tf.evaluation import METRICS
from lyn_tf.files import write_json, write_json_lines
from lyn_tf.metrics import CAPTION_METRICS, LIST_LENGTH, Scores, score_captions
from lyn_tf.systems.protocol import ScoresLabels, System
from lyn_tf.vision.extraction import Encoded

VERSION = 1
POOL_IMAGES = 1000
POOL_TOP = 100


def evaluate_system(
    system: System,
    data: Encoded,
    folder: Path,
    *,
    metrics: Collection[str],
    left_out: dict[str, str],
    seed: int,
    about: dict[str, Any],
) -> dict[str, Any]:
    """Computes `metrics`; `left_out` has the reason for each other one. Gives `metrics.json`."""
    predictions = system.predict(data.features)
    lists = [
        {"image": example.name} | dataclasses.asdict(prediction.first(LIST_LENGTH))
        for example, prediction in zip(data.examples, predictions, strict=True)
    ]
    captions = {
        example.name: prediction.captions or ("",)
        for example, prediction in zip(data.examples, predictions, strict=True)
    }
    references = {example.name: example.annotations for example in data.examples}

    # Predictions are saved before they are scored, and never beside the scores of other ones.
    shutil.rmtree(folder, ignore_errors=True)
    write_json_lines(folder / "lists.jsonl", lists)
    write_json(
        folder / "results.json",
        [
            {"image_id": _id(example), "caption": captions[example.name][0]}
            for example in data.examples
        ],
    )
    write_json_lines(
        folder / "references.jsonl",
        ({"image": name, "captions": texts} for name, texts in references.items()),
    )

    scores = score_captions(
        captions, references, [key for key in CAPTION_METRICS if key in metrics]
    )
    if not isinstance(system, ScoresLabels):
        left_out = dict.fromkeys(("nll", "recall_at_100"), "it gives no probabilities") | left_out
    else:
        if "nll" in metrics:
            scores.values["nll"] = system.nll(data.features, list(references.values()))
        if "recall_at_100" in metrics:
            _add_recall(scores, system, data, seed)

    result: dict[str, Any] = {key: scores.values.get(key) for key in METRICS}
    reasons = left_out | scores.unavailable
    unavailable = {key: reasons[key] for key in METRICS if result[key] is None}
    result |= {"images": len(data.examples), "unavailable": unavailable}
    write_json_lines(
        folder / "per_image.jsonl",
        ({"image": name} | scores.per_image.get(name, {}) for name in references),
    )
    write_json(folder / "metrics.json", result)
    write_json(folder / "about.json", {"version": VERSION} | about)
    return result


def _add_recall(scores: Scores, system: ScoresLabels, data: Encoded, seed: int) -> None:
    """The mean number of an image's own references among the most probable of a pool."""
    drawn = np.random.default_rng(seed).permutation(len(data.examples))[:POOL_IMAGES]
    data = data.take(sorted(drawn))
    pool = [text for example in data.examples for text in example.annotations]
    owners = np.repeat(range(len(drawn)), [len(example.annotations) for example in data.examples])
    ranked = system.rank(data.features, pool, POOL_TOP)
    found = [int((owners[places] == image).sum()) for image, places in enumerate(ranked)]
    scores.values["recall_at_100"] = float(np.mean(found))
    for example, count in zip(data.examples, found, strict=True):
        scores.per_image.setdefault(example.name, {})["recall_at_100"] = count


def _id(example: Example) -> str | int:
    """COCO's tools want its numbers."""
    numbers = (int(alias) for alias in example.aliases if alias.isascii() and alias.isdigit())
    return next(numbers, example.name)
