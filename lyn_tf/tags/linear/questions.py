"""Chooses the pairs of a picture and a tag whose answers would teach the tagger the most.

A pair is worth the product of three things:

    doubt      c · √(1 − c) for its confidence c, which leans to "yes", since that teaches more
    novelty    how unlike the picture is to those whose answer for this tag is known or asked for
    need       which falls quickly with the tag's examples, and slowly with its rejections
"""

import numpy as np
from scipy import sparse

from lyn_tf.tags.linear.evidence import ABSENT, PRESENT, Evidence

CANDIDATES = 300  # pictures for each tag
_BY_YES, _BY_NO, _LEAST_NEED = 3.0, 0.2, 0.005


def worth_asking(
    confidences: sparse.csr_array, features: np.ndarray, known: Evidence, count: int
) -> list[tuple[int, int]]:
    """Gives at most `count` pairs that are unknown, the most useful first.

    `confidences` has the pairs that may be asked about, and `features` each picture's unit vector.
    """
    partly = ~known.is_complete  # a fully tagged picture says little about any one tag
    yes, no = known.pairs(PRESENT), known.pairs(ABSENT).multiply(partly[:, None]).tocsr()
    no.eliminate_zeros()
    by_tag, settled = confidences.T.tocsr(), (yes + no).T.tocsr()
    pictures, worth = [], []
    for tag in range(by_tag.shape[0]):
        own, told = (slice(*each.indptr[tag : tag + 2]) for each in (by_tag, settled))
        places, sure, others = by_tag.indices[own], by_tag.data[own], settled.indices[told]
        doubt = (sure * np.sqrt(1 - sure) + 1e-12) * (partly[places] & ~np.isin(places, others))
        kept = np.argsort(-doubt, kind="stable")[:CANDIDATES]
        pictures.append(places[kept])
        worth.append(doubt[kept] * _novelty(features[places[kept]], features[others]) ** 2)

    had = 1 + _BY_YES * yes.sum(0) + _BY_NO * no.sum(0)
    best, chosen = np.array([each.max(initial=0) for each in worth]), list[tuple[int, int]]()
    while len(chosen) < count and best.any():
        tag = int(np.argmax(best * (had**-2 + _LEAST_NEED)))
        picture = int(pictures[tag][place := worth[tag].argmax()])
        chosen.append((picture, tag))
        worth[tag] *= _novelty(features[pictures[tag]], features[[picture]])
        worth[tag][place], had[tag] = 0, had[tag] + 1
        best[tag] = worth[tag].max()
    return chosen


def _novelty(candidates: np.ndarray, others: np.ndarray) -> np.ndarray:
    return np.maximum(1 - (candidates @ others.T).max(1, initial=0) ** 2, 1e-3)
