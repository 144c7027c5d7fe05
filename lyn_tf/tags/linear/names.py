"""Holds a tagger to what its tags' names say of a person's own collection.

`names` has each tag's text vector less that of "something", [tags, width].
"""

from dataclasses import replace

import numpy as np

from lyn_tf.tags.linear import ops
from lyn_tf.tags.linear.confidence import SHORT_LIST, scale_of_names
from lyn_tf.tags.linear.evidence import Evidence
from lyn_tf.tags.linear.ops import unit
from lyn_tf.tags.linear.space import EmbeddedPictures
from lyn_tf.tags.linear.tagger import LinearTagger

CLEAR_MATCH = 0.017  # a cosine, which is two of SigLIP's own logits
# The examples may be the very best matches, so a high one will do in any case. They may also be too
# few to show their deviation: the least is a cosine, and then one in the collection's deviations.
_HIGH_MATCH, _LEAST_OF_MATCHES, _LEAST_OF_LIKENESS = 0.025, 0.0075, 0.6
_SPREAD, _MOST_EXAMPLES = 2.0, 400  # deviations; pictures
_MARGIN, _ROUNDS = 0.5, 20  # the first is log-odds
_TRUSTED, _NO_TRUST = 0.5, 1e-4  # Names that mean what they say get a weight near 1.


def with_names_trusted(tagger: LinearTagger, names: np.ndarray) -> LinearTagger:
    """Where the weights have little trust in names, rates those tags about as if they were alone.

    That trust is learned from the tags that have examples, whose names may be codes or albums'. It
    then says nothing of a name which was chosen to be looked for.
    """
    (_, bias, trust), calibration = tagger.weights, tagger.scale.calibration
    if not len(by_name := _by_name(tagger, names)) or trust >= _TRUSTED or abs(trust) < _NO_TRUST:
        return tagger
    alone, seen = scale_of_names(len(by_name)).calibration, tagger.space.sample
    wanted = alone.log_odds(seen.names[:, by_name] - np.log(len(by_name)), ops).mean(0)
    directions, bias = tagger.space.name_vectors.copy(), bias.copy()
    directions[:, by_name] *= alone.slope / (calibration.slope * trust)
    crowd = tagger.crowd(tagger.weights.logits(seen)).mean()
    bias[by_name] = (wanted - calibration.given_crowd(np.zeros(()), crowd)) / calibration.slope
    space = replace(tagger.space, name_vectors=directions)
    return replace(tagger, space=space, weights=tagger.weights._replace(bias=bias))


def most_likely(tagger: LinearTagger, names: np.ndarray, known: Evidence | None) -> np.ndarray:
    """For each tag, the largest share of the collection in which it can be likely, [tags].

    A name's match is standardized over the collection, so even one that no picture shows has a few
    pictures in a hundred that stand out. But SigLIP's cosine also has a meaning by itself. So the
    share is that of the pictures which match the name clearly better than they match "something".

    A short list of taught tags has no examples of the pictures that show none of them, and would
    give each of those one. Such a tag's share is that of the pictures which are like its examples.
    """
    space, is_taught = tagger.space, tagger.weights.kernel.any(0) & (tagger.aside == 0)
    shares, pictures = np.ones(len(names)), space.collection + space.mean
    by_name = _by_name(tagger, names)
    shares[by_name] = (pictures @ names[by_name].T.astype(np.float32) > CLEAR_MATCH).mean(0)
    if known and names.any() and 0 < is_taught.sum() < SHORT_LIST:
        seen = space.sample
        for tag in np.flatnonzero(is_taught).tolist():
            own = known.vectors[known.of_tags(np.array([tag])).is_tagged]
            if len(own := unit(own[:: len(own) // _MOST_EXAMPLES + 1])) > 1:
                least = min(_HIGH_MATCH, _lower_end(own @ names[tag], _LEAST_OF_MATCHES))
                alike = _share_like(space.project(space.mix_all(own)), seen, tag)
                shares[tag] = min((pictures @ names[tag] > least).mean(), alike)
    return shares


def _share_like(examples: EmbeddedPictures, seen: EmbeddedPictures, tag: int) -> float:
    """Of the pictures `seen` that match a tag's name and its examples about as well as those do."""
    total = examples.features.sum(0)
    with_the_others = np.vecdot(examples.features, unit(total - examples.features))
    pairs = (
        (examples.names[:, tag], seen.names[:, tag]),
        (with_the_others, seen.features @ unit(total)),
    )
    own, usual = (
        np.mean([pair[side] / (pair[1].std() + 1e-6) for pair in pairs], 0) for side in (0, 1)
    )
    return float((usual > _lower_end(own, _LEAST_OF_LIKENESS)).mean())


def _lower_end(values: np.ndarray, least_deviation: float) -> float:
    """It goes by quartiles, so that one wrong example does not move it."""
    low, middle, high = np.quantile(values, [0.25, 0.5, 0.75])
    return float(middle - _SPREAD * max((high - low) / 1.35, least_deviation))


def likely_shares(tagger: LinearTagger) -> np.ndarray:
    return (tagger.log_odds(tagger.space.sample) >= 0).mean(0)


def within(tagger: LinearTagger, shares: np.ndarray) -> LinearTagger:
    """Lowers the tags' biases until each is likely in no more than its share."""
    if not len(tags := np.flatnonzero(shares < 1)):
        return tagger
    seen = tagger.space.sample
    likely = np.rint(shares[tags] * len(seen.names)).astype(int).clip(max=len(seen.names) - 1)
    for _ in range(_ROUNDS):  # A tag is part of its own crowd, so a step gains less than its size.
        odds = -np.sort(-tagger.log_odds(seen)[:, tags], 0)
        if (excess := odds[likely, range(len(tags))] + _MARGIN).max() < _MARGIN / 2:
            break
        bias = tagger.weights.bias.copy()
        bias[tags] -= excess.clip(0) / tagger.scale.calibration.slope
        tagger = replace(tagger, weights=tagger.weights._replace(bias=bias))
    return tagger


def _by_name(tagger: LinearTagger, names: np.ndarray) -> np.ndarray:
    return np.flatnonzero(names.any(1) & ~tagger.weights.kernel.any(0) & (tagger.aside == 0))
