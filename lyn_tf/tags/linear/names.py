"""Sets the confidences of the tags that are known by name alone, in a person's own collection.

In both functions `names` has each tag's text vector less that of "something", [tags, width].
"""

from dataclasses import replace

import numpy as np

from lyn_tf.tags.linear import ops
from lyn_tf.tags.linear.confidence import scale_of_names
from lyn_tf.tags.linear.space import EmbeddedPictures, Space
from lyn_tf.tags.linear.tagger import LinearTagger

CLEAR_MATCH = 0.017  # a cosine, which is two of SigLIP's own logits
_MARGIN, _SAMPLED, _ROUNDS = 0.5, 2000, 20  # log-odds; pictures
_TRUSTED, _NO_TRUST = 0.5, 1e-4  # Names that mean what they say get a weight near 1.


def with_names_trusted(tagger: LinearTagger, names: np.ndarray) -> LinearTagger:
    """Where the weights have little trust in names, rates those tags about as if they were alone.

    That trust is learned from the tags that have examples, whose names may be codes or albums'. It
    then says nothing of a name which was chosen to be looked for.
    """
    (_, bias, trust), calibration = tagger.weights, tagger.scale.calibration
    if not len(by_name := _by_name(tagger, names)) or trust >= _TRUSTED or abs(trust) < _NO_TRUST:
        return tagger
    alone, seen = scale_of_names(len(by_name)).calibration, _sample(tagger.space)
    wanted = alone.log_odds(seen.names[:, by_name] - np.log(len(by_name)), ops).mean(0)
    directions, bias = tagger.space.name_vectors.copy(), bias.copy()
    directions[:, by_name] *= alone.slope / (calibration.slope * trust)
    crowd = tagger.crowd(tagger.weights.logits(seen)).mean()
    bias[by_name] = (wanted - calibration.given_crowd(np.zeros(()), crowd)) / calibration.slope
    space = replace(tagger.space, name_vectors=directions)
    return replace(tagger, space=space, weights=tagger.weights._replace(bias=bias))


def wary_of_unseen_names(tagger: LinearTagger, names: np.ndarray) -> LinearTagger:
    """Makes each likely in no more pictures than match it clearly better than "something".

    A name's match is standardized over the collection, so even one that no picture shows has a few
    pictures in a hundred that stand out. But SigLIP's cosine also has a meaning by itself.
    """
    if not len(by_name := _by_name(tagger, names)):
        return tagger
    space, seen = tagger.space, _sample(tagger.space)
    cosines = (space.collection + space.mean) @ names[by_name].T.astype(np.float32)
    likely = np.rint((cosines > CLEAR_MATCH).mean(0) * len(seen.names)).astype(int)
    by_name, likely = (each[likely < len(seen.names)] for each in (by_name, likely))
    for _ in range(_ROUNDS):  # A tag is part of its own crowd, so a step gains less than its size.
        odds = -np.sort(-tagger.log_odds(seen)[:, by_name], 0)
        if (excess := odds[likely, range(len(by_name))] + _MARGIN).max(initial=0) < _MARGIN / 2:
            break
        bias = tagger.weights.bias.copy()
        bias[by_name] -= excess.clip(0) / tagger.scale.calibration.slope
        tagger = replace(tagger, weights=tagger.weights._replace(bias=bias))
    return tagger


def _by_name(tagger: LinearTagger, names: np.ndarray) -> np.ndarray:
    return np.flatnonzero(names.any(1) & ~tagger.weights.kernel.any(0) & (tagger.aside == 0))


def _sample(space: Space) -> EmbeddedPictures:
    pictures = space.collection[:: len(space.collection) // _SAMPLED + 1] + space.mean
    return space.project(space.mix_all(pictures))
