"""The settings that are tried. Every method gets as many, and the first serves without tuning."""

from lyn_tf.tags.linear.learning import Trial

# Pairs of a weight decay and the loss's strength.
_ALONE = {
    "cross_entropy": [(decay, 0.0) for decay in (0.2, 0.05, 0.1, 0.35, 0.6, 1.2)],
    "assume_negative": [(0.2, 0.2), (0.1, 0.2), (0.4, 0.2), (0.1, 0.05), (0.2, 1.0), (0.5, 1.0)],
    "entropy_maximization": [
        (0.3, 0.02),
        (0.3, 0.06),
        (0.3, 0.2),
        (0.8, 0.2),
        (0.15, 0.02),
        (0.15, 0.1),
    ],
    "generalized_robust": [
        (0.3, 0.01),
        (0.3, 0.002),
        (0.3, 0.1),
        (0.12, 0.1),
        (0.12, 0.01),
        (0.7, 0.01),
    ],
}
# With neighbors, the robust loss wins where tags are few and common, and the other elsewhere.
_BORROWING = [
    Trial("assume_negative", 0.2, 0.2, 1.0, 10),
    Trial("assume_negative", 0.2, 0.2, 0.4, 5),
    Trial("assume_negative", 0.4, 0.5, 0.4, 5),
    Trial("assume_negative", 0.2, 0.2, 9.0, 25),
    Trial("generalized_robust", 0.2, 0.1, 1.0, 10),
    Trial("generalized_robust", 0.2, 0.1, 3.0, 10),
]


def trials_of(loss: str | None, borrows: bool) -> list[Trial]:
    """A method that `borrows` chooses its loss too."""
    if borrows:
        return _BORROWING
    return [Trial(loss, *pair) for pair in _ALONE[loss]] if loss else [Trial(None)]
