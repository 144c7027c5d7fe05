"""Chooses the pairs of a picture and a tag whose answers would teach the tagger the most.

A pair is worth the product of three things:

    doubt      c · √(1 − c) for its confidence c, which leans to "yes", since that teaches more
    novelty    how unlike the picture is to those whose answer for this tag is known or asked for
    need       which falls quickly with the tag's examples, and slowly with its rejections
"""

import numpy as np

from lyn_tf.tags.linear.evidence import Evidence

_CANDIDATES = 300  # pictures for each tag
_BY_YES, _BY_NO, _LEAST_NEED = 3.0, 0.2, 0.005


def worth_asking(
    confidences: np.ndarray, features: np.ndarray, known: Evidence, count: int
) -> list[tuple[int, int]]:
    """Gives at most `count` pairs that are unknown, the most useful first.

    `features` has a unit vector for each picture.
    """
    settled = known.present | known.absent
    doubt = np.where(settled, 0, confidences * np.sqrt(1 - confidences) + 1e-12).T
    kept = min(_CANDIDATES, len(features))
    pictures = np.argpartition(doubt, -kept, axis=1)[:, -kept:]
    worth = np.take_along_axis(doubt, pictures, 1).astype(float)
    partly = ~settled.all(1)  # a fully tagged picture says little about any one tag
    for tag, own in enumerate(pictures):
        told = known.present[:, tag] | (known.absent[:, tag] & partly)
        worth[tag] *= _novelty(features[own], features[told]) ** 2

    had = 1 + _BY_YES * known.present.sum(0) + _BY_NO * known.absent[partly].sum(0)
    best, chosen = worth.max(1), list[tuple[int, int]]()
    while len(chosen) < count and best.any():
        tag = int(np.argmax(best * (had**-2 + _LEAST_NEED)))
        picture = int(pictures[tag, place := worth[tag].argmax()])
        chosen.append((picture, tag))
        worth[tag] *= _novelty(features[pictures[tag]], features[[picture]])
        worth[tag, place], had[tag] = 0, had[tag] + 1
        best[tag] = worth[tag].max()
    return chosen


def _novelty(candidates: np.ndarray, others: np.ndarray) -> np.ndarray:
    return np.maximum(1 - (candidates @ others.T).max(1, initial=0) ** 2, 1e-3)
