"""Keeps a name that no picture shows from being suggested.

A name's match is standardized over the collection, so any name has a few pictures in a hundred that
stand out. SigLIP's cosine also has a meaning by itself. So a tag that is known by name alone is
likely in no more of the pictures than match it clearly better than they match "something".
"""

from dataclasses import replace

import numpy as np

from lyn_tf.tags.linear.tagger import LinearTagger

CLEAR_MATCH = 0.017  # a cosine, which is two of SigLIP's own logits
_MARGIN, _SAMPLED = 0.5, 2000  # log-odds; pictures


def wary_of_unseen_names(tagger: LinearTagger, names: np.ndarray) -> LinearTagger:
    """Lowers such tags' biases. `names` has each tag's text vector less that of "something"."""
    kernel, bias, _ = tagger.weights
    if not len(by_name := np.flatnonzero(names.any(1) & ~kernel.any(0))):
        return tagger
    space = tagger.space
    pictures = space.collection + space.mean
    shares = (pictures @ names[by_name].T.astype(np.float32) > CLEAR_MATCH).mean(0)
    sample = pictures[:: len(pictures) // _SAMPLED + 1]
    odds = -np.sort(-tagger.log_odds(space.project(space.mix_all(sample)))[:, by_name], 0)
    places = np.rint(shares * len(sample)).astype(int)  # of the first that is not to be likely
    excess = odds[places.clip(max=len(sample) - 1), range(len(by_name))] + _MARGIN
    bias = bias.copy()
    bias[by_name] -= excess.clip(0) * (places < len(sample)) / tagger.scale.calibration.slope
    return replace(tagger, weights=tagger.weights._replace(bias=bias))
