"""Makes a tagger that holds no picture's own vector.

The collection gives way to the centres of small groups of its pictures. A picture is then mixed
with the centres near it, and the weights are corrected so that the collection's pictures get about
the logits that they had.
"""

from dataclasses import replace
from types import ModuleType
from typing import Any

import numpy as np
from scipy import sparse

from lyn_tf.methods.centres import groups_of_alike
from lyn_tf.tags.linear.regression import Weights
from lyn_tf.tags.linear.space import EmbeddedPictures, Space
from lyn_tf.tags.linear.tagger import REACH_QUANTILE, LinearTagger

_SHARPNESS, _RIDGE = 10.0, 0.2
_SHARES = (0.6, 0.8, 1.0)  # that are tried, as parts of the neighbors' share
_MOST_TAUGHT = 4000  # pictures


class SpaceOfCentres(Space):
    """Centres are too far apart for the nearest few to stand for a picture's surroundings."""

    def around(self, cosines: Any, ops: ModuleType) -> Any:
        return ops.softmax(_SHARPNESS * cosines, 1) @ self.collection


def without_examples(tagger: LinearTagger) -> LinearTagger:
    space, groups = tagger.space, groups_of_alike(tagger.space.keys)
    members = sparse.csr_array((np.ones(len(groups), "f"), (groups, np.arange(len(groups)))))
    sizes, is_tagged = members.sum(1), members[:, : space.tagged].sum(1) > 0
    centres = members @ space.collection / sizes[:, None]
    tagged_first = centres[np.argsort(~is_tagged, kind="stable")]
    coarse = SpaceOfCentres(
        space.mean, space.basis, space.name_vectors, tagged_first, is_tagged.sum(), space.neighbors
    )

    vectors = space.collection[:: len(groups) // _MOST_TAUGHT + 1] + space.mean
    logits = tagger.weights.logits(space(vectors))
    spaces = [replace(coarse, share=part * space.share) for part in _SHARES]
    fits = [_corrected(tagger.weights, each(vectors), logits) for each in spaces]
    best = int(np.argmin([error for _, error in fits]))

    # A new picture is as far from a centre as a member is from that of the others.
    own = groups[: space.tagged]
    distances = np.linalg.norm(space.collection[: space.tagged] - centres[own], axis=1)
    distances *= sizes[own] / np.maximum(sizes[own] - 1, 1)
    reach = max(float(np.quantile(distances, REACH_QUANTILE)), 1e-3) if space.tagged else 1.0
    return replace(tagger, space=spaces[best], weights=fits[best][0], reach=reach)


def _corrected(
    weights: Weights, seen: EmbeddedPictures, logits: np.ndarray
) -> tuple[Weights, float]:
    """By ridge regression toward `logits`. Also gives the squared error that is left."""
    design = np.column_stack([seen.features, np.ones(len(logits), "f")])
    ridge = _RIDGE * np.eye(design.shape[1], dtype="f")
    change = np.linalg.solve(design.T @ design + ridge, design.T @ (logits - weights.logits(seen)))
    change *= weights.kernel.any(0)  # a tag that is known by name alone stays so
    weights = weights._replace(kernel=weights.kernel + change[:-1], bias=weights.bias + change[-1])
    return weights, float(np.square(logits - weights.logits(seen)).mean())
