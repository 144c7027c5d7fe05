"""Turns logits into the probability that a tag is true of a picture.

    confidence_t = σ(slope · logit_t − crowding · logsumexp(logits) + shift)

The second term lets a picture's other tags count against this one, as far as the data bears that
out. The three numbers are fitted on pictures that the weights were not trained on.
"""

from dataclasses import dataclass
from types import ModuleType
from typing import NamedTuple

import numpy as np
from scipy import optimize, special

from lyn_tf.tags.linear import ops as numpy_ops
from lyn_tf.tags.linear.evidence import Evidence

FEWEST_ANSWERS = 10  # of each kind, yes and no
_MOST_PAIRS = 500_000
_USUAL = np.array([1.0, 0.5, 0.0])


class Calibration(NamedTuple):
    slope: float
    crowding: float
    shift: float

    def __call__(self, logits: np.ndarray, ops: ModuleType = numpy_ops) -> np.ndarray:
        return ops.sigmoid(self.log_odds(logits, ops))

    def log_odds(self, logits: np.ndarray, ops: ModuleType) -> np.ndarray:
        crowd = ops.log_sum_exp(logits, 1, keepdims=True)
        return self.slope * logits - self.crowding * crowd + self.shift


@dataclass(frozen=True)
class Scale:
    calibration: Calibration
    source: str  # a sentence for the user


def fit_scale(logits: np.ndarray, held_out: Evidence, tags_per_image: float | None) -> Scale:
    """`logits` are those of the `held_out` pictures.

    Incomplete tags show which tags are likelier, but not how many were left out. That comes from
    `tags_per_image` if it is given, or else from pairs that were asked about.
    """
    present, asked = held_out.present, held_out.asked
    if tags_per_image is None and has_answers(held_out):
        whole = asked.all(1)
        counts = {"fully tagged pictures": whole.sum(), "yes or no answers": asked[~whole].sum()}
        said = " and ".join(f"{count:,} {what}" for what, count in counts.items() if count)
        return Scale(_fitted(logits, present, asked, 1.0), f"Confidences are scaled by {said}.")
    tagged = held_out.is_tagged
    given = present.sum() / max(tagged.sum(), 1)
    share = min(given / (tags_per_image or given or 1), 1.0)
    calibration = _fitted(logits, present, np.broadcast_to(tagged[:, None], present.shape), share)
    if tags_per_image is not None:
        return Scale(calibration, f"Confidences are scaled by --tags-per-image {tags_per_image:g}.")
    return Scale(
        calibration,
        "Confidences take the data's tags to be complete, so they are too low if some are missing: "
        "give --tags-per-image or --fully-tagged, or answer some suggestions in `lyn review`.",
    )


def has_answers(evidence: Evidence) -> bool:
    """Whether enough pairs were asked about to set the scale."""
    yes = (evidence.asked & evidence.present).sum()
    return bool(min(yes, evidence.asked.sum() - yes) >= FEWEST_ANSWERS)


def _fitted(
    logits: np.ndarray, present: np.ndarray, pairs: np.ndarray, share: float
) -> Calibration:
    """Maximum likelihood over `pairs`, where a true tag is present with the probability `share`.

    That is the model of Elkan and Noto (2008). A weak prior keeps a handful of pairs in bounds.
    """
    rows, columns = np.nonzero(pairs)
    kept = np.random.default_rng(0).permutation(len(rows))[:_MOST_PAIRS]
    rows, columns = rows[kept], columns[kept]
    crowd = special.logsumexp(logits, 1)[rows]
    inputs = np.stack([logits[rows, columns], -crowd, np.ones(len(rows))], 1)
    yes, precision = present[rows, columns], np.array([1.0, 4.0, 0.1])

    def loss(values: np.ndarray) -> tuple[float, np.ndarray]:
        p = np.clip(special.expit(inputs @ values), 1e-12, 1 - 1e-9)
        by_logit = np.where(yes, p - 1, share * p * (1 - p) / (1 - share * p))
        nll = -np.log(np.where(yes, p, 1 - share * p)).sum()
        pull = precision * (values - _USUAL)
        return nll + pull @ (values - _USUAL) / 2, by_logit @ inputs + pull

    bounds = [(0.05, None), (0, None), (None, None)]
    return Calibration(*optimize.minimize(loss, _USUAL, jac=True, bounds=bounds).x.tolist())
