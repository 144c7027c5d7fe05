"""Finds tags that may mean the same, such as `flower`, `flowers` and `Blumen`.

Names alone would also pair `lion` with `tiger`. So two tags are offered only if their names do not
tell their pictures apart either, and if people give one or the other, and seldom both.
"""

from collections.abc import Container, Iterator

import numpy as np

from lyn_tf.data.text import Tags
from lyn_tf.data.text.forms import Forms
from lyn_tf.tags.linear.evidence import PRESENT, Evidence
from lyn_tf.tags.linear.ops import unit

_MOST_TAGS, _MOST_PICTURES, _FEWEST_PICTURES = 3000, 2000, 2
_LEAST_COSINE, _LEAST_CORRELATION, _NEAREST = 0.85, 0.75, 2
_MOST_SHARED, _MOST_APART = 0.1, 0.8  # of the rarer tag's pictures; in deviations


def same_tags(
    tags: Tags, known: Evidence, names: np.ndarray | None, left_out: Container[str]
) -> list[tuple[str, str]]:
    """Pairs of a tag and a commoner one. `names` has each tag's vector from the text tower."""
    counts = known.pairs(PRESENT).sum(0)
    order = [
        t for t in np.argsort(-counts, kind="stable") if counts[t] and tags.forms[t] not in left_out
    ]
    forms = Forms([tags.forms[tag] for tag in order])
    found = {x: forms.usual(x) for x in (tags.forms[tag] for tag in order) if forms.usual(x) != x}
    judged = [tag for tag in order if counts[tag] >= _FEWEST_PICTURES][:_MOST_TAGS]
    if names is not None and len(judged) > 1:
        for rare, common in _by_meaning(known.of_tags(np.array(judged)), names[judged]):
            one, other = (forms.usual(tags.forms[judged[each]]) for each in (rare, common))
            if one != other and found.get(other) != one:
                found.setdefault(one, other)
    return list(found.items())


def _by_meaning(known: Evidence, names: np.ndarray) -> Iterator[tuple[int, int]]:
    """The tags come commonest first. Gives the likeliest pairs first."""
    by_tag = known.pairs(PRESENT).T.tocsr()
    matches = unit(known.vectors[:: len(known) // _MOST_PICTURES + 1]) @ names.T
    matches = (matches - matches.mean(0)) / (deviations := matches.std(0) + 1e-9)
    cosines, correlations = names @ names.T, matches.T @ matches / len(matches)
    is_near = (cosines >= _LEAST_COSINE) & (correlations >= _LEAST_CORRELATION)
    for table in (cosines, correlations):
        is_nearest = table >= np.sort(table, 1)[:, [-min(_NEAREST + 1, len(table))]]
        is_near &= is_nearest | is_nearest.T
    pairs = np.argwhere(np.tril(is_near, -1))
    for rare, common in pairs[np.argsort(-correlations[tuple(pairs.T)])].tolist():
        ours, theirs = (by_tag.indices[slice(*by_tag.indptr[x : x + 2])] for x in (rare, common))
        if len(np.intersect1d(ours, theirs)) > _MOST_SHARED * len(ours):
            continue
        between = names[rare] / deviations[rare] - names[common] / deviations[common]
        one, other = (unit(known.vectors[x[:_MOST_PICTURES]]) @ between for x in (ours, theirs))
        if one.mean() - other.mean() <= _MOST_APART * np.std(matches[:, rare] - matches[:, common]):
            yield rare, common
