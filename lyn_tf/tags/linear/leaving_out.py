"""How likely the tags that people gave are, when they may have left true ones out.

A picture was tagged in one of three styles, which is not known:

    one     a single one of its true tags, any as likely as another
    some    each true tag with the probability `share` (Elkan and Noto 2008), and at least one
    all     every true tag

The first is what tells how many tags are true: where a picture has two sure tags, each is given
half of the time, and a third that is given as often as those is as sure as they are.

Shapes: P pictures, G groups of tags.
"""

from typing import NamedTuple, Self

import numpy as np
from scipy import special

_ALONE, _GROUPS = 16, 8  # a picture's likeliest tags stand alone, and the rest in so many groups
_NODES, _WEIGHTS = special.roots_sh_legendre(6)


class Tagged(NamedTuple):
    """Pictures, with the logits of the tags that they were given and of those that they lack."""

    crowd: np.ndarray  # [P, 1], the logsumexp of all their logits
    given: np.ndarray  # [pairs]
    owners: np.ndarray  # [pairs], the picture of each
    lacking: np.ndarray  # [P, G], the mean logit of each group
    sizes: np.ndarray  # [P, G]
    is_complete: np.ndarray  # [P], whether someone said that nothing was left out

    @classmethod
    def of(cls, logits: np.ndarray, given: np.ndarray, is_complete: np.ndarray) -> Self:
        order = np.argsort(np.where(given, np.inf, -logits), 1)
        ranked, lacks = (np.take_along_axis(x, order, 1) for x in (logits, ~given))
        count = logits.shape[1]
        later = np.geomspace(_ALONE, max(count, _ALONE), _GROUPS, endpoint=False).astype(int)
        starts = np.unique(np.r_[:_ALONE, later].clip(max=count - 1))
        sizes, sums = (np.add.reduceat(x, starts, 1, float) for x in (lacks, ranked * lacks))
        crowd = special.logsumexp(logits, 1, keepdims=True)
        owners = np.nonzero(given)[0]
        return cls(crowd, logits[given], owners, sums / np.maximum(sizes, 1), sizes, is_complete)

    def log_likelihood(
        self, given: np.ndarray, lacking: np.ndarray, share: float, styles: np.ndarray
    ) -> float:
        """`given` and `lacking` are the probabilities that those tags are true.

        `styles` has the logarithm of how common each style is.
        """

        def log_none_of_the_lacking(chance: float) -> np.ndarray:
            return (self.sizes * np.log1p(-chance * lacking)).sum(1)

        def log_any(chance: float) -> np.ndarray:
            none = log_none_of_the_lacking(chance) + self._sum(np.log1p(-chance * given))
            return np.log(-np.expm1(np.minimum(none, -1e-12)))

        counts = self._sum(np.ones_like(given))
        # With R other true tags, the mean of 1 / (1 + R) is the integral of that of u^R.
        one = np.log(
            np.exp([log_none_of_the_lacking(node) for node in _NODES]).T @ _WEIGHTS + 1e-30
        )
        some = counts * np.log(share) + log_none_of_the_lacking(share) - log_any(share) + log_any(1)
        every = log_none_of_the_lacking(1)
        any_style = np.logaddexp.reduce(
            [np.where(counts == 1, one, -np.inf), some, every] + styles[:, None]
        )
        return float(np.log(given).sum() + np.where(self.is_complete, every, any_style).sum())

    def _sum(self, of_given: np.ndarray) -> np.ndarray:
        return np.bincount(self.owners, of_given, len(self.crowd))
