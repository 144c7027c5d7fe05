import numpy as np
import pytest

from lyn_tf import NeighborGroups
from lyn_tf.transfer.index import NOBODY
from lyn_tf.transfer.refresh import replaced_share

IMAGES = 10


def numbered(seed=0):
    """Image i has the feature i, and i % 3 + 1 labels [i, label's number, …]."""
    labels = [[[i, k] + [9] * k for k in range(i % 3 + 1)] for i in range(IMAGES)]
    features = np.arange(IMAGES, dtype="f")[:, None]
    groups = NeighborGroups(features, labels, neighbors=2, batch_size=4, seed=seed)
    groups.table = (np.arange(IMAGES)[:, None] + [1, 2]) % IMAGES
    groups.table[0, 1] = NOBODY
    return groups, labels


def unpacked(batch):
    for vector, labels, masks in zip(
        batch["vector"], batch["labels"], batch["label_mask"], strict=True
    ):
        if masks.any():
            rows = [label[mask].tolist() for label, mask in zip(labels, masks, strict=True)]
            yield int(vector[0]), [row for row in rows[:-2] if row], rows[-2:]


def test_an_epoch_gives_each_image_once_with_its_labels_and_one_of_each_neighbors():
    groups, labels = numbered()
    orders, lent = [], set()
    dataset = groups.dataset()
    for groups.epoch in range(20):
        seen = [group for batch in dataset.as_numpy_iterator() for group in unpacked(batch)]
        orders.append(tuple(image for image, _, _ in seen))
        assert sorted(orders[-1]) == list(range(IMAGES))
        for image, own, borrowed in seen:
            assert own == labels[image]
            for neighbor, label in zip(groups.table[image], borrowed, strict=True):
                assert label == [] if neighbor == NOBODY else label in labels[neighbor]
                lent.add(tuple(label))
    assert len(set(orders)) == 20
    assert lent - {()} == {tuple(label) for own in labels for label in own}


def test_a_batch_depends_on_seed_and_step_and_replicas_share_it():
    groups, _ = numbered()
    whole = list(unpacked(groups.batch(4)))
    assert whole == list(unpacked(numbered()[0].batch(4)))
    assert whole != list(unpacked(numbered(seed=1)[0].batch(4)))
    parts = [groups.batch(4, replica, 2) for replica in range(2)]
    assert whole == [group for part in parts for group in unpacked(part)]
    assert [*parts[0]["places"], *parts[1]["places"]] == list(range(groups.batch_size))


def test_labels_must_match_features():
    with pytest.raises(ValueError, match="`labels`"):
        NeighborGroups(np.zeros((2, 3)), [[1], []])


def test_the_replaced_share_ignores_order():
    before = np.array([[1, 2], [0, 2], [0, NOBODY]])
    assert replaced_share(before, np.array([[2, 1], [2, 3], [0, NOBODY]])) == 1 / 5
