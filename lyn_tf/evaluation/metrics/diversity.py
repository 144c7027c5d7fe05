"""How varied a system's language is: from image to image, and within the list for one image."""

from collections.abc import Collection, Sequence

import numpy as np

from lyn_tf.evaluation.metrics.bleu import bleu, bleu_statistics
from lyn_tf.evaluation.metrics.cider import Cider
from lyn_tf.evaluation.metrics.ngrams import (
    Groups,
    NgramTable,
    Sentence,
    distinct_ngrams,
    flatten,
    tally,
)

COMPARED = 5  # the best captions of a list, so that lists of other lengths compare


def language(
    captions: Sequence[Sentence], training: Collection[tuple[str, ...]] | None
) -> dict[str, float | None]:
    """Of one caption an image (Devlin et al. 2015). `training` holds what the system learned."""
    table = NgramTable(captions)
    pairs = table.corpus.orders[1]
    whole = list(map(tuple, captions))
    seen = None if training is None else sum(each in training for each in whole) / len(whole)
    return {
        "unique": len(set(whole)) / len(whole),
        "seen_in_training": seen,
        "repeats_a_phrase": len(set(pairs.sentence[pairs.times > 1])) / len(whole),
        "length": float(table.corpus.lengths.mean()),
        "vocabulary": table.sizes[0],
    }


def list_diversity(lists: Groups, cider: Cider) -> dict[str, float | None]:
    """Those that compare a list's captions with each other leave out the lists of one."""
    several = [each[:COMPARED] for each in lists if len(each) > 1]
    return {
        "list_length": float(np.mean([len(each) for each in lists])),
        "distinct_4grams": distinct_ngrams(flatten(lists)[0], 4),
        "distinct_1": distinct_share(several, 1) if several else None,
        "distinct_2": distinct_share(several, 2) if several else None,
        "mbleu_4": mutual_bleu(several) if several else None,
        "self_cider": self_cider(several, cider) if several else None,
    }


def distinct_share(lists: Groups, n: int) -> float:
    """The different n-grams of a list over its words, averaged over lists."""
    sentences, list_of = flatten(lists)
    corpus = NgramTable(sentences).corpus
    counts = corpus.orders[n - 1]
    owners = tally(list_of[counts.sentence], counts.gram).sentence
    words = np.bincount(list_of, corpus.lengths).clip(min=1)
    return float((np.bincount(owners, minlength=len(lists)) / words).mean())


def mutual_bleu(lists: Groups) -> float:
    """The corpus BLEU-4 of each caption against the others of its list. Lower is more varied."""
    others = [[*each[:at], *each[at + 1 :]] for each in lists for at in range(len(each))]
    return float(bleu(bleu_statistics(flatten(lists)[0], others).sum(axis=0))[3])


def self_cider(lists: Groups, cider: Cider) -> float:
    """From 0, for copies of one caption, to 1, for captions that share nothing.

    It is -log(√λ₁ / Σ√λᵢ) / log m, for the eigenvalues of m captions' CIDEr with each other.
    """
    scores = []
    for kernel in cider.pairwise(lists, lists):
        eigenvalues = np.linalg.eigvalsh(kernel + kernel.T)  # CIDEr-D's clipping is one-sided
        roots = np.sqrt(np.where(eigenvalues > 1e-9, eigenvalues, 0))
        scores.append(np.log(roots.sum() / roots[-1]) / np.log(len(roots)) if roots[-1] else 0.0)
    return float(np.mean(scores))
