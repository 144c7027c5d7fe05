"""Finds labels that do not fit their picture.

The data teaches what a wrong label looks like. Labels are moved to other pictures at random, and a
logistic regression on the measures of `evidence` learns to tell those from the real ones. That
decides how far to trust each measure: names count for nothing if the tags are called `IMG_X7`.
One regression judges terms, and a second judges a label by its terms.

Those regressions trust a name as far as it suits the term's other pictures, so a mistake that is
repeated would excuse itself. Each tag's pictures are therefore also judged together, by its name.
"""

from collections import Counter
from collections.abc import Callable, Sequence

import numpy as np
from scipy import optimize, sparse, special

from lyn_tf.review.audit.evidence import BY_NAME, BY_OTHERS, Evidence

WRONG_SHARE = 0.05  # of the labels, before the pictures are looked at
UNIFORM_SHARE = 0.3  # of the wrong labels are any label; the others are as frequent as right ones
MOVED = 20_000  # labels, at random
MOST_FITTED, FOLDS = 40_000, 5
PENALTY, PENALTY_OF_PRODUCTS = 0.3, 40.0

# The odds of a kind of tag against an ordinary one, before its pictures are looked at.
REPEATED = 0.05  # wrong on one of `REPEATED_SHARES` of its pictures
PRIVATE = 0.05  # its pictures are alike, but its name does not say how, as with a dog's name
UNSEEN = 0.002  # not about what pictures show, as with "to print"
REPEATED_SHARES = np.array([0.5, 0.75, 0.99])
FEWEST_REPEATS, USUAL_REPEATS = 3, 6  # beyond the second, the odds fall with the cube of the number
TRUST_IN_OTHERS = 0.25  # the weight of a tag's other pictures beside its name, as they may be wrong

Terms = tuple[int, ...]


def judge_labels(
    vectors: np.ndarray, owners: np.ndarray, labels: Sequence[Terms], names: np.ndarray
) -> tuple[np.ndarray, list[np.ndarray]]:
    """Estimates for each label the probability that it is wrong.

    Args:
        vectors: the pictures' features, [pictures, width]. No picture may be there twice.
        owners: each label's picture.
        labels: each label's terms, sorted, of which it has one at least.
        names: each term's vector from the text tower, [terms, width], or zeros.

    Returns:
        The probabilities, and for each label how well each of its terms fits.
    """
    count = len(labels)
    slots, moved = _draw_moves(owners, labels)
    if not len(moved):  # every picture has every label
        return np.zeros(count), [np.zeros(len(label)) for label in labels]
    real = _bags(labels, len(names))
    slots, taken = (np.concatenate([np.arange(count), each]) for each in (slots, moved))
    bags = real[taken]
    owning = sparse.csr_array((np.ones(count, "f"), (owners, range(count))), (len(vectors), count))
    said = owning @ real  # how many of a picture's labels have a term

    # A row for each term of each label. The last measure: do the picture's other labels have it?
    slots, taken = (np.repeat(each, np.diff(bags.indptr)) for each in (slots, taken))
    terms = bags.indices
    measures = Evidence(vectors, said.minimum(1), names)(owners[slots], terms, owners[taken])
    measures = np.column_stack([measures, said[owners[slots], terms] > real[slots, terms]])

    is_real = np.arange(len(terms)) < real.nnz
    folds = np.unique(owners, return_inverse=True)[1][slots] % FOLDS
    fits = np.zeros(len(terms))
    for fold in np.unique(folds):  # a regression that has seen an odd label would excuse it
        held = folds == fold
        fits[held] = _log_ratio(measures[~held], is_real[~held], products=True)(measures[held])
    summaries = _summaries(fits, bags)
    ratios = _log_ratio(summaries, np.arange(len(summaries)) < count, products=False)(summaries)
    wrong = special.expit(special.logit(WRONG_SHARE) - ratios[:count])

    tags = np.flatnonzero(np.diff(real.indptr) == 1)
    tags = tags[np.isin(terms[real.indptr[tags]], np.flatnonzero(names.any(1)))]
    if len(rows := real.indptr[tags]):
        by_name, by_others = (
            _log_ratio(measures[:, some], is_real, products=False)(measures[rows][:, some])
            for some in (BY_NAME, BY_OTHERS)
        )
        wrong[tags] = _with_repeats(wrong[tags], terms[rows], by_name, by_others)
    return wrong, np.split(fits[: real.nnz], real.indptr[1:-1])


