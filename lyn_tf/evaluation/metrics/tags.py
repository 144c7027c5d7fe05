"""Scores ranked tags against the true ones: for each image, and for each word as on Corel5k."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from statistics import fmean

import numpy as np

from lyn_tf.data.tasks import PRECISIONS, TAG_METRICS, TAGS
from lyn_tf.evaluation.metrics.captions import Scores, check_lists, checked_metrics

TAGS_PER_IMAGE = 5  # for the scores of words

_NO_WORDS = "none of the references' tags is a training tag: check their spelling and case"


def score_tags(
    lists: Mapping[str, Sequence[str]],
    references: Mapping[str, Sequence[str]],
    metrics: Collection[str] | None = None,
    known: Collection[str] | None = None,
) -> Scores:
    """Scores the images of `lists`, whose tags come best first. A repeated tag counts once.

    The scores of words are means over these images' true tags that are `known` from training,
    or over all of those. Other images of `references` play no part.
    """
    keys = checked_metrics(TAG_METRICS if metrics is None else metrics, TAG_METRICS)
    check_lists(lists, references, TAGS.kind)
    ranked = {name: list(dict.fromkeys(tags)) for name, tags in lists.items()}
    truths = {name: set(references[name]) for name in lists}
    of_words = _word_scores(ranked, truths, known)

    scores = Scores(dict.fromkeys(keys), {name: {} for name in lists})
    for key in keys:
        if depth := PRECISIONS.get(key):
            for name, tags in ranked.items():
                scores.per_image[name][key] = len(truths[name].intersection(tags[:depth])) / depth
            scores.values[key] = fmean(each[key] for each in scores.per_image.values())
        elif of_words:
            scores.values[key] = of_words[key]
        else:
            scores.unavailable[key] = _NO_WORDS
    return scores


def average_precision(lists: Sequence[Sequence[str]], references: Sequence[Sequence[str]]) -> float:
    """The mean over images. With one true tag an image, it is the mean reciprocal rank."""

    def of(tags: Sequence[str], true: set[str]) -> float:
        ranks = [rank for rank, tag in enumerate(tags, 1) if tag in true]
        return sum(found / rank for found, rank in enumerate(ranks, 1)) / len(true)

    return fmean(map(of, lists, map(set, references)))


def mean_average_precision(ratings: np.ndarray, true: np.ndarray) -> float:
    """The mean over tags of how well each ranks the images. Both are [images, tags].

    A tag that is true of no image is left out. Images that tie all take the last of their ranks.
    """
    columns = true.any(0)
    ratings, true = -ratings[:, columns], true[:, columns]
    from scipy.stats import rankdata  # a second to import, which most commands need not wait

    ranks = rankdata(ratings, "max", axis=0)
    found = rankdata(np.where(true, ratings, np.inf), "max", axis=0)
    return float(np.mean((true * found / ranks).sum(0) / true.sum(0)))


def _word_scores(
    ranked: Mapping[str, list[str]], truths: Mapping[str, set[str]], known: Collection[str] | None
) -> dict[str, float | int]:
    """A word that is given to no image has a precision of 0."""
    true = Counter(tag for tags in truths.values() for tag in tags)
    words = set(true) if known is None else set(true).intersection(known)
    if not words:
        return {}
    pairs = [(name, tag) for name, tags in ranked.items() for tag in tags[:TAGS_PER_IMAGE]]
    given = Counter(tag for _, tag in pairs)
    right = Counter(tag for name, tag in pairs if tag in truths[name])
    precision = fmean(right[word] / max(given[word], 1) for word in words)
    recall = fmean(right[word] / true[word] for word in words)
    return {
        "tag_precision": precision,
        "tag_recall": recall,
        "tag_f1": 2 * precision * recall / (precision + recall) if recall else 0.0,
        "tags_recalled": len(words.intersection(right)),
    }
