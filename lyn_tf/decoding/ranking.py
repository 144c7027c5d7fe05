"""The k most probable captions of a pool, exactly, without scoring most of them.

Log-probability only falls as a caption grows. So the pool is walked as a prefix tree, most
probable prefixes first, until every prefix left is below the k-th best finished caption.
"""

from collections.abc import Callable, Sequence

import numpy as np

from lyn_tf.text import END, START

State = tuple[np.ndarray, ...]
# (each row's last word, its row of the state; the state; [n, 2] pairs of row and next word)
#   -> (n log-probabilities, the new state with one row for each)
Expand = Callable[[np.ndarray, np.ndarray, State, np.ndarray], tuple[np.ndarray, State]]

ROUND = 768  # prefixes expanded at once: more wastes work, fewer makes the products small


class PrefixTree:
    """Captions as token ids, without their end token. Node 0 is the empty prefix."""

    def __init__(self, pool: Sequence[Sequence[int]]) -> None:
        nodes: dict[tuple[int, int], int] = {}
        leaves = []
        for caption in pool:
            node = 0
            for word in (*caption, END):
                node = nodes.setdefault((node, word), len(nodes) + 1)
            leaves.append(node)
        self._leaves = np.array(leaves)
        parents, self._words = np.array([(-1, START), *nodes], np.int32).T
        self._children = np.argsort(parents, kind="stable")[1:]
        self._child_counts = np.bincount(parents[1:], minlength=len(parents))
        self._child_starts = np.cumsum(self._child_counts) - self._child_counts
        self._copies = np.bincount(self._leaves, minlength=len(parents))

    def top(self, expand: Expand, start: State, k: int) -> tuple[np.ndarray, np.ndarray]:
        """The places in the pool of the k best captions, and their scores. Ties go to the first.

        `start` is the state before the first word, with one row.
        """
        scores = np.full(len(self._words), -np.inf, np.float32)
        scores[0] = 0
        state_row = np.zeros(len(self._words), np.int64)  # the row that holds the parent's state
        states = [np.empty((len(self._words), *part.shape[1:]), part.dtype) for part in start]
        for store, part in zip(states, start, strict=True):
            store[:1] = part
        used, frontier = 1, np.array([0])
        best = np.full(k, -np.inf, np.float32)  # finished captions, worst first
        while len(frontier):
            if len(frontier) > ROUND:
                frontier = frontier[np.argpartition(-scores[frontier], ROUND)]
            nodes, frontier = frontier[:ROUND], frontier[ROUND:]
            counts = self._child_counts[nodes]
            rows = np.repeat(np.arange(len(nodes)), counts)
            within = np.arange(len(rows)) - np.repeat(np.cumsum(counts) - counts, counts)
            children = self._children[self._child_starts[nodes][rows] + within]

            needed, parents = np.unique(state_row[nodes], return_inverse=True)
            gains, state = expand(
                self._words[nodes],
                parents.astype(np.int32),
                tuple(store[needed] for store in states),
                np.stack([rows, self._words[children]], 1).astype(np.int32),
            )
            for store, part in zip(states, state, strict=True):
                store[used : used + len(nodes)] = part
            state_row[children] = used + rows
            used += len(nodes)
            scores[children] = scores[nodes][rows] + gains

            finished = np.repeat(scores[children], self._copies[children])
            best = np.sort(np.concatenate([best, finished]))[-k:]
            frontier = np.concatenate([frontier, children[self._child_counts[children] > 0]])
            frontier = frontier[scores[frontier] >= best[0]]
        chosen = np.argsort(-scores[self._leaves], kind="stable")[:k]
        return chosen, scores[self._leaves[chosen]]
