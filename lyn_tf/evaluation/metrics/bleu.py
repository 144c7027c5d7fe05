"""BLEU-1 to BLEU-4 (Papineni et al. 2002), with pycocoevalcap's smoothing."""

from collections.abc import Sequence

import numpy as np

from lyn_tf.evaluation.metrics.ngrams import (
    ORDERS,
    NgramTable,
    Sentence,
    find,
    flatten,
    pair,
    spans,
)

_TINY, _SMALL = 1e-15, 1e-9


def bleu_statistics(
    candidates: Sequence[Sentence],
    references: Sequence[Sequence[Sentence]],
    images: np.ndarray | None = None,
) -> np.ndarray:
    """A row a candidate: its matched n-grams [4], its n-grams [4], the closest reference length.

    `images` has each one's place in `references`, by default its own. The BLEU of a set of images
    is `bleu` of the sum of their rows.
    """
    images = np.arange(len(candidates)) if images is None else images
    sentences, image_of = flatten(references)
    table = NgramTable(sentences)
    ours = table.count(candidates)
    columns = []
    for counts, theirs in zip(ours.orders, table.corpus.orders, strict=True):
        keys, inverse = np.unique(pair(image_of[theirs.sentence], theirs.gram), return_inverse=True)
        most = np.zeros(len(keys), np.int64)
        np.maximum.at(most, inverse, theirs.times)
        places, found = find(keys, pair(images[counts.sentence], counts.gram))
        matched = np.minimum(counts.times[found], most[places[found]])
        columns.append(np.bincount(counts.sentence[found], matched, minlength=len(candidates)))
    columns += [(ours.lengths - order).clip(min=0) for order in range(ORDERS)]

    # Of two references that are equally close in length, the shorter counts.
    sizes = np.bincount(image_of, minlength=len(references))
    candidate, reference = spans((np.cumsum(sizes) - sizes)[images], sizes[images])
    lengths = table.corpus.lengths[reference]
    closest = np.full(len(candidates), np.iinfo(np.int64).max)
    np.minimum.at(closest, candidate, pair(np.abs(lengths - ours.lengths[candidate]), lengths))
    return np.stack([*columns, closest & 0xFFFFFFFF], axis=-1).astype(np.float64)


def bleu(statistics: np.ndarray) -> np.ndarray:
    """BLEU-1 to BLEU-4 [..., 4] from rows of `bleu_statistics` [..., 9]."""
    matched, total, reference_length = np.split(statistics, [ORDERS, 2 * ORDERS], axis=-1)
    precision = np.cumprod((matched + _TINY) / (total + _SMALL), axis=-1)
    ratio = (total[..., :1] + _TINY) / (reference_length + _SMALL)
    return precision ** (1 / np.arange(1, ORDERS + 1)) * np.exp(np.minimum(0, 1 - 1 / ratio))