def _with_repeats(
    wrong: np.ndarray, terms: np.ndarray, by_name: np.ndarray, by_others: np.ndarray
) -> np.ndarray:
    """Revises the probabilities that labels of one term are `wrong`, by what kind of tag that is.

    `by_name` and `by_others` are each label's log ratios from those measures alone.
    """
    _, tag, counts = np.unique(terms, return_inverse=True, return_counts=True)
    fits = by_name + TRUST_IN_OTHERS * by_others

    def likelihood(ratios: np.ndarray, wrong_share: float) -> np.ndarray:
        """The log of each tag's, against that of random pictures."""
        return np.bincount(tag, np.logaddexp(np.log(wrong_share), np.log1p(-wrong_share) + ratios))

    repeats = np.outer(REPEATED_SHARES, counts)  # [shares, tags]
    odds = REPEATED / len(REPEATED_SHARES) * np.minimum(1, USUAL_REPEATS / repeats) ** 3
    repeated = np.log(odds) + [likelihood(fits, share) for share in REPEATED_SHARES]
    kinds = [
        *np.where(np.ceil(repeats) >= FEWEST_REPEATS, repeated, -np.inf),
        likelihood(fits, WRONG_SHARE),
        likelihood(by_others, WRONG_SHARE) + np.log(PRIVATE),
        np.full(len(counts), np.log(UNSEEN)),
    ]
    chances = special.softmax(kinds, axis=0)[: len(REPEATED_SHARES), tag]  # [shares, labels]
    wrong_if_so = special.expit(special.logit(REPEATED_SHARES)[:, None] - fits)
    return (chances * wrong_if_so).sum(0) + (1 - chances.sum(0)) * wrong


def _bags(labels: Sequence[Terms], terms: int) -> sparse.csr_array:
    columns, starts = np.concatenate(labels), np.cumsum([0, *map(len, labels)])
    return sparse.csr_array((np.ones(len(columns), "f"), columns, starts), (len(labels), terms))


def _draw_moves(owners: np.ndarray, labels: Sequence[Terms]) -> tuple[np.ndarray, np.ndarray]:
    """Random pairs of labels, by number: the first gives its place to the second."""
    rng, counts = np.random.default_rng(0), Counter(labels)
    uniform = np.array([1 / counts[label] for label in labels]) / len(counts)
    chances = UNIFORM_SHARE * uniform + (1 - UNIFORM_SHARE) / len(labels)
    count, given = min(MOVED, 20 * len(labels)), set(zip(owners, labels, strict=True))
    slots, moved = rng.integers(len(labels), size=count), rng.choice(len(labels), count, p=chances)
    is_new = [(owners[a], labels[b]) not in given for a, b in zip(slots, moved, strict=True)]
    return slots[is_new], moved[is_new]


def _summaries(fits: np.ndarray, bags: sparse.csr_array) -> np.ndarray:
    """For each label, the mean and the least of its terms' log ratios, and their damped sum."""
    starts, counts = bags.indptr[:-1], np.diff(bags.indptr)
    sums, least = np.add.reduceat(fits, starts), np.minimum.reduceat(fits, starts)
    return np.column_stack([sums / counts, least, sums / np.sqrt(counts)])


def _log_ratio(
    measures: np.ndarray, is_real: np.ndarray, *, products: bool
) -> Callable[[np.ndarray], np.ndarray]:
    """Fits log p(row | right) / p(row | wrong), if asked with the measures' pairwise `products`.

    The fit allows for `WRONG_SHARE` of the real rows to be wrong, so it does not bend toward them.
    """
    drawn = np.random.default_rng(0).permutation(len(measures))[:MOST_FITTED]
    sample, is_real = measures[drawn].astype(np.float64), is_real[drawn]
    mean, deviation = sample.mean(0), sample.std(0).clip(1e-6)
    width = len(mean)
    left, right = np.triu_indices(width * products)

    def expanded(rows: np.ndarray) -> np.ndarray:
        rows = (rows - mean) / deviation
        return np.column_stack([np.ones(len(rows)), rows, rows[:, left] * rows[:, right]])

    design = expanded(sample)
    weights = np.where(is_real, 1, is_real.sum() / max((~is_real).sum(), 1))
    penalty = np.repeat([PENALTY, PENALTY_OF_PRODUCTS], [1 + width, len(left)])

    def loss(coefficients: np.ndarray) -> tuple[float, np.ndarray]:
        right_part = design @ coefficients + np.log1p(-WRONG_SHARE)
        logits = np.logaddexp(right_part, np.log(WRONG_SHARE))
        losses = np.logaddexp(0, logits) - is_real * logits
        slopes = weights * (special.expit(logits) - is_real) * np.exp(right_part - logits)
        value = weights @ losses + penalty @ np.square(coefficients) / 2
        return value, slopes @ design + penalty * coefficients

    start, options = np.zeros(design.shape[1]), {"maxiter": 150, "ftol": 1e-6}
    fitted = optimize.minimize(loss, start, jac=True, method="L-BFGS-B", options=options).x
    return lambda rows: np.concatenate(
        [expanded(part) @ fitted for part in np.array_split(rows, len(rows) // MOST_FITTED + 1)]
    )
