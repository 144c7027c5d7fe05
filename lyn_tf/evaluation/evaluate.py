"""Scores a predictor on a split, and writes the predictions beside their scores."""

import dataclasses
import itertools
import shutil
from collections.abc import Collection, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
from scipy import special

from lyn_tf.core.errors import LynError
from lyn_tf.core.files import write_json, write_json_lines
from lyn_tf.data import Dataset, Example, toy
from lyn_tf.data.tasks import JUDGED, RECALLS, TAGS
from lyn_tf.data.text import Tags
from lyn_tf.evaluation import ON_REQUEST, metrics_of
from lyn_tf.evaluation.judges import judged
from lyn_tf.evaluation.metrics import LIST_LENGTH, Scores, score_lists
from lyn_tf.evaluation.metrics.tags import mean_average_precision
from lyn_tf.evaluation.neighbors import describe_neighbors
from lyn_tf.methods.prediction import Prediction
from lyn_tf.methods.protocol import (
    DetectsWords,
    GoesByName,
    HoldsOut,
    Predictor,
    RanksCandidates,
    RatesTags,
    ScoresLabels,
)
from lyn_tf.pretrained.extraction import Encoded
from lyn_tf.runs import EVALUATION_VERSION, Run

CANDIDATE_IMAGES = 1000
CANDIDATE_TOP = 100
MOST_RATED = 10_000_000  # pairs of an image and a tag; beyond it, `map` is that of a sample


def evaluate_predictor(
    predictor: Predictor,
    data: Encoded,
    run: Run,
    name: str,
    metrics: Collection[str],
    whole: Dataset,
) -> dict[str, Any]:
    """Computes `metrics`, writes the run's evaluation `name`, and gives its `metrics.json`.

    `whole` has all the annotations of the training split, whether or not training saw them.
    """
    config, folder = run.config, run.evaluation(name)
    about: dict[str, Any] = {"model": run.model_digest(), "data": data.digest()}
    about["decoding"] = run.decoding()
    predictions = [found.first(LIST_LENGTH) for found in _predict(predictor, data)]
    if isinstance(predictor, HoldsOut):
        data, predictions = _held_out(predictor, data, predictions, config.method)
        about["held_out"] = True
    references = {example.name: example.annotations for example in data.examples}
    lists = {name: found.labels for name, found in zip(references, predictions, strict=True)}

    # Predictions are saved before they are scored, and never beside the scores of other ones.
    shutil.rmtree(folder, ignore_errors=True)
    _write_predictions(folder, data.examples, predictions)
    if run.training_examples and not run.withholds_examples:
        write_json_lines(folder / "neighbors.jsonl", describe_neighbors(run, predictor, data))
    if isinstance(predictor, DetectsWords):
        found = zip(references, predictor.detections(data.features), strict=True)
        lines = ({"image": name} | words.to_json() for name, words in found)
        write_json_lines(folder / "detections.jsonl", lines)

    trained_on = whole.split("train") or run.training_examples
    known = {text for example in trained_on for text in example.annotations}
    of_text = [key for key in metrics if key not in (*JUDGED, *RECALLS, "map", "nll", "kl")]
    with ThreadPoolExecutor(1) as beside:  # METEOR keeps only one core busy
        listed = beside.submit(score_lists, run.task, lists, references, of_text, known)
        scores = judged(data.examples, lists, metrics, config)
        if "nll" in metrics and isinstance(predictor, ScoresLabels):
            _add_nll(scores, predictor, data)
        if "map" in metrics and isinstance(predictor, RatesTags):
            scores.values["map"] = _map(predictor, data, getattr(predictor, TAGS.kind, run.tags))
        for key in RECALLS:
            if key in metrics and isinstance(predictor, RanksCandidates):
                _add_recall(scores, key, predictor, data, config.data_seed)
        if "kl" in metrics:
            _add_kl(scores, dict(zip(references, predictions, strict=True)))
    of_lists = listed.result()

    values, keys = scores.values | of_lists.values, metrics_of(config)
    result: dict[str, Any] = {key: values.get(key) for key in keys}
    lacking = (
        "ranks no captions" if isinstance(predictor, ScoresLabels) else "gives no probabilities"
    )
    unasked = "not asked for: run `lyn evaluate RUN --split SPLIT`"
    reasons = {
        key: f"it {lacking}"
        if key in metrics
        else unasked + f" with --metrics {key}" * (key in ON_REQUEST)
        for key in keys
    }
    reasons |= of_lists.unavailable | scores.unavailable
    unavailable = {key: reasons[key] for key in keys if result[key] is None}
    result |= {"images": len(data.examples), "unavailable": unavailable}
    write_json_lines(
        folder / "per_image.jsonl",
        ({"image": name} | of_lists.per_image[name] | scores.per_image[name] for name in lists),
    )
    write_json(folder / "metrics.json", result)
    write_json(folder / "about.json", {"version": EVALUATION_VERSION} | about)
    return result


