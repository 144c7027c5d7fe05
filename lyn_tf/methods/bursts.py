"""Groups the copies of a picture and the frames of a burst, which must stay in one split."""

from collections.abc import Sequence

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from lyn_tf.data import Example
from lyn_tf.methods.likeness import alike_pairs, centered
from lyn_tf.transfer.index import find_neighbors

NEIGHBORS = 40  # more than a burst has frames, or they would hide their copies of another size
LARGEST = 100  # distinct pictures in a group: a film, or a fixed camera, would chain without end


def burst_groups(examples: Sequence[Example], vectors: np.ndarray, index: str) -> np.ndarray:
    """Gives each picture the number of its group, from 0. The examples' order changes no number.

    Args:
        examples: `identified` ones. One without an image joins only those with the same features.
        vectors: their features, [examples, width].
        index: how `find_neighbors` searches.
    """
    order = sorted(range(len(examples)), key=lambda at: (examples[at].content, examples[at].name))
    first: dict[bytes | int, int] = {}
    originals = {
        at: first.setdefault(examples[at].picture or examples[at].content or at, at) for at in order
    }
    groups = DisjointSet(first.values())

    if len(shown := [at for at in first.values() if examples[at].image]) > 1:
        points = centered(vectors[shown])
        neighbors = find_neighbors(points, NEIGHBORS, index)
        pairs = alike_pairs([examples[at] for at in shown], points, neighbors)
        for one, other, _ in sorted(pairs, key=lambda pair: -pair[2]):
            if groups.subset_size(shown[one]) + groups.subset_size(shown[other]) <= LARGEST:
                groups.merge(shown[one], shown[other])

    numbers: dict[int, int] = {}
    found = np.zeros(len(examples), np.int64)
    found[order] = [numbers.setdefault(groups[originals[at]], len(numbers)) for at in order]
    return found
