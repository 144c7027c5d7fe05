"""Finds the tags that a picture cannot show, such as "to print" or a person's name."""

import re

import numpy as np

from lyn_tf.data import Dataset
from lyn_tf.data.meaning import folded
from lyn_tf.data.text import Tags
from lyn_tf.tags.linear.evidence import PRESENT, Evidence
from lyn_tf.tags.linear.ops import unit
from lyn_tf.tags.linear.space import Space

UNPREDICTABLE, PERSON = 1, 2
REASONS = {UNPREDICTABLE: "since pictures do not show it", PERSON: "as a person's name"}

_USUAL, _JUDGED = 4000, 400  # the most pictures: of all, and of one tag
_CLEAR, _WOULD_SHOW = 2.5, 4.0  # in errors: a tag's own effect, and the usual tag's in its place
_USEFUL, _FEWEST = 0.2, 3  # deviations; pictures
# What photo managers call the branch of names, in some languages.
_PEOPLE = re.compile(
    r"(people|persons?|faces|who|personen|personnes|personas|persone|pessoas|personer|osoby|"
    r"люди|人物)\s*[|/].+"
)


def tags_aside(tags: Tags, dataset: Dataset, known: Evidence, space: Space) -> np.ndarray:
    """For each tag, one of `REASONS`, or 0. If no tag would be left, none is set aside.

    Data that gives its splits is a benchmark, whose every tag is there to be predicted.
    """
    aside = np.zeros(len(tags), np.int8)
    if not dataset.has_splits and known.is_tagged.any():
        aside[unpredictable(known, space)] = UNPREDICTABLE
    people, wanted = set(map(folded, dataset.people)), set(map(folded, dataset.wanted))
    for place, tag in enumerate(map(folded, tags.forms)):
        if tag in wanted:
            aside[place] = 0
        elif _PEOPLE.fullmatch(tag) or tag.rpartition("|")[2] in people:
            aside[place] = PERSON
    return aside if not aside.all() else np.zeros_like(aside)


def reasons_of(aside: np.ndarray, tags: Tags) -> dict[str, str]:
    return {tags.forms[tag]: REASONS[int(aside[tag])] for tag in np.flatnonzero(aside)}


def unpredictable(known: Evidence, space: Space) -> np.ndarray:
    """Whether neither its name nor its other pictures predict each tag, though they could have."""
    effects, errors, counts = _effects(known[known.is_tagged], space)
    is_predicted = ((effects > _CLEAR * errors) & (effects > _USEFUL)).any(0)
    if not (is_judged := counts >= _FEWEST).any():
        return is_judged
    usual = np.quantile(effects[:, counts > 1], 0.7, 1, keepdims=True)
    return is_judged & ~is_predicted & (usual > _WOULD_SHOW * errors).any(0)


def _effects(tagged: Evidence, space: Space) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """By how many deviations a tag's pictures score higher than the others, [2, tags].

    The first score is the match with its name. The second is that with the mean of its pictures,
    of which the one being scored is left out. Also gives the errors by chance, and the counts.
    """
    rng, by_tag = np.random.default_rng(0), tagged.pairs(PRESENT).T.tocsr()
    usual = space.project(unit(tagged.vectors[rng.permutation(len(tagged))[:_USUAL]]) - space.mean)
    mean, covariance = usual.features.mean(0), np.atleast_2d(np.cov(usual.features.T, bias=True))
    name_mean, name_deviation = usual.names.mean(0), usual.names.std(0) + 1e-6
    counts, effects = np.diff(by_tag.indptr), np.zeros((2, by_tag.shape[0]))
    for tag in np.flatnonzero(counts > 1):
        places = rng.permutation(by_tag.indices[slice(*by_tag.indptr[tag : tag + 2])])[:_JUDGED]
        points = unit(unit(tagged.vectors[places]) - space.mean)
        by_name = (points @ space.name_vectors[:, tag] - name_mean[tag]) / name_deviation[tag]
        own = unit(points @ space.basis) - mean
        others = own.sum(0) - own * (
            1 - (len(own) - 1) / len(tagged)
        )  # `mean` has a part of it too
        deviations = np.sqrt(np.vecdot(others @ covariance, others) + 1e-12)
        effects[:, tag] = by_name.mean(), (np.vecdot(own, others) / deviations).mean()
    rest = np.maximum(1 - counts / len(tagged), 1e-6)
    errors = np.sqrt(np.array([[1], [2]]) / counts.clip(1, _JUDGED) / rest)
    return effects / rest, errors, counts
