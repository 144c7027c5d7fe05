"""Proposes tags for a collection, from a list of what photographs commonly show."""

from importlib import resources

import numpy as np

from lyn_tf.data import Example
from lyn_tf.data.text import Tags
from lyn_tf.pretrained.word_vectors import vectors_by
from lyn_tf.review.search import Search

MOST_PROPOSED = 24
_MOST_PICTURES = 2000
_VOTES = (1.0, 0.5, 0.25)  # of a picture, for the names that match it best
_ONCE_COVERED = 0.25  # what is left of a picture's votes for each name of it that was proposed


def common_tags() -> Tags:
    text = resources.files(__package__).joinpath("common_tags.txt").read_text("utf-8")
    return Tags([name.strip() for name in text.replace("\n", ",").split(",") if name.strip()])


def proposals(search: Search) -> list[tuple[str, Example]]:
    """Each with its best picture. The first fits most pictures, and each next one most others."""
    if not search.tower:
        return []
    tags, count = common_tags(), len(search.examples)
    places = np.arange(0, count, count // _MOST_PICTURES + 1)
    cosines = search.vectors(places) @ vectors_by(search.tower, tags).T
    votes = np.zeros(cosines.shape)
    np.put_along_axis(votes, np.argsort(-cosines, 1)[:, : len(_VOTES)], [_VOTES], 1)
    weights, found, shown = np.ones(len(places)), list[tuple[str, Example]](), np.zeros(len(places))
    while len(found) < MOST_PROPOSED and (totals := weights @ votes).any():
        own = votes[:, tag := int(totals.argmax())]
        best = np.argmax(np.where(own > 0, cosines[:, tag] - shown, -np.inf))
        found.append((tags.forms[tag], search.examples[places[best]]))
        weights[own > 0] *= _ONCE_COVERED
        votes[:, tag], shown[best] = 0, 1
    return found