def _predict(predictor: Predictor, data: Encoded) -> list[Prediction]:
    if not isinstance(predictor, GoesByName):
        return predictor.predict(data.features)
    predictions = predictor.predict_named(data.examples)
    if not any(found.labels for found in predictions):
        raise LynError(
            f"--detections has no object for any of these images, such as {data.examples[0].name}: "
            "give the detections of this split"
        )
    return predictions


def _held_out(
    predictor: HoldsOut, data: Encoded, predictions: list[Prediction], method: str
) -> tuple[Encoded, list[Prediction]]:
    """The images that have references besides their prediction, with only those."""
    others = list(map(predictor.references, data.examples, predictions))
    kept = [place for place, found in enumerate(predictions) if found.labels and others[place]]
    if not kept:
        raise LynError(
            f"--method {method} needs images of its own data that have two annotations or more: "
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


def _add_nll(scores: Scores, predictor: ScoresLabels, data: Encoded) -> None:
    losses, tokens = predictor.losses(data.features, [e.annotations for e in data.examples])
    scores.values["nll"] = float(losses.sum() / tokens.sum()) if tokens.any() else None
    for example, loss, count in zip(data.examples, losses.tolist(), tokens.tolist(), strict=True):
        scores.per_image[example.name] |= {"nll": loss / max(count, 1), "tokens": count}


def _map(predictor: RatesTags, data: Encoded, known: Tags) -> float:
    """A true tag that the model does not know ties on all images."""
    if len(data.examples) * len(known) > MOST_RATED:
        drawn = np.random.default_rng(0).permutation(len(data.examples))
        data = data.take(sorted(drawn[: MOST_RATED // len(known)]))
    tags = Tags.build(tag for example in data.examples for tag in example.annotations).after(known)
    ratings = np.zeros((len(data.examples), len(tags)), np.float32)
    true = np.zeros(ratings.shape, bool)
    for chunk in data.features.chunks(512):
        vectors = np.float32(data.features.vectors(chunk))
        ratings[chunk.start : chunk.stop, : len(known)] = predictor.ratings(vectors)
    for row, example in zip(true, data.examples, strict=True):
        row[[tags.ids[tag] for tag in example.annotations]] = True
    return mean_average_precision(ratings, true)


def _add_kl(scores: Scores, predictions: Mapping[str, Prediction]) -> None:
    for name, found in predictions.items():
        predicted = dict(zip(found.labels, found.scores, strict=True))
        scores.per_image[name]["kl"] = toy.kl(name, predicted)
    scores.values["kl"] = float(np.mean([each["kl"] for each in scores.per_image.values()]))


def _add_recall(
    scores: Scores, key: str, predictor: RanksCandidates, data: Encoded, seed: int
) -> None:
    """The mean number of an image's own references among the best of all the references."""
    drawn = np.random.default_rng(seed).permutation(len(data.examples))[:CANDIDATE_IMAGES]
    data = data.take(sorted(drawn))
    candidates = [text for example in data.examples for text in example.annotations]
    if len(drawn) * len(candidates) > predictor.most_ranked:
        scores.unavailable[key] = (
            "this decoder is too slow for so many images: give --max-images 50"
        )
        return
    ends = np.cumsum([len(example.annotations) for example in data.examples])
    own = [range(start, end) for start, end in itertools.pairwise([0, *ends])]
    if key == "recall_at_100":
        ranked = predictor.rank(data.features, candidates, CANDIDATE_TOP, given=own)
    else:  # by log p(y|x) − log p(y), where p(y) is the mean of p(y|x) over these images
        table = predictor.score_candidates(data.features, candidates)
        pmi = table - special.logsumexp(table, axis=0)
        ranked = np.argsort(-pmi, axis=1, kind="stable")[:, :CANDIDATE_TOP].tolist()
    found = [len(set(top).intersection(its)) for top, its in zip(ranked, own, strict=True)]
    scores.values[key] = float(np.mean(found))
    for example, count in zip(data.examples, found, strict=True):
        scores.per_image[example.name][key] = count


def _id(example: Example) -> str | int:
    """COCO's tools want its numbers."""
    numbers = (int(alias) for alias in example.aliases if alias.isascii() and alias.isdigit())
    return next(numbers, example.name)
